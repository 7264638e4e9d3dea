#include "daemon/admin/control.h"

#include "os/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { REQUEST_BYTES = 64, REQUEST_SECONDS = 2, ANSWER_SECONDS = 10, PAUSE_MS = 100 };
enum { MOST_OPTION_BYTES = 1 << 20 };

static void put_text(FILE *out, const char *name, const char *text)
{
    fprintf(out, "%s=%s%c", name, text, '\0');
}

static void put_number(FILE *out, const char *name, uint64_t number)
{
    fprintf(out, "%s=%" PRIu64 "%c", name, number, '\0');
}

static void put_address(FILE *out, const char *name, const union sockaddr_any *address)
{
    char text[ADDRESS_TEXT_BYTES];

    put_text(out, name, sockaddr_format(text, address));
}

static void put_peer(FILE *out, const struct peer *peer)
{
    const struct settings *settings = peer->router->settings;
    const struct peer_links *links = &peer->links;
    const bool is_online = peer_is_online(peer);
    const uint64_t away_ms = is_online ? 0 : clock_now() - links->last_seen;

    put_text(out, "peer", peer->name);
    if (!is_server(settings))
        put_text(out, "address", settings->server.text);
    else if (links->last_seen)
        put_address(out, "address", links->line ? &links->line->address : &links->address);
    if (!list_is_empty(&links->standby))
        put_address(out, "standby", &spare_at(links->standby.prev)->address);
    put_number(out, "online", is_online);
    put_number(out, "last_seen", links->last_seen ? (uint64_t)time(NULL) - away_ms / 1000 : 0);
    put_number(out, "open_streams", links->in_state[LINK_STREAM]);
    put_number(out, "spare_links", count_links(links->in_state, SPARE_STATES));
    put_number(out, "bytes_sent", peer->meter.sent);
    put_number(out, "bytes_received", peer->meter.received);
    put_number(out, "last_key", peer->feed.stored_at);
    if (peer->last_error)
        put_text(out, "last_error", peer->last_error);
}

/* The addresses for users that cannot be had yet. */
static void put_waiting(FILE *out, const struct control *control, const char *name)
{
    router_lock(control->router);
    EACH_ENTRANCE (entrance, control->router)
        if (entrance->state <= ENTRANCE_WAITING)
            put_text(out, name, entrance->fault.text);
    router_unlock(control->router);
}

static void answer_status(FILE *out, const struct control *control)
{
    const struct router *router = control->router;

    router_lock(router);
    LIST_EACH (node, &router->peers.all) {
        const struct peer *peer = CONTAINER_OF(node, struct peer, node);

        if (peer->key_count > 0 || !is_server(router->settings))
            put_peer(out, peer);
    }
    router_unlock(router);
    put_waiting(out, control, "waiting");
}

static void answer_reload(FILE *out, struct control *control, char *words, size_t len)
{
    struct notes notes = {0};
    const bool has_options = words != NULL;
    const size_t keys = control->reload(control, words, len, &notes);

    for (size_t i = 0; i < notes.count; i++)
        put_text(out, notes.list[i].kind == NOTE_INFO ? "note" : "fault", notes.list[i].text);
    put_waiting(out, control, "note");
    if (!has_options || notes.worst < NOTE_FAULT)
        put_number(out, "keys", keys);
    notes_free(&notes);
}

static bool holds_capability(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    return syscall(SYS_capget, &header, sets) != 0 || sets[0].permitted || sets[1].permitted;
}

/* All instances share one user, and some have more rights than others. */
static void answer_options(FILE *out, FILE *in, struct control *control, uid_t caller, size_t len)
{
    const char *mode = is_server(control->router->settings) ? "server" : "client";
    char *words = len > 0 && len <= MOST_OPTION_BYTES ? malloc(len) : NULL;
    const char *fault = NULL;

    if (!words || fread(words, 1, len, in) != len || words[len - 1] != '\0')
        fault = "the options are cut short, or longer than 1 MiB";
    else if (caller != 0 && holds_capability())
        fault = "Permission denied: this daemon holds capabilities, so only root may change its "
                "options";
    else if (strcmp(words, mode) != 0)
        fault = mode[0] == 's' ? "this daemon is a server, and another role needs a restart"
                               : "this daemon is a client, and another role needs a restart";
    if (!fault) {
        answer_reload(out, control, words, len);
        return;
    }
    put_text(out, "fault", fault);
    free(words);
}

