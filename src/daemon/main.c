#include "daemon/admin/systemd.h"
#include "daemon/commands.h"
#include "daemon/net/log_writer.h"
#include "daemon/options.h"
#include "daemon/preflight.h"
#include "os/program.h"

#include <stdlib.h>

static int run(int argc, char **argv)
{
    struct settings settings;
    struct notes faults = {0};
    struct keyring keyring;
    struct key_set keys;

    settings_parse(&settings, &faults, argc, argv, systemd_socket_count());
    if (!settings.check_only)
        notes_exit_on_fault(&faults);
    preflight(&faults, &settings, &keyring, &keys);
    if (settings.check_only) {
        const int status = notes_report(&faults);

        if (status == STATUS_DONE && settings.verbosity != LOG_QUIET)
            report("the options and %zu key%s are in order", keys.count,
                   keys.count == 1 ? "" : "s");
        key_set_free(&keys);
        keyring_wipe(&keyring);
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
        {"reload", "have a running daemon read its keys again", command_reload},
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
