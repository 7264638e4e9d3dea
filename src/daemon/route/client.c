#include "daemon/route/client.h"

#include "daemon/route/link_events.h"
#include "daemon/route/user.h"

#include <string.h>

enum {
    MOST_IN_FLIGHT = 512, /* handshakes that a server can ask for */
    MOST_OFFERED = 1024,
    KEY_TIMEOUTS = 3, /* the server may have to finish one hook, and run another */
};

static const struct stream_events events;

static struct client *client_of(struct router *router)
{
    return CONTAINER_OF(router, struct client, router);
}

static unsigned offered_links(const struct client *client)
{
    return client->server->links.in_state[LINK_OFFERED];
}

/* When to dial. */

static bool dial(struct client *client, enum link_use use)
{
    struct router *router = &client->router;
    const bool may_dial =
        router->peers.keys.count > 0 && router->phase != ROUTER_STOPPING && room_has_link(router);
    struct link *link =
        may_dial ? link_new(router, (struct link_source){.server = &client->remote}, &events)
                 : NULL;

    if (!link)
        return false;
    memcpy(link->key_id, router->peers.keys.list->credential.id, sizeof link->key_id);
    link_assign(link, client->server, use);
    link_set_state(link, LINK_DIALLING);
    if (use == FOR_REVERSE && client->requested > 0)
        client->requested--;
    if (use == FOR_KEY) {
        client->key_link = link;
        client->key_due = NEVER;
    }
    return true;
}

/* When a link for that use is next wanted: 0 for now. The pool lacks that many. */
static uint64_t next_need(const struct client *client, enum link_use use, unsigned lacking)
{
    const struct router *router = &client->router;
    const struct settings *settings = router->settings;
    const unsigned in_flight = router->links.dialling[use], offered = offered_links(client);

    if (use == FOR_FORWARD)
        return in_flight < lacking ? 0 : NEVER;
    if (router->phase != ROUTER_RUNNING)
        return NEVER;
    if (use == FOR_KEY) {
        const bool is_busy = client->key_link || router->feed.installs > 0;

        return settings->key_feed.path && !is_busy ? client->key_due : NEVER;
    }
    if (settings->target_count == 0 || in_flight >= MOST_IN_FLIGHT || offered >= MOST_OFFERED)
        return NEVER;
    return client->requested > 0 || offered + in_flight == 0 ? 0 : NEVER;
}

static uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static uint64_t next_dial(struct client *client, enum link_use use, unsigned lacking, uint64_t now)
{
    const struct links *links = &client->router.links;

    return later(
        next_need(client, use, lacking),
        later(backoff_next_attempt(&client->backoffs[use], now, links->dialling[use]),
              backoff_next_attempt(&client->backoff, now, links->in_state[LINK_DIALLING])));
}

/* Each new user triggers one immediate dial, even during a pause. */
static void dial_for_users(struct client *client, unsigned lacking)
{
    struct pool *pool = &client->server->pool;

    client->user_dials = (unsigned)earlier(client->user_dials + pool->arrivals, pool->user_count);
    pool->arrivals = 0;
    while (client->user_dials > 0 && next_need(client, FOR_FORWARD, lacking) == 0 &&
           dial(client, FOR_FORWARD))
        client->user_dials--;
}

/* Starts the links that are wanted and that no pause holds back, and sets the timer for the rest.
 */
static void settle(struct peer *server)
{
    struct client *client = client_of(server->router);
    const struct shortfall shortfall = pool_settle(server);
    const unsigned lacking = shortfall.for_users + shortfall.for_reserve;
    const uint64_t now = clock_now();

    if (client->key_link && now >= client->key_due)
        link_close(client->key_link, STREAM_SILENT, "timed out: the server installed no key");
    else if (client->key_link)
        peer_settle_at(server, client->key_due);
    dial_for_users(client, lacking);
    for (enum link_use use = 0; use < LINK_USES; use++) {
        uint64_t due;

        while ((due = next_dial(client, use, lacking, now)) <= now && dial(client, use))
            continue;
        if (due > now)
            peer_settle_at(server, due);
    }
}

/* A link's handshake. */

static enum nh_refusal find_key(void *owner, struct nh_header *header,
                                struct nh_credential *credential)
{
    const struct link *link = owner;
    const struct router *router = link->router;

    if (link->state != LINK_DIALLING)
        return NH_REFUSE_KEY;
    *credential = router->peers.keys.list->credential;
    *header = (struct nh_header){.scheme = router->settings->scheme};
    header->use = link->use == FOR_REVERSE ? NH_USE_REVERSE : NH_USE_FORWARD;
    memcpy(header->key_id, credential->id, sizeof header->key_id);
    return NH_ACCEPTED;
}

static void note_success(struct client *client, enum link_use use)
{
    backoff_reset(&client->backoff);
    backoff_reset(&client->backoffs[use]);
    client->last_failure[0] = '\0';
}

/* A new link has beaten a PING. If this host's address has changed, the server's spares here are
 * dead as well, so it is given a new line. */
