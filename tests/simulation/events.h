/* Simulated time, and the one source of chance. A run is a series of events, in order of time. */
#ifndef NHKEX_SIMULATION_EVENTS_H
#define NHKEX_SIMULATION_EVENTS_H

#include "os/message.h"

#include <stdint.h>

/* Times are microseconds. */
#define MS ((uint64_t)1000)
#define SECOND (1000 * MS)

extern uint64_t now;
extern bool is_verbose;

/* Seeds libsodium's generator too, so call it before that starts. */
void events_init(uint64_t seed);

void after(uint64_t delay, void (*event)(void *subject), void *subject);
void run_for(uint64_t duration);

/* Both ends are included. */
uint64_t draw(uint64_t least, uint64_t most);
bool one_in(unsigned count);

/* Zeroed. A run is a process of its own, so most of it is never freed. */
void *allocate(size_t size);

/* The first prints only with -v. The second ends the run. */
void trace(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void violated(const char *format, ...) PRINTF_LIKE(1);

#define REQUIRE(condition, ...) ((condition) ? (void)0 : violated(__VA_ARGS__))

#endif
