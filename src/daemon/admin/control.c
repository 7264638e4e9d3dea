#include "daemon/admin/control.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { REQUEST_MS = 2000, ANSWER_MS = 10000 };

/* An answer is put together in memory, so that a slow reader holds up nothing. */
struct answer {
    FILE *out;
    char *bytes;
    size_t len;
};

static void end_session(struct control_session *session)
{
    char unread[CONTROL_REQUEST_BYTES];

    recv(session->endpoint.watch.fd, unread, sizeof unread, 0);
    endpoint_close(&session->endpoint, true);
    session->state = SESSION_FREE;
}

static bool answer_open(struct answer *answer)
{
    *answer = (struct answer){0};
    answer->out = open_memstream(&answer->bytes, &answer->len);
    return answer->out != NULL;
}

/* An answer that is cut short lacks its last field, which the command reports. */
static void answer_send(struct answer *answer, struct control_session *session)
{
    if (answer->out)
        control_put(answer->out, "end", "%s", "");
    if (answer->out && fclose(answer->out) == 0)
        endpoint_write(&session->endpoint, (const uint8_t *)answer->bytes, answer->len, false);
    free(answer->bytes);
    session->state = SESSION_WRITING;
    session->deadline = clock_now() + ANSWER_MS;
    task_schedule(&session->task);
}

static void send_fault(struct control_session *session, const char *text)
{
    struct answer answer;

    if (answer_open(&answer))
        control_put(answer.out, "fault", "%s", text);
    answer_send(&answer, session);
}

static void put_peer(FILE *out, const struct peer *peer)
{
    const struct settings *settings = peer->router->settings;
    const struct peer_links *links = &peer->links;
    char address[ADDRESS_TEXT_BYTES], standby[ADDRESS_TEXT_BYTES];
    struct peer_status status = {.name = peer->name,
                                 .online = count_links(links->in_state, CONFIRMED_STATES) > 0,
                                 .open_streams = links->in_state[LINK_STREAM],
                                 .spare_links = count_links(links->in_state, SPARE_STATES),
                                 .bytes_sent = peer->meter.sent,
                                 .bytes_received = peer->meter.received};

    if (links->last_seen)
        status.last_seen =
            (uint64_t)time(NULL) - (status.online ? 0 : (clock_now() - links->last_seen) / 1000);
    if (!is_server(settings))
        status.address = settings->server.text;
    else if (links->last_seen)
        status.address =
            sockaddr_format(address, links->line ? &links->line->address : &links->address);
    if (!list_is_empty(&links->standby))
        status.standby = sockaddr_format(standby, &spare_at(links->standby.prev)->address);
    control_put_peer(out, &status);
}

/* The addresses for users that cannot be had yet. */
static void put_waiting(FILE *out, const struct control *control, const char *name)
{
    router_lock(control->router);
    for (size_t i = 0; i < control->router->settings->entrance_count; i++)
        if (control->entrances[i].fault)
            control_put(out, name, "%s", control->entrances[i].fault);
    router_unlock(control->router);
}

static void send_status(struct control_session *session)
{
    const struct router *router = session->control->router;
    struct answer answer;

    if (answer_open(&answer)) {
        router_lock(router);
        LIST_EACH (node, &router->peers.all) {
            const struct peer *peer = CONTAINER_OF(node, struct peer, node);

            if (peer->key_count > 0 || !is_server(router->settings))
                put_peer(answer.out, peer);
        }
        router_unlock(router);
        put_waiting(answer.out, session->control, "waiting");
    }
    answer_send(&answer, session);
}

/* The request is only peeked at, so it needs no buffer while it is incomplete. */
static void read_request(struct control_session *session)
{
    char bytes[CONTROL_REQUEST_BYTES];
    const ssize_t len = recv(session->endpoint.watch.fd, bytes, sizeof bytes, MSG_PEEK);
    const enum control_request request = control_parse_request(bytes, len > 0 ? (size_t)len : 0);

    if (request == CONTROL_STATUS) {
        send_status(session);
    } else if (request == CONTROL_RELOAD) {
        session->state = SESSION_QUEUED;
        session->deadline = NEVER;
        session->control->reload(session->control->owner);
    } else if (request == CONTROL_UNKNOWN || session->endpoint.watch.ended) {
        send_fault(session, "the daemon does not know this request");
    }
}

