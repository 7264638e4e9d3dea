#include "cli/output.h"

#include "os/io.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

static const int fatal_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2};

/* While this is set, signals are held, except in a wait on a stream. So a handler never finds a
 * step half done. */
static const struct outputs *pending;
static sigset_t held, usual_mask;

static void undo(void)
{
    for (struct output *const *each = pending->list; *each; each++)
        if ((*each)->open && !(*each)->stream)
            replacement_undo(&(*each)->file);
}

static void on_signal(int number)
{
    sigset_t only;

    if (pending)
        undo();
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    _exit(128 + number); /* the kernel keeps a signal without a handler from process 1 */
}

void outputs_catch_signals(void)
{
    const size_t count = sizeof fatal_signals / sizeof *fatal_signals;
    struct sigaction before;

    sigemptyset(&held);
    for (size_t i = 0; i < count; i++)
        sigaddset(&held, fatal_signals[i]);

    struct sigaction action = {.sa_handler = on_signal, .sa_mask = held, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < count; i++)
        if (sigaction(fatal_signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(fatal_signals[i], &action, NULL);
}

static void begin(const struct outputs *outputs)
{
    if (pending)
        return;
    sigprocmask(SIG_BLOCK, &held, &usual_mask);
    pending = outputs;
}

static void end(void)
{
    for (struct output *const *each = pending->list; *each; each++)
        if ((*each)->open && !(*each)->stream)
            replacement_close(&(*each)->file);
    pending = NULL;
    sigprocmask(SIG_SETMASK, &usual_mask, NULL);
}

void outputs_abandon(void)
{
    if (pending) {
        undo();
        end();
    }
}

static bool cannot_write(const struct output *output, struct error *error)
{
    return error_set_errno(error, "%s: cannot write %s", output->name, output->what);
}

/* The shell made this file, or emptied an old one. An old one that is closed to others and has a
 * group other than ours was shared on purpose, and stays so. */
static mode_t mode_for_redirected(const struct stat *file)
{
    const bool shared = !(file->st_mode & S_IRWXO) && file->st_gid != getegid();

    return SECRET_MODE | (shared ? file->st_mode & (S_IRGRP | S_IWGRP) : 0);
}

static bool open_stream(struct output *output, struct error *error)
{
    const struct location *location = &output->location;

    output->stream_fd = location->fd;
    if (location->fd < 0) {
        sigprocmask(SIG_SETMASK, &usual_mask, NULL); /* a FIFO waits for its reader */
        output->stream_fd = open(output->path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
        sigprocmask(SIG_BLOCK, &held, NULL);
    }
    if (output->stream_fd < 0)
        return cannot_write(output, error);
    return !output->secret || !S_ISREG(location->stat.st_mode) ||
           make_private(output->stream_fd, mode_for_redirected(&location->stat), output->name,
                        output->what, error);
}

static bool open_output(struct output *output, struct error *error)
{
    if (!output->open)
        output->open = output->stream
                           ? open_stream(output, error)
                           : replacement_open(&output->file, output->path, output->what,
                                              output->secret ? SECRET_MODE : 0666, error);
    return output->open;
}

/* fallocate ignores the size limit when it keeps the size, and not every file system has it. */
static bool has_room_to_append(const struct output *output)
{
    const off_t size = output->location.stat.st_size;
    struct rlimit limit;

    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)size + output->len > limit.rlim_cur) {
        errno = EFBIG;
        return false;
    }
    return fallocate(output->stream_fd, FALLOC_FL_KEEP_SIZE, size, (off_t)output->len) == 0 ||
           (errno != ENOSPC && errno != EDQUOT);
}

static bool has_room(const struct output *output)
{
    struct pollfd state = {.fd = output->stream_fd};

    if (!output->stream) {
        errno = posix_fallocate(output->file.fd, 0, (off_t)output->len);
        return errno == 0 || errno == EOPNOTSUPP || errno == EINVAL;
    }
    if (S_ISREG(output->location.stat.st_mode))
        return has_room_to_append(output);
    if (S_ISCHR(output->location.stat.st_mode))
        return write(output->stream_fd, "", 0) == 0;
    errno = EPIPE;
    return poll(&state, 1, 0) <= 0;
}

/* The name may have been taken since outputs_check, while the run waited for its input. */
static bool is_free(const struct output *output, bool force)
{
    struct stat entry;

    if (output->stream || lstat(output->path, &entry) != 0 || output_may_replace(output, force))
        return true;
    errno = EEXIST;
    return false;
}

static bool reserve(struct output *output, struct error *error)
{
    if (!is_free(output, pending->force))
        return cannot_write(output, error);
    return open_output(output, error) && (has_room(output) || cannot_write(output, error));
}

static bool write_file(struct output *output, struct error *error)
{
    return output->stream || (open_output(output, error) &&
                              replacement_write(&output->file, output->data, output->len, error));
}

static bool install_file(struct output *output, struct error *error)
{
    return output->stream ||
           replacement_install(&output->file, output_may_replace(output, pending->force), error);
}

static bool write_stream(struct output *output, struct error *error)
{
    if (!output->stream)
        return true;
    if (!open_output(output, error))
        return false;
    sigprocmask(SIG_SETMASK, &usual_mask, NULL);
    const bool written = write_all(output->stream_fd, output->data, output->len);
    sigprocmask(SIG_BLOCK, &held, NULL);
    return (written && (output->location.fd >= 0 || close(output->stream_fd) == 0)) ||
           cannot_write(output, error);
}

/* Takes one step for all outputs. If it fails for one, all are put back. */
static int for_each(bool (*step)(struct output *, struct error *))
{
    struct error error;

    for (struct output *const *each = pending->list; *each; each++) {
        if (step(*each, &error))
            continue;
        outputs_abandon();
        return error.number == EEXIST ? output_fail_exists(*each) : fail("%s", error.text);
    }
    return STATUS_DONE;
}

int outputs_reserve(const struct outputs *outputs)
{
    begin(outputs);
    return for_each(reserve);
}

int outputs_commit(const struct outputs *outputs)
{
    begin(outputs);
    if (for_each(write_file) || for_each(install_file) || for_each(write_stream))
        return STATUS_FAILED;
    end();
    return STATUS_DONE;
}

int outputs_write(const struct outputs *outputs, const char *input)
{
    const int status = outputs_check(outputs, &input, 1);

    return status ? status : outputs_commit(outputs);
}
