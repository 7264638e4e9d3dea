/* The life of a server or a client: start, reloads, status, drain. */
#ifndef NHKEX_DAEMON_SERVICE_H
#define NHKEX_DAEMON_SERVICE_H

/* Returns the exit status. */
int service_run(void);

#endif
