#include "os/keyfile.h"

#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#define PLAIN_CHARS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+,-./:@_"

/* Why chmod would fail on this file or do nothing, or NULL. */
static const char *chmod_obstacle(int fd, const struct stat *file)
{
    /* FAT, exFAT, NTFS, FUSE, SMB and 9P, where the mount often fixes the mode. */
    static const uint32_t modeless[] = {0x4d44,     0x2011bab0, 0x7366746e,
                                        0x65735546, 0xfe534d42, 0x01021997};
    struct statfs system;

    if (fstatfs(fd, &system) != 0)
        return NULL;
    if (system.f_flags & ST_RDONLY)
        return "it is on a read-only mount";
    for (size_t i = 0; i < sizeof modeless / sizeof *modeless; i++)
        if ((uint32_t)system.f_type == modeless[i])
            return "its mount may fix the mode";
    return geteuid() != 0 && geteuid() != file->st_uid ? "it belongs to another user" : NULL;
}

/* The file's path as one word for a shell. A name such as /dev/stdin would lead elsewhere there. */
static void path_for_shell(char word[PATH_MAX], int fd, const struct input *input)
{
    char link[32], target[PATH_MAX] = "";
    const char *path = input->name;
    struct stat named;

    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (descriptor_named(path) >= 0 || stat(path, &named) != 0 || !same_file(&named, &input->stat))
        path = readlink(link, target, sizeof target - 1) > 0 ? target : "FILE";

    const char *quote = path[strspn(path, PLAIN_CHARS)] ? "'" : "";
    char *at = stpcpy(stpcpy(word, quote), path[0] == '-' ? "./" : "");

    for (; *path && at < word + PATH_MAX - sizeof "'\\'''"; path++)
        at = *path == '\'' ? stpcpy(at, "'\\''") : mempcpy(at, path, 1);
    stpcpy(at, quote);
}

static bool check_mode(enum key_kind kind, int fd, const struct input *input, struct error *error)
{
    static const char *const names[] = {
        [KEY_SHARED] = "key", [KEY_IDENTITY] = "identity", [KEY_PUBLIC] = "public key"};
    const unsigned mode = input->stat.st_mode & 07777;
    const unsigned exposure = mode & (kind == KEY_PUBLIC ? S_IWOTH : S_IROTH | S_IWOTH);
    const char *right = kind == KEY_PUBLIC ? "644" : "600";
    char path[PATH_MAX], advice[PATH_MAX + 200];

    if (!S_ISREG(input->stat.st_mode) || !exposure)
        return true;

    const char *obstacle = chmod_obstacle(fd, &input->stat);
    path_for_shell(path, fd, input);
    if (obstacle)
        snprintf(advice, sizeof advice,
                 "%s, so have it provided with mode %s, or use a copy: install -m %s %s COPY",
                 obstacle, right, right, path);
    else
        snprintf(advice, sizeof advice, "run: chmod %s %s%s", right, path,
                 kind == KEY_PUBLIC ? "" : " (or 640, if a service reads it through its group)");
    return error_set(error, "%s: the %s is world-%s (mode %04o); %s", input->name, names[kind],
                     exposure & S_IROTH ? "readable" : "writable", mode, advice);
}

/* Without `warning`, a bad mode is an error. */
static bool load_fd(uint8_t key[KEY_BYTES], enum key_kind kind, key_parser *parse, int fd,
                    const char *name, struct error *warning, struct error *error)
{
    struct input input;

    if (!input_read_fd(&input, fd, name, error))
        return false;

    const char *problem = parse(key, kind, input.data, input.len);
    input_free(&input);
    if (problem)
        return error_set(error, "%s: %s", name, problem);
    if (check_mode(kind, fd, &input, warning ? warning : error) || warning)
        return true;
    sodium_memzero(key, KEY_BYTES);
    return false;
}

bool keyfile_load_fd(uint8_t key[KEY_BYTES], enum key_kind kind, int fd, const char *name,
                     struct error *error)
{
    return load_fd(key, kind, key_parse, fd, name, NULL, error);
}

bool keyfile_load_or_warn(uint8_t key[KEY_BYTES], enum key_kind kind, key_parser *parse,
                          const char *path, struct error *warning, struct error *error)
{
    const int fd = input_open(path, error);

    if (fd < 0)
        return false;

    const bool loaded = load_fd(key, kind, parse, fd, input_name(path), warning, error);
    close(fd);
    return loaded;
}

bool keyfile_load(uint8_t key[KEY_BYTES], enum key_kind kind, const char *path, struct error *error)
{
    return keyfile_load_or_warn(key, kind, key_parse, path, NULL, error);
}
