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
    const bool goes_on = *name && !is_server(entrance->router->settings); /* through the server */
    struct peer *only = peers->keys.count > 0 ? peers->keys.list->peer : NULL;
    struct peer *peer = *name && !goes_on ? peer_find(peers, name) : only;
    struct user *user = user_new(entrance->router, peer, service, app, from);

    if (user && goes_on)
        user->request.peer = name;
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
static int open_listeners(struct entrance *entrance, const struct entrance_setting *setting,
                          const struct sockaddr_list *list)
{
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

static bool try_to_open(struct entrance *entrance, const struct entrance_setting *setting,
                        struct error *error)
{
    struct sockaddr_list list;

    if (entrance_resolve(&list, setting, error) != NOTE_INFO)
        return false;

    const int status = open_listeners(entrance, setting, &list);

    return status == 0 ||
           error_set(error, "cannot listen on %s: %s", setting->address.text, strerror(-status));
}

static bool has_same_sockets(const struct entrance_setting *a, const struct entrance_setting *b)
{
    return a->inherited || b->inherited ? a->inherited == b->inherited
                                        : strcmp(a->address.text, b->address.text) == 0;
}

static bool has_entrance(const struct router *router, const struct entrance_setting *setting)
{
    bool found = false;

    router_lock(router);
    EACH_ENTRANCE (entrance, router)
        found |= entrance->state != ENTRANCE_CLOSED && has_same_sockets(entrance->setting, setting);
    router_unlock(router);
    return found;
}

void entrances_open(struct router *router)
{
    const struct settings *settings = router->settings;

    for (size_t i = 0; i < settings->entrance_count; i++) {
        const struct entrance_setting *setting = &settings->entrances[i];

        if (has_entrance(router, setting))
            continue;

        struct entrance *entrance = malloc(sizeof *entrance);

        if (!entrance) {
            report("cannot listen for --%s: out of memory", setting->option);
            continue;
        }
        *entrance = (struct entrance){.setting = setting, .router = router};
        list_init(&entrance->node);
        task_init(&entrance->task, router->loops, take_turn);
        if (try_to_open(entrance, setting, &entrance->fault))
            entrance->state = ENTRANCE_OPENED;
        router_lock(router);
        list_append(&router->entrances, &entrance->node);
        router_unlock(router);
    }
}

/* Starting and closing. */

static void keep_trying(void *argument)
{
    struct entrance *entrance = argument;
    struct router *router = entrance->router;
    struct error fault;

    router_lock(router);
    const struct entrance_setting *setting = entrance->setting;

    while (entrance->state == ENTRANCE_WAITING) {
        router_unlock(router);
        uv_sleep(RETRY_MS);

        const bool is_open = try_to_open(entrance, setting, &fault);

        router_lock(router);
        if (entrance->state == ENTRANCE_CLOSED) {
            close_listeners(entrance);
        } else if (is_open) {
            entrance->state = ENTRANCE_OPENED;
            router_notice(router, "now listening on %s", setting->address.text);
        } else {
            entrance->fault = fault;
        }
    }
    router_unlock(router);
    loop_call(router->loops, entrances_update, router);
}

static void watch_listeners(struct entrance *entrance)
{
    entrance->state = ENTRANCE_WATCHED;
    for (unsigned i = 0; i < entrance->listener_count; i++) {
        struct watch *watch = &entrance->listeners[i].watch;
        const int status = watch_start(watch, watch->fd, &entrance->task);

        if (status != 0)
            report("cannot watch a listening socket: %s", uv_strerror(status));
    }
}

static void close_entrance(struct entrance *entrance)
{
    if (entrance->state == ENTRANCE_OPENED || entrance->state == ENTRANCE_WATCHED)
        close_listeners(entrance);
    entrance->state = ENTRANCE_CLOSED;
}

/* The option that has the entrance's address now, or NULL. Its service may be another. */
static const struct entrance_setting *find_setting(const struct entrance *entrance)
{
    const struct settings *settings = entrance->router->settings;

    for (size_t i = 0; i < settings->entrance_count; i++)
        if (has_same_sockets(&settings->entrances[i], entrance->setting))
            return &settings->entrances[i];
    return NULL;
}

void entrances_update(void *argument)
{
    struct router *router = argument;

    router_lock(router);
    EACH_ENTRANCE (entrance, router) {
        const struct entrance_setting *setting = find_setting(entrance);

        if (!setting || router->phase != ROUTER_RUNNING)
            close_entrance(entrance);
        else
            entrance->setting = setting;
        if (entrance->state == ENTRANCE_OPENED)
            watch_listeners(entrance);
        if (entrance->state == ENTRANCE_FAILED && thread_start(keep_trying, entrance)) {
            entrance->state = ENTRANCE_WAITING;
            report("%s; trying again every few seconds", entrance->fault.text);
        }
    }
    router_unlock(router);
}

void entrances_close(struct router *router, bool drains)
{
    router_lock(router);
    EACH_ENTRANCE (entrance, router) {
        const bool has_queue = drains && entrance->state == ENTRANCE_WATCHED;

        router_unlock(router);
        for (unsigned i = 0; has_queue && i < entrance->listener_count; i++) {
            entrance->listeners[i].watch.readable = true;
            accept_some(entrance, &entrance->listeners[i], LONGEST_BACKLOG);
        }
        router_lock(router);
        close_entrance(entrance);
    }
    router_unlock(router);
}
