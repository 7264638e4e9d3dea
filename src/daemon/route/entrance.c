#include "daemon/route/entrance.h"

#include "daemon/route/server.h"
#include "daemon/route/socks.h"
#include "daemon/route/user.h"

#include <stdlib.h>
#include <string.h>

enum {
    ACCEPTS_PER_TURN = 16,
    NO_ROOM_MS = 1, /* room is being made already */
    PAUSE_MS = 100,
    RETRY_MS = 2000,
};

/* Accepting. */

/* The peer is looked up for each user, since a reload may add it or respell its name. */
static void admit_user(const struct entrance *entrance, const struct application *app,
                       const union sockaddr_any *from)
{
    struct peers *peers = &entrance->router->peers;
    const char *service = entrance->setting->service, *name = entrance->setting->peer;
    struct peer *only = peers->keys.count > 0 ? peers->keys.list->peer : NULL;
    struct peer *peer = *name ? peer_find(peers, name) : only;
    struct user *user = user_new(entrance->router, peer, service, app, from);

    if (user && peer)
        pool_add_user(peer, user);
    else if (user)
        user_refuse(user, STREAM_UNKNOWN, "refused: no key is loaded for %s",
                    *name ? name : "the peer");
}

static void admit(const struct entrance *entrance, int fd, const union sockaddr_any *from)
{
    const struct application app = {.kind = APP_SOCKET,
                                    .socket = {.fd = fd, .family = from->any.sa_family}};

    router_lock(entrance->router);
    if (entrance->setting->kind == ENTRANCE_LINKS)
        server_accept(entrance->router, fd, from);
    else if (entrance->setting->kind == ENTRANCE_SOCKS)
        socks_accept(entrance->router, &app, from);
    else
        admit_user(entrance, &app, from);
    router_unlock(entrance->router);
}

/* A user past the limit is accepted and reset, but a link waits in the kernel's queue. */
static bool has_room(const struct entrance *entrance)
{
    if (entrance->setting->kind != ENTRANCE_LINKS)
        return true;
    router_lock(entrance->router);
    const bool has_link = room_has_link(entrance->router);

    router_unlock(entrance->router);
    return has_link;
}

static void log_failure(struct router *router, const union sockaddr_any *at, int error)
{
    char text[ADDRESS_TEXT_BYTES];

    router_lock(router);
    if (router_count(router, NULL, HANDSHAKE_BUSY, 0))
        report("cannot accept on %s: %s", sockaddr_format(text, at), strerror(-error));
    router_unlock(router);
}

/* Takes up to `most` connections, and plans the turn for those that may be left. */
static void accept_some(struct entrance *entrance, struct listener *listener, unsigned most)
{
    union sockaddr_any from;

    for (; listener->watch.readable; most--) {
        if (most == 0) {
            task_schedule(&entrance->task);
            return;
        }
        if (!has_room(entrance)) {
            task_schedule_at(&entrance->task, clock_now() + NO_ROOM_MS);
            return;
        }

        const int fd = listener_accept(listener, &from);

        listener->watch.readable = fd != UV_EAGAIN;
        if (fd >= 0) {
            admit(entrance, fd, &from);
        } else if (fd != UV_EAGAIN && fd != UV_ECONNABORTED) {
            log_failure(entrance->router, &listener->at, fd);
            task_schedule_at(&entrance->task, clock_now() + PAUSE_MS);
            return;
        }
    }
}

static void take_turn(struct task *task)
{
    struct entrance *entrance = CONTAINER_OF(task, struct entrance, task);

    for (unsigned i = 0; i < entrance->listener_count; i++)
        accept_some(entrance, &entrance->listeners[i], ACCEPTS_PER_TURN);
}

/* Opening. */

static bool inspect_inherited(struct sockaddr_list *list, int count, struct error *error)
{
    *list = (struct sockaddr_list){0};
    if (count > MAX_SOCKADDRS)
        return error_set(error, "LISTEN_FDS: at most %d sockets can be passed", MAX_SOCKADDRS);
    for (; (int)list->count < count; list->count++)
        if (!listener_inspect(FIRST_INHERITED_SOCKET + (int)list->count, &list->at[list->count],
                              error))
            return false;
    return true;
}

enum note_kind entrance_resolve(struct sockaddr_list *list, const struct entrance_setting *setting,
                                struct error *error)
{
    if (setting->inherited)
        return inspect_inherited(list, setting->inherited, error) ? NOTE_INFO : NOTE_FAULT;

    const int status = resolve_now(list, &setting->address);

