#include "daemon/admin/systemd.h"

#include <limits.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* 0 unless the variable holds a number. */
static unsigned long long number_in(const char *variable)
{
    const char *text = getenv(variable);
    char *end = NULL;
    const unsigned long long number = text ? strtoull(text, &end, 10) : 0;

    return number && *end == '\0' ? number : 0;
}

static bool names_this_process(const char *variable)
{
    return number_in(variable) == (unsigned long long)getpid();
}

int systemd_socket_count(void)
{
    const unsigned long long count = number_in("LISTEN_FDS");

    return names_this_process("LISTEN_PID") && count <= SHRT_MAX ? (int)count : 0;
}

uint64_t systemd_watchdog_ms(void)
{
    if (getenv("WATCHDOG_PID") && !names_this_process("WATCHDOG_PID"))
        return 0;
    return number_in("WATCHDOG_USEC") / 1000;
}

bool systemd_notify(const char *format, ...)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un to = {.sun_family = AF_UNIX};
    const size_t len = path ? strlen(path) : 0;
    char text[512];
    va_list args;

    if (len == 0 || len > sizeof to.sun_path)
        return true;
    memcpy(to.sun_path, path, len);
    if (path[0] == '@')
        to.sun_path[0] = '\0';
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);

    const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0)
        return false;

    const ssize_t sent = sendto(fd, text, strlen(text), 0, (const struct sockaddr *)&to,
                                (socklen_t)(offsetof(struct sockaddr_un, sun_path) + len));

    close(fd);
    return sent >= 0;
}
