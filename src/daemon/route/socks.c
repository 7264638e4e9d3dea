#include "daemon/route/socks.h"

#include "daemon/route/user.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { REQUEST_MS = 3000 }; /* the user is on this machine */

struct session {
    struct task task;
    struct watch watch;
    struct user *user; /* which awaits a reply once it has been greeted */
    uint64_t deadline;
};

static void refuse(struct user *user, enum outcome outcome, enum socks_code code, const char *why)
{
    user->refusal = code;
    user_refuse(user, outcome, "SOCKS request refused: %s", why);
}

static void refuse_as_greedy(struct user *user, const struct peer *peer)
{
    user->refusal = SOCKS_FAILED;
    user_refuse(user, STREAM_BUSY, "refused: %s is at its part of the limit of %u connections",
                peer->name, user->router->room.most_slots);
}

static void route(struct user *user, char *host)
{
    const size_t len = strcspn(host, ".");

    for (size_t i = 0; i < len; i++)
        host[i] = (char)tolower((unsigned char)host[i]);
    if (!host[len] || !nh_is_service_name(host, len)) {
        user_refuse(user, STREAM_UNKNOWN, "SOCKS request refused: the host %s is not SERVICE.PEER",
                    host);
        return;
    }
    memcpy(user->request.service, host, len);

    struct peer *peer = peer_find(&user->router->peers, host + len + 1);

    if (!peer)
        user_refuse(user, STREAM_UNKNOWN, "SOCKS request for %s refused: unknown peer", host);
    else if (!peer->links.line)
        user_refuse(user, STREAM_OFFLINE, "SOCKS request for %s refused: %s is offline", host,
                    peer->name);
    else if (!room_has_slots(user->router, peer, 0))
        refuse_as_greedy(user, peer);
    else
        pool_add_user(peer, user);
}

static void free_session(struct task *task)
{
    free(CONTAINER_OF(task, struct session, task));
}

/* The request is whole, or at fault, or will never come. `len` bytes of it have. */
static void end_session(struct session *session, struct socks_request *request, ssize_t len)
{
    struct user *user = session->user;
    const struct router *router = user->router;

    watch_stop(&session->watch);
    router_lock(router);
    task_finish(&session->task, free_session);
    if (request->fault)
        refuse(user, STREAM_MALFORMED, request->code, request->fault);
    else if (request->len)
        route(user, request->host);
    else if (clock_now() >= session->deadline)
        refuse(user, STREAM_TIMEOUT, SOCKS_FAILED, "it is too slow, and timed out");
    else
        refuse(user, len > 0 ? STREAM_MALFORMED : STREAM_EMPTY, SOCKS_FAILED, "it is cut short");
    router_unlock(router);
}

/* It only peeks until the request is whole, so the bytes that follow stay for the stream. On a Unix
 * socket the request's last byte stays too, as the anchor. */
static void read_request(struct task *task)
{
    struct session *session = CONTAINER_OF(task, struct session, task);
    struct user *user = session->user;
    const int fd = user->app.socket.fd;
    uint8_t bytes[SOCKS_MAX_BYTES];
    struct socks_request request;
    const ssize_t len = recv(fd, bytes, sizeof bytes, MSG_PEEK);
    const bool has_ended = len < 0 ? errno != EAGAIN : session->watch.ended;

    socks_parse(&request, bytes, len > 0 ? (size_t)len : 0);
    if (!user->awaits_reply && (request.greeting_len || request.fault))
        send(fd, (uint8_t[]){5, request.greeting_len ? SOCKS_NO_LOGIN : SOCKS_NO_METHOD}, 2, 0);
    user->awaits_reply = request.greeting_len > 0;
    if (request.len) {
        user->app.socket.holds_byte = user->app.socket.family == AF_UNIX;
        recv(fd, bytes, request.len - user->app.socket.holds_byte, 0);
    }
    if (request.fault || request.len || has_ended || clock_now() >= session->deadline)
        end_session(session, &request, len);
    else
        task_schedule_at(task, session->deadline);
}

void socks_accept(struct router *router, const struct application *app,
                  const union sockaddr_any *from)
{
    struct user *user = user_new(router, NULL, "", app, from);
    struct session *session = user ? malloc(sizeof *session) : NULL;

    if (user && !session)
        user_refuse(user, STREAM_BUSY, "refused: out of memory");
    if (!session)
        return;
    session->user = user;
    session->deadline = clock_now() + earlier(REQUEST_MS, router->settings->link.handshake_ms);
    task_init(&session->task, router->loops, read_request);
    task_schedule_at(&session->task, session->deadline);
    watch_start(&session->watch, app->socket.fd, &session->task); /* or else it times out */
}
