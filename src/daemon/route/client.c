#include "daemon/route/client.h"

#include "daemon/route/dialer.h"
#include "daemon/route/link_events.h"

#include <stdio.h>
#include <string.h>

enum { KEY_TIMEOUTS = 3 }; /* the server may have to finish one hook, and run another */

static enum nh_refusal find_key(void *owner, struct nh_header *header,
                                struct nh_credential *credential)
{
    struct link *link = owner;
    const struct router *router = link->router;

    if (router->key_count == 0)
        return NH_REFUSE_KEY;
    *credential = router->keys->credential;
    *header = (struct nh_header){.scheme = router->settings->scheme};
    header->use = link->purpose == FOR_REVERSE ? NH_USE_REVERSE : NH_USE_FORWARD;
    memcpy(header->key_id, credential->id, sizeof header->key_id);
    memcpy(link->key_id, credential->id, sizeof link->key_id);
    link->peer = router->keys->peer;
    return NH_ACCEPTED;
}

static void open_key_service(struct client *client, struct link *link, uint64_t now)
{
    struct stream_commands *commands = stream_command(link->stream);

    commands->open = true;
    commands->request = (struct nh_open_request){.service = NH_KEY_SERVICE};
    client->key_due = now + KEY_TIMEOUTS * client->router.settings->link.handshake_ms;
    alarm_set(&client->alarm, client->key_due);
}

static void note_opened(struct client *client, enum purpose purpose)
{
    backoff_reset(&client->backoff);
    backoff_reset(&client->backoffs[purpose]);
    client->last_failure[0] = '\0';
}

static void on_ready(void *owner, const struct nh_link *state)
{
    struct link *link = owner;
    struct router *router = link->router;
    struct client *client = client_of(router);
    const uint64_t now = clock_now();

    (void)state;
    if (link->is_ending)
        return;
    link_confirm(link, link->peer);
    client->in_flight[link->purpose]--;
    backoff_link_ready(&client->backoff, now);
    if (!client->reached && !router->settings->is_pipe &&
        log_window_allows(&client->reached_window, now))
        router_notice(router, "connected: reached the server %s",
                      router->settings->server->address.text);
    client->reached = true;
    if (link->purpose == FOR_KEY) {
        open_key_service(client, link, now);
    } else {
        backoff_link_ready(&client->backoffs[link->purpose], now);
        if (link->purpose == FOR_FORWARD)
            pool_add_spare(link);
        else
            client->exposed++;
    }
    pool_settle(client->server);
    link->is_dialling = false;
}

static void on_pinged(void *owner, unsigned count)
{
    struct client *client = client_of(((struct link *)owner)->router);
    const unsigned wanted = (unsigned)earlier(count, MOST_IN_FLIGHT);

    client->requested = wanted - (unsigned)earlier(wanted, client->in_flight[FOR_REVERSE]);
    dialer_run(client);
}

static enum nh_abort_reason on_serve(void *owner, const struct nh_link *state,
                                     const struct nh_open_request *request, struct application *app)
{
    struct link *link = owner;
    struct client *client = client_of(link->router);

    (void)state;
    if (link->is_ending)
        return link->why ? NH_ABORT_REVOKED : NH_ABORT_SHUTDOWN;
    link->opened = true;
    note_opened(client, FOR_REVERSE);
    if (--client->exposed < 2 && client->requested == 0)
        client->requested = 1;
    dialer_run(client);
    return link_serve(link, request->service, &request->origin, app);
}

static void on_answered(void *owner)
{
    struct link *link = owner;

    link_on_answered(link);
    if (link->user)
        note_opened(client_of(link->router), FOR_FORWARD);
}

static void on_key_settled(struct router *router, enum key_result result)
{
    struct client *client = client_of(router);
    const uint64_t now = clock_now();

    if (result != KEY_ABANDONED) {
        client->key_link = NULL;
        client->key_due = result == KEY_INSTALLED ? now + router->settings->key_feed.rekey_ms : 0;
    }
    if (result == KEY_INSTALLED)
        note_opened(client, FOR_KEY);
    else if (result == KEY_NOT_INSTALLED)
        backoff_fail(&client->backoffs[FOR_KEY], now, false);
    dialer_run(client);
}

