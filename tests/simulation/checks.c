#include "checks.h"

#include "daemon/route/user.h"

#include <string.h>

static unsigned length_of(const struct list *list)
{
    unsigned length = 0;

    LIST_EACH (node, list)
        length++;
    return length;
}

/* Every counter equals a recount. */

static void recount_links(const struct router *router, const char *name)
{
    struct links seen = {0};
    unsigned held[ROOM_CLASSES] = {0};

    LIST_EACH (node, &router->links.all) {
        const struct link *link = CONTAINER_OF(node, struct link, node);

        seen.in_state[link->state]++;
        seen.dialling[link->use] += link->state == LINK_DIALLING;
        seen.on_worker[link->worker]++;
        if (link->place.share)
            held[link->place.share->class]++;
        REQUIRE(!link->user || link_is(link, SLOT_STATES), "%s has a user on a link in state %d",
                name, link->state);
    }
    REQUIRE(memcmp(seen.in_state, router->links.in_state, sizeof seen.in_state) == 0 &&
                memcmp(seen.dialling, router->links.dialling, sizeof seen.dialling) == 0 &&
                memcmp(seen.on_worker, router->links.on_worker, sizeof seen.on_worker) == 0 &&
                memcmp(held, router->room.held, sizeof held) == 0,
            "%s miscounts its links", name);
}

static void recount_peer(const struct peer *peer, const char *name)
{
    const struct peer_links *links = &peer->links;

    REQUIRE(length_of(&links->offered) == links->in_state[LINK_OFFERED] &&
                length_of(&links->pooled) == links->in_state[LINK_POOLED] &&
                length_of(&links->standby) == links->in_state[LINK_STANDBY] &&
                (links->line != NULL) == links->in_state[LINK_LINE] &&
                length_of(&links->spares.places) == links->spares.count &&
                length_of(&links->handshakes.places) == links->handshakes.count &&
                length_of(&peer->pool.users) == peer->pool.user_count,
            "%s miscounts what %s holds", name, peer->name);
}

/* Taking each link out of its peer's counts must leave them all at zero. */
static void recount_peers(struct router *router, const char *name)
{
    unsigned with_key = 0, waiting = 0, installs = 0, left = 0;
    int lent = 0;

    LIST_EACH (node, &router->peers.all) {
        const struct peer *peer = CONTAINER_OF(node, struct peer, node);

        recount_peer(peer, name);
        with_key += peer->key_count > 0;
        lent += peer->slots_for_others;
        waiting += peer->pool.user_count;
        installs += peer->feed.installing != NULL;
    }
    for (unsigned change = (unsigned)-1, pass = 0; pass < 2; pass++, change = 1) {
        LIST_EACH (node, &router->links.all) {
            const struct link *link = CONTAINER_OF(node, struct link, node);

            if (link->peer)
                link->peer->links.in_state[link->state] += change;
        }
        LIST_EACH (node, &router->peers.all)
            for (unsigned state = 0; pass == 0 && state < LINK_STATES; state++)
                left |= CONTAINER_OF(node, struct peer, node)->links.in_state[state];
    }
    REQUIRE(left == 0 && lent == 0 && with_key == router->peers.count && waiting <= router->users &&
                installs == router->feed.installs && installs <= MOST_INSTALLS,
            "%s miscounts its peers", name);
}

/* Nobody takes another's place, and what the server says is true. */

/* The line carries a sign of life in each period, and has the handshake timeout for it to arrive.
 */
static uint64_t time_to_see_a_dead_line(void)
{
    const struct nh_link_settings *link = &fleet.server.settings->link;

    return link->terms.keepalive * SECOND + link->handshake_ms * MS + 2 * SECOND;
}

/* A quarter of the surplus is kept for handshakes. With more peers than that in one at a time, no
 * share is small enough to be safe. */
static bool has_too_many_handshakes(const struct router *router)
{
    unsigned peers = 0;

    LIST_EACH (node, &router->peers.all)
        peers += CONTAINER_OF(node, struct peer, node)->links.handshakes.count > 0;
    return peers >= router->room.surplus / 4;
}

static void check_line(struct board *board)
{
    const struct peer *peer = peer_of(board);
    const struct link *line = peer ? peer->links.line : NULL;
    const uint64_t moved_at = board->site.moved_at;

    REQUIRE(line || !board->has_been_online || !board->is_sheltered || !fleet.server_is_steady,
            "%s has lost its line, though no fault has touched it", board->name);
    if (board->is_sheltered && !room_has_slots(router_of(&fleet.server), peer, 2))
        fleet.last_full_at = now;
    board->has_been_online |= line != NULL;
    if (line && moved_at && now > moved_at + time_to_see_a_dead_line() && fleet.server_is_steady &&
        !board->twin)
        REQUIRE((clock_now() - line->ready_at) * MS <= now - moved_at + MS,
                "%s is called online, on a line that died at %.3f s", board->name,
                (double)moved_at / SECOND);
}

void check_step(struct daemon *daemon)
{
    struct router *router = &daemon->client.router;
    const char *name = daemon->process.host->name;
    const bool is_server = daemon == fleet.server.daemon;

    REQUIRE(daemon->process.descriptors <= router->room.descriptors,
            "%s has %u descriptors open, of %u", name, daemon->process.descriptors,
            router->room.descriptors);
    if (is_server && fleet.is_large)
        return;
    recount_links(router, name);
    recount_peers(router, name);
    if (is_server && has_too_many_handshakes(router))
        fleet.last_full_at = now;
    for (unsigned i = 0; is_server && i < fleet.board_count; i++)
        if (fleet.boards[i].is_sheltered || fleet.boards[i].site.moved_at)
            check_line(&fleet.boards[i]);
}

/* Revoked is gone. */
void check_reload(void)
{
    const struct router *router = router_of(&fleet.server);

    LIST_EACH (node, &router->links.all) {
        const struct link *link = CONTAINER_OF(node, struct link, node);

        REQUIRE(!link->peer || peer_key_find(&router->peers, link->key_id),
                "a revoked key of %s still holds a link", link->peer->name);
        REQUIRE(!link->joined_to ||
                    (link->joined_to->key_count > 0 &&
                     (!fleet.is_narrowed || strcmp(link->joined_to->name, "board-0") == 0)),
                "a stream to %s has outlived its right", link->joined_to->name);
    }
    LIST_EACH (node, &router->peers.all) {
        const struct peer *peer = CONTAINER_OF(node, struct peer, node);

        REQUIRE(peer->key_count > 0 || peer->pool.user_count == 0, "users wait for the revoked %s",
                peer->name);
    }
    for (struct board *board = fleet.boards; board < fleet.boards + fleet.board_count; board++)
        if (board->is_revoked && !board->revoked_at) {
            REQUIRE(!peer_of(board), "the revoked %s still has its name", board->name);
            board->revoked_at = now;
        }
}
