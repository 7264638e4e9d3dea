/* What must hold for a daemon at all times. visits.c checks the streams themselves. */
#ifndef NHKEX_SIMULATION_CHECKS_H
#define NHKEX_SIMULATION_CHECKS_H

#include "fleet.h"

/* After each turn of one of its tasks. */
void check_step(struct daemon *daemon);

/* When a reload of the server has returned. */
void check_reload(void);

#endif
