#include "scenarios.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The longest pause between a client's attempts, after a dead link has been noticed and a
 * handshake has timed out. */
#define RECOVERY (180 * SECOND)
#define RESERVE_SHRINKS (130 * SECOND)
#define JOINS "--listen web.board-0=127.0.0.1:6000 --listen web.board-2=127.0.0.1:6002 "
#define IDLE (300 * SECOND)

enum { LARGEST_FLEET = 24, SHELTERED = 2, ROOMY_DESCRIPTORS = 2000 };

static uint64_t calm_at; /* when the faults stop */

static unsigned one_of(unsigned a, unsigned b, unsigned c, unsigned d)
{
    return (unsigned[]){a, b, c, d}[draw(0, 3)];
}

static bool exposes(const struct board *board)
{
    return board->site.settings->target_count > 0;
}

static bool listens(const struct board *board)
{
    return board->site.settings->entrance_count > 0;
}

/* How long a fault lasts: from a tenth of a second to over a minute, but not into the calm. */
static uint64_t draw_duration(void)
{
    return earlier(draw(100 * MS, one_of(1, 5, 20, 90) * SECOND), calm_at - now);
}

/* Settings. */

static void set_up(void)
{
    const unsigned count = (unsigned)draw(3, LARGEST_FLEET);
    const unsigned timeout = one_of(10, 10, 5, 20);
    const bool feeds = one_in(2);
    char options[256];

    snprintf(options, sizeof options, "%s--spare %u --keepalive %u --handshake-timeout %u ",
             feeds ? FEEDS : "", one_of(1, 1, 0, 4), one_of(25, 25, 25, 8), timeout);
    fleet_init(count, server_settings("%s--allow web.*=*", options),
               one_in(2) ? ROOMY_DESCRIPTORS : (unsigned)draw(100, 300));
    fleet.server.other_settings = server_settings("%s--allow web.board-0=*", options);
    fleet.server_is_steady = !one_in(3);
    for (struct board *board = fleet.boards; board < fleet.boards + count; board++) {
        struct host *host = board->site.host;
        const bool has_service = !one_in(8) || board->index < SHELTERED;

        board->is_sheltered = board->index < SHELTERED;
        snprintf(options, sizeof options, "%s%s%s--spare %u --handshake-timeout %u ",
                 has_service ? EXPOSES : "", !has_service || one_in(2) ? LISTENS JOINS : "",
                 feeds && one_in(2) ? FEEDS : "", one_of(1, 1, 0, 3), timeout);
        board->site.settings = board_settings("%s", options);
        board->site.other_settings =
            board_settings("%s%s", options, has_service ? "--expose more=81" : "--listen more=82");
        board->site.descriptors = board->is_sheltered ? 990 : one_of(990, 990, 990, 40);
        host->delay = draw(1, one_of(5, 50, 100, 300)) * MS;
        host->bytes_per_second = board->is_sheltered ? 0 : one_of(0, 0, 1000000, 16000);
    }
}

static void boot(void *subject)
{
    struct site *site = subject;

    if (site->daemon && site->daemon->drain_deadline) {
        after(SECOND, boot, site);
    } else if (!site->daemon) {
        daemon_start(site);
        target_start(site);
    }
}

/* Users. */

static struct visit plan_visit(struct board *board)
{
    const bool is_forward = listens(board) && (!exposes(board) || one_in(2));
    const enum route reverse = board->index < PUBLISHED_BOARDS && one_in(2) ? PUBLISHED : SOCKS;

    return (struct visit){.board = board,
                          .route = is_forward ? FORWARD : reverse,
                          .request_len = one_of(0, 4, 300, one_in(20) ? 200000 : 2000),
                          .answer_len = one_of(1, 100, 2000, one_in(20) ? 200000 : 0),
                          .hold = one_in(10) ? draw(0, 60 * SECOND) : 0};
}

/* Of the two boards that others call, one is sheltered. */
static void call_other_board(struct visit *plan)
{
    plan->caller = plan->board;
    plan->board = &fleet.boards[one_in(2) ? 0 : 2];
    plan->route = JOINED;
    plan->request_len += plan->request_len == 0 ? 4 : 0;
    plan->must_succeed &= plan->board->is_sheltered && plan->board->has_been_online;
}

static void send_user(void *unused)
{
    struct board *board = &fleet.boards[draw(0, fleet.board_count - 1)];
    struct visit plan = plan_visit(board);

    if (now >= calm_at)
        return;
    after(draw(0, SECOND), send_user, unused);
    if (board->site.host->is_off || server_host->is_off)
        return;
    plan.must_succeed = board->is_sheltered && board->has_been_online && fleet.server_is_steady;
    if (plan.route == FORWARD && one_in(2))
        call_other_board(&plan);

    struct visit *visit = visit_start(plan);

    if (one_in(10))
        after(draw(0, 2 * SECOND), one_in(2) ? visit_reset : visit_leave, visit);
}

