/* Simulated hosts and their processes. machine.c takes the place of the daemon's net/loop.c. */
#ifndef NHKEX_SIMULATION_MACHINE_H
#define NHKEX_SIMULATION_MACHINE_H

#include "daemon/net/loop.h"
#include "events.h"

enum way { UP, DOWN }; /* from a client to the server, and back */

struct host {
    char name[32];
    uint32_t address;
    uint16_t last_port;
    struct list sockets, listeners;
    bool is_off;
    uint64_t asleep_until, slept;

    /* A client's path to the server. */
    uint64_t delay;            /* one way */
    uint64_t bytes_per_second; /* each way; 0 for no limit */
    uint64_t free_at[2];       /* when each way's queue is empty */
    uint64_t stalled_until[2]; /* until then, all packets that way are lost */
    uint64_t traffic;          /* bytes both ways, with headers */
};

struct process {
    struct host *host;
    bool is_dead;
    unsigned descriptors;                 /* open ones, apart from listeners */
    uint64_t disk_delay;                  /* that a job takes at most */
    void (*after_step)(struct process *); /* after each turn of a task */
};

/* Whose code is running, or NULL. loop_init and new sockets take their owner from it. */
extern struct process *running;

struct host *host_new(const char *name, uint32_t address);

/* Its processes stand still, and their timers too, but their clock goes on. */
void host_suspend(struct host *host, uint64_t duration);

/* For a job's work: it takes that much longer. */
void job_spend(uint64_t duration);

#endif
