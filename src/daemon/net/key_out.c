#include "daemon/net/key_out.h"

#include "daemon/net/loop.h"
#include "os/io.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sodium.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LEASH_FD = 23, /* beyond those that a shell script can name */
    POLL_MS = 2,
};

bool key_out_prepare(struct replacement *file, const char *path, const uint8_t key[KEY_BYTES],
                     struct error *error)
{
    char text[KEY_TEXT_BYTES];
    struct stat old;

    if (lstat(path, &old) == 0 && S_ISDIR(old.st_mode))
        return error_set(error, "%s: cannot write the key: it is a directory", path);
    if (!replacement_open(file, path, "the key", SECRET_MODE, error))
        return false;

    const bool written = replacement_write(file, text, key_format(text, key, KEY_BASE64), error);

    sodium_memzero(text, sizeof text);
    if (!written)
        replacement_close(file);
    return written;
}

bool key_out_commit(struct replacement *file, struct error *error)
{
    const bool installed = replacement_install(file, true, error);

    replacement_close(file);
    return installed;
}

void key_out_discard(struct replacement *file)
{
    replacement_close(file);
}

void key_out_remove(const char *path)
{
    unlink(path);
}

uint64_t key_out_time(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 ? (uint64_t)status.st_mtime : 0;
}

/* The hook leads a session of its own, with no input, and writes to the log. Returns an errno. */
static int spawn(pid_t *pid, char *const args[], int leash)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t all, none;

    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, leash, LEASH_FD);

    const int error = posix_spawnp(pid, args[0], &files, &attributes, args, environ);

    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static bool await_hook(pid_t pid, const char *program, uint64_t timeout_ms, struct error *error)
{
    const uint64_t deadline = clock_now() + timeout_ms;
    int status = 0;
    pid_t ended;

    while ((ended = waitpid(pid, &status, WNOHANG)) == 0 && clock_now() < deadline)
        uv_sleep(POLL_MS);
    if (ended == 0) {
        kill(-pid, SIGKILL);
        waitpid(pid, NULL, 0);
        return error_set(error, "the hook %s timed out after %u s, and was killed", program,
                         (unsigned)(timeout_ms / 1000));
    }
    if (ended < 0)
        return error_set_errno(error, "cannot wait for the hook %s", program);
    if (WIFSIGNALED(status))
        return error_set(error, "the hook %s failed: it died of signal %d", program,
                         WTERMSIG(status));
    return WEXITSTATUS(status) == 0 ||
           error_set(error, "the hook %s failed with status %d", program, WEXITSTATUS(status));
}

/* The hook inherits the read end of a pipe, its leash. When the write end closes, as it does
 * however this process ends, the kernel signals the owner of the read end: see F_SETSIG. */
bool hook_run(const char *program, const char *peer, const char *path, uint64_t timeout_ms,
              struct error *error)
{
    char *const args[] = {(char *)program, (char *)peer, (char *)path, NULL};
    int leash[2];
    pid_t pid;
    bool succeeded;

    if (pipe2(leash, O_CLOEXEC) != 0)
        return error_set_errno(error, "the hook %s failed to start", program);
    errno = spawn(&pid, args, leash[0]);
    if (errno) {
        succeeded = error_set_errno(error, "the hook %s failed to start", program);
    } else {
        fcntl(leash[0], F_SETOWN, -pid);
        fcntl(leash[0], F_SETSIG, SIGKILL);
        fcntl(leash[0], F_SETFL, O_ASYNC);
        succeeded = await_hook(pid, program, timeout_ms, error);
        fcntl(leash[0], F_SETFL, 0);
    }
    close(leash[0]);
    close(leash[1]);
    return succeeded;
}

static bool is_executable(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return false;
    errno = EACCES;
    return S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* Looks where posix_spawnp does. */
static bool find_program(char path[PATH_MAX], const char *program)
{
    const char *folders = getenv("PATH");

    snprintf(path, PATH_MAX, "%s", program);
    if (strchr(program, '/'))
        return is_executable(path);
    for (const char *at = folders ? folders : "/bin:/usr/bin";; at++) {
        const int len = (int)strcspn(at, ":");

        snprintf(path, PATH_MAX, "%.*s%s%s", len, at, len > 0 ? "/" : "", program);
        if (is_executable(path))
            return true;
        at += len;
        if (!*at)
            return false;
    }
}

/* `line` is what follows the #! of a script. After env, the next word is looked up too. */
static bool check_interpreter(char *line, struct error *error)
{
    char path[PATH_MAX], *rest;
    const char *interpreter = strtok_r(line, " \t", &rest);

    if (!interpreter)
        return error_set(error, "its #! line names no interpreter");
    if (is_executable(interpreter)) {
        const char *word = strtok_r(NULL, " \t", &rest);

        if (strcmp(interpreter, "/usr/bin/env") != 0 || !word || strpbrk(word, "-=") ||
            find_program(path, word))
            return true;
        interpreter = word;
    }
    return error_set(error, "its interpreter %s is missing%s", interpreter,
                     strchr(interpreter, '\r') ? "; save it with LF line ends, not CRLF" : "");
}

bool hook_check(const char *program, struct error *error)
{
    char path[PATH_MAX], start[256] = "";
    size_t len;

    if (!find_program(path, program))
        return error_set(error, "%s; it is one program, run with no shell", strerror(errno));

    const int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0) /* a binary need not be readable */
        return true;
    read_all(fd, start, sizeof start - 1, &len);
    close(fd);
    start[strcspn(start, "\n")] = '\0';
    if (strncmp(start, "#!", 2) == 0)
        return check_interpreter(start + 2, error);
    return strncmp(start, "\177ELF", 4) == 0 ||
           error_set(error, "it is not a binary, so its very first bytes must be #!");
}
