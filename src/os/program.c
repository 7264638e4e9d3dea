#include "os/program.h"

#include "channel/libgcrypt.h"
#include "core/backend.h"
#include "core/nhkex.h"
#include "os/message.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static bool closed_at_start[STDERR_FILENO + 1];

/* open() takes the lowest free number. The wrong direction keeps each one unusable. */
static void hold_standard_fds(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        closed_at_start[fd] = fcntl(fd, F_GETFD) < 0;
        if (closed_at_start[fd] && open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0)
            exit(STATUS_FAILED);
    }
}

bool program_fd_was_closed(int fd)
{
    return closed_at_start[fd];
}

/* The limit alone does not stop a dump that core_pattern sends to a pipe. */
static void forbid_core_dumps(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
}

const char *program_backends(void)
{
    static char names[64];

    for (size_t i = 0, len = 0; nh_backend_at(i); i++)
        len += snprintf(names + len, sizeof names - len, "%s%s", i ? ", " : "",
                        nh_backend_name(nh_backend_at(i)));
    return names;
}

static bool check_backend(void)
{
    const char *wanted = getenv("NHKEX_BACKEND");

    if (!wanted || !*wanted || nh_backend_find(wanted))
        return true;
    report("NHKEX_BACKEND is '%s', which this CPU does not run; unset it, or choose from: %s",
           wanted, program_backends());
    return false;
}

static int print_help(const struct program *program)
{
    printf("Usage: %s COMMAND [OPTION]...\n\n%s\n\n", program->name, program->about);
    for (const struct command *command = program->commands; command->name; command++)
        printf("  %-10s %s\n", command->name, command->summary);
    printf("\n'%s help COMMAND' lists its options; '%s --version' names the release.\n",
           program->name, program->name);
    printf("\nExample:\n  %s\n", program->example);
    return STATUS_DONE;
}

static int print_version(const struct program *program)
{
    printf("%s %s (backend %s, libsodium %s)\n", program->name, NHKEX_VERSION, nhkex_backend(),
           sodium_version_string());
    return STATUS_DONE;
}

static int run_command(const struct command *command, int argc, char **argv)
{
    command_name = command->name;
    forbid_core_dumps();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (!nh_crypto_init())
        return fail("libsodium or libgcrypt cannot start; libgcrypt must be 1.9.2 or later, and "
                    "not in FIPS mode");
    return command->run(argc, argv);
}

static bool asks_for_help(const char *word)
{
    return !strcmp(word, "help") || !strcmp(word, "--help") || !strcmp(word, "-h");
}

static const struct command *find_command(const struct program *program, const char *name)
{
    for (const struct command *command = program->commands; command->name; command++)
        if (!strcmp(name, command->name))
            return command;
    return NULL;
}

static int refuse_command(const struct program *program, const char *word)
{
    char names[256] = "";

    if (word[0] == '-')
        return fail_usage("found the option %s, but a command must come first", word);
    for (const struct command *command = program->commands; command->name; command++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", *names ? ", " : "",
                 command->name);
    return fail_usage("unknown command '%s'; choose from %s", word, names);
}

static int dispatch(const struct program *program, int argc, char **argv)
{
    if (argc < 2)
        return fail_usage("a command is needed");

    const bool help = asks_for_help(argv[1]);
    if (help && (argc == 2 || asks_for_help(argv[2])))
        return print_help(program);
    if (!check_backend())
        return STATUS_FAILED;
    if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V") || !strcmp(argv[1], "version"))
        return print_version(program);

    char *name = argv[help ? 2 : 1];
    const struct command *command = find_command(program, name);
    if (!command)
        return refuse_command(program, name);
    return help ? run_command(command, 2, (char *[]){name, "--help", NULL})
                : run_command(command, argc - 1, argv + 1);
}

int program_main(const struct program *program, int argc, char **argv)
{
    program_name = program->name;
    hold_standard_fds();
    return program_finish(dispatch(program, argc, argv));
}

int program_finish(int status)
{
    if ((fflush(stdout) == 0 && !ferror(stdout)) || status != STATUS_DONE)
        return status;
    if (errno == EPIPE) /* the reader, such as head, has seen enough */
        return STATUS_FAILED;
    return fail("standard output: cannot write: %s", strerror(errno));
}
