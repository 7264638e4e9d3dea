/* A timer that any thread can set, and that rings on one loop with the lock held. */
#ifndef NHKEX_DAEMON_ALARM_H
#define NHKEX_DAEMON_ALARM_H

#include "daemon/net/loop.h"

struct alarm {
    struct task task;
    uint64_t due;
    void (*ring)(struct alarm *alarm);
};

void alarm_init(struct alarm *alarm, struct loop *loop, void (*ring)(struct alarm *));

/* Needs the lock. Of several times the earliest counts, so `ring` must look again. */
void alarm_set(struct alarm *alarm, uint64_t due);

#endif
