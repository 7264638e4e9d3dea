/* Each runs once in a process, and returns if all went well. */
#ifndef NHKEX_SIMULATION_SCENARIOS_H
#define NHKEX_SIMULATION_SCENARIOS_H

#include "visits.h"

#define EXPOSES "--expose web=127.0.0.1:80 --proxy-protocol web "
#define LISTENS "--listen db=127.0.0.1:5432 "
#define FEEDS "--key-out /keys --on-key hook "

struct scenario {
    const char *name;
    void (*run)(void);
};

/* The seed draws the settings, the users and the faults. */
void run_chaos(void);

/* Each sets up one fault, and holds the daemon to a figure. The list ends with a null name. */
extern const struct scenario scenarios[];

/* Prints what a fleet of that size costs when it is idle, and when its server restarts. */
void measure_fleet(unsigned boards);

/* From then on, none of the site's connections gets a packet through. */
void change_address(struct site *site);

#endif
