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

static bool exchange(int fd, const char *request, FILE *out)
{
    char block[65536];
    ssize_t len;

    /* A daemon that refuses the caller answers and closes without reading. */
    if (!write_all(fd, request, strlen(request)) && errno != EPIPE)
        return false;
    while ((len = recv(fd, block, sizeof block, 0)) > 0)
        fwrite(block, 1, (size_t)len, out);
    fputc('\0', out); /* with the stream's own, this ends even an answer that is cut */
    return len == 0 || errno == ECONNRESET;
}

static bool fetch(char **answer, const char *path, const char *request, time_t seconds)
{
    const struct timeval patience = {.tv_sec = seconds};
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
        report("%s: the daemon gave no answer in %ld s", path, (long)seconds);
    else if (!fetched)
        report("%s: %s; %s", path, strerror(errno),
               errno == EACCES ? "run this as the daemon's user, or as root"
                               : "is a daemon running with this --control?");
    if (fd >= 0)
        close(fd);
    return out && fclose(out) == 0 && fetched;
}

/* Reports the faults and notes of the answer. True if it is whole and has no fault. */
static bool ask(char **answer, const char *path, const char *request, time_t seconds)
{
    bool whole = false, faulty = false;

    if (!fetch(answer, path, request, seconds) || !*answer)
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

int command_reload(int argc, char **argv)
{
    struct opt path = {.takes = "PATH", .help = "the daemon's --control socket", .required = true};
    char *answer = NULL;

    options_parse(argc, argv, (struct opt *[]){&path, NULL},
                  "Has a daemon read its keys again, and returns once they are in force.",
                  "nhkexd reload /run/nhkexd-server/fleet/control");

    const bool reloaded = ask(&answer, path.value, "reload\n", RELOAD_SECONDS);

    free(answer);
    return reloaded ? STATUS_DONE : STATUS_FAILED;
}

static bool show(struct status_view *view, const char *path)
{
    char *answer = NULL;
    const bool shown =
        ask(&answer, path, "status\n", STATUS_SECONDS) && status_view_add(view, path, answer);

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

    options_parse(argc, argv, (struct opt *[]){&path, &json, NULL},
                  "Shows each peer: online or last seen, address, streams and bytes.",
                  "nhkexd status /run/nhkexd-server/fleet/control");

    struct status_view view = {.as_json = json.count > 0, .names_daemons = path.count == 0};
    const bool shown = path.count ? show(&view, path.value) : show_units(&view);

    status_view_end(&view);
    return shown ? STATUS_DONE : STATUS_FAILED;
}
