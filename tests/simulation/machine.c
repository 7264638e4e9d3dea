#include "machine.h"

#include "daemon/stream/stream.h"

#include <stdio.h>
#include <stdlib.h>

enum { BOOT_MS = 1000000, LONGEST_TURN = 40 };

/* What a loop and a task need here, in place of libuv's state. */
struct runner {
    struct process *process;
    bool is_due;
};

struct timer {
    struct task *task; /* NULL once it has been overtaken */
    uint64_t slept;    /* by the host, when it was set */
};

struct process *running;
static uint64_t job_time;

struct host *host_new(const char *name, uint32_t address)
{
    struct host *host = allocate(sizeof *host);

    snprintf(host->name, sizeof host->name, "%s", name);
    host->address = address;
    list_init(&host->sockets);
    list_init(&host->listeners);
    return host;
}

void host_suspend(struct host *host, uint64_t duration)
{
    if (now < host->asleep_until)
        return;
    host->asleep_until = now + duration;
    host->slept += duration;
}

uint64_t clock_now(void)
{
    return BOOT_MS + now / MS;
}

static struct process *process_of(const struct loop *loop)
{
    return ((struct runner *)loop->uv.data)->process;
}

int loop_init(struct loop *loop, struct lock *lock, size_t scratch_bytes, size_t queue_budget)
{
    static void *scratch; /* one turn runs at a time */
    struct runner *runner = allocate(sizeof *runner);

    (void)scratch_bytes;
    scratch = scratch ? scratch : allocate(stream_scratch_bytes);
    runner->process = running;
    *loop = (struct loop){
        .lock = lock, .queue_budget = queue_budget, .scratch = scratch, .uv.data = runner};
    list_init(&loop->prompt);
    return 0;
}

void loop_run(struct loop *loop)
{
    (void)loop;
    violated("no loop runs by itself here");
}

void loop_stop(struct loop *loop)
{
    loop_run(loop);
}

void loop_call(struct loop *loop, void (*function)(void *argument), void *argument)
{
    (void)function;
    (void)argument;
    loop_run(loop);
}

bool thread_start(void (*run)(void *argument), void *argument)
{
    (void)run;
    (void)argument;
    return false;
}

/* Turns take a moment, so those of a process's loops interleave. */
static void take_turn(void *subject)
{
    struct loop *loop = subject;
    struct runner *runner = loop->uv.data;
    struct process *process = runner->process;

    if (now < process->host->asleep_until) {
        after(process->host->asleep_until - now, take_turn, loop);
        return;
    }
    runner->is_due = !process->is_dead && !list_is_empty(&loop->prompt);
    if (!runner->is_due)
        return;

    struct task *task = CONTAINER_OF(loop->prompt.next, struct task, node);

    list_remove(&task->node);
    running = process;
    task->run(task);
    REQUIRE(!loop_is_locked(loop), "a task of %s kept the lock", process->host->name);
    process->after_step(process);
    running = NULL;
    after(draw(1, LONGEST_TURN), take_turn, loop);
}

void task_init(struct task *task, struct loop *loop, void (*run)(struct task *))
{
    *task = (struct task){.loop = loop, .run = run, .due = NEVER};
    list_init(&task->node);
}

void task_schedule(struct task *task)
{
    struct runner *runner = task->loop->uv.data;

    if (list_is_empty(&task->node))
        list_append(&task->loop->prompt, &task->node);
    if (!runner->is_due)
        after(draw(1, LONGEST_TURN), take_turn, task->loop);
    runner->is_due = true;
}

void task_wake(struct task *task)
{
    assert(loop_is_locked(task->loop));
    task_schedule(task);
}

static void fire(void *subject)
{
    struct timer *timer = subject;
    struct task *task = timer->task;
    const uint64_t slept = task ? process_of(task->loop)->host->slept : timer->slept;

    if (slept > timer->slept) {
        after(slept - timer->slept, fire, timer);
        timer->slept = slept;
        return;
    }
    free(timer);
    if (!task)
        return;
    task->timer.data = NULL;
    task->due = NEVER;
    task_schedule(task);
}

static void stop_timer(struct task *task)
{
    if (task->timer.data)
        ((struct timer *)task->timer.data)->task = NULL;
}

void task_schedule_at(struct task *task, uint64_t due)
{
    if (due >= task->due)
        return;

    struct timer *timer = allocate(sizeof *timer);

    stop_timer(task);
    *timer = (struct timer){task, process_of(task->loop)->host->slept};
    task->timer.data = timer;
    task->due = due;
    after((due > clock_now() ? due - clock_now() : 1) * MS, fire, timer);
}

void task_finish(struct task *task, void (*release)(struct task *))
{
    assert(loop_is_locked(task->loop));
    stop_timer(task);
    task->run = release;
    task_schedule(task);
}

static void end_job(void *subject)
{
    task_schedule(&((struct job *)subject)->task);
}

static void do_job(void *subject)
{
    struct job *job = subject;

    running = process_of(job->task.loop);
    job_time = 0;
    if (!running->is_dead)
        job->work(job);
    running = NULL;
    after(job_time, end_job, job);
}

void job_spend(uint64_t duration)
{
    job_time += duration;
}

bool job_start(struct job *job, struct loop *loop, void (*work)(struct job *),
               void (*done)(struct task *))
{
    task_init(&job->task, loop, done);
    job->work = work;
    after(draw(100, 100 + process_of(loop)->disk_delay), do_job, job);
    return true;
}
