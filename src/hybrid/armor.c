#include "hybrid/armor.h"

#include "core/ct.h"

#include <sodium.h>
#include <string.h>

#define AGAIN "; copy the whole message again"

enum {
    LINE_BYTES = 48,
    LINE_CHARS = 64, /* a power of two, since the library never divides */
    MAX_DIGITS = (ARMOR_MAX_BODY + CHECKSUM_BYTES + 2) / 3 * 4,
    MAX_MARKER_GAP = 80,   /* characters between two letters of a marker */
    MAX_PREFIX_FIELDS = 8, /* before each line, such as a date, a time and a name */
    MAX_LAST_LINE_TRIES = 32,
};

static const char *const kind_names[] = {[ARMOR_OFFER] = "OFFER", [ARMOR_REPLY] = "REPLY"};

void nh_checksum(uint8_t sum[CHECKSUM_BYTES], const uint8_t *data, size_t len)
{
    uint8_t hash[NH_HASH_BYTES];

    nh_sha256(hash, data, len, "", 0);
    memcpy(sum, hash, CHECKSUM_BYTES);
}

bool nh_checksum_matches(const uint8_t *data, size_t len)
{
    uint8_t sum[CHECKSUM_BYTES];

    if (len < CHECKSUM_BYTES)
        return false;
    nh_checksum(sum, data, len - CHECKSUM_BYTES);
    return nh_public_verdict(sodium_memcmp(sum, data + len - CHECKSUM_BYTES, CHECKSUM_BYTES) == 0);
}

static char *write_marker(char *at, const char *start, enum armor_kind kind)
{
    return stpcpy(stpcpy(stpcpy(at, start), kind_names[kind]), "-----\n");
}

size_t nh_armor_write(char text[ARMOR_MAX_TEXT], const struct armor *armor)
{
    uint8_t data[sizeof armor->body];
    const size_t len = armor->len + CHECKSUM_BYTES;
    char *at = write_marker(text, "-----BEGIN NHKEX ", armor->kind);

    nh_checksum(mempcpy(data, armor->body, armor->len), armor->body, armor->len);
    for (size_t done = 0; done < len; done += LINE_BYTES) {
        const size_t step = len - done < LINE_BYTES ? len - done : LINE_BYTES;

        sodium_bin2base64(at, LINE_CHARS + 1, data + done, step, sodium_base64_VARIANT_ORIGINAL);
        at += strlen(at);
        *at++ = '\n';
    }
    return (size_t)(write_marker(at, "-----END NHKEX ", armor->kind) - text);
}

