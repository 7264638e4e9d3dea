#include "daemon/net/loop.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <time.h>

enum { EVENTS_PER_POLL = 256, PROMPT_TASKS_PER_TURN = 32 };

uint64_t clock_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void task_init(struct task *task, struct loop *loop, void (*run)(struct task *))
{
    *task = (struct task){.loop = loop, .run = run, .due = NEVER};
    list_init(&task->node);
    list_init(&task->mail);
}

void task_schedule(struct task *task)
{
    if (list_is_empty(&task->node))
        list_append(task->bulk ? &task->loop->bulk : &task->loop->prompt, &task->node);
}

static void schedule_promptly(struct task *task)
{
    if (task->bulk || list_is_empty(&task->node))
        list_append(&task->loop->prompt, &task->node);
    task->bulk = false;
}

static void on_timer(uv_timer_t *timer)
{
    struct task *task = CONTAINER_OF(timer, struct task, timer);

    task->due = NEVER;
    task_schedule(task);
}

/* Only the loop's own thread may set up a handle, and any thread may set up a task. */
static uv_timer_t *timer_of(struct task *task)
{
    if (!task->timer.loop)
        uv_timer_init(&task->loop->uv, &task->timer);
    return &task->timer;
}

void task_schedule_at(struct task *task, uint64_t due)
{
    if (due >= task->due)
        return;

    const uint64_t now = clock_now();

    task->due = due;
    uv_timer_start(timer_of(task), on_timer, due > now ? due - now : 1, 0);
}

void task_wake(struct task *task)
{
    assert(loop_is_locked(task->loop));
    if (task->loop->thread == (uintptr_t)pthread_self()) {
        schedule_promptly(task);
    } else if (list_is_empty(&task->mail)) {
        list_append(&task->loop->mail, &task->mail);
        uv_async_send(&task->loop->wake);
    }
}

static void on_timer_closed(uv_handle_t *timer)
{
    struct task *task = CONTAINER_OF(timer, struct task, timer);

    task->run(task);
}

void task_finish(struct task *task, void (*release)(struct task *))
{
    assert(loop_is_locked(task->loop));
    list_remove(&task->node);
    list_remove(&task->mail);
    task->run = release;
    uv_close((uv_handle_t *)timer_of(task), on_timer_closed);
}

static void on_mail(uv_async_t *wake)
{
    struct loop *loop = CONTAINER_OF(wake, struct loop, wake);

    loop_lock(loop);
    LIST_EACH (node, &loop->mail) {
        list_remove(node);
        schedule_promptly(CONTAINER_OF(node, struct task, mail));
    }
    loop_unlock(loop);
}

struct call {
    struct task task;
    void (*function)(void *argument);
    void *argument;
    uv_sem_t done;
};

static void run_call(struct task *task)
{
    struct call *call = CONTAINER_OF(task, struct call, task);

    if (call->function)
        call->function(call->argument);
    uv_sem_post(&call->done);
}

void loop_call(struct loop *loop, void (*function)(void *argument), void *argument)
{
    struct call call = {.function = function, .argument = argument};

    task_init(&call.task, loop, run_call);
    uv_sem_init(&call.done, 0);
    loop_lock(loop);
    task_wake(&call.task);
    loop_unlock(loop);
    uv_sem_wait(&call.done);
    uv_sem_destroy(&call.done);
}

bool thread_start(void (*run)(void *argument), void *argument)
{
    uv_thread_t thread;
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);

    const bool started = uv_thread_create(&thread, run, argument) == 0;

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started && pthread_detach(thread) == 0;
}

static void run_job(void *argument)
{
    struct job *job = argument;
    const struct loop *loop = job->task.loop;

    job->work(job);
    loop_lock(loop);
    task_wake(&job->task);
    loop_unlock(loop);
}

bool job_start(struct job *job, struct loop *loop, void (*work)(struct job *),
               void (*done)(struct task *))
{
    task_init(&job->task, loop, done);
    job->work = work;
    return thread_start(run_job, job);
}