static void run_session(struct task *task)
{
    struct control_session *session = CONTAINER_OF(task, struct control_session, task);

    if (session->state == SESSION_FREE)
        return;
    if (session->state == SESSION_READING)
        read_request(session);
    endpoint_flush(&session->endpoint);
    if ((session->state == SESSION_WRITING && !session->endpoint.queue) ||
        clock_now() >= session->deadline)
        end_session(session);
    else
        task_schedule_at(task, session->deadline);
}

static struct control_session *free_session(struct control *control)
{
    for (size_t i = 0; i < CONTROL_SESSIONS; i++)
        if (control->sessions[i].state == SESSION_FREE)
            return &control->sessions[i];
    return NULL;
}

static bool has_room(void *owner)
{
    return free_session(owner) != NULL;
}

/* The socket's mode says the same, but anyone who owns its directory could change that. */
static void on_accepted(void *owner, int fd, const union sockaddr_any *from)
{
    struct control_session *session = free_session(owner);
    struct ucred caller;

    (void)from;
    socket_adopt(&session->endpoint, fd, AF_UNIX, SOCKET_LINK);
    session->state = SESSION_READING;
    session->deadline = clock_now() + REQUEST_MS;
    task_schedule(&session->task);
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &caller, &(socklen_t){sizeof caller}) != 0 ||
        (caller.uid != 0 && caller.uid != geteuid()))
        send_fault(session, "Permission denied: only the daemon's user and root may ask");
}

bool control_open(struct control *control, const char *path, struct error *error)
{
    if (!path)
        return true;
    if (!sockaddr_from_path(&control->listener.at, path))
        return error_set(error, "--control %s: " LONG_PATH_FAULT, path);
    control->listener.mode = 0600;
    errno = -listener_open(&control->listener);
    return errno == 0 || error_set_errno(error, "cannot listen on %s", path);
}

bool control_start(struct control *control, struct loop *loop, void (*reload)(void *owner),
                   void *owner, struct error *error)
{
    static const struct listener_events events = {has_room, on_accepted, NULL};

    control->reload = reload;
    control->owner = owner;
    control->listener.events = &events;
    control->listener.owner = control;
    for (size_t i = 0; i < CONTROL_SESSIONS; i++) {
        struct control_session *session = &control->sessions[i];

        session->control = control;
        task_init(&session->task, loop, run_session);
        endpoint_init(&session->endpoint, &session->task);
    }
    errno = -listener_start(&control->listener, loop);
    return errno == 0 || error_set_errno(error, "cannot watch the control socket");
}

void control_close(struct control *control)
{
    listener_close(&control->listener, false);
}

void control_reload_started(struct control *control)
{
    for (size_t i = 0; i < CONTROL_SESSIONS; i++)
        if (control->sessions[i].state == SESSION_QUEUED)
            control->sessions[i].state = SESSION_RELOADING;
}

static void send_reload_result(struct control_session *session, const struct notes *notes,
                               size_t keys)
{
    struct answer answer;

    if (answer_open(&answer)) {
        for (size_t i = 0; i < notes->count; i++)
            control_put(answer.out, notes->list[i].kind == NOTE_INFO ? "note" : "fault", "%s",
                        notes->list[i].text);
        put_waiting(answer.out, session->control, "note");
        control_put(answer.out, "keys", "%zu", keys);
    }
    answer_send(&answer, session);
}

void control_reload_done(struct control *control, const struct notes *notes, size_t keys)
{
    for (size_t i = 0; i < CONTROL_SESSIONS; i++)
        if (control->sessions[i].state == SESSION_RELOADING)
            send_reload_result(&control->sessions[i], notes, keys);
}