static void check_path(struct client *client, uint64_t now)
{
    LIST_EACH (node, &client->server->links.pooled)
        if (spare_at(node)->pinged_at > client->checked_path_at) {
            client->checked_path_at = now;
            client->requested += client->requested == 0;
        }
}

static void take_ready_link(struct client *client, struct link *link)
{
    static const struct nh_open_request key_request = {.service = NH_KEY_SERVICE};
    const struct settings *settings = client->router.settings;
    const uint64_t now = clock_now();

    backoff_link_ready(&client->backoff, now);
    backoff_end_pause(&client->backoff);
    if (!client->reached && settings->mode != MODE_PIPE &&
        log_window_allows(&client->reached_window, now))
        router_notice(&client->router, "connected: reached the server %s", settings->server.text);
    client->reached = true;
    if (link->use == FOR_KEY) {
        link_set_state(link, LINK_KEY);
        stream_command(link->stream)->open = &key_request;
        client->key_due = now + KEY_TIMEOUTS * settings->link.handshake_ms;
        return;
    }
    /* A link that a user takes does not show that the server has room for a spare. */
    if (link->use == FOR_REVERSE || client->server->pool.user_count == 0)
        backoff_link_ready(&client->backoffs[link->use], now);
    link_set_state(link, link->use == FOR_FORWARD ? LINK_POOLED : LINK_OFFERED);
    check_path(client, now);
}

/* A spare link. */

/* The server lacks that many links, and knows of none that is newer than its line. Where the two
 * ends disagree on which is newer, the handshake timeout bounds the wait. */
static void take_request(struct client *client, const struct link *line, unsigned count)
{
    const struct list *offered = &client->server->links.offered;
    const uint64_t now = clock_now(), patience = client->router.settings->link.handshake_ms;
    const unsigned wanted = (unsigned)earlier(count, MOST_IN_FLIGHT);
    unsigned in_flight = client->router.links.dialling[FOR_REVERSE];

    for (const struct list *node = line->spare_node.next; node != offered; node = node->next)
        in_flight += now < spare_at(node)->ready_at + patience;
    client->requested = wanted - (unsigned)earlier(wanted, in_flight);
}

/* The server is stopping, or has no room for the reserve. Users still get their own dials. */
static void take_retirement(struct client *client, struct link *link)
{
    link_drop(link);
    client->server->pool.extra = 0;
    backoff_fail(&client->backoffs[FOR_FORWARD], clock_now(), true);
}

static void on_heard(void *owner, const struct nh_link *state, enum nh_link_event event,
                     unsigned count)
{
    struct link *link = owner;
    struct client *client = client_of(link->router);

    (void)state;
    if (event == NH_EVENT_READY && link->state == LINK_DIALLING)
        take_ready_link(client, link);
    else if (event == NH_EVENT_PING && link->state == LINK_OFFERED)
        take_request(client, link, count);
    else if (event == NH_EVENT_RETIRE && link->state == LINK_POOLED)
        take_retirement(client, link);
    else if (event == NH_EVENT_ALIVE)
        link_refresh(link);
    settle(client->server);
}

static enum nh_abort_reason on_attach(void *owner, const struct nh_link *state,
                                      const struct nh_open_request *request,
                                      struct attachment *attachment)
{
    struct link *link = owner;
    struct client *client = client_of(link->router);

    if (link_is(link, ENDED_STATES))
        return link->end.outcome == STREAM_REVOKED ? NH_ABORT_REVOKED : NH_ABORT_SHUTDOWN;
    if (link->state == LINK_KEY)
        return key_feed_attach(link, state, attachment);
    if (!request) {
        backoff_reset(&client->backoff);
        client->last_failure[0] = '\0';
        return link_attach_user(link, attachment);
    }

    const enum nh_abort_reason refusal =
        link_attach_target(link, request->service, &request->origin, attachment);

    note_success(client, FOR_REVERSE);
    if (offered_links(client) < 2 && client->requested == 0)
        client->requested = 1;
    settle(client->server);
    return refusal;
}

/* A link's end. */

/* An address of the server's name has taken the connection, and then kept silent. */
static void demote_address(struct client *client, const struct link *link)
{
    union sockaddr_any address = {0};

    if (getpeername(stream_link_fd(link->stream), &address.any, &(socklen_t){sizeof address}) == 0)
        remote_demote(&client->remote, &address);
}

/* A user for whom no spare or other dial is left is told at once. With no such user, the same words
 * are not logged twice in a row. */
