#include "daemon/admin/systemd.h"
#include "daemon/commands.h"
#include "daemon/net/log_writer.h"
#include "daemon/options.h"
#include "daemon/preflight.h"
#include "os/program.h"

#include <stdlib.h>

/* A key that cannot be had stops the start only if no other is in force. */
static void read_keys(struct notes *faults, const struct settings *settings,
                      struct keyring *keyring, struct key_set *keys)
{
    struct notes notes = {0};

    if (!keyring_read(keyring, settings, keys, &notes))
        exit(fail("the keys do not fit in memory"));
    for (size_t i = 0; i < notes.count; i++)
        notes_add(faults, keys->count > 0 ? NOTE_MINOR_FAULT : notes.list[i].kind, "%s",
                  notes.list[i].text);
    notes_free(&notes);
}

static int run(int argc, char **argv)
{
    struct settings settings;
    struct notes faults = {0};
    struct keyring keyring = {0};
    struct key_set keys;

    settings_parse(&settings, &faults, argc, argv, systemd_socket_count(), NULL);
    if (!settings.check_only)
        notes_exit_on_fault(&faults);
    read_keys(&faults, &settings, &keyring, &keys);
    preflight(&faults, &settings, &keys);
    if (settings.check_only) {
        const int status = notes_report(&faults);

        if (status == STATUS_DONE && settings.verbosity != LOG_QUIET)
            report("the options and %zu key%s are in order", keys.count,
                   keys.count == 1 ? "" : "s");
        key_set_free(&keys);
        keyring_keep_only(&keyring, NULL);
        exit(status);
    }
    notes_exit_on_fault(&faults);
    log_writer_start();
    notes_report(&faults);
    if (settings.mode != MODE_PIPE)
        daemon_run(&settings, &keyring, &keys);
    pipe_run(&settings, &keyring, &keys);
}

int main(int argc, char **argv)
{
    static const struct command commands[] = {
        {"server", "the end of a tunnel that clients connect to", run},
        {"client", "the end that connects to the server", run},
        {"pipe", "one stream on standard input and output", run},
        {"status", "show the peers of a running daemon", command_status},
        {"reload", "have a running daemon take new keys or options", command_reload},
        {NULL, NULL, NULL},
    };
    static const struct program program = {
        .name = "nhkexd",
        .about = "Tunnels TCP streams, with a post-quantum and X25519 handshake for each.",
        .example = "nhkexd server --listen 0.0.0.0:7000 --target 22 --key tunnel.key\n"
                   "  nhkexd client --listen 2222 --connect server.example:7000 --key tunnel.key",
        .commands = commands,
    };

    return program_main(&program, argc, argv);
}
