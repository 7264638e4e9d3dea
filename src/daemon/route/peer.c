#include "daemon/route/peer.h"

#include "daemon/route/router.h"

#include <search.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static size_t length_without_dot(const char *name)
{
    const size_t len = strlen(name);

    return len - (len > 0 && name[len - 1] == '.');
}

int compare_peer_names(const char *a, const char *b)
{
    const size_t len = length_without_dot(a), other = length_without_dot(b);

    if (len != other)
        return len < other ? -1 : 1;
    return strncasecmp(a, b, len);
}

/* A peer starts with its name, so a pointer to a name serves as a search key. */
static int compare_peers(const void *a, const void *b)
{
    return compare_peer_names(*(const char *const *)a, *(const char *const *)b);
}

struct peer *peer_find(struct peers *peers, const char *name)
{
    struct peer **found = tfind(&name, &peers->by_name, compare_peers);

    return found && (*found)->key_count > 0 ? *found : NULL;
}

unsigned peers_count_online(const struct peers *peers)
{
    unsigned count = 0;

    LIST_EACH (node, &peers->all)
        count += CONTAINER_OF(node, struct peer, node)->key_count > 0 &&
                 peer_is_online(CONTAINER_OF(node, struct peer, node));
    return count;
}

static void run_timer(struct task *task)
{
    struct peer *peer = CONTAINER_OF(task, struct peer, timer);

    router_lock(peer->router);
    if (peer->settle_at <= clock_now()) {
        peer->settle_at = NEVER;
        peer->router->role->settle(peer);
    }
    task_schedule_at(task, peer->settle_at);
    router_unlock(peer->router);
}

/* Only the timer's own thread can set it, so the others wake that. */
void peer_settle_at(struct peer *peer, uint64_t due)
{
    if (due >= peer->settle_at)
        return;
    peer->settle_at = due;
    task_wake(&peer->timer);
}

/* A new spelling of a name is a new peer, and takes the old one's place in the tree. */
struct peer *peer_add(struct router *router, const char *name)
{
    struct peer **found = tfind(&name, &router->peers.by_name, compare_peers);

    if (found && strcmp((*found)->name, name) == 0)
        return *found;

    struct peer *peer = calloc(1, sizeof *peer + strlen(name) + 1);

    if (!peer)
        return NULL;
    peer->name = memcpy(peer + 1, name, strlen(name) + 1);
    found = tsearch(peer, &router->peers.by_name, compare_peers);
    if (!found) {
        free(peer);
        return NULL;
    }
    *found = peer;
    peer->router = router;
    list_init(&peer->node);
    list_append(&router->peers.all, &peer->node);
    peer->settle_at = NEVER;
    task_init(&peer->timer, router->loops, run_timer);
    peer_links_init(&peer->links);
    list_init(&peer->pool.users);
    return peer;
}

/* A key starts with its id, so an id serves as a search key. */
int compare_key_ids(const void *a, const void *b)
{
    _Static_assert(offsetof(struct peer_key, credential.id) == 0, "the id comes first");
    return memcmp(a, b, NH_HEADER_KEY_ID_BYTES);
}

static void count_key(struct peers *peers, struct peer *peer, bool is_added, struct notes *changes)
{
    if (is_added ? peer->key_count++ > 0 : --peer->key_count > 0)
        return;
    peers->count += is_added ? 1 : (unsigned)-1;
    if (changes)
        notes_add(changes, NOTE_INFO, "%s the peer %s", is_added ? "added" : "dropped", peer->name);
}

bool peers_set_keys(struct router *router, struct key_set *keys, struct notes *changes)
{
    struct peers *peers = &router->peers;
    const struct key_set old = peers->keys;

    ASSERT_LOCKED(router);
    for (size_t i = 0; i < keys->count; i++) {
        keys->list[i].peer = peer_add(router, keys->list[i].name);
        if (!keys->list[i].peer)
            return false;
    }
    for (size_t i = 0; i < keys->count; i++)
        count_key(peers, keys->list[i].peer, true, changes);
    for (size_t i = 0; i < old.count; i++)
        count_key(peers, old.list[i].peer, false, changes);
    peers->keys = *keys;
    *keys = old;
    return true;
}

static void wipe_key(void *key)
{
    sodium_memzero(key, sizeof(struct peer_key));
}

void key_set_free(struct key_set *keys)
{
    tdestroy(keys->by_id, wipe_key);
    free(keys->list);
    *keys = (struct key_set){0};
}

const struct peer_key *peer_key_find(const struct peers *peers,
                                     const uint8_t id[NH_HEADER_KEY_ID_BYTES])
{
    const struct peer_key *const *found = tfind(id, &peers->keys.by_id, compare_key_ids);

    return found ? *found : NULL;
}