/* Faults of one site. */

static void stall_path(struct site *site)
{
    site->host->stalled_until[draw(UP, DOWN)] = now + draw_duration();
}

static void stall_some_links(struct site *site)
{
    EACH_LINK_OF (sock, site->host) {
        if (one_in(2))
            (one_in(2) ? sock : sock->peer)->stalled_until = now + draw_duration();
    }
}

void change_address(struct site *site)
{
    site->host->address += 1 << 16;
    site->moved_at = now + 2 * site->host->delay + 10 * MS;
    EACH_LINK_OF (sock, site->host) {
        sock->path = sock->peer->path = PATH_LOST;
    }
}

/* The server's packets find no way in, and the board's get a reset. */
static void make_nat_forget(struct site *site)
{
    EACH_LINK_OF (sock, site->host) {
        sock->path = PATH_RESETS;
        sock->peer->path = PATH_LOST;
    }
}

static void suspend(struct site *site)
{
    host_suspend(site->host, draw_duration());
}

static void restart(struct site *site)
{
    (one_in(2) ? daemon_drain : daemon_kill)(site);
    after(draw_duration(), boot, site);
}

static void reboot(struct site *site)
{
    if (site->daemon)
        site->daemon->process.is_dead = true;
    site->daemon = NULL;
    host_power_off(site->host);
    after(draw_duration(), boot, site);
}

static void mend_services(void *subject)
{
    struct site *site = subject;

    site->disk_is_full = site->hook_fails = false;
    site->hook_time = 5 * MS;
    if (!site->host->is_off)
        target_start(site);
}

static void break_target(struct site *site)
{
    target_stop(site);
    after(draw_duration(), mend_services, site);
}

static void break_key_feed(struct site *site)
{
    site->disk_is_full = one_in(3);
    site->hook_fails = one_in(2);
    site->hook_time = draw(0, 30 * SECOND);
    after(draw_duration(), mend_services, site);
}

static void enrol_again(void *subject)
{
    struct board *board = subject;

    board->is_revoked = false;
    board->revoked_at = 0;
    daemon_reload(&fleet.server);
}

static void revoke_board(struct site *site)
{
    if (site->board->is_revoked)
        return;
    site->board->is_revoked = true;
    daemon_reload(&fleet.server);
    after(draw_duration(), enrol_again, site->board);
}

/* Each call is one of the three steps of a rotation. */
static void rotate_key(struct site *site)
{
    struct board *board = site->board;

    if (board->oldest_key == board->newest_key) {
        board->newest_key++;
        daemon_reload(&fleet.server);
    } else if (board->key < board->newest_key) {
        board->key++;
        daemon_reload(site);
        if (board->twin)
            daemon_reload(board->twin);
    } else {
        board->oldest_key++;
        daemon_reload(&fleet.server);
    }
}

static void change_options(struct site *site)
{
    const struct settings *next = site->other_settings;

    site->other_settings = site->settings;
    site->settings = next;
    fleet.is_narrowed ^= !site->board;
    daemon_reload(site);
}

static void change_rules(struct site *unused)
{
    (void)unused;
    change_options(&fleet.server);
}

static void end_twin(void *site)
{
    (one_in(2) ? daemon_drain : daemon_kill)(site);
}

static void start_twin(struct site *site)
{
    if (site->board->twin || !exposes(site->board))
        return;
    boot(add_twin(site->board));
    after(draw_duration(), end_twin, site->board->twin);
}

/* A burst of users, who either leave at once or hold all the streams that they get. */
static void be_greedy(struct site *site)
{
    const uint64_t hold = one_in(2) ? draw_duration() : 0;
    const bool calls_others = one_in(3);

    for (uint64_t left = draw(5, 150); left > 0 && !site->host->is_off && !server_host->is_off;
         left--) {
        struct visit plan = plan_visit(site->board);

        plan.request_len = plan.answer_len = 4;
        plan.hold = hold;
        if (plan.route == FORWARD && calls_others)
            call_other_board(&plan);
        visit_start(plan);
    }
}

/* Strangers say nothing, or a little, and stay until they are thrown out. */
static void be_stranger(struct sock *sock)
{
    uint8_t byte;

    if (sock_receive(sock, &byte, 1, false) != -EAGAIN)
        sock_close(sock, true);
    else if (!sock->script && one_in(2))
        sock_send(sock, "NHKX\2junk", draw(1, 9));
    sock->script = sock;
}

