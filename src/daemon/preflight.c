#include "daemon/preflight.h"

#include "daemon/admin/systemd.h"
#include "daemon/net/key_out.h"
#include "os/input.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Keys. */

static void check_key_sources(struct config *config)
{
    for (size_t i = 0; i < config->keyring.source_count; i++) {
        const struct key_source *source = &config->keyring.sources[i];

        if (config->mode == MODE_PIPE && path_is_standard(source->path))
            notes_add(&config->notes, NOTE_USAGE,
                      "standard input carries the stream, so the key must come from a file");
        if (source->is_directory && (config->mode != MODE_SERVER || source->kind == KEY_IDENTITY))
            notes_add(&config->notes, NOTE_FAULT, "%s is a directory, but %s takes one key file",
                      source->path, config->mode == MODE_SERVER ? "--identity" : "a client");
    }
}

/* A key that cannot be had stops the start only if no other is in force. */
static void load_keys(struct config *config, struct key_load *load)
{
    keyring_read(&config->keyring, load);
    for (size_t i = 0; i < load->notes.count; i++)
        notes_add(&config->notes, load->key_count > 0 ? NOTE_MINOR_FAULT : load->notes.list[i].kind,
                  "%s", load->notes.list[i].text);
    if (load->failed)
        notes_add(&config->notes, NOTE_FAULT, "the keys do not fit in memory");
}

