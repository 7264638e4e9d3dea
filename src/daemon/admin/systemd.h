/* What a service manager passes in the environment: see sd_listen_fds(3) and sd_notify(3). */
#ifndef NHKEX_DAEMON_SYSTEMD_H
#define NHKEX_DAEMON_SYSTEMD_H

#include "os/message.h"

#include <stdint.h>

/* Both are 0 if nothing was passed, or if it was meant for another process. */
int systemd_socket_count(void);
uint64_t systemd_watchdog_ms(void);

/* Does nothing without NOTIFY_SOCKET. It never blocks, so it is false if that socket is full. */
bool systemd_notify(const char *format, ...) PRINTF_LIKE(1);

#endif