int watch_start(struct watch *watch, int fd, struct task *task)
{
    struct epoll_event event = {EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLPRI | EPOLLET, {watch}};

    *watch = (struct watch){.fd = fd, .task = task};
    return epoll_ctl(task->loop->epoll, EPOLL_CTL_ADD, fd, &event) == 0 ? 0 : -errno;
}

/* Closing is not enough: a child that has yet to call exec holds the descriptor too. */
void watch_stop(struct watch *watch)
{
    epoll_ctl(watch->task->loop->epoll, EPOLL_CTL_DEL, watch->fd, NULL);
    watch->fd = -1;
}

/* No task runs here, so none can free a watch that a later event points to. */
static void on_events(uv_poll_t *poll, int status, int flags)
{
    struct epoll_event events[EVENTS_PER_POLL];
    const int count =
        epoll_wait(CONTAINER_OF(poll, struct loop, poll)->epoll, events, EVENTS_PER_POLL, 0);

    (void)status;
    (void)flags;
    for (int i = 0; i < count; i++) {
        struct watch *watch = events[i].data.ptr;
        const uint32_t seen = events[i].events;

        watch->failed |= (seen & EPOLLERR) != 0;
        watch->ended |= (seen & (EPOLLRDHUP | EPOLLHUP)) != 0;
        watch->urgent |= (seen & EPOLLPRI) != 0;
        watch->readable |= (seen & ~(uint32_t)EPOLLOUT) != 0;
        watch->writable |= (seen & (EPOLLOUT | EPOLLERR | EPOLLHUP)) != 0;
        task_schedule(watch->task);
    }
}

static bool run_first(struct list *tasks)
{
    if (list_is_empty(tasks))
        return false;

    struct task *task = CONTAINER_OF(tasks->next, struct task, node);

    list_remove(&task->node);
    task->run(task);
    return true;
}

/* An active idle handle keeps libuv from sleeping. */
static void stay_awake(uv_idle_t *busy)
{
    (void)busy;
}

/* The loop polls again after one bulk task, so a small stream waits for one long turn at most. */
static void on_turn(uv_prepare_t *turn)
{
    struct loop *loop = CONTAINER_OF(turn, struct loop, turn);

    for (unsigned i = 0; i < PROMPT_TASKS_PER_TURN && run_first(&loop->prompt); i++)
        continue;
    run_first(&loop->bulk);
    if (list_is_empty(&loop->prompt) && list_is_empty(&loop->bulk))
        uv_idle_stop(&loop->busy);
    else
        uv_idle_start(&loop->busy, stay_awake);
}

int loop_init(struct loop *loop, struct lock *lock, size_t scratch_bytes, size_t queue_budget)
{
    *loop =
        (struct loop){.lock = lock, .queue_budget = queue_budget, .scratch = malloc(scratch_bytes)};
    list_init(&loop->prompt);
    list_init(&loop->bulk);
    list_init(&loop->mail);
    loop->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (loop->epoll < 0 || !loop->scratch)
        return -errno;

    int error = uv_loop_init(&loop->uv);

    error = error ? error : uv_async_init(&loop->uv, &loop->wake, on_mail);
    error = error ? error : uv_poll_init(&loop->uv, &loop->poll, loop->epoll);
    if (error)
        return error;
    uv_idle_init(&loop->uv, &loop->busy);
    uv_prepare_init(&loop->uv, &loop->turn);
    uv_prepare_start(&loop->turn, on_turn);
    return uv_poll_start(&loop->poll, UV_READABLE, on_events);
}

void loop_run(struct loop *loop)
{
    loop->thread = (uintptr_t)pthread_self();
    uv_run(&loop->uv, UV_RUN_DEFAULT);
}

void loop_stop(struct loop *loop)
{
    uv_stop(&loop->uv);
}
