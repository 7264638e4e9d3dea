#include "daemon/net/dial.h"

#include <stdlib.h>

enum {
    LOOKUP_PATIENCE_MS = 1000, /* then an older answer is better than none */
    BACKLOG_RETRY_MS = 10,
};

static struct loop *loop_of(const struct dial *dial)
{
    return dial->waiter.task->loop;
}

static bool is_named(const struct dial *dial)
{
    return dial->remote->address->host[0] != '\0';
}

/* With an older answer still untried, it does not wait long. */
static void look_up(struct dial *dial, uint64_t now)
{
    dial->awaits_lookup = dial->looked_up = true;
    dial->due = dial->deadline;
    loop_lock(loop_of(dial));
    remote_look_up(dial->remote, loop_of(dial), &dial->waiter);
    if (dial->index < dial->list.count)
        dial->due =
            earlier(dial->remote->lookup_started + LOOKUP_PATIENCE_MS, (now + dial->deadline) / 2);
    loop_unlock(loop_of(dial));
}

static bool take_answer(struct dial *dial, uint64_t now)
{
    loop_lock(loop_of(dial));
    const bool answered = list_is_empty(&dial->waiter.node);

    if (answered || now >= dial->due) {
        list_remove(&dial->waiter.node);
        dial->list = dial->remote->answer;
        dial->index = 0;
        dial->awaits_lookup = false;
        if (!dial->error)
            dial->error = answered ? dial->remote->error : UV_EAI_AGAIN;
    }
    loop_unlock(loop_of(dial));
    return !dial->awaits_lookup;
}

struct dial *dial_new(struct remote *remote, struct endpoint *endpoint, enum socket_kind kind,
                      uint64_t deadline)
{
    struct dial *dial = malloc(sizeof *dial);

    if (!dial)
        return NULL;
    *dial = (struct dial){.remote = remote,
                          .endpoint = endpoint,
                          .kind = kind,
                          .deadline = deadline,
                          .waiter.task = endpoint->watch.task,
                          .list = remote->address->literal};
    list_init(&dial->waiter.node);
    if (is_named(dial)) {
        const uint64_t now = clock_now();

        loop_lock(loop_of(dial));
        const bool is_fresh = now < remote->fresh_until;

        dial->list = remote->answer;
        loop_unlock(loop_of(dial));
        if (!is_fresh)
            look_up(dial, now);
    }
    return dial;
}

void dial_free(struct dial *dial)
{
    if (!dial)
        return;
    socket_abandon(dial->endpoint);
    if (dial->awaits_lookup) {
        loop_lock(loop_of(dial));
        list_remove(&dial->waiter.node);
        loop_unlock(loop_of(dial));
    }
    free(dial);
}

/* Each address gets an equal share of the time that is left. */
static int try_address(struct dial *dial, uint64_t now)
{
    if (dial->endpoint->watch.fd >= 0) {
        const int status = socket_connect_result(dial->endpoint);

        return status == UV_EAGAIN && now >= dial->due ? UV_ETIMEDOUT : status;
    }
    if (now >= dial->deadline)
        return dial->error ? dial->error : UV_ETIMEDOUT;

    const int error =
        socket_connect(dial->endpoint, &dial->list.at[dial->index], dial->kind, &dial->local);

    dial->due = now + (dial->deadline - now) / (dial->list.count - dial->index);
    if (error == UV_EAGAIN)
        dial->due = earlier(dial->due, now + BACKLOG_RETRY_MS);
    return error ? error : socket_connect_result(dial->endpoint);
}

/* Only a name's address that wasted time loses its place. One that refused costs nothing to try
 * again, and the next in line may belong to another program. */
static void note_success(struct dial *dial)
{
    if (!dial->timed_out || !is_named(dial))
        return;
    loop_lock(loop_of(dial));
    remote_prefer(dial->remote, &dial->list.at[dial->index]);
    loop_unlock(loop_of(dial));
}

int dial_advance(struct dial *dial, uint64_t now)
{
    while (!dial->awaits_lookup || take_answer(dial, now)) {
        for (; dial->index < dial->list.count; dial->index++) {
            const int status = try_address(dial, now);

            if (status == 0)
                note_success(dial);
            if (status == 0 || status == UV_EAGAIN)
                return status;
            socket_abandon(dial->endpoint);
            dial->error = status;
            dial->timed_out |= status != UV_ECONNREFUSED;
        }
        /* When every address has failed, the name may have moved. */
        if (!is_named(dial) || dial->looked_up)
            return dial->error ? dial->error : UV_ETIMEDOUT;
        look_up(dial, now);
    }
    return UV_EAGAIN;
}
