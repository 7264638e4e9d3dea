#include "daemon/preflight.h"

#include "daemon/net/key_out.h"
#include "daemon/route/entrance.h"
#include "os/input.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Keys. */

static void check_peer_names(struct notes *faults, const struct settings *settings,
                             const struct key_set *keys)
{
    if (keys->count == 0 || !settings->has_one_peer || !is_server(settings))
        return;
    for (size_t i = 0; i < settings->entrance_count; i++) {
        const struct entrance_setting *entrance = &settings->entrances[i];

        if (entrance->peer[0] && compare_peer_names(entrance->peer, keys->list->name) != 0)
            notes_add(faults, NOTE_USAGE, "--publish %s.%s: the only peer is called %s",
                      entrance->service, entrance->peer, keys->list->name);
    }
}

/* Files that the daemon writes. A slip on the command line must not destroy a key or a device. */

static bool is_same(const char *a, const char *b)
{
    struct stat first, second;

    return stat(a, &first) == 0 && stat(b, &second) == 0 && same_file(&first, &second);
}

static const char *folder_of(char buffer[PATH_MAX], const char *path)
{
    snprintf(buffer, PATH_MAX, "%s", path);
    return dirname(buffer);
}

/* Whether a file written at `path`, or into it, could be one that keys are read from. */
static bool overlaps_keys(const struct settings *settings, const char *path, bool is_directory)
{
    char folder[PATH_MAX], real[PATH_MAX];

    for (size_t i = 0; i < settings->key_count; i++) {
        const struct key_setting *keys = &settings->keys[i];

        if (is_same(keys->path, path) ||
            (keys->is_directory && !is_directory && is_same(keys->path, folder_of(folder, path))))
            return true;
        if (is_directory && !keys->is_directory &&
            (is_same(path, folder_of(folder, keys->path)) ||
             (realpath(keys->path, real) && is_same(path, folder_of(folder, real)))))
            return true;
    }
    return false;
}

/* A disk that has turned read-only is no slip in the options, and may yet recover. */
static void check_writable(struct notes *faults, enum note_kind kind, const char *path,
                           bool is_directory)
{
    char folder[PATH_MAX];

    if (access(is_directory ? path : folder_of(folder, path), W_OK | X_OK) != 0)
        notes_add(faults, errno == EROFS ? NOTE_MINOR_FAULT : kind, "cannot write %s: %s", path,
                  strerror(errno));
}

static void check_stats_file(struct notes *faults, const struct settings *settings)
{
    const char *path = settings->stats_path, *key_out = settings->key_feed.path;
    const bool has_key_name = has_key_suffix(path, KEY_SHARED) || has_key_suffix(path, KEY_PUBLIC);
    struct stat status;

    if ((lstat(path, &status) == 0 && !S_ISREG(status.st_mode)) ||
        (key_out && (strcmp(path, key_out) == 0 || is_same(path, key_out))) ||
        ((has_key_name || !settings_have_key_directory(settings)) &&
         overlaps_keys(settings, path, false)))
        notes_add(faults, NOTE_FAULT, "--stats-file %s is the key, or not a regular file", path);
    else
        check_writable(faults, NOTE_FAULT, path, false);
}

