#include "channel/message_search.h"

#include "channel/text.h"
#include "channel/unescape.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

struct query {
    enum armor_kind kind;
    message_filter *filter;
    const void *context;
};

/* What one reading of the text holds. */
struct findings {
    struct message_file best;
    enum { NONE, WHOLE, WANTED } rank; /* of `best` */
    const char *problem;               /* of the first block that is not whole */
};

static bool same_message(const struct armor *a, const struct armor *b)
{
    return a->len == b->len && memcmp(a->body, b->body, a->len) == 0;
}

static void scan(struct findings *found, const struct query *query, const char *text)
{
    const char *end = strchr(text, '\0');
    struct message_file next = {0};

    *found = (struct findings){0};
    for (const char *problem; nh_armor_next(&next.armor, &problem, query->kind, &text, end);) {
        if (problem || (problem = nh_message_file_parse(&next))) {
            found->problem = found->problem ? found->problem : problem;
            continue;
        }

        const bool wanted = !query->filter || query->filter(&next, query->context);
        if (found->rank == WANTED) {
            found->best.has_rival |= wanted && !same_message(&next.armor, &found->best.armor);
        } else if (wanted || found->rank == NONE) {
            found->best = next;
            found->best.has_rival = found->problem != NULL;
            found->rank = wanted ? WANTED : WHOLE;
        }
    }
}

static bool has_block(const char *text)
{
    struct armor armor;
    const char *problem;

    return nh_armor_next(&armor, &problem, ARMOR_ANY, &text, strchr(text, '\0'));
}

/* The start of a marker, encoded in base64 once more at each of the three offsets. */
static bool is_encoded_again(const char *text)
{
    return strstr(text, "IE5IS0VY") || strstr(text, "TkhLRVgg") || strstr(text, "SEtFWCB") ||
           strstr(text, "Content-Transfer-Encoding: base64");
}

static const char *explain_absence(enum armor_kind kind, const char *text)
{
    static const struct {
        const char *empty, *other, *absent;
    } words[] = {
        [ARMOR_OFFER] =
            {"it is empty, but an offer is needed; did 'nhkex offer' fail?",
             "this is a reply, but an offer is needed here; give it to 'nhkex finalize'",
             "no offer found: one starts with -----BEGIN NHKEX OFFER-----"},
        [ARMOR_REPLY] = {"it is empty, but a reply is needed; did 'nhkex accept' fail?",
                         "this is an offer, but a reply is needed here; give it to 'nhkex accept'",
                         "no reply found: one starts with -----BEGIN NHKEX REPLY-----"},
        [ARMOR_ANY] = {"it is empty", NULL,
                       "it has no -----BEGIN NHKEX line (--raw messages cannot be told)"},
    };

    if (!text[strspn(text, " \n>")])
        return words[kind].empty;
    if (is_encoded_again(text))
        return "this is encoded in base64 once more, as in the source of a mail; decode that, or "
               "copy the message from the mail program's window";
    if (has_block(text))
        return words[kind].other;
    if (nh_armor_has_end(text, strchr(text, '\0')) || strstr(text, "BEGIN NHKEX"))
        return "the message's -----BEGIN line is cut or altered; copy the whole message again";
    return words[kind].absent;
}

/* `ascii` has room for the text and a NUL. Unescaping can spoil a message that has no escapes, so
 * the text is first read as it stands. */
static const char *search(struct message_file *message, const struct query *query,
                          const uint8_t *text, size_t len, char *ascii)
{
    struct findings plain, unescaped = {0};

    text_to_ascii(ascii, text, len);
    scan(&plain, query, ascii);
    if (plain.rank != WANTED) {
        *(char *)mempcpy(ascii, text, len) = '\0';
        text_to_ascii(ascii, (uint8_t *)ascii, unescape(ascii, len));
        scan(&unescaped, query, ascii);
    }

    const bool plain_is_clear = plain.rank == WHOLE && !plain.problem && unescaped.rank != WANTED;
    const struct findings *found = plain.rank == WANTED || plain_is_clear ? &plain : &unescaped;
    if (found->rank == WANTED || (found->rank == WHOLE && !found->problem)) {
        *message = found->best;
        return NULL;
    }
    if (plain.problem || unescaped.problem)
        return plain.problem ? plain.problem : unescaped.problem;
    return explain_absence(query->kind, ascii);
}

const char *message_search(struct message_file *message, enum armor_kind kind, const uint8_t *text,
                           size_t len, message_filter *filter, const void *context)
{
    char *ascii = malloc(len + 1);

    if (!ascii)
        return "out of memory";

    const char *problem = search(message, &(struct query){kind, filter, context}, text, len, ascii);
    sodium_memzero(ascii, len + 1); /* a key may have been given by mistake */
    free(ascii);
    return problem;
}
