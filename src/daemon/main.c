#include "daemon/admin/control_command.h"
#include "daemon/options.h"
#include "daemon/service.h"
#include "os/program.h"

static int run(enum mode mode, int argc, char **argv)
{
    static struct config config;

    config_read(&config, mode, argc, argv);
    if (!config.check_only)
        notes_exit_on_fault(&config.notes);
    return service_run(&config);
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
