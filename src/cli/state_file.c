#include "cli/state_file.h"

#include "hybrid/state.h"
#include "os/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

static bool gone(const char *path, struct error *error)
{
    return error_set(error,
                     "%s: no such state: it has been used already, or was never written; a "
                     "state works once, so make a new offer",
                     path);
}

static bool cannot(const char *verb, const char *path, struct error *error)
{
    if (errno == ENOENT)
        return gone(path, error);
    return error_set_errno(error, "%s: cannot %s the state", path, verb);
}

static bool lock_and_read(struct state_file *file, const char *path, struct error *error)
{
    if (flock(file->fd, LOCK_EX) != 0)
        return cannot("lock", path, error);
    if (!input_read_fd(&file->input, file->fd, path, error))
        return false;
    return file->input.stat.st_nlink > 0 || gone(path, error);
}

/* realpath must search every folder up to the root, which a plain name does not need. */
static bool follow_link(char real_path[PATH_MAX], const char *path)
{
    struct stat entry;

    if (lstat(path, &entry) != 0)
        return false;
    if (S_ISLNK(entry.st_mode))
        return realpath(path, real_path);
    snprintf(real_path, PATH_MAX, "%s", path);
    return true;
}

bool state_file_open(struct state_file *file, const char *path, struct error *error)
{
    const int flags = O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    struct stat found;

    file->input.data = NULL;
    remove_leftovers(path);
    if (stat(path, &found) != 0)
        return cannot("open", path, error);
    if (!S_ISREG(found.st_mode))
        return error_set(error, "%s: is not a regular file; a state must be one, to be removed",
                         path);
    if (!follow_link(file->real_path, path))
        return cannot("open", path, error);

    file->fd = open(file->real_path, O_RDWR | flags);
    file->writable = file->fd >= 0;
    if (!file->writable)
        file->fd = open(file->real_path, O_RDONLY | flags);
    if (file->fd < 0)
        return cannot("open", path, error);
    if (lock_and_read(file, path, error))
        return true;
    state_file_close(file);
    return false;
}

/* Overwrites the blocks, where the file system works in place. */
static void overwrite(const struct state_file *file)
{
    static const char zeros[STATE_MAX_BYTES];
    const size_t len = file->input.len < sizeof zeros ? file->input.len : sizeof zeros;

    if (pwrite(file->fd, zeros, len, 0) > 0)
        fdatasync(file->fd);
}

bool state_file_spend(struct state_file *file, struct error *error)
{
    const char *name = file->input.name;
    struct stat named;

    if (stat(file->real_path, &named) != 0 || !same_file(&named, &file->input.stat))
        return gone(name, error);
    if (!file->writable && named.st_nlink > 1)
        return error_set(error, "%s: is read-only and has hard links; remove the others", name);
    if (unlink(file->real_path) != 0)
        return cannot("remove", name, error);
    if (file->writable)
        overwrite(file);
    if (named.st_nlink > 1 && (ftruncate(file->fd, 0) != 0 || fsync(file->fd) != 0))
        return cannot("erase", name, error);
    sync_folder_of(file->real_path);
    return true;
}

void state_file_close(struct state_file *file)
{
    input_free(&file->input);
    close(file->fd);
}
