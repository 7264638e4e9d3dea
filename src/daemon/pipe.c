#include "daemon/pipe.h"

#include "daemon/net/log_writer.h"
#include "daemon/net/stdio.h"
#include "daemon/route/client.h"
#include "daemon/route/entrance.h"
#include "daemon/route/lifecycle.h"
#include "os/program.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { FAREWELL_SECONDS = 2, DESCRIPTORS = 10, QUEUE_BUDGET = 16 << 20 };

struct pipe {
    struct lock lock;
    struct loop loop;
    struct client client;
    struct stdio *stdio;
    struct task finish;

    struct task signal_task;
    struct watch signals;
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
static bool is_farewell(const struct pipe *pipe, const struct signalfd_siginfo *info)
{
    return info->ssi_signo == SIGHUP && info->ssi_code == SI_USER && pipe->parent &&
           (pid_t)info->ssi_pid == pipe->parent && is_abandoned(STDIN_FILENO) &&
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

static void take_signals(struct task *task)
{
    const struct pipe *pipe = CONTAINER_OF(task, struct pipe, signal_task);
    struct signalfd_siginfo info;

    while (read(pipe->signals.fd, &info, sizeof info) == sizeof info) {
        if (!is_farewell(pipe, &info))
            die_of((int)info.ssi_signo);
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
        alarm(FAREWELL_SECONDS);
    }
}

/* Call it before any thread starts that does not block them. Returns 0 or the error. */
static int watch_signals(struct pipe *pipe)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM};
    struct sigaction before;
    sigset_t set;

    /* A shell with job control is in another process group, and signals the whole pipeline. */
    pipe->parent = getpgid(getppid()) == getpgrp() ? getppid() : 0;
    sigemptyset(&set);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaddset(&set, numbers[i]);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    task_init(&pipe->signal_task, &pipe->loop, take_signals);

    const int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);

    return fd < 0 ? -errno : watch_start(&pipe->signals, fd, &pipe->signal_task);
}

static void finish(struct task *task)
{
    loop_stop(task->loop);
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

    int status = loop_init(&pipe->loop, &pipe->lock, stream_scratch_bytes, QUEUE_BUDGET);

    if (status || (status = watch_signals(pipe)))
        return error_set(error, "cannot start: %s", uv_strerror(status));
    pipe->stdio = stdio_new();
    if (!pipe->stdio || !client_init(&pipe->client, settings, &pipe->loop, 1, DESCRIPTORS))
        return error_set(error, "out of memory");
    task_init(&pipe->finish, &pipe->loop, finish);
    router->slot_watcher = &pipe->finish;

    const struct application app = {.kind = APP_OTHER, .other = {&stdio_ops, pipe->stdio}};

    router_lock(router);
    const bool has_keys = router_set_keys(router, keys, NULL);

    if (has_keys)
        entrance_admit(router->peers.keys.list->peer, settings->pipe_service, &app,
                       &(union sockaddr_any){0});
    router_unlock(router);
    return has_keys || error_set(error, "out of memory");
}

void pipe_run(const struct settings *settings, struct keyring *keyring, struct key_set *keys)
{
    struct pipe pipe = {.lock.mutex = PTHREAD_MUTEX_INITIALIZER};
    struct error error;
    const bool started = start(&pipe, settings, keys, &error);

    keyring_wipe(keyring);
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
