#include "daemon/route/join.h"

#include "daemon/route/router.h"
#include "daemon/route/user.h"

#include <stdlib.h>
#include <string.h>

/* The two streams may be on different workers. One fills a buffer and hands it over under the lock;
 * from then on the bytes are the other's alone. */
struct side {
    struct join *join;
    struct side *other;
    struct task *task; /* of its stream, or NULL while it has none */
    uint8_t *inbox;    /* or NULL */
    size_t len, taken;
    bool has_ended, is_closed, was_reset; /* what this side has done */
};

struct join {
    struct router *router;
    struct link *caller; /* until its side is closed */
    struct user *user;   /* until a stream has the other side, or none will */
    struct peer *payer, *exposer;
    struct side calling, called;
};

static void wake(const struct side *side)
{
    if (side->task)
        task_wake(side->task);
}

/* Needs the lock. */
static void close_side(struct side *side, bool clean)
{
    struct join *join = side->join;

    side->task = NULL;
    side->is_closed = true;
    side->was_reset = !clean;
    wake(side->other);
    if (!side->other->is_closed)
        return;
    join->payer->slots_for_others--;
    join->exposer->slots_for_others++;
    free(join->calling.inbox);
    free(join->called.inbox);
    free(join);
}

/* The endpoint. The streams call these without the lock. */

static ssize_t receive(struct endpoint *endpoint, uint8_t *bytes, size_t size)
{
    struct side *side = endpoint->context;

    router_lock(side->join->router);
    uint8_t *inbox = side->inbox;
    const ssize_t status = side->other->was_reset   ? UV_ECONNRESET
                           : side->other->has_ended ? 0
                                                    : UV_EAGAIN;

    router_unlock(side->join->router);
    if (!inbox)
        return status;

    const size_t len = earlier(size, side->len - side->taken);

    memcpy(bytes, inbox + side->taken, len);
    side->taken += len;
    if (side->taken < side->len)
        return (ssize_t)len;
    free(inbox);
    router_lock(side->join->router);
    side->inbox = NULL;
    wake(side->other);
    router_unlock(side->join->router);
    return (ssize_t)len;
}

static ssize_t send_bytes(struct endpoint *endpoint, const uint8_t *bytes, size_t len, bool last)
{
    struct side *to = ((struct side *)endpoint->context)->other;

    (void)last;
    router_lock(to->join->router);
    const bool is_full = to->inbox != NULL;

    router_unlock(to->join->router);
    if (is_full)
        return UV_EAGAIN;

    uint8_t *inbox = malloc(len);

    if (!inbox)
        return UV_ENOMEM;
    memcpy(inbox, bytes, len);
    router_lock(to->join->router);
    to->inbox = inbox;
    to->len = len;
    to->taken = 0;
    wake(to);
    router_unlock(to->join->router);
    return (ssize_t)len;
}

static int shut_down(struct endpoint *endpoint)
{
    struct side *side = endpoint->context;

    router_lock(side->join->router);
    side->has_ended = true;
    wake(side->other);
    router_unlock(side->join->router);
    return 0;
}

/* What has been handed over is read even after a reset. */
static bool is_flushed(struct endpoint *endpoint)
{
    (void)endpoint;
    return true;
}

static uint64_t tend(struct endpoint *endpoint, uint64_t now)
{
    struct side *side = endpoint->context;
    const struct side *other = side->other;

    (void)now;
    router_lock(side->join->router);
    side->task = endpoint->watch.task;
    endpoint->watch.readable = side->inbox || other->has_ended;
    endpoint->watch.writable = !other->inbox;
    if (other->was_reset)
        endpoint_fail(endpoint, UV_ECONNRESET);
    router_unlock(side->join->router);
    if (endpoint->watch.writable && endpoint->queue)
        task_schedule(endpoint->watch.task);
    return NEVER;
}

/* A caller that has left, or was revoked, must not reach the target afterwards. */
static void detach(struct endpoint *endpoint, bool clean)
{
    struct side *side = endpoint->context;
    struct join *join = side->join;
    const struct router *router = join->router;

    router_lock(router);
    if (side == &join->calling && join->user)
        pool_cancel_user(join->exposer, join->user);
    close_side(side, clean);
    router_unlock(router);
}

/* The user has a stream now, or never will. */
static void on_settled(const struct user *user, enum nh_abort_reason refusal)
{
    struct join *join = ((struct side *)user->app.other.context)->join;

    join->user = NULL;
    if (!refusal)
        return;
    if (!join->calling.is_closed)
        link_abort(join->caller, refusal, STREAM_UNREACHABLE,
                   "the other peer did not take the stream");
    close_side(&join->called, false);
}

bool join_start(struct link *caller, struct peer *exposer, const char *service,
                const struct nh_origin *origin, struct application *app)
{
    static const struct endpoint_ops ops = {receive, send_bytes, shut_down, is_flushed,
                                            tend,    detach,     false};
    struct join *join = malloc(sizeof *join);

    if (!join) {
        link_report(caller, STREAM_BUSY, 0, "refused: out of memory");
        return false;
    }
    *join = (struct join){caller->router,
                          caller,
                          .payer = caller->peer,
                          .exposer = exposer,
                          .calling = {.join = join, .other = &join->called},
                          .called = {.join = join, .other = &join->calling}};
    *app = (struct application){.kind = APP_OTHER, .other = {&ops, &join->called}};
    join->user = user_new(caller->router, NULL, service, app, &caller->address);
    if (!join->user) {
        free(join);
        return false;
    }
    join->payer->slots_for_others++;
    exposer->slots_for_others--;
    app->other.context = &join->calling;
    join->user->settled = on_settled;
    join->user->request.origin = *origin;
    pool_add_user(exposer, join->user);
    return true;
}