static void send_stranger(void *host)
{
    sock_connect(sock_new(host, be_stranger, NULL), SERVER_ADDRESS, LINK_PORT);
}

static void send_strangers(struct site *unused)
{
    struct host *host = host_new("stranger", 0xcb007101);

    (void)unused;
    for (uint64_t left = draw(10, 400); left > 0; left--)
        after(draw(0, earlier(5 * SECOND, calm_at - now)), send_stranger, host);
}

struct fault {
    const char *name;
    void (*cause)(struct site *);
    bool suits_server;
};

static void cause_fault(void *unused)
{
    static const struct fault faults[] = {
        {"a stalled path", stall_path, false},
        {"stalled links", stall_some_links, false},
        {"a new address", change_address, false},
        {"a NAT that forgets", make_nat_forget, false},
        {"a revocation", revoke_board, false},
        {"a step of a rotation", rotate_key, false},
        {"new options", change_options, false},
        {"new rules", change_rules, false},
        {"a second client", start_twin, false},
        {"a burst of users", be_greedy, false},
        {"strangers", send_strangers, false},
        {"a suspend", suspend, true},
        {"a restart", restart, true},
        {"a reboot", reboot, true},
        {"a reload", daemon_reload, true},
        {"a failing target", break_target, true},
        {"a failing key feed", break_key_feed, true},
    };
    const struct fault *fault = &faults[draw(0, sizeof faults / sizeof *faults - 1)];
    struct site *site = fault->suits_server && !fleet.server_is_steady && one_in(3)
                            ? &fleet.server
                            : &fleet.boards[draw(SHELTERED, fleet.board_count - 1)].site;

    if (now >= calm_at)
        return;
    trace("FAULT at %s: %s", site->host->name, fault->name);
    fault->cause(site);
    after(draw(0, 4 * SECOND), cause_fault, unused);
}

/* What must hold once the faults have stopped. */

static void require_reachable(struct board *board)
{
    struct visit plan = {
        .board = board, .route = SOCKS, .request_len = 4, .answer_len = 4, .must_succeed = true};

    fleet.last_full_at = 0;
    if (exposes(board))
        visit_start(plan);
    plan.route = FORWARD;
    if (listens(board))
        visit_start(plan);
    run_for(SECOND);
}

static bool keys_agree(const struct board *board)
{
    const struct key_slot *own = &board->site.agreed, *servers = &board->agreed_at_server;

    return own->is_set && servers->is_set && memcmp(own->key, servers->key, KEY_BYTES) == 0;
}

static void require_in_order(const struct board *board)
{
    REQUIRE(board->log_says_online == exposes(board) && has_line(board) == exposes(board),
            "the log's last word on %s is wrong", board->name);
    if (board->site.settings->key_feed.path && !keys_agree(board)) {
        run_for(5 * SECOND); /* an agreement may be under way */
        REQUIRE(keys_agree(board), "%s and the server hold different keys", board->name);
    }
}

/* A client whose spares the server has no room for may try again once a minute. */
static void require_quiet(void)
{
    const uint64_t dialled = links_dialled, agreed = fleet.keys_prepared;
    uint64_t allowed = 0;

    run_for(IDLE);
    for (const struct board *board = fleet.boards; board < fleet.boards + fleet.board_count;
         board++) {
        const struct settings *settings = board->site.settings;
        const struct router *router = router_of(&board->site);

        allowed += router->links.dialling[FOR_KEY];
        if (router->links.in_state[LINK_POOLED] < settings->spare ||
            fleet.server.descriptors < ROOMY_DESCRIPTORS)
            allowed += listens(board) ? IDLE / (60 * SECOND) + 1 : 0;
    }
    allowed += fleet.keys_prepared - agreed;
    REQUIRE(links_dialled - dialled <= allowed, "the idle fleet made %u needless handshakes",
            (unsigned)(links_dialled - dialled - allowed));
}

void run_chaos(void)
{
    set_up();
    calm_at = draw(30, 150) * SECOND;
    boot(&fleet.server);
    for (unsigned i = 0; i < fleet.board_count; i++)
        after(draw(0, 2 * SECOND), boot, &fleet.boards[i].site);
    after(3 * SECOND, send_user, NULL);
    after(draw(0, 10 * SECOND), cause_fault, NULL);
    run_for(calm_at);
    trace("the faults stop");
    visits_release();
    run_for(RECOVERY);
    for (unsigned i = 0; i < fleet.board_count; i++)
        require_reachable(&fleet.boards[i]);
    run_for(RESERVE_SHRINKS);
    require_quiet();
    visits_require_ended();
    for (unsigned i = 0; i < fleet.board_count; i++)
        require_in_order(&fleet.boards[i]);
}
