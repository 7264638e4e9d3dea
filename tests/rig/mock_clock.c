/* Clocks for LD_PRELOAD that a test can put forward. The monotonic ones gain a second for each byte
 * in the file $MOCK_AWAKE, and CLOCK_BOOTTIME also for each in $MOCK_ASLEEP. */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <time.h>

enum { LONGEST_WAIT_MS = 2 }; /* so that an event loop notices a jump */

static time_t seconds_in(const char *variable)
{
    const char *path = getenv(variable);
    struct stat status;

    return path && stat(path, &status) == 0 ? (time_t)status.st_size : 0;
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    __typeof__(clock_gettime) *real = dlsym(RTLD_NEXT, "clock_gettime");
    const int status = real(clock, now);

    if (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE || clock == CLOCK_BOOTTIME)
        now->tv_sec += seconds_in("MOCK_AWAKE");
    if (clock == CLOCK_BOOTTIME)
        now->tv_sec += seconds_in("MOCK_ASLEEP");
    return status;
}

/* libuv takes an early return for the end of its timeout, and looks at the clock again. */
int epoll_pwait(int fd, struct epoll_event *events, int count, int timeout, const sigset_t *mask)
{
    __typeof__(epoll_pwait) *real = dlsym(RTLD_NEXT, "epoll_pwait");

    return real(fd, events, count, timeout > LONGEST_WAIT_MS ? LONGEST_WAIT_MS : timeout, mask);
}

int epoll_wait(int fd, struct epoll_event *events, int count, int timeout)
{
    return epoll_pwait(fd, events, count, timeout, NULL);
}
