#include "daemon/route/pool.h"

#include "daemon/route/origin.h"
#include "daemon/route/router.h"
#include "daemon/route/user.h"

enum {
    MOST_RESERVE = 64,
    EXTRA_PER_WAIT = 2,
    /* A shorter wait is for the CPU, and a longer one for a congested path. More spares would only
     * add to the load of either. */
    SHORTEST_WAIT_MS = 10,
    LONGEST_WAIT_MS = 1000,
    EXTRA_PERIOD_MS = 55000, /* extras that a whole period did not need are given up */
    SURPLUS_MS = 2000,       /* links that a burst left over may yet serve its tail */
};

static unsigned spare_count(const struct peer *peer)
{
    return peer->links.in_state[LINK_POOLED];
}

/* The queue. */

static struct user *first_user(const struct pool *pool)
{
    return CONTAINER_OF(pool->users.next, struct user, node);
}

void pool_add_user(struct peer *peer, struct user *user)
{
    struct pool *pool = &peer->pool;

    ASSERT_LOCKED(user->router);
    if (is_server(user->router->settings) && user->app.kind == APP_SOCKET)
        origin_of_socket(&user->request.origin, user->app.socket.fd, &user->address);
    user->arrived = clock_now();
    list_append(&pool->users, &user->node);
    pool->user_count++;
    pool->arrivals++;
    user->router->role->settle(peer);
}

struct user *pool_take_user(struct pool *pool)
{
    struct user *user = first_user(pool);

    list_remove(&user->node);
    pool->user_count--;
    return user;
}

void pool_cancel_user(struct peer *peer, struct user *user)
{
    if (user->link) {
        link_abort(user->link, NH_ABORT_RESET, STREAM_EMPTY, "reset while it waited");
        user_disconnect(user, 0);
        return;
    }
    list_remove(&user->node);
    peer->pool.user_count--;
    user_refuse(user, STREAM_EMPTY, "reset while it waited");
}

/* The reserve: how many spares to keep when no user waits. */

static unsigned reserve(const struct peer *peer)
{
    const struct router *router = peer->router;

    return router->phase == ROUTER_RUNNING ? router->settings->spare + peer->pool.extra : 0;
}

/* The user is about to get that link. */
static void learn_from_wait(struct peer *peer, const struct user *user, const struct link *link,
                            uint64_t now)
{
    struct pool *pool = &peer->pool;
    const unsigned spare = peer->router->settings->spare;
    const struct link *newest = peer->links.line ? peer->links.line : link;
    const uint64_t wait = now - user->arrived;

    pool->unused = (unsigned)earlier(pool->unused, spare_count(peer) - 1);
    if (wait > LONGEST_WAIT_MS) {
        pool->extra = 0;
    } else if (wait >= SHORTEST_WAIT_MS && newest->ready_at > user->arrived && spare > 0 &&
               spare < MOST_RESERVE) {
        if (pool->extra == 0)
            pool->period_end = now + EXTRA_PERIOD_MS;
        pool->extra = (unsigned)earlier(pool->extra + EXTRA_PER_WAIT, MOST_RESERVE - spare);
    }
}

/* This and the next two return when they must be called again. */
static uint64_t shrink_reserve(struct pool *pool, uint64_t now)
{
    if (pool->extra > 0 && now >= pool->period_end) {
        pool->extra -= (unsigned)earlier(pool->extra, pool->unused);
        pool->unused = MOST_RESERVE;
        pool->period_end = now + EXTRA_PERIOD_MS;
    }
    return pool->extra > 0 ? pool->period_end : NEVER;
}

static uint64_t drop_surplus(struct peer *peer, uint64_t now)
{
    struct pool *pool = &peer->pool;

    if (pool->user_count > 0 || spare_count(peer) <= reserve(peer)) {
        pool->surplus_since = 0;
        return NEVER;
    }
    if (!pool->surplus_since)
        pool->surplus_since = now;
    if (reserve(peer) > 0 && now < pool->surplus_since + SURPLUS_MS)
        return pool->surplus_since + SURPLUS_MS;
    while (spare_count(peer) > reserve(peer))
        link_drop(spare_at(peer->links.pooled.next));
    pool->surplus_since = 0;
    return NEVER;
}

