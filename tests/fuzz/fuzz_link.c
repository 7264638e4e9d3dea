/* Two links against each other, through any order of calls, delays and partial deliveries.
 *
 * Whatever happens, what a side delivers is the start of what the other sent, and it is all of that
 * once END has come. Unless a byte was changed or a rule broken, no link is found broken. */
#include "fuzz.h"

#include "../rig/link_pair.h"

enum { MOST_STEPS = 64, MOST_BYTES = 2000 };

enum step { DELIVER, DELIVER_SOME, WAIT, OPEN, PING, RETIRE, SEND, END, ABORT, FLIP, RAW, STEPS };

struct party {
    struct side side;
    bool is_opener;
    size_t sent; /* byte i of a stream is i mod 251 */
};

static bool tampered, forged;

static void send_bytes(struct party *party, size_t len)
{
    uint8_t data[1 + MOST_BYTES];

    for (size_t i = 1; i <= len; i++)
        data[i] = (uint8_t)(party->sent++ % 251);
    nh_link_send(&party->side.link, &party->side.io, data + 1, len);
}

static void break_rules(struct side *side, struct source *source)
{
    uint8_t data[UINT8_MAX];
    const size_t type = take(source, 8), len = take(source, 80);

    take_bytes(source, data, len);
    if (side->link.out.cipher)
        send_raw(side, (unsigned)type, data, len);
    forged = true;
}

static void take_step(struct party *me, struct party *peer, struct source *source)
{
    struct side *side = &me->side;
    struct nh_link *link = &side->link;
    const size_t pending = side->io.wire.len;
    const bool may_send = link->state == NH_LINK_OPEN && !link->end_sent;
    const enum step step = take(source, STEPS);

    if (step == DELIVER || step == DELIVER_SOME)
        deliver_some(side, &peer->side,
                     step == DELIVER ? pending : take(source, 4096) % (pending + 1));
    else if (step == WAIT)
        pass_time(side, take(source, 40000), take(source, 4) > 0);
    else if (step == OPEN && me->is_opener)
        nh_link_open(link, &side->io, &(struct nh_open_request){.service = "a-1"}, take(source, 2));
    else if (step == PING && me->is_opener)
        nh_link_ping(link, &side->io, link->is_server ? (uint16_t)take(source, 65536) : 0);
    else if (step == RETIRE && !me->is_opener)
        nh_link_retire(link, &side->io);
    else if (step == SEND && may_send)
        send_bytes(me, 1 + take(source, MOST_BYTES));
    else if (step == END && may_send)
        nh_link_end(link, &side->io);
    else if (step == ABORT && link->confirmed)
        nh_link_abort(link, &side->io, 1 + take(source, NH_ABORT_KEY_IN_USE));
    else if (step == FLIP && pending > 0)
        tampered = (side->wire[take(source, 4096) % pending] ^= 1 + take(source, 255), true);
    else if (step == RAW)
        break_rules(side, source);
}

static void check(const struct party *me, const struct party *peer)
{
    const struct nh_link *link = &me->side.link;
    const struct nh_buffer *plain = &me->side.io.plain;

    REQUIRE(me->side.events[NH_EVENT_OPEN] <= !me->is_opener);
    REQUIRE(plain->len == 0 || me->is_opener || me->side.events[NH_EVENT_OPEN] == 1);
    REQUIRE(link->state == NH_LINK_CLOSED || nh_link_due(link) != NH_NEVER || !link->reading);
    if (forged)
        return;
    REQUIRE(tampered || link->fault != NH_FAULT_BROKEN);
    REQUIRE(plain->len <= peer->sent);
    REQUIRE(!link->end_received || (peer->side.link.end_sent && plain->len == peer->sent));
    for (size_t i = 0; i < plain->len; i++)
        REQUIRE(plain->data[i] == i % 251);
}

void fuzz(struct source *source)
{
    static struct party client, server;
    const bool has_identities = take(source, 4) == 3;
    const enum nh_use use = NH_USE_FORWARD + take(source, 2);
    const unsigned ciphers = nh_ciphers_available() & (take(source, 16) | NH_CHACHA20POLY1305);

    side_init(&client.side, has_identities ? &as_initiator : &keyed);
    side_init(&server.side, has_identities ? &as_responder : &keyed);
    client.side.settings.terms.ciphers = server.side.settings.terms.ciphers = (uint8_t)ciphers;
    client.side.settings.terms.features = (uint8_t)take(source, 256);
    server.side.settings.terms.features = NH_FEATURE_CONNECTED;
    client.side.settings.fixed = &offerer;
    server.side.settings.fixed = &accepter;
    client.is_opener = use == NH_USE_FORWARD;
    server.is_opener = !client.is_opener;
    client.sent = server.sent = 0;
    tampered = forged = false;
    start_pair(&client.side, &server.side, use, nhkex_scheme_find("newhope512-cpa"));
    if (take(source, 8) < 7) {
        deliver(&client.side, &server.side);
        deliver(&server.side, &client.side);
    }
    for (int i = 0; i < MOST_STEPS && source->len > 0; i++)
        if (take(source, 2))
            take_step(&client, &server, source);
        else
            take_step(&server, &client, source);
    deliver(&client.side, &server.side);
    deliver(&server.side, &client.side);
    check(&client, &server);
    check(&server, &client);
    nh_link_wipe(&client.side.link);
    nh_link_wipe(&server.side.link);
}