/* Not isalnum, which follows the application's locale. */
static bool is_alphanumeric(char c)
{
    return (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z');
}

static bool is_digit(char c)
{
    return is_alphanumeric(c) || c == '+' || c == '/';
}

/* Where `word` ends if its letters come next, whatever punctuation parts them. Otherwise NULL. */
static const char *after_word(const char *at, const char *end, const char *word)
{
    for (; at && *word; word++) {
        for (int gap = 0; at < end && !is_alphanumeric(*at) && gap < MAX_MARKER_GAP; gap++)
            at++;
        at = at < end && *at == *word ? at + 1 : NULL;
    }
    return at;
}

/* If a BEGIN marker starts here, sets `kind` and returns where its letters end. */
static const char *after_begin(const char *at, const char *end, enum armor_kind *kind)
{
    const char *name = *at == 'B' ? after_word(at, end, "BEGINNHKEX") : NULL;

    for (*kind = ARMOR_OFFER; name && *kind < ARMOR_ANY; ++*kind)
        if ((at = after_word(name, end, kind_names[*kind])))
            return at;
    return NULL;
}

/* Rewrapping may have moved the marker's other words to a line with a prefix of its own. */
static bool is_end(const char *at, const char *end)
{
    if (*at == '-')
        return end - at >= 5 && memcmp(at, "--END", 5) == 0;
    return *at == 'E' && after_word(at, end, "ENDNHKEX");
}

bool nh_armor_has_end(const char *text, const char *end)
{
    while (text < end && !is_end(text, end))
        text++;
    return text < end;
}

/* Base64 without padding. `count` goes on past the room that there is. */
struct digits {
    char chars[MAX_DIGITS];
    size_t count;
};

static void append(struct digits *digits, const char *from, size_t len)
{
    if (digits->count + len <= MAX_DIGITS)
        memcpy(digits->chars + digits->count, from, len);
    digits->count += len;
}

static bool decode(struct armor *armor, const struct digits *digits)
{
    if (digits->count > MAX_DIGITS ||
        sodium_base642bin(armor->body, sizeof armor->body, digits->chars, digits->count, NULL,
                          &armor->len, NULL, sodium_base64_VARIANT_ORIGINAL_NO_PADDING) != 0 ||
        !nh_checksum_matches(armor->body, armor->len))
        return false;
    armor->len -= CHECKSUM_BYTES;
    return true;
}

/* Takes every digit but those in the first `fields` words of each line after the first. This reads
 * a message that was wrapped anew. */
static bool read_after_prefix(struct armor *armor, const char *at, const char *end, unsigned fields)
{
    struct digits digits = {.count = 0};

    for (unsigned to_skip = 0; at < end && digits.count <= MAX_DIGITS; at++) {
        if (*at == '\n')
            to_skip = fields;
        else if (to_skip > 0)
            to_skip -= *at != ' ' && at[1] == ' ';
        else if (is_digit(*at))
            append(&digits, at, 1);
    }
    return decode(armor, &digits);
}

/* Moves `*at` to the next run of digits, and returns its length, or 0 at the end. */
static size_t next_run(const char **at, const char *end)
{
    size_t len = 0;

    while (*at < end && !is_digit(**at))
        ++*at;
    while (*at + len < end && is_digit((*at)[len]))
        len++;
    return len;
}

/* Takes the runs of digits that are whole lines, and then tries those after them as the short last
 * line. This reads a message with any text before, after and between its lines. */
static bool read_whole_lines(struct armor *armor, const char *at, const char *end)
{
    struct digits digits = {.count = 0};
    const char *rest = end;
    size_t attached = 0; /* digits of a prefix with no blank after it, such as a patch's '+' */

    for (size_t len; (len = next_run(&at, end)); at += len) {
        if (len < LINE_CHARS)
            continue;
        attached = len & (LINE_CHARS - 1);
        append(&digits, at + attached, len - attached);
        rest = at + len;
    }

    const size_t whole = digits.count;
    for (int tries = 0; !decode(armor, &digits); tries++) {
        const size_t len = next_run(&rest, end);

        if (len == 0 || tries == MAX_LAST_LINE_TRIES)
            return false;
        digits.count = whole;
        if (len > attached)
            append(&digits, rest + attached, len - attached);
        rest += len;
    }
    return true;
}

static const char *describe_damage(const char *at, const char *end)
{
    size_t count = 0;

    for (; at < end; at++) {
        if (is_digit(*at) || *at == '=')
            count++;
        else if (!strchr(" \n>-", *at))
            return "the message is damaged or cut: some of it is not valid base64, and the "
                   "checksum of the rest is wrong" AGAIN;
    }
    if (count > MAX_DIGITS)
        return "the message is damaged: it is longer than any scheme's" AGAIN;
    if (count & 3)
        return "the message is damaged: characters were cut from its base64, or added" AGAIN;
    return "the message is damaged or cut: its checksum is wrong" AGAIN;
}

static const char *read_block(struct armor *armor, const char *start, const char *end)
{
    for (unsigned fields = 0; fields <= MAX_PREFIX_FIELDS; fields++)
        if (read_after_prefix(armor, start, end, fields))
            return NULL;
    return read_whole_lines(armor, start, end) ? NULL : describe_damage(start, end);
}

bool nh_armor_next(struct armor *armor, const char **problem, enum armor_kind kind,
                   const char **text, const char *end)
{
    const char *at = *text, *start = NULL;
    enum armor_kind next;

    for (; at < end && !start; at++) {
        start = after_begin(at, end, &armor->kind);
        if (kind != ARMOR_ANY && kind != armor->kind)
            start = NULL;
    }
    if (!start)
        return false;
    for (at = start; at < end && !is_end(at, end) && !after_begin(at, end, &next);)
        at++;
    *text = at;
    *problem = at < end && is_end(at, end)
                   ? read_block(armor, start, at)
                   : "the message is cut: its -----END line is missing" AGAIN;
    return true;
}