    if (status) {
        error_set(error, "cannot listen on %s: %s", setting->address.text, uv_strerror(status));
        return NOTE_FAULT;
    }
    for (unsigned i = 0; i < list->count && setting->kind == ENTRANCE_SOCKS; i++)
        if (!sockaddr_is_loopback(&list->at[i])) {
            error_set(error,
                      "--socks %s: whoever reaches it reaches every exposed service, so it must be "
                      "a loopback address or a Unix socket",
                      setting->address.text);
            return NOTE_USAGE;
        }
    return NOTE_INFO;
}

static void close_listeners(struct entrance *entrance)
{
    while (entrance->listener_count > 0)
        listener_close(&entrance->listeners[--entrance->listener_count]);
}

/* Of several addresses, those that this machine lacks (IPv6, often) are left out. Returns 0 or the
 * error. */
static int open_listeners(struct entrance *entrance, const struct sockaddr_list *list)
{
    const struct entrance_setting *setting = entrance->setting;
    int status = UV_ENOMEM;

    free(entrance->listeners);
    entrance->listeners = calloc(list->count + 1, sizeof *entrance->listeners);
    for (unsigned i = 0; entrance->listeners && i < list->count; i++) {
        struct listener *listener = &entrance->listeners[entrance->listener_count];

        listener->at = list->at[i];
        listener->kind = setting->kind == ENTRANCE_LINKS ? SOCKET_LINK : SOCKET_APPLICATION;
        listener->inherited = setting->inherited ? FIRST_INHERITED_SOCKET + (int)i : 0;
        status = listener_open(listener);
        entrance->listener_count += status == 0;
        if (status && status != UV_EADDRNOTAVAIL && status != UV_EAFNOSUPPORT) {
            close_listeners(entrance);
            break;
        }
    }
    return entrance->listener_count > 0 ? 0 : status;
}

static bool try_to_open(struct entrance *entrance, struct error *error)
{
    struct sockaddr_list list;

    if (entrance_resolve(&list, entrance->setting, error) != NOTE_INFO)
        return false;

    const int status = open_listeners(entrance, &list);

    return status == 0 || error_set(error, "cannot listen on %s: %s",
                                    entrance->setting->address.text, strerror(-status));
}

bool entrance_open(struct entrance *entrance, const struct entrance_setting *setting)
{
    *entrance = (struct entrance){.setting = setting};
    entrance->is_open = try_to_open(entrance, &entrance->fault);
    return entrance->is_open;
}

void entrance_close(struct entrance *entrance, bool drains)
{
    if (!entrance->is_open)
        return;
    for (unsigned i = 0; drains && i < entrance->listener_count; i++) {
        entrance->listeners[i].watch.readable = true;
        accept_some(entrance, &entrance->listeners[i], LONGEST_BACKLOG);
    }
    close_listeners(entrance);
}

static bool watch_listeners(struct entrance *entrance, struct error *error)
{
    task_init(&entrance->task, entrance->router->loops, take_turn);
    for (unsigned i = 0; i < entrance->listener_count; i++) {
        struct watch *watch = &entrance->listeners[i].watch;
        const int status = watch_start(watch, watch->fd, &entrance->task);

        if (status != 0)
            return error_set(error, "cannot watch a listening socket: %s", uv_strerror(status));
    }
    return true;
}

/* Trying again. */

static void start_late(void *argument)
{
    struct entrance *entrance = argument;
    struct router *router = entrance->router;

    router_lock(router);
    entrance->is_open = true;
    if (router->phase != ROUTER_RUNNING)
        entrance_close(entrance, false);
    else if (watch_listeners(entrance, &entrance->fault))
        router_notice(router, "now listening on %s", entrance->setting->address.text);
    else
        report("%s", entrance->fault.text);
    router_unlock(router);
}

static void keep_trying(void *argument)
{
    struct entrance *entrance = argument;
    struct error fault;

    for (uv_sleep(RETRY_MS); !try_to_open(entrance, &fault); uv_sleep(RETRY_MS)) {
        router_lock(entrance->router);
        entrance->fault = fault;
        router_unlock(entrance->router);
    }
    loop_call(entrance->router->loops, start_late, entrance);
}

bool entrance_start(struct entrance *entrance, struct router *router, struct error *error)
{
    entrance->router = router;
    if (entrance->is_open)
        return watch_listeners(entrance, error);
    report("%s; trying again every few seconds", entrance->fault.text);
    return thread_start(keep_trying, entrance) || error_set(error, NO_THREAD);
}
