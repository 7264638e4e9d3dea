#include "os/claim.h"

#include "os/location.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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
    return error_set(error, "%s: cannot %s the state: %s", path, verb, strerror(errno));
}

static bool lock_and_read(struct claim *claim, const char *path, struct error *error)
{
    if (flock(claim->fd, LOCK_EX) != 0)
        return cannot("lock", path, error);
    if (!input_read_fd(&claim->input, claim->fd, path, error))
        return false;
    return claim->input.stat.st_nlink > 0 || gone(path, error);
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

bool claim_open(struct claim *claim, const char *path, struct error *error)
{
    const int flags = O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    struct stat found;

    claim->input.data = NULL;
    if (stat(path, &found) != 0)
        return cannot("open", path, error);
    if (!S_ISREG(found.st_mode))
        return error_set(error, "%s: is not a regular file; a state must be one, to be removed",
                         path);
    if (!follow_link(claim->real_path, path))
        return cannot("open", path, error);

    claim->fd = open(claim->real_path, O_RDWR | flags);
    claim->writable = claim->fd >= 0;
    if (!claim->writable)
        claim->fd = open(claim->real_path, O_RDONLY | flags);
    if (claim->fd < 0)
        return cannot("open", path, error);
    if (lock_and_read(claim, path, error))
        return true;
    claim_close(claim);
    return false;
}

/* Overwrites the blocks, where the file system works in place, and empties every hard link. */
static bool erase(const struct claim *claim)
{
    static const char zeros[4096];

    for (size_t at = 0; at < claim->input.len; at += sizeof zeros)
        if (pwrite(claim->fd, zeros, sizeof zeros, (off_t)at) < 0)
            break;
    fsync(claim->fd);
    return ftruncate(claim->fd, 0) == 0 && fsync(claim->fd) == 0;
}

bool claim_spend(struct claim *claim, struct error *error)
{
    const char *name = claim->input.name;
    struct location location;

    if (!location_find(&location, claim->real_path, -1) || !location.exists ||
        !same_file(&location.stat, &claim->input.stat))
        return gone(name, error);
    if (!claim->writable && location.stat.st_nlink > 1)
        return error_set(error, "%s: is read-only and has hard links; remove the others", name);
    if (unlink(claim->real_path) != 0)
        return cannot("remove", name, error);
    if (claim->writable && !erase(claim) && location.stat.st_nlink > 1)
        return cannot("erase", name, error);
    location_sync_folder(&location);
    return true;
}

void claim_close(struct claim *claim)
{
    input_free(&claim->input);
    close(claim->fd);
}
