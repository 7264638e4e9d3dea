#include "os/replace.h"

#include "os/input.h"
#include "os/io.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#define TEMPORARY_PREFIX ".nhkex-"
#define OWN_FDS "/proc/self/fd"
#define ACL_ATTRIBUTE "system.posix_acl_access"

enum { TEMPORARY_DIGITS = 16, LOCK_DIGITS = 7 };
enum { NO_REPLACE = 1, EXCHANGE = 2 }; /* the flags of renameat2, which musl does not declare */

static const char *leaf_of(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

static int open_folder_of(const char *path, int flags)
{
    char folder[PATH_MAX + 1];

    snprintf(folder, sizeof folder, "%.*s.", (int)(leaf_of(path) - path), path);
    return open(folder, flags | O_DIRECTORY | O_CLOEXEC);
}

void sync_folder_of(const char *path)
{
    const int folder = open_folder_of(path, O_RDONLY);

    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
}

/* A temporary name is in use while its maker holds a read lock on one byte of the folder, which
 * the name's last digits choose. A folder takes no write locks, so nobody ever waits. */
static struct flock lock_of(const char *temporary, short type)
{
    const off_t byte = strtol(temporary + strlen(temporary) - LOCK_DIGITS, NULL, 16);

    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

static bool is_leftover(int folder, const char *name)
{
    const size_t prefix = strlen(TEMPORARY_PREFIX);

    if (strncmp(name, TEMPORARY_PREFIX, prefix) != 0 || strlen(name) != prefix + TEMPORARY_DIGITS ||
        strspn(name + prefix, "0123456789abcdef") != TEMPORARY_DIGITS)
        return false;

    struct flock lock = lock_of(name, F_WRLCK);
    return fcntl(folder, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
}

void remove_leftovers(const char *path)
{
    const int folder = open_folder_of(path, O_RDONLY);
    DIR *entries = folder >= 0 ? fdopendir(folder) : NULL;

    if (!entries) {
        if (folder >= 0)
            close(folder);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (is_leftover(folder, entry->d_name))
            unlinkat(folder, entry->d_name, 0);
    closedir(entries);
}

static bool cannot_write(const struct replacement *file, struct error *error)
{
    return error_set_errno(error, "%s: cannot write %s", file->path, file->what);
}

bool make_private(int fd, mode_t mode, const char *name, const char *what, struct error *error)
{
    const mode_t forbidden = (S_IRGRP | S_IWGRP | S_IROTH | S_IWOTH) & ~mode;
    struct stat made;

    /* On exFAT and NTFS this succeeds and does nothing, so only the outcome counts. */
    fchmod(fd, mode);
    if (fstat(fd, &made) != 0)
        return error_set_errno(error, "%s: cannot write %s", name, what);
    if (!(made.st_mode & forbidden))
        return true;
    return error_set(error,
                     "%s: cannot keep %s private: the file's mode stays %04o, as on FAT, exFAT and "
                     "NTFS, so others could read it; choose a place that takes mode 0600",
                     name, what, (unsigned)made.st_mode & 07777);
}

/* In a folder such as /tmp, anyone could have made the old file so as to inherit the secret. */
static bool may_inherit(const struct replacement *file)
{
    struct stat folder, entry;

    if (fstat(file->folder, &folder) != 0 || lstat(file->path, &entry) != 0)
        return false;
    return !(folder.st_mode & S_IWOTH) || entry.st_uid == geteuid() ||
           entry.st_uid == folder.st_uid;
}

/* With an access control list, the group's bit stands for the users that the list names. */
static bool copy_acl(const struct replacement *file)
{
    char acl[4096];
    const ssize_t len = getxattr(file->path, ACL_ATTRIBUTE, acl, sizeof acl);

    if (len > 0)
        return fsetxattr(file->fd, ACL_ATTRIBUTE, acl, (size_t)len, 0) == 0;
    fremovexattr(file->fd, ACL_ATTRIBUTE);
    return true;
}

/* Whoever reads the old secret, such as a service through its group, must be able to read the new
 * one. A file that was open to all shows no such choice, and its group gets nothing. */
static bool protect_secret(const struct replacement *file, struct error *error)
{
    struct stat old, made;

    if (stat(file->path, &old) != 0 || !S_ISREG(old.st_mode) || !may_inherit(file))
        return make_private(file->fd, SECRET_MODE, file->path, file->what, error);

    const mode_t group_read = old.st_mode & S_IROTH ? 0 : old.st_mode & S_IRGRP;
    const bool owned = fchown(file->fd, old.st_uid, old.st_gid) == 0 ||
                       (fstat(file->fd, &made) == 0 && made.st_uid == old.st_uid &&
                        (made.st_gid == old.st_gid || !group_read));

    if (!owned || (group_read && !copy_acl(file)))
        return error_set_errno(error,
                               "%s: cannot give %s the old file's owner and group (%u:%u); run as "
                               "root, or remove the old file first",
                               file->path, file->what, (unsigned)old.st_uid, (unsigned)old.st_gid);
    return make_private(file->fd, SECRET_MODE | group_read, file->path, file->what, error);
}

static bool create(struct replacement *file, mode_t mode)
{
    /* A nameless file can be given a name only through /proc. */
    if (access(OWN_FDS, F_OK) == 0)
        file->fd = openat(file->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (file->fd >= 0)
        return true;
    file->fd = openat(file->folder, file->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    if (file->fd >= 0)
        file->stage = REPLACEMENT_TEMPORARY;
    return file->fd >= 0;
}

bool replacement_open(struct replacement *file, const char *path, const char *what, mode_t mode,
                      struct error *error)
{
    uint8_t random[TEMPORARY_DIGITS / 2];

    *file = (struct replacement){
        .fd = -1, .path = path, .leaf = leaf_of(path), .what = what, .secret = mode == SECRET_MODE};
    file->folder = open_folder_of(path, O_RDONLY);
    if (file->folder < 0 && errno == EACCES) /* it may still be writable */
        file->folder = open_folder_of(path, O_PATH);
    if (file->folder < 0)
        return cannot_write(file, error);

    randombytes_buf(random, sizeof random);
    sodium_bin2hex(stpcpy(file->temporary, TEMPORARY_PREFIX), TEMPORARY_DIGITS + 1, random,
                   sizeof random);
    struct flock lock = lock_of(file->temporary, F_RDLCK);
    fcntl(file->folder, F_OFD_SETLK, &lock);

    if (create(file, mode) ? !file->secret || protect_secret(file, error)
                           : cannot_write(file, error))
        return true;
    replacement_close(file);
    return false;
}

static bool sync_if_secret(const struct replacement *file)
{
    return !file->secret || fsync(file->fd) == 0 || errno == EINVAL;
}

/* A nameless file is synced once it has a name, since its count of links must reach the disk too.
 * Its data goes first, so that a crash does not leave a name without it. */
static bool flush(struct replacement *file)
{
    const int fd = file->fd;

    if (file->stage == REPLACEMENT_NAMELESS)
        return !file->secret || fdatasync(fd) == 0 || errno == EINVAL;
    if (!sync_if_secret(file))
        return false;
    file->fd = -1;
    return close(fd) == 0; /* a network file system may report a failed write only here */
}

bool replacement_write(struct replacement *file, const void *data, size_t len, struct error *error)
{
    return (write_all(file->fd, data, len) && flush(file)) || cannot_write(file, error);
}

/* Always false. */
static bool unlink_after_failure(const struct replacement *file, const char *name)
{
    const int cause = errno;

    unlinkat(file->folder, name, 0);
    errno = cause;
    return false;
}

static bool give_name(const struct replacement *file, const char *name)
{
    char link[sizeof OWN_FDS + 16];

    snprintf(link, sizeof link, OWN_FDS "/%d", file->fd);
    if (linkat(AT_FDCWD, link, file->folder, name, AT_SYMLINK_FOLLOW) != 0)
        return false;
    return sync_if_secret(file) || unlink_after_failure(file, name);
}

static bool move(const struct replacement *file, unsigned flags)
{
    if (!flags)
        return renameat(file->folder, file->temporary, file->folder, file->leaf) == 0;
    return syscall(SYS_renameat2, file->folder, file->temporary, file->folder, file->leaf, flags) ==
           0;
}

/* Fails with EEXIST if the name is taken. */
static bool move_to_free_name(const struct replacement *file)
{
    if (file->stage == REPLACEMENT_NAMELESS)
        return give_name(file, file->leaf);
    if (move(file, NO_REPLACE))
        return true;
    if (errno == EEXIST)
        return false;

    /* NFS and most of FUSE lack that flag, and exFAT lacks links too: an empty file holds the name.
     */
    const int holder =
        openat(file->folder, file->leaf, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, SECRET_MODE);
    if (holder < 0)
        return false;
    close(holder);
    return move(file, 0) || unlink_after_failure(file, file->leaf);
}

static bool move_over_old_file(struct replacement *file)
{
    struct stat old;

    if (lstat(file->path, &old) == 0 && S_ISDIR(old.st_mode)) { /* a swap would move it away */
        errno = EISDIR;
        return false;
    }
    if (file->stage == REPLACEMENT_NAMELESS && !give_name(file, file->temporary))
        return false;
    file->stage = REPLACEMENT_TEMPORARY;
    if (move(file, EXCHANGE))
        file->stage = REPLACEMENT_SWAPPED;
    else if (move(file, 0))
        file->stage = REPLACEMENT_FINAL;
    return file->stage != REPLACEMENT_TEMPORARY;
}

bool replacement_install(struct replacement *file, bool overwrite, struct error *error)
{
    if (move_to_free_name(file))
        file->stage = REPLACEMENT_CREATED;
    else if (errno != EEXIST || !overwrite || !move_over_old_file(file))
        return cannot_write(file, error);
    if (file->secret)
        fsync(file->folder);
    return true;
}

void replacement_undo(struct replacement *file)
{
    if (file->stage == REPLACEMENT_TEMPORARY)
        unlinkat(file->folder, file->temporary, 0);
    else if (file->stage == REPLACEMENT_CREATED)
        unlinkat(file->folder, file->leaf, 0);
    else if (file->stage == REPLACEMENT_SWAPPED)
        renameat(file->folder, file->temporary, file->folder, file->leaf);
    file->stage = REPLACEMENT_FINAL;
}

void replacement_close(struct replacement *file)
{
    if (file->fd >= 0)
        close(file->fd);
    if (file->stage == REPLACEMENT_TEMPORARY || file->stage == REPLACEMENT_SWAPPED)
        unlinkat(file->folder, file->temporary, 0);
    close(file->folder);
}

bool replace_file(const char *path, const void *data, size_t len, mode_t mode, struct error *error)
{
    struct replacement file;

    if (!replacement_open(&file, path, mode == SECRET_MODE ? "the key" : "the file", mode, error))
        return false;
    if (!file.secret)
        fchmod(file.fd, mode); /* whatever the umask; a file system without modes will do */

    const bool done =
        replacement_write(&file, data, len, error) && replacement_install(&file, true, error);
    replacement_close(&file);
    return done;
}
