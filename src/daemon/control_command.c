#include "daemon/commands.h"

#include "daemon/admin/status.h"
#include "daemon/net/address.h"
#include "os/io.h"
#include "os/options.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

/* The RuntimeDirectory of each shipped unit. */
#define UNIT_FOLDERS "/run/nhkexd-*/*/"

enum { STATUS_SECONDS = 10, RELOAD_SECONDS = 300 };

struct request {
    const char *bytes;
    size_t len;
    time_t seconds; /* to wait for its answer */
};

static bool exchange(int fd, const struct request *request, FILE *out)
{
    char block[65536];
    ssize_t len;

    /* A daemon that refuses the caller answers and closes without reading. */
    if (!write_all(fd, request->bytes, request->len) && errno != EPIPE && errno != ECONNRESET)
        return false;
    while ((len = recv(fd, block, sizeof block, 0)) > 0)
        fwrite(block, 1, (size_t)len, out);
    fputc('\0', out); /* with the stream's own, this ends even an answer that is cut */
    return len == 0 || errno == ECONNRESET;
}

static bool fetch(char **answer, const char *path, const struct request *request)
{
    const struct timeval patience = {.tv_sec = request->seconds};
    union sockaddr_any address;
    size_t len;

    if (!sockaddr_from_path(&address, path))
        return !fail("%s: " LONG_PATH_FAULT, path);

    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    FILE *out = open_memstream(answer, &len);

    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);

    const bool fetched = fd >= 0 && out &&
                         connect(fd, &address.any, sockaddr_size(&address)) == 0 &&
                         exchange(fd, request, out);

    if (!fetched && errno == EAGAIN)
        report("%s: the daemon gave no answer in %ld s", path, (long)request->seconds);
    else if (!fetched)
        report("%s: %s; %s", path, strerror(errno),
               errno == EACCES ? "run this as the daemon's user, or as root"
                               : "is a daemon running with this --control?");
    if (fd >= 0)
        close(fd);
    return out && fclose(out) == 0 && fetched;
}

/* Reports the faults and notes of the answer. True if it is whole and has no fault. */
static bool ask(char **answer, const char *path, const struct request *request)
{
    bool whole = false, faulty = false;

    if (!fetch(answer, path, request) || !*answer)
        return false;
    EACH_FIELD (field, *answer) {
        const char *fault = field_value(field, "fault"), *note = field_value(field, "note");
        const char *keys = field_value(field, "keys");

        whole = field_value(field, "end") != NULL;
        faulty |= fault != NULL;
        if (fault || note)
            report("%s", fault ? fault : note);
        if (keys)
            report("reloaded: %s key%s", keys, strcmp(keys, "1") == 0 ? "" : "s");
    }
    if (!whole)
        report("%s: the answer is cut short; is that nhkexd's control socket?", path);
    return whole && !faulty;
}

static bool reload(const char *path, const char *bytes, size_t len)
{
    char *answer = NULL;
    const bool reloaded = ask(&answer, path, &(struct request){bytes, len, RELOAD_SECONDS});

    free(answer);
    return reloaded;
}

static bool change_options(const char *path, char **words)
{
    char *bytes = NULL;
    size_t len = 0;

    for (char **word = words; *word; word++)
        len += strlen(*word) + 1;

    FILE *out = open_memstream(&bytes, &(size_t){0});
    const int start = out ? fprintf(out, "options %zu\n", len) : -1;

    for (; out && *words; words++)
        fwrite(*words, 1, strlen(*words) + 1, out);

    const bool changed =
        out && fclose(out) == 0 ? reload(path, bytes, (size_t)start + len) : !fail("out of memory");

    free(bytes);
    return changed;
}

/* A slip in the options, or a daemon that is too old for them, must not hold up a revocation. */
int command_reload(int argc, char **argv)
{
    static const char plain[] = "reload\n";
    struct opt path = {.takes = "PATH", .help = "the daemon's --control socket", .required = true};
    int own = 1;

    while (own < argc && (own == 1 || strcmp(argv[own], "--") != 0))
        own++;

    char **words = own < argc ? argv + own + 1 : NULL;

    argv[own] = NULL;
    options_parse(
        own, argv, (struct opt *[]){&path, NULL},
        "Has a daemon read its keys again, and returns once they are in force. To change\n"
        "its services, rules and keys too, give its whole new command line after --.",
        "nhkexd reload /run/nhkexd-server/fleet/control\n"
        "  nhkexd reload control -- client --control control --connect 7000 ...");
    if (!words)
        return reload(path.value, plain, strlen(plain)) ? STATUS_DONE : STATUS_FAILED;
    if (!*words || (strcmp(*words, "server") != 0 && strcmp(*words, "client") != 0))
        return fail_usage("after --, give server or client, and all its options");
    if (change_options(path.value, words))
        return STATUS_DONE;
    if (strcmp(*words, "server") == 0)
        reload(path.value, plain, strlen(plain));
    return STATUS_FAILED;
}

static bool show(struct status_view *view, const char *path)
{
    static const char request[] = "status\n";
    char *answer = NULL;
    const bool shown =
        ask(&answer, path, &(struct request){request, strlen(request), STATUS_SECONDS}) &&
        status_view_add(view, path, answer);

    free(answer);
    return shown;
}

/* A daemon that does not answer hides none of the others. */
static bool show_units(struct status_view *view)
{
    char path[4096];
    glob_t folders;
    bool all_shown = true;

    if (glob(UNIT_FOLDERS, 0, NULL, &folders) != 0)
        return !fail("no daemon of the shipped units is running; for another, give the path of its "
                     "--control socket");
    for (size_t i = 0; i < folders.gl_pathc; i++) {
        snprintf(path, sizeof path, "%scontrol", folders.gl_pathv[i]);
        all_shown &= show(view, path);
    }
    globfree(&folders);
    return all_shown;
}

int command_status(int argc, char **argv)
{
    struct opt path = {.takes = "PATH",
                       .help = "a daemon's --control socket (default: those of the shipped units)"};
    struct opt json = {.name = "json", .help = "for programs"};
    struct opt require = {
        .name = "require", .takes = "PEER", .help = "fail unless that peer is online"};

    options_parse(argc, argv, (struct opt *[]){&path, &json, &require, NULL},
                  "Shows each peer: online or last seen, address, streams and bytes.",
                  "nhkexd status /run/nhkexd-server/fleet/control");

    struct status_view view = {.as_json = json.count > 0,
                               .names_daemons = path.count == 0,
                               .required = require.value,
                               .cuts = isatty(STDOUT_FILENO)};
    const bool shown = path.count ? show(&view, path.value) : show_units(&view);

    status_view_end(&view);
    if (shown && require.count && (view.offline > 0 || view.online == 0))
        return fail("%s is %s", require.value, view.offline > 0 ? "offline" : "not a known peer");
    return shown ? STATUS_DONE : STATUS_FAILED;
}
