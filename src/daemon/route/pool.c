#include "daemon/route/pool.h"

#include "daemon/route/router.h"
#include "daemon/route/user.h"

enum {
    MOST_RESERVE = 64,
    /* A shorter wait is for the CPU, and more spares would only add to its work. */
    LONG_WAIT_MS = 10,
    EXTRA_PER_WAIT = 2,
    EXTRA_PERIOD_MS = 55000, /* extras that a whole period did not need are given up */
    SURPLUS_MS = 2000,       /* links that a burst left over may yet serve its tail */
    CROWDED_MS = 5000,
    OVERTAKEN_MS = 100, /* an answer may just be slower than another worker's handshake */
};

static struct user *user_at(const struct list *node)
{
    return CONTAINER_OF(node, struct user, node);
}

static unsigned usable_spares(const struct peer *peer)
{
    return peer->links.in_state[LINK_POOLED];
}

void pool_init(struct pool *pool)
{
    list_init(&pool->users);
    list_init(&pool->unanswered);
}

static unsigned reserve(const struct peer *peer)
{
    return peer->router->phase != ROUTER_RUNNING ? 0
                                                 : peer->router->settings->spare + peer->pool.extra;
}

static uint64_t service_bit(const char *service)
{
    unsigned hash = 0;

    while (*service)
        hash = 31 * hash + (unsigned char)*service++;
    return (uint64_t)1 << hash % 64;
}

void pool_note_service(struct pool *pool, const char *service, bool taken)
{
    pool->known_services &= ~service_bit(service);
    pool->known_services |= taken ? service_bit(service) : 0;
}

/* A new user goes to the back, and one who comes back from a link nearly always to the front. */
void pool_add_user(struct pool *pool, struct user *user)
{
    struct list *next = &pool->users;

    if (pool->user_count > 0 && user->deadline < user_at(pool->users.prev)->deadline)
        for (next = pool->users.next; user_at(next)->deadline < user->deadline;)
            next = next->next;
    list_append(next, &user->node);
    pool->user_count++;
}

struct user *pool_take_user(struct pool *pool)
{
    struct user *user = pool->user_count > 0 ? user_at(pool->users.next) : NULL;

    if (user) {
        list_remove(&user->node);
        pool->user_count--;
    }
    return user;
}

void pool_note_ready(struct link *link)
{
    struct pool *pool = &link->peer->pool;

    if (link->serial > pool->newest_serial)
        pool->newest_serial = link->serial;
}

void pool_note_answer(struct link *link)
{
    list_remove(&link->unanswered_node);
    pool_note_service(&link->peer->pool, link->user->request.service, true);
}

static void open_link(struct link *link, struct user *user)
{
    struct router *router = link->router;
    struct pool *pool = &link->peer->pool;
    struct stream_commands *commands = stream_command(link->stream);

    commands->open = &user->request;
    commands->awaits_answer =
        user->awaits_reply && !(pool->known_services & service_bit(user->request.service));
    link->service = services_find(&router->services, user->request.service);
    user_join(user, link);
    link_set_state(link, LINK_STREAM);
    link->ping_serial = router->links.serial;
    link->pinged = link != pool->just_ready;
    if (link->pinged)
        list_append(&pool->unanswered, &link->unanswered_node);
}

void pool_note_crowding(struct pool *pool)
{
    pool->extra = 0;
    pool->crowded_until = clock_now() + CROWDED_MS;
}

static void note_wait(struct peer *peer, uint64_t now)
{
    struct pool *pool = &peer->pool;
    const unsigned spare = peer->router->settings->spare;

    if (spare == 0 || spare >= MOST_RESERVE)
        return;
    if (pool->extra == 0)
        pool->period_end = now + EXTRA_PERIOD_MS;
    pool->extra = (unsigned)earlier(pool->extra + EXTRA_PER_WAIT, MOST_RESERVE - spare);
    pool->fewest = 0;
}

/* The newest link is the likeliest to be fresh. */
static void serve_users(struct peer *peer, uint64_t now)
{
    struct pool *pool = &peer->pool;

    while (!pool->paused && pool->user_count > 0 && usable_spares(peer) > 0) {
        struct user *user = pool_take_user(pool);

        if (user_has_left(user)) {
            user_refuse(user, STREAM_EMPTY, "reset while it waited");
            continue;
        }
        if (now - user->arrived >= LONG_WAIT_MS)
            note_wait(peer, now);
        open_link(spare_at(peer->links.pooled.prev), user);
    }
}