static void end_failed_dial(struct client *client, struct link *link, const struct nh_link *state,
                            const struct stream_end *end)
{
    struct router *router = &client->router;
    struct pool *pool = &client->server->pool;
    char text[sizeof client->last_failure];
    const enum outcome outcome = link_describe_end(text, sizeof text, link, state, end);

    link_end(link, outcome, false);

    const unsigned chances = client->server->links.in_state[LINK_POOLED] +
                             router->links.dialling[FOR_FORWARD] + client->user_dials;

    peer_note_error(client->server, text);
    if (state->fault == NH_FAULT_TIMEOUT)
        demote_address(client, link);
    if (link->use == FOR_FORWARD && pool->user_count > chances)
        user_refuse(pool_take_user(pool), outcome, "%s: %s", router->settings->server.text, text);
    else if (strcmp(text, client->last_failure) == 0)
        router->services.unnamed.results[outcome]++;
    else
        link_report(link, outcome, 0, "%s", text);
    memcpy(client->last_failure, text, sizeof text);
}

/* Whether the server has turned down this use, and may well take the others. */
static bool is_use_refused(const struct link *link, const struct nh_link *state)
{
    const bool was_spare = ONLY(link->end.state) & SPARE_STATES;

    return state->refusal == NH_REFUSE_USE || state->refusal == NH_REFUSE_BUSY ||
           state->abort_reason == NH_ABORT_KEY_IN_USE ||
           (was_spare && state->abort_reason == NH_ABORT_BUSY);
}

/* A spare that the server drops is no failure, unless it was the last and had not lasted. */
static void back_off(struct client *client, const struct link *link, const struct nh_link *state)
{
    const uint64_t now = clock_now();
    const enum link_state was = link->end.state;
    const bool is_key_refused = state->abort_reason == NH_ABORT_REVOKED ||
                                state->fault == NH_FAULT_KEY || state->fault == NH_FAULT_MISMATCH;

    if (is_use_refused(link, state) || (was == LINK_KEY && !is_key_refused)) {
        backoff_fail(&client->backoffs[link->use], now, true);
    } else if (was == LINK_DIALLING || is_key_refused) {
        backoff_fail(&client->backoff, now, is_key_refused);
        client->reached = false;
    } else if (was != LINK_STREAM && client->server->links.in_state[was] == 0 &&
               !backoff_has_lasted(link->ready_at, now)) {
        backoff_fail(&client->backoffs[link->use], now, false);
    } else {
        return;
    }
    if (link->use == FOR_REVERSE)
        client->requested = 0;
}

static void on_ended(void *owner, const struct nh_link *state, const struct stream_end *end)
{
    struct link *link = owner;
    struct client *client = client_of(link->router);

    if (link->ready_at && backoff_has_lasted(link->ready_at, clock_now()))
        client->last_failure[0] = '\0';
    if (link->state == LINK_DIALLING)
        end_failed_dial(client, link, state, end);
    else if (link->end.state == LINK_DIALLING && link->use == FOR_FORWARD)
        client->user_dials++; /* this side cancelled it, so its user is owed another */
    link_on_ended(link, state, end);
    links_make_room(link->router, NULL);

    /* A key that is being installed gets its result in on_key_settled. */
    const bool key_failed = link == client->key_link && end->result != STREAM_COMPLETE;

    if (link->use == FOR_KEY ? key_failed : !link->end.by_this_side)
        back_off(client, link, state);
    if (link == client->key_link) {
        client->key_link = NULL;
        client->key_due = 0;
    }
    settle(client->server);
}

static void on_closed(void *owner)
{
    struct peer *server = ((struct link *)owner)->peer;

    link_free(owner);
    settle(server);
}

static const struct stream_events events = {find_key,        on_heard, on_attach,
                                            link_on_started, on_ended, on_closed};

/* The process as a whole. */

static void on_key_settled(struct router *router, enum key_result result)
{
    struct client *client = client_of(router);
    const uint64_t now = clock_now();

    if (result != KEY_ABANDONED) {
        client->key_link = NULL;
        client->key_due = result == KEY_INSTALLED ? now + router->settings->key_feed.rekey_ms : 0;
    }
    if (result == KEY_INSTALLED)
        note_success(client, FOR_KEY);
    else if (result == KEY_NOT_INSTALLED)
        backoff_fail(&client->backoffs[FOR_KEY], now, true);
    settle(client->server);
}

static void on_keys_changed(struct router *router)
{
    for (enum link_use use = 0; use < LINK_USES; use++)
        note_success(client_of(router), use);
}

/* Handshakes go on only for users who wait. */
static void drain(struct router *router)
{
    unsigned needed = client_of(router)->server->pool.user_count;

    LIST_EACH (node, &router->links.all) {
        struct link *link = CONTAINER_OF(node, struct link, node);

        if (link->state == LINK_DIALLING && link->use == FOR_FORWARD && needed > 0)
            needed--;
        else if (link->state == LINK_DIALLING)
            link_drop(link);
    }
}

bool client_init(struct client *client, const struct settings *settings, struct loop *loops,
                 unsigned loop_count)
{
    static const struct role role = {settle, drain, on_keys_changed, on_key_settled};

    *client = (struct client){0};
    remote_init(&client->remote, &settings->server);
    router_init(&client->router, settings, &role, loops, loop_count);
    client->server = peer_add(&client->router, SERVER_NAME);
    return client->server != NULL;
}