/* The socket's mode keeps others out too, but anyone who owns its directory could change that. */
static void answer(FILE *out, FILE *in, struct control *control)
{
    static const char options[] = "options ";
    char request[REQUEST_BYTES] = "";
    struct ucred caller;

    if (getsockopt(fileno(in), SOL_SOCKET, SO_PEERCRED, &caller, &(socklen_t){sizeof caller}) !=
            0 ||
        (caller.uid != 0 && caller.uid != geteuid()))
        put_text(out, "fault", "Permission denied: only the daemon's user and root may ask");
    else if (!fgets(request, sizeof request, in))
        put_text(out, "fault", "the daemon got no request");
    else if (strcmp(request, "status\n") == 0)
        answer_status(out, control);
    else if (strcmp(request, "reload\n") == 0)
        answer_reload(out, control, NULL, 0);
    else if (strncmp(request, options, strlen(options)) == 0)
        answer_options(out, in, control, caller.uid, strtoul(request + strlen(options), NULL, 10));
    else
        put_text(out, "fault", "the daemon does not know this request");
    put_text(out, "end", "");
}

/* The answer is put together in memory, so that no slow reader keeps the lock taken. */
static void run_session(struct control *control, FILE *in)
{
    const struct timeval to_ask = {.tv_sec = REQUEST_SECONDS}, to_read = {.tv_sec = ANSWER_SECONDS};
    char *bytes = NULL;
    size_t len;
    FILE *out = open_memstream(&bytes, &len);

    if (!out)
        return;
    setsockopt(fileno(in), SOL_SOCKET, SO_RCVTIMEO, &to_ask, sizeof to_ask);
    setsockopt(fileno(in), SOL_SOCKET, SO_SNDTIMEO, &to_read, sizeof to_read);
    answer(out, in, control);
    if (fclose(out) == 0)
        send(fileno(in), bytes, len, 0);
    free(bytes);
}

static void serve(void *argument)
{
    struct control *control = argument;

    for (;;) {
        const int fd = accept4(control->listener.watch.fd, NULL, NULL, SOCK_CLOEXEC);
        FILE *in = fd >= 0 ? fdopen(fd, "r") : NULL;

        if (in) {
            run_session(control, in);
            fclose(in);
        } else {
            close(fd);
            uv_sleep(PAUSE_MS);
        }
    }
}

bool control_open(struct control *control, const char *path, struct error *error)
{
    if (!path)
        return true;
    if (!sockaddr_from_path(&control->listener.at, path))
        return error_set(error, "--control %s: " LONG_PATH_FAULT, path);
    if (lstat(path, &control->file) == 0 && S_ISSOCK(control->file.st_mode) &&
        (control->file.st_mode & S_ISVTX))
        unlink(path);
    control->listener.mode = 0600;
    errno = -listener_open(&control->listener);
    control->is_open = errno == 0 && lstat(path, &control->file) == 0;
    return control->is_open || error_set_errno(error, "cannot listen on %s", path);
}

bool control_start(struct control *control, struct error *error)
{
    if (!control->is_open)
        return true;
    fcntl(control->listener.watch.fd, F_SETFL, 0); /* its threads block */
    for (unsigned i = 0; i < CONTROL_SESSIONS; i++)
        if (!thread_start(serve, control))
            return error_set(error, NO_THREAD);
    return true;
}

/* The sticky bit is the mark that control_open looks for. */
void control_give_way(const struct control *control)
{
    if (control->is_open)
        chmod(control->listener.at.local.sun_path, S_ISVTX | control->listener.mode);
}

/* The socket stays open, since threads wait on it. */
void control_close(const struct control *control)
{
    const char *path = control->listener.at.local.sun_path;
    struct stat now;

    if (control->is_open && lstat(path, &now) == 0 && same_file(&now, &control->file))
        unlink(path);
}
