/* Other processes share the flags of standard error, so it cannot be made non-blocking. A thread
 * does the writing instead, and so also waits for the disk if it is a file. */
#include "daemon/net/log_writer.h"

#include "os/io.h"
#include "os/message.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

enum { BUFFER_BYTES = 256 * 1024, FINISH_MS = 500 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t filled = PTHREAD_COND_INITIALIZER;

/* Lines go into one buffer while the thread writes the other. */
static char buffers[2][BUFFER_BYTES];
static char *pending = buffers[0];
static size_t pending_len;
static bool writing;
static uint64_t lost, lost_unreported;

static void enqueue(const char *line, size_t len)
{
    pthread_mutex_lock(&lock);
    if (len <= BUFFER_BYTES - pending_len) {
        memcpy(pending + pending_len, line, len);
        pending_len += len;
        pthread_cond_signal(&filled);
    } else {
        lost++;
        lost_unreported++;
    }
    pthread_mutex_unlock(&lock);
}

/* One write for each line, so that processes which share a pipe do not mix theirs. */
static void write_lines(const char *text, size_t len)
{
    for (size_t line; len > 0; text += line, len -= line) {
        line = (size_t)((const char *)memchr(text, '\n', len) - text) + 1;
        write_all(STDERR_FILENO, text, line);
    }
}

static void run_writer(void *unused)
{
    (void)unused;
    for (;;) {
        pthread_mutex_lock(&lock);
        writing = false;
        while (pending_len == 0)
            pthread_cond_wait(&filled, &lock);

        const char *text = pending;
        const size_t len = pending_len;
        const uint64_t dropped = lost_unreported;

        pending = buffers[pending == buffers[0]];
        pending_len = 0;
        lost_unreported = 0;
        writing = true;
        pthread_mutex_unlock(&lock);
        if (dropped > 0)
            report("%" PRIu64 " log lines were lost: standard error was not read in time", dropped);
        write_lines(text, len);
    }
}

void log_writer_start(void)
{
    uv_thread_t thread;
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    if (uv_thread_create(&thread, run_writer, NULL) == 0)
        message_writer = enqueue;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

uint64_t log_lines_lost(void)
{
    pthread_mutex_lock(&lock);
    const uint64_t count = lost;

    pthread_mutex_unlock(&lock);
    return count;
}

static bool is_idle(void)
{
    pthread_mutex_lock(&lock);
    const bool idle = pending_len == 0 && !writing;

    pthread_mutex_unlock(&lock);
    return idle;
}

void log_writer_finish(void)
{
    for (unsigned waited = 0; waited < FINISH_MS && !is_idle(); waited++)
        uv_sleep(1);
}
