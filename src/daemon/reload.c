/* Reads a running daemon's keys again, and takes a new command line. */
#include "daemon/daemon.h"

#include "daemon/capacity.h"
#include "daemon/options.h"
#include "daemon/preflight.h"
#include "daemon/route/lifecycle.h"

#include <stdlib.h>
#include <string.h>

/* Takes `words`, each of which ends with a zero byte. NULL if memory is short. */
static struct settings *parse_words(char *words, size_t len, const struct settings *running,
                                    struct notes *notes)
{
    struct settings *settings = malloc(sizeof *settings);
    char **argv = calloc(len + 1, sizeof *argv);
    int argc = 0;

    if (!settings || !argv) {
        notes_add(notes, NOTE_FAULT, "out of memory");
        free(settings);
        free(argv);
        free(words);
        return NULL;
    }
    for (char *word = words; word < words + len; word += strlen(word) + 1)
        argv[argc++] = word;
    settings_parse(settings, notes, argc, argv, running->inherited, running);
    settings->words = words;
    free(argv);
    return settings;
}

/* A board that took a key which does not work would be out of reach for good. */
static void check_change(struct daemon *daemon, const struct settings *next,
                         const struct key_set *keys, struct notes *notes)
{
    struct notes found = {0};

    if (daemon->is_stopping)
        notes_add(notes, NOTE_FAULT, "the daemon is stopping");
    if (!is_server(next) && keys->count == 0 && notes->worst < NOTE_FAULT)
        notes_add(notes, NOTE_FAULT, "these options leave no key");
    if (daemon->descriptors < capacity_needed_by(next) + ROOM_FEWEST_DESCRIPTORS)
        notes_add(notes, NOTE_FAULT,
                  "there are too few descriptors for so many addresses; raise `ulimit -n`");
    preflight(&found, next, keys);
    for (size_t i = 0; i < found.count; i++) /* the daemon has been running with any minor one */
        notes_add(notes, found.list[i].kind < NOTE_FAULT ? NOTE_INFO : NOTE_FAULT, "%s",
                  found.list[i].text);
    notes_free(&found);
}

/* `settings` may be those in force. False if nothing has changed. */
static bool put_in_force(struct daemon *daemon, const struct settings *settings,
                         struct key_set *keys, struct notes *notes)
{
    struct router *router = daemon->router;
    const bool are_new = settings != router->settings;

    router_lock(router);
    const bool done = router_reload(
        router, settings, daemon->descriptors - capacity_needed_by(settings), keys, notes);

    router_unlock(router);
    if (!done)
        return notes_add(notes, NOTE_FAULT, "the old keys stay: out of memory");
    if (are_new) {
        loop_call(router->loops, entrances_update, router);
        entrances_open(router);
        loop_call(router->loops, entrances_update, router);
    }
    workers_await_turns(&daemon->workers);
    return true;
}

static void reload_keys(struct daemon *daemon, struct notes *notes)
{
    struct key_set keys;

    if (keyring_read(daemon->keyring, daemon->router->settings, &keys, notes))
        put_in_force(daemon, daemon->router->settings, &keys, notes);
    else
        notes_add(notes, NOTE_FAULT, "the old keys stay: out of memory");
    key_set_free(&keys);
}

/* Settings that have been in force are never freed, since a stream or a thread may still read them.
 * So new ones are taken only if they differ. */
static bool change_options(struct daemon *daemon, struct settings *next, struct notes *notes)
{
    const struct settings *running = daemon->router->settings;
    struct key_set keys = {0};
    bool is_taken = false;

    if (!keyring_read(daemon->keyring, next, &keys, notes))
        notes_add(notes, NOTE_FAULT, "out of memory");
    check_change(daemon, next, &keys, notes);
    if (notes->worst < NOTE_FAULT) {
        const bool differs = settings_note_changes(running, next, notes);

        is_taken = put_in_force(daemon, differs ? next : running, &keys, notes) && differs;
    } else {
        notes_add(notes, NOTE_FAULT, "the old options stay");
    }
    key_set_free(&keys);
    keyring_keep_only(daemon->keyring, daemon->router->settings);
    return is_taken;
}

size_t daemon_reload(struct control *control, char *words, size_t len, struct notes *notes)
{
    struct daemon *daemon = CONTAINER_OF(control, struct daemon, control);
    const struct router *router = daemon->router;

    pthread_mutex_lock(&daemon->reloading);

    struct settings *next = words ? parse_words(words, len, router->settings, notes) : NULL;

    if (!words)
        reload_keys(daemon, notes);
    if (next && !change_options(daemon, next, notes)) {
        settings_free(next);
        free(next);
    }
    for (size_t i = 0; i < notes->count; i++)
        if (notes->list[i].kind != NOTE_INFO || router->settings->verbosity != LOG_QUIET)
            report("%s", notes->list[i].text);
    router_lock(router);
    const size_t count = router->peers.keys.count;

    router_unlock(router);
    if (!words || notes->worst < NOTE_FAULT)
        router_notice(router, "reloaded: %zu key%s", count, count == 1 ? "" : "s");
    pthread_mutex_unlock(&daemon->reloading);
    return count;
}
