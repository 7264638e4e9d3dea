#include "cli/output.h"

#include "os/input.h"
#include "os/message.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int output_fail(const struct output *output)
{
    return fail("%s: cannot write %s: %s", output->name, output->what, strerror(errno));
}

bool output_may_replace(const struct output *output, bool force)
{
    struct stat entry;

    if (force) {
        const enum secret_kind found = secret_kind_at(output->path);

        return found == NO_SECRET || found == output->secret;
    }
    return lstat(output->path, &entry) == 0 && S_ISREG(entry.st_mode) && entry.st_size == 0 &&
           entry.st_uid == geteuid();
}

int output_fail_exists(const struct output *output)
{
    const enum secret_kind found = secret_kind_at(output->path);
    char advice[200] = "";

    if (output->if_exists && found == output->secret)
        snprintf(advice, sizeof advice, "%s; otherwise ", output->if_exists);
    if (found == NO_SECRET)
        return fail("%s: already exists; %schoose another name for %s, or replace it with --force",
                    output->name, advice, output->what);
    return fail("%s: already exists, and holds %s%s; %schoose another name for %s", output->name,
                secret_kind_name(found),
                found == output->secret ? "" : ", which nothing of another kind replaces", advice,
                output->what);
}

static int locate(struct output *output)
{
    struct location *location = &output->location;

    output->name = path_is_standard(output->path) ? "standard output" : output->path;
    if (!location_find(location, output->path, STDOUT_FILENO))
        return output_fail(output);
    if (location->exists && (S_ISDIR(location->stat.st_mode) || S_ISBLK(location->stat.st_mode)))
        return fail("%s: is a %s, but %s needs the name of a file", output->name,
                    S_ISDIR(location->stat.st_mode) ? "directory" : "disk", output->what);
    output->stream = location->fd >= 0 || (location->exists && !S_ISREG(location->stat.st_mode));
    if (!output->stream)
        remove_leftovers(output->path);
    return STATUS_DONE;
}

/* A terminal has several names, /dev/tty among them, so only opening one tells. */
static bool is_terminal(const struct output *output)
{
    if (!output->stream || !S_ISCHR(output->location.stat.st_mode))
        return false;
    if (output->location.fd >= 0)
        return isatty(output->location.fd);

    int fd = open(output->path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    bool terminal = fd >= 0 && isatty(fd);
    if (fd >= 0)
        close(fd);
    return terminal;
}

static bool is_null_device(const struct output *output)
{
    struct stat null;

    return output->stream && stat("/dev/null", &null) == 0 &&
           same_file(&null, &output->location.stat);
}

static int check_apart(const struct output *secret, const struct output *other)
{
    bool shared = location_same(&secret->location, &other->location) ||
                  (is_terminal(secret) && is_terminal(other));

    /* Naming /dev/null twice is fine. Sending both to standard output is not, even if that is
     * /dev/null now. */
    if (!shared || (is_null_device(secret) && (secret->location.fd < 0 || other->location.fd < 0)))
        return STATUS_DONE;
    return fail_usage("%s: %s is secret, and would go to the same place as %s; give %s a file of "
                      "its own",
                      secret->name, secret->what, other->what, secret->option);
}

static int check_not_input(const struct output *output, const char *input)
{
    struct location location;

    /* A terminal or a socket can be read and then written without loss. */
    if (output->stream && !S_ISREG(output->location.stat.st_mode))
        return STATUS_DONE;
    if (!input || !location_find(&location, input, STDIN_FILENO) ||
        !location_same(&output->location, &location))
        return STATUS_DONE;
    return fail_usage("%s: %s would replace an input; give %s another file", output->name,
                      output->what, output->option);
}

static int check_writable(const struct output *output, bool force)
{
    const struct location *location = &output->location;
    struct stat entry;

    if (output->binary && is_terminal(output))
        return fail("%s: is a terminal, but %s is binary; give %s a file, or redirect it",
                    output->name, output->what, output->option);
    if (location->fd >= 0) {
        bool read_only = (fcntl(location->fd, F_GETFL) & O_ACCMODE) == O_RDONLY;
        errno = EBADF;
        return read_only ? output_fail(output) : STATUS_DONE;
    }
    if (!output->stream && lstat(output->path, &entry) == 0 && !output_may_replace(output, force))
        return output_fail_exists(output);
    if (faccessat(AT_FDCWD, output->stream ? output->path : location->folder, W_OK, AT_EACCESS) !=
        0)
        return output_fail(output);
    return STATUS_DONE;
}

int outputs_check(const struct outputs *outputs, const char *const inputs[], size_t input_count)
{
    struct output *const *list = outputs->list;
    size_t count = list[1] ? 2 : 1;
    int status = STATUS_DONE;

    for (size_t i = 0; i < count && !status; i++) {
        status = locate(list[i]);
        for (size_t j = 0; j < input_count && !status; j++)
            status = check_not_input(list[i], inputs[j]);
    }
    if (!status && count == 2)
        status = check_apart(list[0], list[1]);
    for (size_t i = 0; i < count && !status; i++)
        status = check_writable(list[i], outputs->force);
    return status;
}
