#include "daemon/route/key_feed.h"

#include "daemon/net/key_out.h"
#include "daemon/route/router.h"

#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum step {
    AWAITS_CLIENT, /* a server, for the client's END */
    QUEUED,
    PREPARING,
    AWAITS_SERVER, /* a client, for the server's END */
    COMMITTING,
    DISCARDING,
    INSTALLED,
    FAILED,
};

/* One link's key. It lasts until both its link and its job are done. */
struct agreement {
    enum step step;
    struct peer *peer;
    struct link *link; /* NULL once its stream has ended */
    struct list node;  /* in the router's queue */

    /* While a job runs, the rest is the job's. */
    struct job job;
    uint8_t key[NH_HASH_BYTES];
    struct replacement file;
    bool succeeded;
    uint64_t stored_at;
    struct error error;
    char path[];
};

static struct agreement *agreement_of(struct task *task)
{
    return CONTAINER_OF(task, struct agreement, job.task);
}

static void free_agreement(struct agreement *agreement)
{
    sodium_memzero(agreement->key, sizeof agreement->key);
    free(agreement);
}

/* The jobs, which run without the lock. */

static void prepare(struct job *job)
{
    struct agreement *agreement = agreement_of(&job->task);

    agreement->succeeded =
        key_out_prepare(&agreement->file, agreement->path, agreement->key, &agreement->error);
    sodium_memzero(agreement->key, sizeof agreement->key);
}

static void discard(struct job *job)
{
    key_out_discard(&agreement_of(&job->task)->file);
}

/* A reload does not wait for the disk, so a key can land just after its peer was revoked. */
static bool remove_if_revoked(struct agreement *agreement)
{
    const struct router *router = agreement->peer->router;

    router_lock(router);
    const bool is_revoked = agreement->peer->key_count == 0;

    router_unlock(router);
    if (is_revoked) {
        key_out_remove(agreement->path);
        error_set(&agreement->error, "the peer was revoked meanwhile");
    }
    return is_revoked;
}

static void commit(struct job *job)
{
    struct agreement *agreement = agreement_of(&job->task);
    const struct settings *settings = agreement->peer->router->settings;
    const char *hook = settings->key_feed.program;

    agreement->succeeded = key_out_commit(&agreement->file, &agreement->error) &&
                           (!is_server(settings) || !remove_if_revoked(agreement)) &&
                           (!hook || hook_run(hook, agreement->peer->name, agreement->path,
                                              settings->link.handshake_ms, &agreement->error));
    agreement->stored_at = key_out_time(agreement->path);
}

/* The steps. */

static void start_queued(struct router *router);

static void finish(struct agreement *agreement, enum key_result result)
{
    struct peer *peer = agreement->peer;
    struct router *router = peer->router;

    if (result == KEY_INSTALLED && router->settings->verbosity == LOG_VERBOSE)
        report("installed a new key of %s in %s", peer->name, agreement->path);
    else if (result == KEY_NOT_INSTALLED && log_window_allows(&peer->feed.window, clock_now()))
        report("cannot install the new key of %s: %s", peer->name, agreement->error.text);
    agreement->step = result == KEY_INSTALLED ? INSTALLED : FAILED;
    peer->feed.installing = NULL;
    peer->feed.stored_at = agreement->stored_at;
    peer->feed.has_agreed = result == KEY_INSTALLED;
    router->feed.installed += result == KEY_INSTALLED;
    router->feed.not_installed += result == KEY_NOT_INSTALLED;
    router->feed.installs--;
    if (agreement->link && result == KEY_INSTALLED)
        stream_wake(agreement->link->stream);
    else if (agreement->link)
        link_abort(agreement->link, NH_ABORT_UNREACHABLE, STREAM_UNREACHABLE,
                   "its new key could not be installed");
    if (result != KEY_ABANDONED)
        peer_note_error(peer, result == KEY_INSTALLED ? NULL : agreement->error.text);
    if (!agreement->link)
        free_agreement(agreement);
    if (router->role->key_settled)
        router->role->key_settled(router, result);
}

static void on_job_done(struct task *task);

static void start_job(struct agreement *agreement, enum step step, void (*work)(struct job *))
{
    agreement->step = step;
    if (job_start(&agreement->job, agreement->peer->router->loops, work, on_job_done))
        return;
    if (step != PREPARING)
        key_out_discard(&agreement->file);
    error_set(&agreement->error, NO_THREAD);
    finish(agreement, KEY_NOT_INSTALLED);
}

static void on_job_done(struct task *task)
{
    struct agreement *agreement = agreement_of(task);
    struct router *router = agreement->peer->router;

    router_lock(router);
    if (agreement->step == DISCARDING) {
        finish(agreement, KEY_ABANDONED);
    } else if (agreement->step == COMMITTING || !agreement->succeeded) {
        finish(agreement, agreement->succeeded ? KEY_INSTALLED : KEY_NOT_INSTALLED);
    } else if (!agreement->link || agreement->link->state != LINK_KEY) {
        start_job(agreement, DISCARDING, discard);
    } else if (!is_server(router->settings)) {
        agreement->step = AWAITS_SERVER;
        stream_wake(agreement->link->stream);
    } else {
        start_job(agreement, COMMITTING, commit);
    }
    start_queued(router);
    router_unlock(router);
}