/* A spare that the server drops is no failure, unless it was the last and had not lasted. */
static void back_off(struct client *client, const struct link *link, const struct nh_link *state)
{
    const uint64_t now = clock_now();
    struct backoff *own = &client->backoffs[link->purpose];
    const unsigned others =
        link->purpose == FOR_REVERSE ? client->exposed : client->server->pool.spare_count;
    const bool is_about_purpose =
        state->refusal == NH_REFUSE_USE || state->abort_reason == NH_ABORT_KEY_IN_USE ||
        (link->purpose == FOR_KEY && state->abort_reason == NH_ABORT_NO_SERVICE);

    if (is_about_purpose) {
        backoff_fail(own, now, true);
    } else if (!link->confirmed || state->abort_reason == NH_ABORT_REVOKED) {
        backoff_fail(&client->backoff, now,
                     link->confirmed || state->fault == NH_FAULT_KEY ||
                         state->fault == NH_FAULT_MISMATCH);
        client->reached = false;
    } else if (link == client->key_link ||
               (link->purpose != FOR_KEY && !link->opened && others == 0 &&
                !backoff_has_lasted(link->ready_at, now))) {
        backoff_fail(own, now, false);
    } else {
        return;
    }
    if (link->purpose == FOR_REVERSE)
        client->requested = 0;
}

/* A user is told at once. With no user, the same words are not logged twice in a row. */
static void note_failed_dial(struct client *client, struct link *link, const struct nh_link *state,
                             const struct stream_end *end)
{
    struct pool *pool = &client->server->pool;
    char text[sizeof client->last_failure];
    const enum outcome outcome = link_describe_end(text, sizeof text, link, state, end);

    if (link->purpose == FOR_FORWARD &&
        pool->user_count > client->in_flight[FOR_FORWARD] + client->user_dials) {
        link->user = pool_take_user(pool);
        client->users_seen--;
    } else if (strcmp(text, client->last_failure) == 0) {
        client->router.settings->services->unnamed.results[outcome]++;
        link->is_silent = true;
    }
    memcpy(client->last_failure, text, sizeof text);
}

static void on_ended(void *owner, const struct nh_link *state, const struct stream_end *end)
{
    struct link *link = owner;
    struct client *client = client_of(link->router);
    const bool is_own_doing = end->result == STREAM_CANCELLED && link != client->key_link;

    if (link == client->key_link && end->result == STREAM_COMPLETE)
        client->key_link = NULL;
    if (link->confirmed && backoff_has_lasted(link->ready_at, clock_now()))
        client->last_failure[0] = '\0';
    if (!link->confirmed)
        client->in_flight[link->purpose]--;
    else if (link->purpose == FOR_REVERSE && !link->opened)
        client->exposed--;
    if (!link->confirmed && end->result != STREAM_CANCELLED)
        note_failed_dial(client, link, state, end);
    else if (!link->confirmed && link->purpose == FOR_FORWARD)
        client->user_dials++;
    link_note_end(link, state, end);
    if (!is_own_doing)
        back_off(client, link, state);
    if (end->result == STREAM_DROPPED && link->purpose == FOR_FORWARD &&
        client->server->pool.spare_count > 0)
        pool_note_crowding(client->server);
    if (link == client->key_link) {
        client->key_link = NULL;
        client->key_due = 0;
    }
    links_make_room(link->router);
    pool_settle(client->server);
}

static void on_closed(void *owner)
{
    struct client *client = client_of(((struct link *)owner)->router);

    link_free(owner);
    dialer_run(client);
}

static const struct stream_events events = {
    .find_key = find_key,
    .ready = on_ready,
    .pinged = on_pinged,
    .answered = on_answered,
    .serve = on_serve,
    .take_user = link_on_take_user,
    .started = link_on_started,
    .ended = on_ended,
    .closed = on_closed,
};

/* The process as a whole. */

static void on_keys_changed(struct router *router)
{
    for (enum purpose purpose = 0; purpose < PURPOSES; purpose++)
        note_opened(client_of(router), purpose);
}

/* Handshakes go on only for users who wait. The pool drops its own spares. */
static void drain(struct router *router)
{
    unsigned needed = client_of(router)->server->pool.user_count;

    LIST_EACH (node, &router->links) {
        struct link *link = CONTAINER_OF(node, struct link, node);

        if (link->ended || link->is_ending)
            continue;
        if (!link->confirmed && link->purpose == FOR_FORWARD && needed > 0)
            needed--;
        else if (!link->confirmed)
            link_drop(link);
        else if (link->purpose == FOR_REVERSE && !link->opened)
            link_retire(link);
    }
}

const struct role client_role = {dialer_get_links, on_keys_changed, drain, on_key_settled};

bool client_init(struct client *client)
{
    alarm_init(&client->alarm, client->router.loops, dialer_on_alarm);
    client->events = &events;
    client->server = peer_add(&client->router, SERVER_NAME);
    return client->server != NULL;
}
