/* Other processes share the flags of standard error, so it cannot be made non-blocking. Lines go
 * into a pipe that can be, and a thread copies them. That also waits for the disk, if there is one.
 */
#include "daemon/net/log_writer.h"

#include "daemon/net/loop.h"
#include "os/io.h"
#include "os/message.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BUFFER_BYTES = 256 * 1024, FINISH_MS = 500 };

static int queue[2];
static atomic_uint unwritten;
static _Atomic uint64_t lost;

static void enqueue(const char *line, size_t len)
{
    unwritten++;
    if (write(queue[1], line, len) != (ssize_t)len) {
        unwritten--;
        lost++;
    }
}

/* One write for each line, so that processes which share a pipe do not mix theirs. */
static void copy_lines(void *in)
{
    char *line = NULL;
    uint64_t reported = 0;

    for (size_t size = 0; getline(&line, &size, in) > 0; unwritten--) {
        const uint64_t dropped = lost - reported;

        write_all(STDERR_FILENO, line, strlen(line));
        if (dropped > 0)
            dprintf(STDERR_FILENO,
                    "%s: %" PRIu64 " log lines were lost: standard error was not "
                    "read in time\n",
                    program_name, dropped);
        reported += dropped;
    }
    free(line);
}

void log_writer_start(void)
{
    FILE *in = pipe2(queue, O_CLOEXEC) == 0 ? fdopen(queue[0], "r") : NULL;

    if (!in || !thread_start(copy_lines, in))
        return;
    fcntl(queue[1], F_SETPIPE_SZ, BUFFER_BYTES);
    fcntl(queue[1], F_SETFL, O_NONBLOCK);
    message_writer = enqueue;
}

uint64_t log_lines_lost(void)
{
    return lost;
}

void log_writer_finish(void)
{
    for (unsigned waited = 0; waited < FINISH_MS && unwritten > 0; waited++)
        uv_sleep(1);
}
