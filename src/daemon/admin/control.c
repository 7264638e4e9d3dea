#include "daemon/admin/control.h"

#include "daemon/route/peer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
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
    uv_timer_stop(&session->timer);
    session->state = SESSION_FREE;
    task_schedule(&session->control->listener.task);
}

static void on_timeout(uv_timer_t *timer)
{
    end_session(CONTAINER_OF(timer, struct control_session, timer));
}

static bool answer_open(struct answer *answer)
{
    *answer = (struct answer){0};
    answer->out = open_memstream(&answer->bytes, &answer->len);
    return answer->out != NULL;
}

/* An answer that is cut short lacks its last field, which the command reports. */
static void answer_send(struct answer *answer, struct control_session *session, bool is_last)
{
    if (answer->out && is_last)
        control_put(answer->out, "end", "%s", "");
    if (answer->out && fclose(answer->out) == 0)
        endpoint_write(&session->endpoint, (const uint8_t *)answer->bytes, answer->len, false);
    else
        endpoint_fail(&session->endpoint, UV_ENOMEM);
    free(answer->bytes);
    if (is_last) {
        session->state = SESSION_WRITING;
        uv_timer_start(&session->timer, on_timeout, ANSWER_MS, 0);
        task_schedule(&session->task);
    }
}

static void send_field(struct control_session *session, const char *name, const char *value,
                       bool is_last)
{
    struct answer answer;

    if (answer_open(&answer))
        control_put(answer.out, name, "%s", value);
    answer_send(&answer, session, is_last);
}

static void put_peer(FILE *out, const struct peer *peer, time_t now)
{
    const struct remote *server = peer->router->settings->server;
    char address[ADDRESS_TEXT_BYTES];
    struct peer_status status = {.name = peer->name,
                                 .online = peer->confirmed_links > 0,
                                 .last_seen =
                                     (uint64_t)(peer->confirmed_links > 0 ? now : peer->last_seen),
                                 .open_streams = peer->open_streams,
                                 .spare_links = peer->spare_links,
                                 .bytes_sent = peer->meter.sent,
                                 .bytes_received = peer->meter.received};

    if (server || peer->last_seen)
        status.address = server ? server->address.text : sockaddr_format(address, &peer->address);
    control_put_peer(out, &status);
}

static void send_status(struct control_session *session)
{
    const struct control *control = session->control;
    struct router *router = control->router;
    const time_t now = time(NULL);
    struct answer answer;

    if (answer_open(&answer)) {
        shared_lock();
        LIST_EACH (node, &router->peers) {
            const struct peer *peer = CONTAINER_OF(node, struct peer, node);

            if (peer->key_count > 0 || router->settings->server)
                put_peer(answer.out, peer, now);
        }
        shared_unlock();
        for (size_t i = 0; i < control->entrance_count; i++)
            if (control->entrances[i].fault)
                control_put(answer.out, "waiting", "%s", control->entrances[i].fault);
    }
    answer_send(&answer, session, true);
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
        uv_timer_stop(&session->timer);
        session->control->reload(session->control->owner);
    } else if (request == CONTROL_UNKNOWN || session->endpoint.watch.ended) {
        send_field(session, "fault", "the daemon does not know this request", true);
    }
}

static void run_session(struct task *task)
{
    struct control_session *session = CONTAINER_OF(task, struct control_session, task);

    if (session->state == SESSION_READING)
        read_request(session);
    endpoint_flush(&session->endpoint);
    if (session->state == SESSION_WRITING && !session->endpoint.queue)
        end_session(session);
}

static struct control_session *free_session(struct control *control)
{
    for (size_t i = 0; i < CONTROL_SESSIONS; i++)
        if (control->sessions[i].state == SESSION_FREE)
            return &control->sessions[i];
    return NULL;
}

static bool has_room(void *owner, struct task *listener)
{
    (void)listener;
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
    uv_timer_start(&session->timer, on_timeout, REQUEST_MS, 0);
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &caller, &(socklen_t){sizeof caller}) != 0 ||
        (caller.uid != 0 && caller.uid != geteuid()))
        send_field(session, "fault", "Permission denied: only the daemon's user and root may ask",
                   true);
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

bool control_start(struct control *control, struct router *router, void (*reload)(void *owner),
                   void *owner, struct error *error)
{
    static const struct listener_events events = {has_room, on_accepted, NULL};

    control->router = router;
    control->reload = reload;
    control->owner = owner;
    control->listener.events = &events;
    control->listener.owner = control;
    for (size_t i = 0; i < CONTROL_SESSIONS; i++) {
        struct control_session *session = &control->sessions[i];

        session->control = control;
        task_init(&session->task, router->loops, run_session);
        endpoint_init(&session->endpoint, &session->task);
        uv_timer_init(&router->loops->uv, &session->timer);
    }
    errno = -listener_start(&control->listener, router->loops);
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

static void tell_reloaders(struct control *control, const char *name, const char *value,
                           bool is_last)
{
    for (size_t i = 0; i < CONTROL_SESSIONS; i++)
        if (control->sessions[i].state == SESSION_RELOADING)
            send_field(&control->sessions[i], name, value, is_last);
}

void control_reload_note(struct control *control, bool is_fault, const char *text)
{
    tell_reloaders(control, is_fault ? "fault" : "note", text, false);
}

void control_reload_done(struct control *control, size_t keys)
{
    char count[24];

    for (size_t i = 0; i < control->entrance_count; i++)
        if (control->entrances[i].fault)
            tell_reloaders(control, "note", control->entrances[i].fault, false);
    snprintf(count, sizeof count, "%zu", keys);
    tell_reloaders(control, "keys", count, true);
}
