/* Message files: any text, a real one with edits, and any body under a correct checksum. */
#include "fuzz.h"

#include "channel/message_search.h"

static struct armor offer;
static char offer_text[ARMOR_MAX_TEXT];
static size_t offer_len;

static bool same(const struct armor *a, const struct armor *b)
{
    return a->kind == b->kind && a->len == b->len && memcmp(a->body, b->body, a->len) == 0;
}

static const char *read_exact(struct message_file *message, enum armor_kind kind, const void *text,
                              size_t len)
{
    uint8_t *copy = exact_copy(text, len);
    const char *problem = message_search(message, kind, copy, len, NULL, NULL);

    char reply[NHKEX_MAX_MESSAGE_BYTES];
    uint8_t key[NHKEX_KEY_BYTES];
    const nhkex_options options = {.scheme = "jarjar", .psk = some_key};

    /* The library reads the bytes as they are, with no NUL after them. It answers only our offer.
     */
    if (nhkex_exchange_accept(&options, reply, key, NULL, (const char *)copy, len) == 0)
        REQUIRE(len > offer.len);
    free(copy);
    return problem;
}

static void any_text(struct source *source)
{
    enum armor_kind kind = take(source, 3);
    struct message_file message;

    if (!read_exact(&message, kind, source->data, source->len))
        REQUIRE(source->len > message.armor.len && message.header.use == NH_USE_FILES);
}

static void edited_text(struct source *source)
{
    uint8_t *text = exact_copy(offer_text, offer_len);
    struct message_file message;

    if (!edit(source, text, offer_len))
        REQUIRE(!read_exact(&message, ARMOR_OFFER, text, offer_len));
    if (!read_exact(&message, ARMOR_OFFER, text, offer_len))
        REQUIRE(same(&message.armor, &offer));
    free(text);
}

static void inserted_text(struct source *source)
{
    const size_t at = take(source, offer_len + 1), count = take(source, 256);
    char text[ARMOR_MAX_TEXT + 256] = {0};
    struct message_file message;

    take_bytes(source, mempcpy(text, offer_text, at), count);
    bool blank = strspn(text + at, " \t\r\n>") == count;
    bool in_base64 = at >= sizeof "-----BEGIN NHKEX OFFER-----" &&
                     at <= offer_len - sizeof "-----END NHKEX OFFER-----";
    memcpy(text + at + count, offer_text + at, offer_len - at);

    if (read_exact(&message, ARMOR_OFFER, text, offer_len + count))
        REQUIRE(!(blank && in_base64) && at != offer_len);
    else
        REQUIRE(same(&message.armor, &offer));
}

/* Whatever stands before each line, short of a line of base64 or a marker, does no harm. */
static void prefixed_lines(struct source *source)
{
    char prefix[32] = {0}, text[3 * ARMOR_MAX_TEXT], *at = text;
    struct message_file message;

    take_bytes(source, (uint8_t *)prefix, take(source, sizeof prefix));
    if (strchr(prefix, 'E'))
        return;
    for (const char *line = offer_text, *end; (end = strchr(line, '\n')); line = end + 1)
        at += sprintf(at, "%s %.*s\n", prefix, (int)(end - line), line);
    REQUIRE(!read_exact(&message, ARMOR_OFFER, text, at - text) && same(&message.armor, &offer));
}

static void any_body(struct source *source)
{
    struct armor armor = offer, back;
    char text[ARMOR_MAX_TEXT];
    struct message_file message;
    struct nh_session session;

    armor.kind = take(source, 2);
    if (take(source, 2))
        armor.len = take(source, ARMOR_MAX_BODY + 1);
    edit(source, armor.body, take(source, 2) ? NH_HEADER_BYTES : ARMOR_MAX_BODY);

    size_t len = nh_armor_write(text, &armor);
    const char *rest = text, *problem;
    REQUIRE(nh_armor_next(&back, &problem, armor.kind, &rest, text + len) && !problem &&
            same(&back, &armor));
    if (read_exact(&message, armor.kind, text, len) || armor.kind != ARMOR_OFFER)
        return;
    bool accepted = !nh_message_file_accept(&back, &session, &message, &keyed, &accepter);
    REQUIRE(accepted == same(&armor, &offer));
}

void fuzz(struct source *source)
{
    static void (*const cases[])(struct source *) = {any_text, edited_text, inserted_text,
                                                     prefixed_lines, any_body};
    struct state state;

    if (!offer_len) {
        nh_message_file_offer(&offer, &state, nhkex_scheme_find("jarjar"), &keyed, &offerer);
        offer_len = nh_armor_write(offer_text, &offer);
    }
    cases[take(source, sizeof cases / sizeof *cases)](source);
}
