#include "daemon/net/loop.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <time.h>

enum { EVENTS_PER_POLL = 256, PROMPT_TASKS_PER_TURN = 32 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local const struct loop *own_loop;

uint64_t clock_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void shared_lock(void)
{
    pthread_mutex_lock(&lock);
}

void shared_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void task_init(struct task *task, struct loop *loop, void (*run)(struct task *))
{
    *task = (struct task){.loop = loop, .run = run};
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

void task_wake(struct task *task)
{
    if (task->loop == own_loop) {
        schedule_promptly(task);
    } else if (list_is_empty(&task->mail)) {
        list_append(&task->loop->mail, &task->mail);
        uv_async_send(&task->loop->wake);
    }
}

void task_cancel(struct task *task)
{
    list_remove(&task->node);
    list_remove(&task->mail);
}

static void on_mail(uv_async_t *wake)
{
    struct loop *loop = CONTAINER_OF(wake, struct loop, wake);

    shared_lock();
    LIST_EACH (node, &loop->mail) {
        list_remove(node);
        schedule_promptly(CONTAINER_OF(node, struct task, mail));
    }
    shared_unlock();
}

static void run_job(void *argument)
{
    struct job *job = argument;

    job->work(job);
    shared_lock();
    task_wake(&job->task);
    shared_unlock();
}

bool job_start(struct job *job, struct loop *loop, void (*work)(struct job *),
               void (*done)(struct task *))
{
    uv_thread_t thread;

    task_init(&job->task, loop, done);
    job->work = work;
    return uv_thread_create(&thread, run_job, job) == 0 && pthread_detach(thread) == 0;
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

int loop_init(struct loop *loop, size_t scratch_bytes, size_t queue_budget)
{
    *loop = (struct loop){.queue_budget = queue_budget, .scratch = malloc(scratch_bytes)};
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
    own_loop = loop;
    uv_run(&loop->uv, UV_RUN_DEFAULT);
}

static void on_alarm_timer(uv_timer_t *timer)
{
    task_schedule(&CONTAINER_OF(timer, struct alarm, timer)->task);
}

static void run_alarm(struct task *task)
{
    struct alarm *alarm = CONTAINER_OF(task, struct alarm, task);

    shared_lock();
    const uint64_t now = clock_now();

    if (alarm->due <= now) {
        alarm->due = NEVER;
        alarm->ring(alarm);
    } else if (alarm->due != NEVER) {
        uv_timer_start(&alarm->timer, on_alarm_timer, alarm->due - now, 0);
    }
    shared_unlock();
}

void alarm_init(struct alarm *alarm, struct loop *loop, void (*ring)(struct alarm *))
{
    *alarm = (struct alarm){.due = NEVER, .ring = ring};
    task_init(&alarm->task, loop, run_alarm);
    uv_timer_init(&loop->uv, &alarm->timer);
}

void alarm_set(struct alarm *alarm, uint64_t due)
{
    if (due >= alarm->due)
        return;
    alarm->due = due;
    task_wake(&alarm->task);
}
