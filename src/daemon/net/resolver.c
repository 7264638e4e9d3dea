#include "daemon/net/resolver.h"

#include "os/message.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* getaddrinfo does not tell how long an answer lasts. Only a new connection causes a lookup. */
enum { FRESH_MS = 5000 };

struct lookup {
    struct job job;
    struct remote *remote;
    struct sockaddr_list answer;
    int error;
};

int resolve_now(struct sockaddr_list *list, const struct address *address)
{
    static const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *results;

    *list = address->literal;
    if (!address->host[0])
        return 0;

    const int error = getaddrinfo(address->host, address->port, &hints, &results);

    if (error == EAI_SYSTEM && errno)
        return -errno;
    if (error)
        return error == EAI_AGAIN ? UV_EAI_AGAIN : UV_EAI_NONAME;
    sockaddr_list_from_lookup(list, results);
    freeaddrinfo(results);
    return 0;
}

void remote_init(struct remote *remote, const struct address *address)
{
    *remote = (struct remote){.address = address};
    list_init(&remote->waiters);
}

void remote_prefer(struct remote *remote, const union sockaddr_any *sockaddr)
{
    struct sockaddr_list *list = &remote->answer;

    for (unsigned i = 1; i < list->count; i++)
        if (sockaddr_equals(&list->at[i], sockaddr)) {
            memmove(list->at + 1, list->at, i * sizeof *list->at);
            list->at[0] = *sockaddr;
        }
}

void remote_demote(struct remote *remote, const union sockaddr_any *sockaddr)
{
    struct sockaddr_list *list = &remote->answer;

    if (list->count < 2 || !sockaddr_equals(list->at, sockaddr))
        return;
    memmove(list->at, list->at + 1, (list->count - 1) * sizeof *list->at);
    list->at[list->count - 1] = *sockaddr;
}

static void end_lookup(struct remote *remote, int error)
{
    if (error && remote->logs_failure)
        report("cannot resolve %s yet: %s", remote->address->host, uv_strerror(error));
    remote->logs_failure = false;
    remote->error = error;
    free(remote->lookup);
    remote->lookup = NULL;
    LIST_EACH (node, &remote->waiters) {
        list_remove(node);
        task_wake(CONTAINER_OF(node, struct lookup_waiter, node)->task);
    }
}

static void look_up(struct job *job)
{
    struct lookup *lookup = CONTAINER_OF(job, struct lookup, job);

    lookup->error = resolve_now(&lookup->answer, lookup->remote->address);
}

static void on_answer(struct task *task)
{
    const struct lookup *lookup = CONTAINER_OF(task, struct lookup, job.task);
    const struct loop *loop = task->loop;
    struct remote *remote = lookup->remote;

    loop_lock(loop);
    if (!lookup->error) {
        const struct sockaddr_list old = remote->answer;

        remote->answer = lookup->answer;
        for (unsigned i = old.count; i-- > 0;) /* those that stay keep their order */
            remote_prefer(remote, &old.at[i]);
        remote->fresh_until = clock_now() + FRESH_MS;
    }
    end_lookup(remote, lookup->error);
    loop_unlock(loop);
}

void remote_look_up(struct remote *remote, struct loop *loop, struct lookup_waiter *waiter)
{
    assert(loop_is_locked(loop));
    if (waiter)
        list_append(&remote->waiters, &waiter->node);
    if (remote->lookup)
        return;
    remote->lookup_started = clock_now();
    remote->lookup = malloc(sizeof *remote->lookup);
    if (remote->lookup)
        remote->lookup->remote = remote;
    if (!remote->lookup || !job_start(&remote->lookup->job, loop, look_up, on_answer))
        end_lookup(remote, UV_ENOMEM);
}