static void note_instance(const struct link *link)
{
    struct peer_feed *feed = &link->peer->feed;

    if (feed->serial && feed->instance != link->instance &&
        link->router->settings->verbosity != LOG_QUIET &&
        log_window_allows(&feed->window, clock_now()))
        link_log(link, true,
                 "the key feed has a new instance of the client: a restart, or a second client "
                 "with this key");
    feed->instance = link->instance;
    feed->serial = link->serial;
}

static void leave_queue(struct agreement *agreement, enum step next)
{
    list_remove(&agreement->node);
    agreement->peer->feed.queued = NULL;
    agreement->step = next;
}

static void start_queued(struct router *router)
{
    LIST_EACH (node, &router->feed.queue) {
        struct agreement *agreement = CONTAINER_OF(node, struct agreement, node);

        if (router->feed.installs == MOST_INSTALLS)
            break;
        if (agreement->peer->feed.installing || agreement->link->state != LINK_KEY)
            continue;
        leave_queue(agreement, PREPARING);
        note_instance(agreement->link);
        agreement->peer->feed.installing = agreement;
        agreement->stored_at = agreement->peer->feed.stored_at;
        router->feed.installs++;
        start_job(agreement, PREPARING, prepare);
    }
}

static void refuse_older(struct link *link)
{
    link_abort(link, NH_ABORT_UNREACHABLE, STREAM_UNREACHABLE,
               "refused: its key is older than another of this peer");
}

static void enqueue(struct agreement *agreement)
{
    struct peer_feed *feed = &agreement->peer->feed;
    struct router *router = agreement->peer->router;

    if (agreement->link->serial < (feed->queued ? feed->queued->link->serial : feed->serial)) {
        agreement->step = FAILED;
        refuse_older(agreement->link);
        return;
    }
    if (feed->queued) {
        refuse_older(feed->queued->link);
        leave_queue(feed->queued, FAILED);
    }
    agreement->step = QUEUED;
    feed->queued = agreement;
    list_append(&router->feed.queue, &agreement->node);
    start_queued(router);
}

/* The endpoint. The stream calls these without the lock. */

static bool may_send_end(const struct agreement *agreement)
{
    router_lock(agreement->peer->router);
    const enum step step = agreement->step;

    router_unlock(agreement->peer->router);
    return step == AWAITS_SERVER || step == INSTALLED;
}

static uint64_t tend(struct endpoint *endpoint, uint64_t now)
{
    (void)now;
    endpoint->watch.readable = may_send_end(endpoint->context);
    return NEVER;
}

static ssize_t receive(struct endpoint *endpoint, uint8_t *bytes, size_t size)
{
    (void)bytes;
    (void)size;
    return may_send_end(endpoint->context) ? 0 : UV_EAGAIN;
}

/* The peer has sent END. A client heeds that only once it has sent its own. */
static int take_end(struct endpoint *endpoint)
{
    struct agreement *agreement = endpoint->context;
    const struct router *router = agreement->peer->router;

    router_lock(router);
    const enum step step = agreement->step;

    if (step == AWAITS_CLIENT)
        enqueue(agreement);
    else if (step == AWAITS_SERVER)
        start_job(agreement, COMMITTING, commit);
    router_unlock(router);
    return step == AWAITS_CLIENT || step == AWAITS_SERVER ? 0 : UV_EAGAIN;
}

static void detach(struct endpoint *endpoint, bool clean)
{
    struct agreement *agreement = endpoint->context;
    const struct router *router = agreement->peer->router;

    (void)clean;
    router_lock(router);
    agreement->link = NULL;
    if (agreement->step == QUEUED)
        leave_queue(agreement, FAILED);
    if (agreement->step == AWAITS_SERVER)
        start_job(agreement, DISCARDING, discard);
    else if (agreement->peer->feed.installing != agreement)
        free_agreement(agreement);
    router_unlock(router);
}

/* Returns the size that it needs, as snprintf does the length. */
static size_t write_path(char *path, size_t size, const struct peer *peer)
{
    const struct settings *settings = peer->router->settings;
    const char *base = settings->key_feed.path;

    return 1 + (size_t)(settings->has_one_peer
                            ? snprintf(path, size, "%s", base)
                            : snprintf(path, size, "%s/%s.key", base, peer->name));
}

void key_feed_find_keys(struct router *router)
{
    char path[PATH_MAX];

    LIST_EACH (node, &router->peers.all) {
        struct peer *peer = CONTAINER_OF(node, struct peer, node);

        write_path(path, sizeof path, peer);
        peer->feed.stored_at = key_out_time(path);
    }
}

enum nh_abort_reason key_feed_attach(struct link *link, const struct nh_link *state,
                                     struct attachment *attachment)
{
    /* A link of this service refuses stream bytes, so there are none to send or to flush. */
    static const struct endpoint_ops ops = {
        .receive = receive, .shutdown = take_end, .tend = tend, .close = detach};
    const struct settings *settings = link->router->settings;
    const size_t size = write_path(NULL, 0, link->peer);
    struct agreement *agreement = calloc(1, sizeof *agreement + size);

    if (!agreement) {
        link_abort(link, NH_ABORT_UNREACHABLE, STREAM_UNREACHABLE, "out of memory");
        return NH_ABORT_UNREACHABLE;
    }
    write_path(agreement->path, size, link->peer);
    agreement->peer = link->peer;
    agreement->link = link;
    list_init(&agreement->node);
    nh_link_export_key(state, agreement->key);
    attachment->app = (struct application){.kind = APP_OTHER, .other = {&ops, agreement}};
    if (!is_server(settings))
        enqueue(agreement);
    return 0;
}