static void turn_away(const struct peer *peer, struct user *user)
{
    const struct settings *settings = peer->router->settings;
    const unsigned seconds = (unsigned)(settings->link.handshake_ms / 1000);

    if (peer->key_count == 0)
        user_refuse(user, STREAM_UNKNOWN, "refused: no key is loaded for %s", peer->name);
    else if (clock_now() < user->deadline)
        user_refuse(user, STREAM_SHUTDOWN, "refused: shutting down");
    else if (!is_server(settings))
        user_refuse(user, STREAM_TIMEOUT, "timed out: no link to the server in %u s", seconds);
    else if (!peer->links.line)
        user_refuse(user, STREAM_OFFLINE, "%s is offline: no client has a spare link here",
                    peer->name);
    else
        user_refuse(user, STREAM_TIMEOUT,
                    "timed out: %s is online, but short of links: none came in %u s", peer->name,
                    seconds);
}

/* No link can come without a key, or once a server has stopped listening. */
static uint64_t expire_users(struct peer *peer, uint64_t now)
{
    struct pool *pool = &peer->pool;
    const struct router *router = peer->router;
    const bool is_hopeless = peer->key_count == 0 || router->phase == ROUTER_STOPPING ||
                             (router->phase == ROUTER_DRAINING && is_server(router->settings));

    while (pool->user_count > 0 && (is_hopeless || now >= user_at(pool->users.next)->deadline))
        turn_away(peer, pool_take_user(pool));
    return pool->user_count > 0 ? user_at(pool->users.next)->deadline : NEVER;
}

/* If a link that began after the PING is ready first, the PING went nowhere. */
static uint64_t withdraw_users(struct pool *pool, uint64_t now)
{
    uint64_t next = NEVER;

    LIST_EACH (node, &pool->unanswered) {
        struct link *link = CONTAINER_OF(node, struct link, unanswered_node);

        if (!link->overtaken_at && pool->newest_serial > link->ping_serial)
            link->overtaken_at = now;

        const uint64_t due = earlier(
            link->user->deadline, link->overtaken_at ? link->overtaken_at + OVERTAKEN_MS : NEVER);

        if (now >= due) {
            list_remove(node);
            stream_command(link->stream)->withdraw = true;
            continue;
        }
        next = earlier(next, due);
        if (!link->overtaken_at)
            break;
    }
    return next;
}

static uint64_t shrink_reserve(struct peer *peer, uint64_t now)
{
    struct pool *pool = &peer->pool;

    pool->fewest = (unsigned)earlier(pool->fewest, usable_spares(peer));
    if (pool->extra > 0 && now >= pool->period_end) {
        const bool is_cut_off = usable_spares(peer) == 0 && pool->user_count == 0;

        pool->extra -= is_cut_off ? pool->extra : (unsigned)earlier(pool->extra, pool->fewest);
        pool->fewest = usable_spares(peer);
        pool->period_end = now + EXTRA_PERIOD_MS;
    }
    return pool->extra > 0 ? pool->period_end : NEVER;
}

static uint64_t drop_surplus(struct peer *peer, uint64_t now)
{
    struct pool *pool = &peer->pool;

    if (usable_spares(peer) <= reserve(peer)) {
        pool->surplus_since = 0;
        return NEVER;
    }
    if (!pool->surplus_since)
        pool->surplus_since = now;
    if (reserve(peer) > 0 && now < pool->surplus_since + SURPLUS_MS)
        return pool->surplus_since + SURPLUS_MS;
    while (usable_spares(peer) > reserve(peer))
        link_drop(spare_at(peer->links.pooled.next));
    pool->surplus_since = 0;
    return NEVER;
}

unsigned pool_settle(struct peer *peer)
{
    struct pool *pool = &peer->pool;
    const uint64_t now = clock_now();

    ASSERT_LOCKED(peer->router);
    serve_users(peer, now);
    alarm_set(&peer->alarm, expire_users(peer, now));
    alarm_set(&peer->alarm, withdraw_users(pool, now));
    alarm_set(&peer->alarm, shrink_reserve(peer, now));
    alarm_set(&peer->alarm, drop_surplus(peer, now));

    const bool is_crowded = now < pool->crowded_until;
    const unsigned wanted = pool->user_count + (is_crowded ? 0 : reserve(peer));
    const unsigned usable = usable_spares(peer);

    if (is_crowded)
        alarm_set(&peer->alarm, pool->crowded_until);
    return wanted > usable ? wanted - usable : 0;
}
