#include "fleet.h"

#include "checks.h"
#include "daemon/net/key_out.h"
#include "daemon/options.h"
#include "daemon/route/lifecycle.h"
#include "daemon/route/server.h"

#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_WORDS = 64,
    BOARD_DESCRIPTORS = 990,
    FIRST_BOARD_ADDRESS = 0xc6120001 /* 198.18.0.1 */
};

struct fleet fleet;

static struct site *running_site(void)
{
    return CONTAINER_OF(running, struct daemon, process)->site;
}

static struct board *board_named(const char *name)
{
    return &fleet.boards[strtoul(name + strlen("board-"), NULL, 10)];
}

/* Settings. */

__attribute__((format(printf, 2, 0))) static const struct settings *
parse(const char *common, const char *format, va_list args)
{
    struct settings *settings = allocate(sizeof *settings);
    char *line = allocate(1024), *words[MOST_WORDS] = {0}, *rest;
    struct notes faults = {0};
    int count = 0;

    vsnprintf(stpcpy(line, common), 512, format, args);
    trace("%s", line);
    for (char *word = strtok_r(line, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        words[count++] = word;
    settings_parse(settings, &faults, count, words, 0, NULL);
    REQUIRE(faults.count == 0, "%s", faults.list->text);
    return settings;
}

/* The parser sees that / is a directory. No key is read from it. */
const struct settings *server_settings(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    const struct settings *settings =
        parse("server --listen " SERVER_ADDRESS_TEXT ":7000 --key / --socks 127.0.0.1:1080 "
              "--publish web.board-0=127.0.0.1:8000 --publish web.board-1=127.0.0.1:8001 "
              "--publish web.board-2=127.0.0.1:8002 --target db=127.0.0.1:5432 --allow db=* ",
              format, args);

    va_end(args);
    return settings;
}

const struct settings *board_settings(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    const struct settings *settings =
        parse("client --connect " SERVER_ADDRESS_TEXT ":7000 --key /dev/null ", format, args);

    va_end(args);
    return settings;
}

/* Sites. */

static void read_log(const char *line, size_t len)
{
    const char *text = strstr(line, ": ") + 2;

    trace("%s: %.*s", running->host->name, (int)(line + len - 1 - text), text);
    if (running->host != server_host || strncmp(text, "board-", strlen("board-")) != 0)
        return;
    if (strstr(text, " is online") || strstr(text, " went offline"))
        board_named(text)->log_says_online = strstr(text, " is online") != NULL;
}

static void init_site(struct site *site, struct board *board, const char *name)
{
    static uint32_t address = FIRST_BOARD_ADDRESS;

    *site = (struct site){.host = host_new(name, address++),
                          .board = board,
                          .descriptors = BOARD_DESCRIPTORS,
                          .hook_time = 5 * MS};
    site->host->delay = 10 * MS;
}

void fleet_init(unsigned board_count, const struct settings *settings, unsigned descriptors)
{
    message_writer = read_log;
    server_host = host_new("server", SERVER_ADDRESS);
    fleet.server = (struct site){
        .host = server_host, .settings = settings, .descriptors = descriptors, .hook_time = 5 * MS};
    fleet.boards = allocate(board_count * sizeof *fleet.boards);
    fleet.board_count = board_count;
    for (unsigned i = 0; i < board_count; i++) {
        struct board *board = &fleet.boards[i];

        snprintf(board->name, sizeof board->name, "board-%u", i);
        board->index = i;
        init_site(&board->site, board, board->name);
    }
}

struct site *add_twin(struct board *board)
{
    char name[32];

    snprintf(name, sizeof name, "%s's twin", board->name);
    board->twin = allocate(sizeof *board->twin);
    init_site(board->twin, board, name);
    board->twin->settings = board_settings("--expose web=127.0.0.1:80 --proxy-protocol web");
    return board->twin;
}

struct peer *peer_of(const struct board *board)
{
    return fleet.server.daemon ? peer_find(&router_of(&fleet.server)->peers, board->name) : NULL;
}

bool has_line(const struct board *board)
{
    const struct peer *peer = peer_of(board);

    return peer && peer->links.line;
}

/* Daemons. */

static void add_key(struct key_set *keys, const struct board *board, unsigned number,
                    const char *name)
{
    struct peer_key *key = &keys->list[keys->count++];
    uint8_t secret[KEY_BYTES] = {0};

    snprintf((char *)secret, sizeof secret, "%u/%u", board->index, number);
    nh_credential_from_key(&key->credential, secret);
    key->name = name;
    REQUIRE(tsearch(key, &keys->by_id, compare_key_ids), "out of memory");
}

/* A reload has returned once every worker has taken the turns that were due. */
struct last_turn {
    struct task task;
    struct daemon *daemon;
};

static void take_last_turn(struct task *task)
{
    struct daemon *daemon = CONTAINER_OF(task, struct last_turn, task)->daemon;

    if (--daemon->turns_awaited == 0 && daemon == fleet.server.daemon)
        check_reload();
}

static void set_keys(struct site *site)
{
    const size_t most = site->board ? 1 : 2 * (size_t)fleet.board_count;
    struct key_set keys = {.list = allocate(most * sizeof *keys.list)};
    struct router *router = router_of(site);

    if (site->board)
        add_key(&keys, site->board, site->board->key, SERVER_NAME);
    for (struct board *board = fleet.boards;
         !site->board && board < fleet.boards + fleet.board_count; board++)
        for (unsigned key = board->oldest_key; key <= board->newest_key && !board->is_revoked;
             key++)
            add_key(&keys, board, key, board->name);
    router_lock(router);
    REQUIRE(router_reload(router, site->settings, site->descriptors, &keys, NULL), "out of memory");
    for (unsigned i = 0; !site->board && i < router->loop_count; i++) {
        struct last_turn *turn = allocate(sizeof *turn);

        task_init(&turn->task, &router->loops[i], take_last_turn);
        turn->daemon = site->daemon;
        turn->daemon->turns_awaited++;
        task_wake(&turn->task);
    }
    router_unlock(router);
    key_set_free(&keys);
    entrances_update(router);
    entrances_open(router);
    entrances_update(router);
}

static void after_step(struct process *process)
{
    check_step(CONTAINER_OF(process, struct daemon, process));
}

void daemon_start(struct site *site)
{
    const struct settings *settings = site->settings;
    struct daemon *daemon = site->daemon = allocate(sizeof *daemon);
    struct workers *workers = &daemon->workers;
    struct error error;

    trace("%s starts", site->host->name);
    site->host->is_off = false;
    daemon->site = site;
    daemon->process = (struct process){site->host, .disk_delay = 5 * MS, .after_step = after_step};
    running = &daemon->process;

    REQUIRE(workers_init(workers, fleet.is_large ? 1 : (unsigned)draw(1, 3), &error), "no workers");
    if (site->board)
        REQUIRE(client_init(&daemon->client, settings, workers->loops, workers->count),
                "no memory");
    else
        router_init(router_of(site), settings, &server_role, workers->loops, workers->count);
    for (unsigned i = 0; !site->board && i < fleet.board_count; i++)
        fleet.boards[i].log_says_online = false;
    set_keys(site);
    running = NULL;
}

void daemon_reload(struct site *site)
{
    if (!site->daemon)
        return;
    trace("%s reloads", site->host->name);
    running = &site->daemon->process;
    set_keys(site);
    running = NULL;
}

void daemon_kill(struct site *site)
{
    if (!site->daemon)
        return;
    trace("%s ends", site->host->name);
    process_kill(&site->daemon->process);
    site->daemon = NULL;
}

static void end_drain(void *subject)
{
    struct daemon *daemon = subject;

    if (!daemon->process.is_dead)
        daemon_kill(daemon->site);
}

static void poll_drain(void *subject)
{
    struct daemon *daemon = subject;
    struct router *router = &daemon->client.router;

    if (daemon->process.is_dead)
        return;
    running = &daemon->process;
    router_lock(router);
    if (router_is_idle(router) || now >= daemon->drain_deadline) {
        router_stop(router);
        after(10 * MS, end_drain, daemon);
    } else {
        after(20 * MS, poll_drain, daemon);
    }
    router_unlock(router);
    running = NULL;
}

void daemon_drain(struct site *site)
{
    struct daemon *daemon = site->daemon;

    if (!daemon || daemon->drain_deadline)
        return;
    trace("%s drains", site->host->name);
    running = &daemon->process;
    entrances_close(router_of(site), true);
    router_lock(router_of(site));
    router_drain(router_of(site));
    router_unlock(router_of(site));
    running = NULL;
    daemon->drain_deadline = now + site->settings->drain_ms * MS;
    after(20 * MS, poll_drain, daemon);
}

/* The disk and the hook, in place of net/key_out.c. A prepared key waits in `what`. */

static struct key_slot *slot_at(const char *path)
{
    struct site *site = running_site();

    return site->board ? &site->agreed : &board_named(strrchr(path, '/') + 1)->agreed_at_server;
}

bool key_out_prepare(struct replacement *file, const char *path, const uint8_t key[KEY_BYTES],
                     struct error *error)
{
    fleet.keys_prepared += running_site()->board != NULL;
    if (running_site()->disk_is_full)
        return error_set(error, "the disk is full");
    *file = (struct replacement){.path = path, .what = memcpy(allocate(KEY_BYTES), key, KEY_BYTES)};
    return true;
}

bool key_out_commit(struct replacement *file, struct error *error)
{
    struct key_slot *slot = slot_at(file->path);

    (void)error;
    memcpy(slot->key, file->what, KEY_BYTES);
    slot->is_set = true;
    key_out_discard(file);
    return true;
}

void key_out_discard(struct replacement *file)
{
    free((char *)file->what);
}

uint64_t key_out_time(const char *path)
{
    return slot_at(path)->is_set;
}

void key_out_remove(const char *path)
{
    slot_at(path)->is_set = false;
}

bool hook_run(const char *program, const char *peer, const char *path, uint64_t timeout_ms,
              struct error *error)
{
    const struct site *site = running_site();

    (void)program;
    (void)path;
    REQUIRE(site->board || !board_named(peer)->revoked_at, "the hook ran for the revoked %s", peer);
    job_spend(earlier(site->hook_time, timeout_ms * MS));
    return (!site->hook_fails && site->hook_time < timeout_ms * MS) ||
           error_set(error, "the hook failed");
}
