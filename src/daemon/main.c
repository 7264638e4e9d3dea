#include "daemon/admin/control_command.h"
#include "daemon/admin/systemd.h"
#include "daemon/daemon.h"
#include "daemon/net/log_writer.h"
#include "daemon/options.h"
#include "daemon/pipe.h"
#include "daemon/preflight.h"
#include "os/program.h"

#include <stdlib.h>

static int report_check(const struct settings *settings, const struct notes *faults, size_t keys)
{
    const int status = notes_report(faults);

    if (status == STATUS_DONE && settings->verbosity != LOG_QUIET)
        report("the options and %zu key%s are in order", keys, keys == 1 ? "" : "s");
    return status;
}

static _Noreturn int run(enum mode mode, int argc, char **argv)
{
    struct settings settings;
    struct notes faults = {0};
    struct keyring keyring;
    struct key_load load;

    settings_parse(&settings, &faults, mode, argc, argv, systemd_socket_count());
    if (!settings.check_only)
        notes_exit_on_fault(&faults);
    if (!keyring_init(&keyring, &settings))
        exit(fail("out of memory"));
    keyring_read(&keyring, &load);
    preflight(&faults, &settings, &load);
    if (settings.check_only) {
        const int status = report_check(&settings, &faults, load.key_count);

        key_load_free(&load);
        keyring_wipe(&keyring);
        exit(status);
    }
    notes_exit_on_fault(&faults);
    log_writer_start();
    notes_report(&faults);
    if (mode != MODE_PIPE)
        daemon_run(&settings, &keyring, &load);
    pipe_run(&settings, &keyring, &load);
}

static int run_server(int argc, char **argv)
{
    return run(MODE_SERVER, argc, argv);
}

static int run_client(int argc, char **argv)
{
    return run(MODE_CLIENT, argc, argv);
}

static int run_pipe(int argc, char **argv)
{
    return run(MODE_PIPE, argc, argv);
}

int main(int argc, char **argv)
{
    static const struct command commands[] = {
        {"server", "the end of a tunnel that clients connect to", run_server},
        {"client", "the end that connects to the server", run_client},
        {"pipe", "one stream on standard input and output", run_pipe},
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
