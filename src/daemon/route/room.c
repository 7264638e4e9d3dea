#include "daemon/route/room.h"

#include "daemon/route/router.h"

/* These bound the memory of links that have confirmed nothing, however high the limit is. */
enum { MOST_HANDSHAKES = 16384, MOST_STRANGERS = 4096 };

/* An eviction takes a moment on another worker. So that accepting goes on, it starts this early. */
enum { MOST_HEADROOM = 16 };

enum { FEWEST_SURPLUS = 4 };

/* Spares leave half of the free slots' links to the handshakes of new users, up to this many. */
enum { MOST_FOR_ARRIVALS = 64 };

void share_init(struct share *share, enum room_class class)
{
    *share = (struct share){.class = class};
    list_init(&share->places);
    list_init(&share->node);
}

void room_init(struct room *room)
{
    *room = (struct room){0};
    share_init(&room->strangers, ROOM_STRANGERS);
    for (unsigned class = 0; class < ROOM_CLASSES; class ++)
        for (unsigned rank = 0; rank < ROOM_RANKS; rank++)
            list_init(&room->ranks[class][rank]);
}

static unsigned less(unsigned a, unsigned b)
{
    return a > b ? a - b : 0;
}

void room_plan(struct router *router, unsigned descriptors)
{
    struct room *room = &router->room;
    const struct settings *settings = router->settings;
    const unsigned all = room->descriptors = descriptors;
    const unsigned surplus = all / 8 > FEWEST_SURPLUS ? all / 8 : FEWEST_SURPLUS;
    const unsigned lines =
        is_server(settings) && settings->link.takes_use[NH_USE_REVERSE] ? router->peers.count : 0;

    room->most_lines = (unsigned)earlier(lines, earlier(all / 2, all - surplus - 2));
    room->most_slots = (all - surplus - room->most_lines) / 2;
    if (settings->max_connections > 0 && settings->max_connections < room->most_slots)
        room->most_slots = settings->max_connections;
    room->surplus = all - 2 * room->most_slots - room->most_lines;
    room->shortage_is_logged = false;
}

static void change_count(struct room *room, struct share *share, int change)
{
    share->count += (unsigned)change;
    room->held[share->class] += (unsigned)change;
    list_append(&room->ranks[share->class][earlier(share->count, ROOM_RANKS - 1)], &share->node);
}

void room_move(struct room *room, struct place *place, struct share *share)
{
    if (place->share) {
        list_remove(&place->node);
        change_count(room, place->share, -1);
    }
    place->share = share;
    if (share) {
        list_init(&place->node);
        list_append(&share->places, &place->node);
        change_count(room, share, 1);
    }
}

unsigned room_slots_in_use(const struct router *router)
{
    return router->users + count_links(router->links.in_state, SLOT_STATES);
}

/* After a reload has added peers, more slots than the limit may still be in use. */
static unsigned most_links(const struct router *router)
{
    const struct room *room = &router->room;

    return room->descriptors - room->most_slots - less(room_slots_in_use(router), room->most_slots);
}

/* What that class must leave free. */
static unsigned left_below(const struct router *router, enum room_class class)
{
    const struct room *room = &router->room;
    const unsigned free_slots = less(room->most_slots, room_slots_in_use(router));

    if (class == ROOM_SPARES)
        return (unsigned)(earlier(room->surplus * 3 / 4, 2 * MOST_STRANGERS) +
                          earlier(free_slots / 2, MOST_FOR_ARRIVALS));
    if (class == ROOM_HANDSHAKES)
        return (unsigned)earlier(room->surplus / 2, MOST_STRANGERS);
    return (unsigned)earlier(1 + room->surplus / 8, MOST_HEADROOM);
}

/* Only the top rank mixes counts, and it has few shares. The class must not be empty. */
static const struct share *largest_share(const struct room *room, enum room_class class)
{
    const struct list *top = &room->ranks[class][ROOM_RANKS - 1], *rank = top;

    while (list_is_empty(rank))
        rank--;

    const struct share *largest = CONTAINER_OF(rank->next, struct share, node);

    for (const struct list *node = top->next; node != top; node = node->next)
        if (CONTAINER_OF(node, struct share, node)->count > largest->count)
            largest = CONTAINER_OF(node, struct share, node);
    return largest;
}

struct place *room_excess(const struct router *router, const struct share *newcomer)
{
    static const unsigned most[ROOM_CLASSES] = {UINT32_MAX, MOST_HANDSHAKES, MOST_STRANGERS};
    const struct room *room = &router->room;
    const unsigned limit = most_links(router);
    unsigned used = count_links(router->links.in_state, SLOT_STATES | ONLY(LINK_LINE));

    for (enum room_class class = 0; class < ROOM_CLASSES; class ++) {
        const unsigned held = room->held[class];

        used += held;
        if (held == 0 || (held <= most[class] && used + left_below(router, class) <= limit))
            continue;

        const struct share *loser = largest_share(room, class);

        if (newcomer && newcomer->class == class && newcomer->count == loser->count)
            loser = newcomer;
        return CONTAINER_OF(loser->places.next, struct place, node);
    }
    return NULL;
}

bool room_has_slots(const struct router *router, const struct peer *peer, unsigned count)
{
    const unsigned most = router->room.most_slots,
                   left = less(most + 1, room_slots_in_use(router) + count);

    if (!peer || router->peers.count < 2 || left > (most + 8) / 16)
        return left > 0;

    const unsigned own = peer->pool.user_count + count_links(peer->links.in_state, SLOT_STATES);

    return (int)own + peer->slots_for_others < (int)left;
}

bool room_has_link(const struct router *router)
{
    return count_links(router->links.in_state, ALL_STATES) < most_links(router);
}

bool room_has_line(const struct router *router)
{
    const struct room *room = &router->room;
    const unsigned lines = router->links.in_state[LINK_LINE];

    return lines < room->most_lines &&
           lines + 2 * room_slots_in_use(router) + room->surplus < room->descriptors;
}

/* The lines of peers that are away count as taken, so that their return evicts nothing. */
unsigned room_for_spares(const struct router *router)
{
    const struct room *room = &router->room;
    const unsigned taken = count_links(router->links.in_state, SLOT_STATES) + room->most_lines +
                           room->held[ROOM_SPARES] + left_below(router, ROOM_SPARES);

    return less(most_links(router), taken);
}
