#include "daemon/route/user.h"

#include "daemon/net/socket.h"
#include "daemon/route/router.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static bool has_socket(const struct application *app)
{
    return app->kind == APP_SOCKET && app->socket.fd >= 0;
}

static void log_refusal(struct router *router, const union sockaddr_any *from, const char *service,
                        enum outcome outcome, const char *why)
{
    char address[ADDRESS_TEXT_BYTES];

    if (!router_count(router, services_find(&router->services, service), outcome, 0))
        return;
    if (router->settings->mode == MODE_PIPE)
        report("%s", why);
    else
        report("user %s: %s", sockaddr_format(address, from), why);
}

struct user *user_new(struct router *router, const struct peer *peer, const char *service,
                      const struct application *app, const union sockaddr_any *from)
{
    const bool has_slot = room_has_slots(router, peer, 1);
    struct user *user = has_slot ? malloc(sizeof *user) : NULL;
    char why[64] = "refused: out of memory";

    if (user) {
        *user = (struct user){
            .router = router, .app = *app, .address = *from, .refusal = SOCKS_HOST_UNREACHABLE};
        list_init(&user->node);
        snprintf(user->request.service, sizeof user->request.service, "%s", service);
        router->users++;
        return user;
    }
    if (!has_slot)
        snprintf(why, sizeof why, "refused: the limit of %u connections is reached",
                 router->room.most_slots);
    log_refusal(router, from, service, STREAM_BUSY, why);
    if (has_socket(app))
        close(app->socket.fd);
    return NULL;
}

bool user_has_left(const struct user *user)
{
    return has_socket(&user->app) && socket_error(user->app.socket.fd) != 0;
}

void user_join(struct user *user, struct link *link)
{
    user->router->users--;
    link->user = user;
    user->link = link;
}

static void settle(struct user *user, enum nh_abort_reason refusal)
{
    if (user->settled)
        user->settled(user, refusal);
    user->settled = NULL;
}

void user_attach(struct user *user, struct attachment *attachment)
{
    attachment->app = user->app;
    settle(user, 0);
    if (user->awaits_reply) {
        socks_write_reply(attachment->preamble, SOCKS_SUCCEEDED);
        attachment->preamble_len = SOCKS_REPLY_BYTES;
    }
    user->awaits_reply = false;
    if (has_socket(&user->app))
        user->app.socket.fd = -1;
}

/* Unread input would turn the close into a reset, which may overtake the refusal. The socket's
 * buffer is empty, so the reply fits. */
static void send_refusal(int fd, enum socks_code code)
{
    uint8_t bytes[SOCKS_MAX_BYTES];

    recv(fd, bytes, sizeof bytes, 0);
    socks_write_reply(bytes, code);
    send(fd, bytes, SOCKS_REPLY_BYTES, 0);
    socket_close_cleanly(fd);
}

void user_disconnect(struct user *user, unsigned reason)
{
    settle(user, reason == NH_ABORT_NO_SERVICE ? NH_ABORT_NO_SERVICE : NH_ABORT_UNREACHABLE);
    if (reason == NH_ABORT_NO_SERVICE || reason == NH_ABORT_UNREACHABLE)
        user->refusal = SOCKS_REFUSED;
    if (!has_socket(&user->app))
        return;
    if (user->awaits_reply)
        send_refusal(user->app.socket.fd, user->refusal);
    else
        close(user->app.socket.fd);
    user->app.socket.fd = -1;
}

void user_free(struct user *user)
{
    if (user->router->slot_watcher)
        task_wake(user->router->slot_watcher);
    user_disconnect(user, 0);
    free(user);
}

void user_refuse(struct user *user, enum outcome outcome, const char *format, ...)
{
    char why[768];
    va_list args;

    va_start(args, format);
    vsnprintf(why, sizeof why, format, args);
    va_end(args);
    log_refusal(user->router, &user->address, user->request.service, outcome, why);
    user->router->users--;
    user_free(user);
}