/* Users who get no link. */

static void time_out(const struct peer *peer, struct user *user)
{
    const struct settings *settings = peer->router->settings;
    const unsigned seconds = (unsigned)(settings->link.handshake_ms / 1000);

    if (!is_server(settings))
        user_refuse(user, STREAM_TIMEOUT, "timed out: no link to the server in %u s", seconds);
    else if (!peer->links.line)
        user_refuse(user, STREAM_OFFLINE, "%s is offline: no client has a spare link here",
                    peer->name);
    else
        user_refuse(user, STREAM_TIMEOUT,
                    "timed out: %s is online, but short of links: none came in %u s", peer->name,
                    seconds);
}

/* No new link can come without a key, or once a server has stopped listening. */
static uint64_t turn_users_away(struct peer *peer, uint64_t now)
{
    struct pool *pool = &peer->pool;
    const struct router *router = peer->router;
    const uint64_t patience = router->settings->link.handshake_ms;
    const bool is_closed = router->phase == ROUTER_STOPPING ||
                           (router->phase == ROUTER_DRAINING && is_server(router->settings));

    while (pool->user_count > 0) {
        const uint64_t deadline = first_user(pool)->arrived + patience;

        if (peer->key_count == 0)
            user_refuse(pool_take_user(pool), STREAM_UNKNOWN, "refused: no key is loaded for %s",
                        peer->name);
        else if (is_closed && spare_count(peer) == 0)
            user_refuse(pool_take_user(pool), STREAM_SHUTDOWN, "refused: shutting down");
        else if (now >= deadline)
            time_out(peer, pool_take_user(pool));
        else
            return deadline;
    }
    return NEVER;
}

/* Users who get one. */

/* The newest that is fresh, or NULL. */
static struct link *find_fresh_spare(const struct peer *peer, uint64_t now)
{
    const struct list *spares = &peer->links.pooled;

    for (const struct list *node = spares->prev; node != spares; node = node->prev)
        if (now < spare_at(node)->fresh_until)
            return spare_at(node);
    return NULL;
}

static void open_link(struct link *link, struct user *user)
{
    struct stream_commands *commands = stream_command(link->stream);

    commands->open = &user->request;
    commands->awaits_target = user->awaits_reply || user->settled;
    link->service = services_find(&link->router->services, user->request.service);
    user_join(user, link);
    link_set_state(link, LINK_STREAM);
}

static void serve_users(struct peer *peer, uint64_t now)
{
    struct pool *pool = &peer->pool;

    for (struct link *link; pool->user_count > 0 && (link = find_fresh_spare(peer, now));) {
        struct user *user = pool_take_user(pool);

        if (user_has_left(user)) {
            user_refuse(user, STREAM_EMPTY, "reset while it waited");
            continue;
        }
        learn_from_wait(peer, user, link, now);
        open_link(link, user);
    }
    if (pool->user_count == 0)
        return;
    LIST_EACH (node, &peer->links.pooled)
        if (!spare_at(node)->pinged_at)
            link_ping(spare_at(node), 0);
}

struct shortfall pool_settle(struct peer *peer)
{
    const uint64_t now = clock_now();

    ASSERT_LOCKED(peer->router);
    serve_users(peer, now);
    peer_settle_at(peer, turn_users_away(peer, now));
    peer_settle_at(peer, shrink_reserve(&peer->pool, now));
    peer_settle_at(peer, drop_surplus(peer, now));

    const unsigned kept = (unsigned)earlier(spare_count(peer), reserve(peer));

    return (struct shortfall){peer->pool.user_count, reserve(peer) - kept};
}