/* A feed that cannot work yet must not cost the tunnels beside it. */
static void check_key_feed(struct notes *faults, const struct settings *settings)
{
    const struct key_feed_setting *feed = &settings->key_feed;
    const bool is_directory = !settings->has_one_peer;
    const bool has_tunnel =
        settings->target_count + settings->rule_count > 0 ||
        (settings->entrance_count > 0 &&
         settings->entrances[settings->entrance_count - 1].kind != ENTRANCE_LINKS);
    const enum note_kind kind = has_tunnel ? NOTE_MINOR_FAULT : NOTE_FAULT;
    struct stat status;
    struct error error;
    const bool exists = (is_directory ? stat : lstat)(feed->path, &status) == 0;

    if (overlaps_keys(settings, feed->path, is_directory))
        notes_add(faults, NOTE_USAGE,
                  "--key-out %s is where keys are read from; choose another place", feed->path);
    else if (is_directory && !(exists && S_ISDIR(status.st_mode)))
        notes_add(faults, exists ? NOTE_FAULT : kind,
                  "--key-out %s: with several peers it must be a directory, which gets NAME.key",
                  feed->path);
    else if (!is_directory && exists && !S_ISREG(status.st_mode))
        notes_add(faults, NOTE_FAULT, "--key-out %s: with one peer it must be a regular file",
                  feed->path);
    else
        check_writable(faults, kind, feed->path, is_directory);
    if (feed->program && !hook_check(feed->program, &error))
        notes_add(faults, kind, "--on-key %s: %s", feed->program, error.text);
}

/* Listening sockets. */

static bool is_reached_by(const struct sockaddr_list *listeners, const union sockaddr_any *address)
{
    for (unsigned i = 0; i < listeners->count; i++)
        if (listener_is_at(&listeners->at[i], address))
            return true;
    return false;
}

/* A name is looked up here, where that blocks, only if the port is one of the listeners'. */
static void check_loop(struct notes *faults, const char *option, const struct address *address,
                       const struct entrance_setting *entrance,
                       const struct sockaddr_list *listeners)
{
    struct sockaddr_list list = address->literal;
    bool is_loop = false;

    for (unsigned i = 0; i < listeners->count && address->host[0] && !list.count; i++)
        if (sockaddr_port(&listeners->at[i]) == strtoul(address->port, NULL, 10))
            resolve_now(&list, address);
    for (unsigned i = 0; i < list.count; i++)
        is_loop |= is_reached_by(listeners, &list.at[i]);
    if (is_loop)
        notes_add(faults, NOTE_USAGE,
                  "--%s %s is this daemon's own --%s, so it would connect to itself in a loop",
                  option, address->text, entrance->option);
}

/* `listeners` has room for the addresses of each entrance, and those of the earlier ones. */
static void check_entrance(struct notes *faults, const struct settings *settings,
                           struct sockaddr_list *listeners, size_t index)
{
    const struct entrance_setting *entrance = &settings->entrances[index];
    struct sockaddr_list *own = &listeners[index];
    struct error error;
    const enum note_kind kind = entrance_resolve(own, entrance, &error);

    /* A daemon waits for an address for users that is absent, so only --check minds that. */
    if (kind == NOTE_USAGE || (kind && (settings->check_only || entrance->inherited)))
        notes_add(faults, kind, "%s", error.text);
    check_loop(faults, "connect", &settings->server, entrance, own);
    for (size_t i = 0; i < settings->target_count && entrance->kind == ENTRANCE_LINKS; i++)
        check_loop(faults, "target", &settings->targets[i].address, entrance, own);
    for (size_t i = 0; i < index && own->count > 0; i++)
        if (is_reached_by(&listeners[i], own->at))
            notes_add(faults, NOTE_FAULT, "--%s %s: the address is in use by --%s",
                      entrance->option, entrance->address.text, settings->entrances[i].option);
}

void preflight(struct notes *faults, const struct settings *settings, const struct key_set *keys)
{
    struct sockaddr_list *listeners = calloc(settings->entrance_count + 1, sizeof *listeners);

    if (!listeners)
        notes_add(faults, NOTE_FAULT, "out of memory");
    for (size_t i = 0; listeners && i < settings->entrance_count; i++)
        check_entrance(faults, settings, listeners, i);
    free(listeners);
    check_peer_names(faults, settings, keys);
    if (settings->stats_path)
        check_stats_file(faults, settings);
    if (settings->control_path)
        check_writable(faults, NOTE_FAULT, settings->control_path, false);
    if (settings->key_feed.path)
        check_key_feed(faults, settings);
}
