#include "daemon/net/alarm.h"

static void run_alarm(struct task *task)
{
    struct alarm *alarm = CONTAINER_OF(task, struct alarm, task);

    loop_lock(task->loop);
    if (alarm->due <= clock_now()) {
        alarm->due = NEVER;
        alarm->ring(alarm);
    }
    task_schedule_at(task, alarm->due);
    loop_unlock(task->loop);
}

void alarm_init(struct alarm *alarm, struct loop *loop, void (*ring)(struct alarm *))
{
    *alarm = (struct alarm){.due = NEVER, .ring = ring};
    task_init(&alarm->task, loop, run_alarm);
}

void alarm_set(struct alarm *alarm, uint64_t due)
{
    assert(loop_is_locked(alarm->task.loop));
    if (due >= alarm->due)
        return;
    alarm->due = due;
    task_wake(&alarm->task);
}
