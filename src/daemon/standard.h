/* Standard input and output as an endpoint, for `nhkexd pipe`. */
#ifndef NHKEX_DAEMON_STANDARD_H
#define NHKEX_DAEMON_STANDARD_H

#include "daemon/endpoint.h"

/* There is only one. */
struct endpoint *standard_open(uv_loop_t *loop);

/* Whether output is still on its way. A close does not cut it short. */
bool standard_is_writing(void);

/* Whether the stream ended well, with all of it written. */
bool standard_closed_cleanly(void);

#endif
