#include "daemon/commands.h"

#include "daemon/net/log_writer.h"
#include "daemon/net/stdio.h"
#include "daemon/route/client.h"
#include "daemon/route/lifecycle.h"
#include "daemon/route/user.h"
#include "os/program.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { FAREWELL_SECONDS = 2, DESCRIPTORS = 10, QUEUE_BUDGET = 16 << 20 };

struct pipe {
    struct lock lock;
    struct loop loop;
    struct client client;
    struct stdio *stdio;
    struct task finish, second_try;
    sigset_t signals;
    pid_t parent; /* or 0 */
};

/* Whether the program at the other end has closed it. */
static bool is_abandoned(int fd)
{
    struct pollfd end = {.fd = fd};

    return poll(&end, 1, 0) == 1;
}

/* ssh closes both pipes when a session is over, and then sends its ProxyCommand SIGHUP. A terminal
 * that hangs up, or a shell that passes that on to a job, may have cut the input short. */
static bool is_farewell(const struct pipe *pipe, const siginfo_t *info)
{
    return info->si_signo == SIGHUP && info->si_code == SI_USER && pipe->parent &&
           info->si_pid == pipe->parent && is_abandoned(STDIN_FILENO) &&
           (stdio_output_has_ended(pipe->stdio) || is_abandoned(STDOUT_FILENO));
}

/* The kernel applies no default action to PID 1, so that one has to exit by itself. */
static void die_of(int number)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, number);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    _exit(128 + number);
}

static void take_signals(void *argument)
{
    const struct pipe *pipe = argument;

    for (siginfo_t info;;) {
        if (sigwaitinfo(&pipe->signals, &info) < 0)
            continue;
        if (!is_farewell(pipe, &info))
            die_of(info.si_signo);
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
        alarm(FAREWELL_SECONDS);
    }
}

/* Call it before any thread starts that does not block them. */
static bool watch_signals(struct pipe *pipe)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM};
    struct sigaction before;

    /* A shell with job control is in another process group, and signals the whole pipeline. */
    pipe->parent = getpgid(getppid()) == getpgrp() ? getppid() : 0;
    sigemptyset(&pipe->signals);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaddset(&pipe->signals, numbers[i]);
    pthread_sigmask(SIG_BLOCK, &pipe->signals, NULL);
    return thread_start(take_signals, pipe);
}

static void finish(struct task *task)
{
    loop_stop(task->loop);
}

/* No later user can gain from this one's timeout. So if the name's first address keeps silent for
 * half of it, the next is dialled too. */
static void try_next_address(struct task *task)
{
    struct client *client = &CONTAINER_OF(task, struct pipe, second_try)->client;
    const union sockaddr_any first = client->remote.answer.at[0];

    router_lock(&client->router);
    if (client->server->pool.user_count > 0 && client->remote.answer.count > 1) {
        remote_demote(&client->remote, &first);
        client->server->pool.extra = 1;
        peer_settle_at(client->server, 0);
    }
    router_unlock(&client->router);
}

static bool start(struct pipe *pipe, const struct settings *settings, struct key_set *keys,
                  struct error *error)
{
    struct router *router = &pipe->client.router;

    if (program_fd_was_closed(STDIN_FILENO))
        return error_set(error, "standard input is closed; for no input, use < /dev/null");
    if (program_fd_was_closed(STDOUT_FILENO))
        return error_set(error,
                         "standard output is closed; to discard the output, use > /dev/null");

    const int status = loop_init(&pipe->loop, &pipe->lock, stream_scratch_bytes, QUEUE_BUDGET);

    if (status)
        return error_set(error, "cannot start: %s", uv_strerror(status));
    pipe->stdio = stdio_new();
    if (!pipe->stdio || !client_init(&pipe->client, settings, &pipe->loop, 1))
        return error_set(error, "out of memory");
    if (!watch_signals(pipe))
        return error_set(error, NO_THREAD);
    task_init(&pipe->finish, &pipe->loop, finish);
    task_init(&pipe->second_try, &pipe->loop, try_next_address);
    task_schedule_at(&pipe->second_try, clock_now() + settings->link.handshake_ms / 2);
    router->slot_watcher = &pipe->finish;

    const struct application app = {.kind = APP_OTHER, .other = {&stdio_ops, pipe->stdio}};

    router_lock(router);
    struct user *user =
        router_reload(router, settings, DESCRIPTORS, keys, NULL)
            ? user_new(router, NULL, settings->pipe.service, &app, &(union sockaddr_any){0})
            : NULL;

    if (user) {
        user->request.peer = settings->pipe.peer[0] ? settings->pipe.peer : NULL;
        pool_add_user(pipe->client.server, user);
    }
    router_unlock(router);
    return user || error_set(error, "out of memory");
}

void pipe_run(const struct settings *settings, struct keyring *keyring, struct key_set *keys)
{
    struct pipe pipe = {.lock.mutex = PTHREAD_MUTEX_INITIALIZER};
    struct error error;
    const bool started = start(&pipe, settings, keys, &error);

    keyring_keep_only(keyring, NULL);
    if (started)
        loop_run(&pipe.loop);
    else
        fail("%s", error.text);
    key_set_free(&pipe.client.router.peers.keys);
    log_writer_finish();
    /* In exit(), libuv would wait for a thread that is still reading. */
    if (!started || !stdio_closed_cleanly(pipe.stdio))
        _exit(STATUS_FAILED);
    exit(STATUS_DONE);
}
