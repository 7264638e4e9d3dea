#include "daemon/route/peer.h"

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

struct peer *peer_find(struct router *router, const char *name)
{
    struct peer **found = tfind(&name, &router->peers_by_name, compare_peers);

    return found && (*found)->key_count > 0 ? *found : NULL;
}

/* A new spelling of a name is a new peer, and takes the old one's place in the tree. */
struct peer *peer_add(struct router *router, const char *name)
{
    struct peer **found = tfind(&name, &router->peers_by_name, compare_peers);

    if (found && strcmp((*found)->name, name) == 0)
        return *found;

    struct peer *peer = calloc(1, sizeof *peer + strlen(name) + 1);

    if (!peer)
        return NULL;
    peer->name = memcpy(peer + 1, name, strlen(name));
    found = tsearch(peer, &router->peers_by_name, compare_peers);
    if (!found) {
        free(peer);
        return NULL;
    }
    *found = peer;
    peer->router = router;
    list_init(&peer->node);
    list_append(&router->peers, &peer->node);
    share_init(&peer->spares, ROOM_SPARES);
    share_init(&peer->handshakes, ROOM_HANDSHAKES);
    list_init(&peer->pool.users);
    list_init(&peer->pool.spares);
    list_init(&peer->pool.unanswered);
    list_init(&peer->exposer.rivals);
    alarm_init(&peer->pool.alarm, router->loops, NULL);
    return peer;
}

/* A key starts with its id, so an id serves as a search key. */
int compare_peer_keys(const void *a, const void *b)
{
    _Static_assert(offsetof(struct peer_key, credential.id) == 0, "the id comes first");
    return memcmp(a, b, NH_HEADER_KEY_ID_BYTES);
}

bool peers_set_keys(struct router *router, struct peer_key *keys, size_t count,
                    struct notes *changes)
{
    for (size_t i = 0; i < count; i++) {
        keys[i].peer = peer_add(router, keys[i].name);
        if (!keys[i].peer)
            return false;
    }
    for (size_t i = 0; i < count; i++)
        if (keys[i].peer->key_count++ == 0 && changes)
            notes_add(changes, NOTE_INFO, "added the peer %s", keys[i].name);
    for (size_t i = 0; i < router->key_count; i++)
        if (--router->keys[i].peer->key_count == 0 && changes)
            notes_add(changes, NOTE_INFO, "dropped the peer %s", router->keys[i].peer->name);
    if (router->keys)
        sodium_memzero(router->keys, router->key_count * sizeof *keys);
    free(router->keys);
    router->keys = keys;
    router->key_count = count;
    return true;
}

const struct peer_key *peer_key_find(const struct router *router,
                                     const uint8_t id[NH_HEADER_KEY_ID_BYTES])
{
    if (router->key_count == 0)
        return NULL;
    return bsearch(id, router->keys, router->key_count, sizeof *router->keys, compare_peer_keys);
}

bool slot_is_free(const struct router *router, const struct peer *peer)
{
    return room_has_slot(&router->room, peer ? peer->slots : 0,
                         peer && peer->key_count < router->key_count);
}

bool slot_take(struct router *router, struct peer *peer)
{
    if (!slot_is_free(router, peer))
        return false;
    router->room.slots++;
    if (peer)
        peer->slots++;
    return true;
}

void slot_release(struct router *router, struct peer *peer)
{
    router->room.slots--;
    if (peer)
        peer->slots--;
    room_notify(&router->room);
}
