#include "daemon/route/entrance.h"

#include "daemon/route/origin.h"
#include "daemon/route/pool.h"
#include "daemon/route/server.h"
#include "daemon/route/socks.h"

#include <stdlib.h>
#include <string.h>

enum { RETRY_MS = 2000 };

void entrance_admit(struct router *router, struct peer *peer, const char *service, int fd,
                    const union sockaddr_any *from)
{
    struct user *user = user_new(router, peer, service, fd, from);

    if (!user)
        return;
    if (!router->settings->server)
        origin_of_socket(&user->request.origin, fd, from);
    pool_add_user(user);
    pool_settle(peer);
}

/* The peer is looked up for each user, since a reload may add it or respell its name. */
static void admit_user(const struct entrance *entrance, int fd, const union sockaddr_any *from)
{
    struct router *router = entrance->router;
    const char *name = entrance->peer_name;
    struct peer *only = router->key_count > 0 ? router->keys->peer : NULL;
    struct peer *peer = name ? peer_find(router, name) : only;
    struct user *user = peer ? NULL : user_new(router, NULL, entrance->service, fd, from);

    if (peer)
        entrance_admit(router, peer, entrance->service, fd, from);
    else if (user)
        user_refuse(user, STREAM_UNKNOWN, "refused: no key is loaded for %s",
                    name ? name : "the peer");
}

static void on_accepted(void *owner, int fd, const union sockaddr_any *from)
{
    const struct entrance *entrance = owner;

    if (entrance->kind == ENTRANCE_LINKS) {
        server_accept(entrance->router, fd, from);
    } else if (entrance->kind == ENTRANCE_SOCKS) {
        socks_accept(entrance->router, fd, from);
    } else {
        shared_lock();
        admit_user(entrance, fd, from);
        shared_unlock();
    }
}

/* A user past the limit is accepted and reset, but a link waits in the kernel's queue. */
static bool has_room(void *owner, struct task *listener)
{
    const struct entrance *entrance = owner;

    return entrance->kind != ENTRANCE_LINKS || server_has_room(entrance->router, listener);
}

static void on_failed(void *owner, const union sockaddr_any *at, int error)
{
    char text[ADDRESS_TEXT_BYTES];

    shared_lock();
    if (router_count(((struct entrance *)owner)->router, NULL, HANDSHAKE_BUSY, 0))
        report("cannot accept on %s: %s", sockaddr_format(text, at), strerror(-error));
    shared_unlock();
}

enum note_kind entrance_resolve(struct entrance *entrance, struct error *error)
{
    const char *text = entrance->address.text;
    struct sockaddr_list list;
    const int status = resolve_now(&list, &entrance->address);

    free(entrance->listeners);
    entrance->listeners = status ? NULL : calloc(list.count, sizeof *entrance->listeners);
    entrance->listener_count = 0;
    if (!entrance->listeners) {
        error_set(error, "cannot listen on %s: %s", text,
                  gai_strerror(status ? status : EAI_MEMORY));
        return NOTE_FAULT;
    }
    for (unsigned i = 0; i < list.count; i++) {
        if (entrance->kind == ENTRANCE_SOCKS && !sockaddr_is_loopback(&list.at[i])) {
            error_set(error,
                      "--socks %s: whoever reaches it reaches every exposed service, so it must be "
                      "a loopback address or a Unix socket",
                      text);
            return NOTE_USAGE;
        }
        entrance->listeners[i].at = list.at[i];
    }
    entrance->listener_count = list.count;
    return NOTE_INFO;
}

static void close_listeners(struct entrance *entrance, bool drains)
{
    for (unsigned i = 0; i < entrance->listener_count; i++)
        listener_close(&entrance->listeners[i], drains);
}

/* Of several addresses, those that this machine lacks (IPv6, often) are left out. */
static bool open_listeners(struct entrance *entrance, struct error *error)
{
    bool any = false;
    int failure = 0;

    for (unsigned i = 0; i < entrance->listener_count; i++) {
        struct listener *listener = &entrance->listeners[i];

        listener->kind = entrance->kind == ENTRANCE_LINKS ? SOCKET_LINK : SOCKET_APPLICATION;

        const int status = listener_open(listener);

        any |= status == 0;
        failure = status ? status : failure;
        if (status && status != UV_EADDRNOTAVAIL && status != UV_EAFNOSUPPORT) {
            close_listeners(entrance, false);
            any = false;
            break;
        }
    }
    return any ||
           error_set(error, "cannot listen on %s: %s", entrance->address.text, strerror(-failure));
}

bool entrance_open(struct entrance *entrance, struct error *error)
{
    entrance->is_open = (entrance->listener_count > 0 || !entrance_resolve(entrance, error)) &&
                        open_listeners(entrance, error);
    if (!entrance->is_open)
        entrance->fault = strdup(error->text);
    return entrance->is_open;
}

void entrance_close(struct entrance *entrance, bool drains)
{
    if (entrance->is_open)
        close_listeners(entrance, drains);
}

static bool watch_listeners(struct entrance *entrance, struct error *error)
{
    static const struct listener_events events = {has_room, on_accepted, on_failed};

    for (unsigned i = 0; i < entrance->listener_count; i++) {
        struct listener *listener = &entrance->listeners[i];

        listener->events = &events;
        listener->owner = entrance;

        const int status = listener_start(listener, entrance->router->loops);

        if (status != 0)
            return error_set(error, "cannot watch a listening socket: %s", uv_strerror(status));
    }
    return true;
}

/* Trying again. */

static void attempt(struct job *job)
{
    struct entrance *entrance = CONTAINER_OF(job, struct entrance, attempt);

    entrance->attempt_opened =
        !entrance_resolve(entrance, &entrance->error) && open_listeners(entrance, &entrance->error);
}

static void retry_later(struct entrance *entrance)
{
    shared_lock();
    alarm_set(&entrance->retry, clock_now() + RETRY_MS);
    shared_unlock();
}

static void on_attempted(struct task *task)
{
    struct entrance *entrance = CONTAINER_OF(task, struct entrance, attempt.task);

    free(entrance->fault);
    entrance->is_open = entrance->attempt_opened;
    entrance->fault = entrance->is_open ? NULL : strdup(entrance->error.text);
    if (entrance->router->draining)
        entrance_close(entrance, false);
    else if (!entrance->is_open)
        retry_later(entrance);
    else if (watch_listeners(entrance, &entrance->error))
        router_notice(entrance->router, "now listening on %s", entrance->address.text);
    else
        report("%s", entrance->error.text);
}

static void on_retry(struct alarm *alarm)
{
    struct entrance *entrance = CONTAINER_OF(alarm, struct entrance, retry);

    if (!entrance->router->draining &&
        !job_start(&entrance->attempt, entrance->router->loops, attempt, on_attempted))
        alarm_set(alarm, clock_now() + RETRY_MS);
}

bool entrance_start(struct entrance *entrance, struct router *router, struct error *error)
{
    entrance->router = router;
    if (entrance->is_open)
        return watch_listeners(entrance, error);
    report("%s; trying again every few seconds", entrance->fault);
    alarm_init(&entrance->retry, router->loops, on_retry);
    retry_later(entrance);
    return true;
}