static void check_peers(struct config *config, const struct key_load *load)
{
    const bool has_directory = keyring_has_directory(&config->keyring);

    for (const struct service *service = config->services.unnamed.next; service;
         service = service->next)
        if (has_directory && service->target && service->allowed_count == 0 &&
            strcmp(service->name, NH_DEFAULT_SERVICE) != 0)
            notes_add(&config->notes, NOTE_USAGE,
                      "with a directory of keys, the service %s needs an --allow; to open it to "
                      "all, give --allow '%s=*'",
                      service->name, service->name);
    for (size_t i = 0; i < config->entrance_count; i++) {
        const struct entrance *entrance = &config->entrances[i];
        const char *name = entrance->peer_name;

        if (entrance->kind != ENTRANCE_USERS)
            continue;
        if (name ? !*name : !config->route.has_one_peer)
            notes_add(&config->notes, NOTE_USAGE,
                      "--publish %s: with more than one key, name the peer that receives the "
                      "users, as in --publish %s.PEER=%s",
                      entrance->address.text, entrance->service, entrance->address.text);
        else if (name && config->route.has_one_peer && load->key_count > 0 &&
                 compare_peer_names(name, load->keys->name) != 0)
            notes_add(&config->notes, NOTE_USAGE, "--publish %s.%s: the only peer is called %s",
                      entrance->service, name, load->keys->name);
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
static bool overlaps_keys(const struct config *config, const char *path, bool is_directory)
{
    char folder[PATH_MAX], real[PATH_MAX];

    for (size_t i = 0; i < config->keyring.source_count; i++) {
        const struct key_source *source = &config->keyring.sources[i];

        if (is_same(source->path, path) || (source->is_directory && !is_directory &&
                                            is_same(source->path, folder_of(folder, path))))
            return true;
        if (is_directory && !source->is_directory &&
            (is_same(path, folder_of(folder, source->path)) ||
             (realpath(source->path, real) && is_same(path, folder_of(folder, real)))))
            return true;
    }
    return false;
}

/* A disk that has turned read-only is no slip in the options, and may yet recover. */
static void check_writable(struct config *config, enum note_kind kind, const char *path,
                           bool is_directory)
{
    char folder[PATH_MAX];

    if (access(is_directory ? path : folder_of(folder, path), W_OK | X_OK) != 0)
        notes_add(&config->notes, errno == EROFS ? NOTE_MINOR_FAULT : kind, "cannot write %s: %s",
                  path, strerror(errno));
}

static void check_stats_file(struct config *config)
{
    const char *path = config->stats_path, *key_out = config->route.key_feed.path;
    const bool has_key_name = has_key_suffix(path, KEY_SHARED) || has_key_suffix(path, KEY_PUBLIC);
    struct stat status;

    if ((lstat(path, &status) == 0 && !S_ISREG(status.st_mode)) ||
        (key_out && (strcmp(path, key_out) == 0 || is_same(path, key_out))) ||
        ((has_key_name || !keyring_has_directory(&config->keyring)) &&
         overlaps_keys(config, path, false)))
        notes_add(&config->notes, NOTE_FAULT, "--stats-file %s is the key, or not a regular file",
                  path);
    else
        check_writable(config, NOTE_FAULT, path, false);
}

static bool has_tunnel(const struct config *config)
{
    for (const struct service *service = &config->services.unnamed; service;
         service = service->next)
        if (service->target)
            return true;
    return config->route.has_users || config->route.link.takes_use[NH_USE_REVERSE];
}

/* A feed that cannot work yet must not cost the tunnels beside it. */
static void check_key_feed(struct config *config)
{
    const struct key_feed_settings *feed = &config->route.key_feed;
    const enum note_kind kind = has_tunnel(config) ? NOTE_MINOR_FAULT : NOTE_FAULT;
    struct stat status;
    struct error error;
    const bool exists = (feed->is_directory ? stat : lstat)(feed->path, &status) == 0;

    if (overlaps_keys(config, feed->path, feed->is_directory))
        notes_add(&config->notes, NOTE_USAGE,
                  "--key-out %s is where keys are read from; choose another place", feed->path);
    else if (feed->is_directory && !(exists && S_ISDIR(status.st_mode)))
        notes_add(&config->notes, exists ? NOTE_FAULT : kind,
                  "--key-out %s: with several peers it must be a directory, which gets NAME.key",
                  feed->path);
    else if (!feed->is_directory && exists && !S_ISREG(status.st_mode))
        notes_add(&config->notes, NOTE_FAULT,
                  "--key-out %s: with one peer it must be a regular file", feed->path);
    else
        check_writable(config, kind, feed->path, feed->is_directory);
    if (feed->program && !hook_check(feed->program, &error))
        notes_add(&config->notes, kind, "--on-key %s: %s", feed->program, error.text);
}

/* Listening sockets. */

static void plan_inherited(struct config *config, struct entrance *entrance)
{
    const int count = systemd_socket_count();
    struct error error;

    if (count > MAX_SOCKADDRS) {
        notes_add(&config->notes, NOTE_FAULT, "LISTEN_FDS: at most %d sockets can be passed",
                  MAX_SOCKADDRS);
        return;
    }
    entrance->listeners = config_allocate((size_t)count, sizeof *entrance->listeners);
    for (int i = 0; i < count; i++) {
        struct listener *listener = &entrance->listeners[entrance->listener_count];

        listener->inherited = SYSTEMD_FIRST_SOCKET + i;
        if (listener_inspect(listener, &error))
            entrance->listener_count++;
        else
            notes_add(&config->notes, NOTE_FAULT, "%s", error.text);
    }
}

/* An address for users that is absent is only --check's fault: a daemon waits for it. */
static void plan_own(struct config *config, struct entrance *entrance)
{
    struct error error;
    const enum note_kind kind = entrance_resolve(entrance, &error);

    if (kind == NOTE_USAGE || (kind && (config->check_only || entrance->kind == ENTRANCE_LINKS)))
        notes_add(&config->notes, kind, "%s", error.text);
}

static bool is_reached_by(const struct entrance *entrance, const union sockaddr_any *address)
{
    for (unsigned i = 0; i < entrance->listener_count; i++)
        if (listener_is_at(&entrance->listeners[i], address))
            return true;
    return false;
}

/* A name is looked up here, where that blocks, only if the port is one of the entrance's. */
static bool leads_to(const struct address *address, const struct entrance *entrance)
{
    struct sockaddr_list list = address->literal;

    for (unsigned i = 0; i < entrance->listener_count && address->host[0] && !list.count; i++)
        if (sockaddr_port(&entrance->listeners[i].at) == strtoul(address->port, NULL, 10))
            resolve_now(&list, address);
    for (unsigned i = 0; i < list.count; i++)
        if (is_reached_by(entrance, &list.at[i]))
            return true;
    return false;
}

static void check_loop(struct config *config, const char *option, const struct remote *remote,
                       const struct entrance *entrance)
{
    if (remote && leads_to(&remote->address, entrance))
        notes_add(&config->notes, NOTE_USAGE,
                  "--%s %s is this daemon's own --%s, so it would connect to itself in a loop",
                  option, remote->address.text, entrance->option);
}

static void check_entrance(struct config *config, const struct entrance *entrance)
{
    check_loop(config, "connect", config->route.server, entrance);
    for (const struct service *service = config->services.unnamed.next;
         service && entrance->kind == ENTRANCE_LINKS; service = service->next)
        check_loop(config, "target", service->target, entrance);
    for (const struct entrance *other = config->entrances; other < entrance; other++)
        if (entrance->listener_count > 0 && is_reached_by(other, &entrance->listeners->at))
            notes_add(&config->notes, NOTE_FAULT, "--%s %s: the address is in use by --%s",
                      entrance->option, entrance->address.text, other->option);
}

void preflight(struct config *config, struct key_load *load)
{
    check_key_sources(config);
    for (size_t i = 0; i < config->entrance_count; i++) {
        struct entrance *entrance = &config->entrances[i];

        (entrance->address.text ? plan_own : plan_inherited)(config, entrance);
        check_entrance(config, entrance);
    }
    load_keys(config, load);
    check_peers(config, load);
    if (config->stats_path)
        check_stats_file(config);
    if (config->control_path)
        check_writable(config, NOTE_FAULT, config->control_path, false);
    if (config->route.key_feed.path)
        check_key_feed(config);
}
