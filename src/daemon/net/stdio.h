/* Standard input and output as an endpoint. */
#ifndef NHKEX_DAEMON_STDIO_H
#define NHKEX_DAEMON_STDIO_H

#include "daemon/net/endpoint.h"

/* The endpoint's context comes from stdio_new. */
extern const struct endpoint_ops stdio_ops;

/* Call it before any thread starts. NULL if memory is short. */
struct stdio *stdio_new(void);

bool stdio_closed_cleanly(const struct stdio *stdio);
bool stdio_output_has_ended(const struct stdio *stdio); /* from any thread */

#endif
