#include "channel/key.h"

#include "channel/age.h"
#include "channel/text.h"
#include "hybrid/key_line.h"

#include <sodium.h>
#include <string.h>
#include <strings.h>

#define HEX_CHARS 64
#define PREFIX_CHARS 15
#define NAME_CHARS 13 /* of a prefix, before its version and colon */

#define SHARED_FORM "a key is one line of 44 base64 characters, as 'nhkex keygen' writes"
#define IDENTITY_FORM                                                                              \
    "an identity is NHKEX-SECRET-1: and 44 base64 characters, as 'nhkex keygen --identity' writes"
#define PUBLIC_FORM                                                                                \
    "a public key is nhkex-public-1: and 44 base64 characters, as 'nhkex pubkey' prints"

/* A message that ends with the right form of the kind that was wanted. */
#define WITH_FORM(kind, start)                                                                     \
    ((const char *const[]){start SHARED_FORM, start IDENTITY_FORM, start PUBLIC_FORM}[kind])

_Static_assert(AGE_MAX_CHARS + 2 <= KEY_TEXT_BYTES, "every form fits");

/* By the kind that was found, and then the one that was wanted. */
static const char *const wrong_kinds[3][3] = {
    [KEY_SHARED][KEY_IDENTITY] = "this is a pre-shared key, but an identity is needed here; make "
                                 "one with 'nhkex keygen --identity'",
    [KEY_SHARED][KEY_PUBLIC] = "this is a pre-shared key, but a public key is needed here: the "
                               "whole nhkex-public-1: line that 'nhkex pubkey' prints",
    [KEY_IDENTITY][KEY_SHARED] = "this is an identity, but a pre-shared key is needed here; an "
                                 "identity goes with --identity",
    [KEY_IDENTITY][KEY_PUBLIC] = "this is an identity, which is secret, but a public key is needed "
                                 "here; 'nhkex pubkey' prints that of an identity",
    [KEY_PUBLIC][KEY_SHARED] = "this is a public key, but a pre-shared key is needed here; a "
                               "public key goes with --peer",
    [KEY_PUBLIC][KEY_IDENTITY] = "this is a public key, but an identity is needed here; a public "
                                 "key goes with --peer",
};

enum gap { NO_GAP, BLANK, NEW_LINE };

/* A key file without what is ignored in it. It holds a secret. */
struct squeezed {
    char chars[4096];
    uint8_t gap_before[4096];
    size_t count; /* the size of `chars` if there is more */
    enum key_kind kind;
    size_t prefix_at; /* of the first prefix of that kind */
    unsigned prefix_count;
};

/* By borrows: gcc turns comparisons into a branch that tells a key's letters from its digits. */
static unsigned equals(unsigned a, unsigned b)
{
    return ((a ^ b) - 1) >> 8 & 1;
}

static bool is_ignored(unsigned c)
{
    return equals(c, ' ') | equals(c, '>') | equals(c, '"') | equals(c, '\'') | equals(c, '`');
}

/* Called at a colon, which no key has among its digits. An identity anywhere decides the kind. */
static void note_prefix(struct squeezed *file)
{
    const size_t at = file->count - PREFIX_CHARS;

    for (enum key_kind kind = KEY_IDENTITY; kind <= KEY_PUBLIC; kind++) {
        if (strncasecmp(file->chars + at, nh_key_prefixes[kind], NAME_CHARS) != 0)
            continue;
        if (file->kind != kind && file->kind != KEY_IDENTITY) {
            file->kind = kind;
            file->prefix_at = at;
        }
        file->prefix_count++;
    }
}

/* Quoted-printable turns the '=' that ends every key into "=3D". */
static void undo_quoted_padding(struct squeezed *file)
{
    const char *end = file->chars + file->count;

    if (file->count >= 3 && end[-3] == '=' && end[-2] == '3' && end[-1] == 'D' &&
        !file->gap_before[file->count - 2])
        file->count -= 2;
}

static void squeeze(struct squeezed *file, const uint8_t *data, size_t len)
{
    struct text text = {data, data + len};
    enum gap gap = NEW_LINE;
    bool in_comment = false;

    *file = (struct squeezed){0};
    for (int c; file->count < sizeof file->chars && (c = text_next(&text)) != TEXT_END;) {
        if (c == '\n') {
            gap = NEW_LINE;
            in_comment = false;
        } else if (is_ignored(c)) {
            gap = gap == NO_GAP ? BLANK : gap;
        } else if (in_comment || (c == '#' && gap == NEW_LINE)) {
            in_comment = true;
        } else {
            file->gap_before[file->count] = gap;
            file->chars[file->count++] = (char)c;
            gap = NO_GAP;
            if (c == ':' && file->count >= PREFIX_CHARS)
                note_prefix(file);
            undo_quoted_padding(file);
        }
    }
}

static bool has_escapes(const char *text, size_t len)
{
    static const char *const escapes[] = {"=0D", "=20", "&#", "%3D"};

    for (size_t i = 0; i < sizeof escapes / sizeof *escapes; i++)
        if (memmem(text, len, escapes[i], strlen(escapes[i])))
            return true;
    return false;
}

static const char *check_not_zero(const uint8_t key[KEY_BYTES], enum key_kind kind)
{
    if (!sodium_is_zero(key, KEY_BYTES))
        return NULL;
    return kind == KEY_PUBLIC
               ? "this is not a valid public key: it is all zeros"
               : "this key is all zeros, which everyone knows; make one with 'nhkex keygen'";
}

/* `count` is how many characters stand where the base64 should. */
static const char *read_digits(uint8_t key[KEY_BYTES], enum key_kind kind, const char *digits,
                               size_t count)
{
    if (count < NH_KEY_DIGITS)
        return WITH_FORM(kind, "it is too short (was the line cut?): ");
    if (count > NH_KEY_DIGITS && has_escapes(digits, count))
        return "it holds escapes of quoted-printable, HTML or a URL; copy the key as it is "
               "displayed";
    if (count > NH_KEY_DIGITS)
        return WITH_FORM(kind, "it is too long (is there other text, or a second key?): ");
    if (!nh_key_decode(key, digits))
        return WITH_FORM(kind, "it is not the base64 of 32 bytes: ");
    return check_not_zero(key, kind);
}

/* Whether the words before a public key on its line may be meant to take it out of use. */
static bool is_struck_out(const struct squeezed *file)
{
    static const char *const comments[] = {"//", ";"}, *const words[] = {"revoke", "disable"};
    size_t line = file->prefix_at;

    while (file->gap_before[line] != NEW_LINE)
        line--;
    for (size_t i = 0; i < sizeof comments / sizeof *comments; i++)
        if (strncmp(file->chars + line, comments[i], strlen(comments[i])) == 0)
            return true;
    for (size_t at = line; at < file->prefix_at; at++)
        for (size_t i = 0; i < sizeof words / sizeof *words; i++)
            if (strncasecmp(file->chars + at, words[i], strlen(words[i])) == 0)
                return true;
    return false;
}

/* A public key stands in other text, and ends at a gap or at punctuation. */
static const char *read_public(uint8_t key[KEY_BYTES], const struct squeezed *file)
{
    const size_t start = file->prefix_at + PREFIX_CHARS, end = start + NH_KEY_DIGITS;
    const bool ends =
        end < file->count && (file->gap_before[end] || strchr(".,;:!?)]}<*_|", file->chars[end]));

    if (is_struck_out(file))
        return "other text stands before the key on its line, and marks it as out of use; if it is "
               "in use, remove that text";
    return read_digits(key, KEY_PUBLIC, file->chars + start, (ends ? end : file->count) - start);
}

static const char *read_prefixed(uint8_t key[KEY_BYTES], const struct squeezed *file)
{
    const size_t start = file->prefix_at + PREFIX_CHARS;

    if (file->chars[file->prefix_at + NAME_CHARS] != '1')
        return "this key has a version that this release does not know; upgrade nhkex";
    if (file->prefix_count > 1)
        return "it holds more than one key; give each a file of its own";
    if (file->count == sizeof file->chars)
        return WITH_FORM(file->kind, "it holds too much other text: ");
    if (file->kind == KEY_PUBLIC)
        return read_public(key, file);
    if (file->gap_before[file->prefix_at] != NEW_LINE)
        return WITH_FORM(file->kind, "other text stands before the key on its line: ");
    return read_digits(key, file->kind, file->chars + start, file->count - start);
}

static bool holds(const struct squeezed *file, const char *word)
{
    return memmem(file->chars, file->count, word, strlen(word)) != NULL;
}

/* Whether the characters stand in one word. A fingerprint, which is public, is hex in groups. */
static bool is_one_word(const struct squeezed *file)
{
    for (size_t i = 1; i < file->count; i++)
        if (file->gap_before[i])
            return false;
    return true;
}

/* Reads a key that was written for another program, and returns its format. KEY_BASE64 means that
 * it is none of those. */
static enum key_format read_exported(uint8_t key[KEY_BYTES], const struct squeezed *file)
{
    if (file->count == HEX_CHARS && is_one_word(file) &&
        sodium_hex2bin(key, KEY_BYTES, file->chars, HEX_CHARS, NULL, NULL, NULL) == 0)
        return KEY_HEX;
    if (age_read(key, AGE_PREFIX, file->chars, file->count))
        return KEY_AGE;
    return age_read(key, AGE_PQ_PREFIX, file->chars, file->count) ? KEY_AGE_PQ : KEY_BASE64;
}

/* Names a file that is no key of ours, where it can. `scratch` takes a key. */
static const char *recognize(uint8_t scratch[KEY_BYTES], enum key_kind kind,
                             const struct squeezed *file, const uint8_t *text, size_t len)
{
    if (len == KEY_BYTES && kind == KEY_SHARED)
        return "it has 32 bytes, like a raw key, but " SHARED_FORM "; convert it with base64";
    if (file->count == 0)
        return memchr(text, '#', len) ? WITH_FORM(kind, "it holds only comments, but ")
                                      : WITH_FORM(kind, "it is empty, but ");

    const enum key_format format = read_exported(scratch, file);
    if (format == KEY_HEX && kind == KEY_SHARED)
        return "this key is in hex, but " SHARED_FORM "; convert it with: xxd -r -p | base64";
    if (holds(file, "BEGINNHKEX") || holds(file, "NHKEXSTATE"))
        return WITH_FORM(kind, "this is a message or a state, but a key is needed here: ");
    if (holds(file, AGE_PREFIX) && kind == KEY_SHARED)
        return format == KEY_BASE64 ? "this key is in the format of age, but is cut or damaged"
                                    : "this key is in the format of age, but " SHARED_FORM
                                      "; 'nhkex derive' makes one from it";
    if (holds(file, AGE_PREFIX))
        return WITH_FORM(kind, "this key is in the format of age, but ");
    if (holds(file, "-----BEGIN") || holds(file, "ssh-") || holds(file, "ecdsa-"))
        return WITH_FORM(kind, "this key is for another program, such as ssh or openssl, but ");
    return kind == KEY_SHARED ? read_digits(scratch, kind, file->chars, file->count)
                              : WITH_FORM(kind, "its prefix is missing or altered: ");
}

static const char *parse(uint8_t key[KEY_BYTES], enum key_kind kind, const struct squeezed *file,
                         const uint8_t *text, size_t len)
{
    if (file->kind == KEY_SHARED &&
        (file->count != NH_KEY_DIGITS || !nh_key_decode(key, file->chars)))
        return recognize(key, kind, file, text, len);
    if (file->kind != kind)
        return wrong_kinds[file->kind][kind];
    return kind == KEY_SHARED ? read_digits(key, kind, file->chars, file->count)
                              : read_prefixed(key, file);
}

const char *key_parse(uint8_t key[KEY_BYTES], enum key_kind kind, const uint8_t *text, size_t len)
{
    struct squeezed file;

    squeeze(&file, text, len);

    const char *problem = parse(key, kind, &file, text, len);
    sodium_memzero(&file, sizeof file);
    if (problem)
        sodium_memzero(key, KEY_BYTES);
    return problem;
}

/* As read_exported, from the text itself. */
static enum key_format parse_exported(uint8_t key[KEY_BYTES], const uint8_t *text, size_t len)
{
    struct squeezed file;

    squeeze(&file, text, len);

    const enum key_format format = read_exported(key, &file);
    sodium_memzero(&file, sizeof file);
    return format;
}

const char *key_parse_any_format(uint8_t key[KEY_BYTES], enum key_kind kind, const uint8_t *text,
                                 size_t len)
{
    if (kind == KEY_SHARED && parse_exported(key, text, len) != KEY_BASE64)
        return check_not_zero(key, kind);
    return key_parse(key, kind, text, len);
}

enum key_format key_format_of(const uint8_t *text, size_t len)
{
    uint8_t key[KEY_BYTES];
    const enum key_format format = parse_exported(key, text, len);

    sodium_memzero(key, sizeof key);
    return format;
}

enum key_kind key_kind_of(const uint8_t *text, size_t len)
{
    struct squeezed file;

    squeeze(&file, text, len);

    const enum key_kind kind = file.kind;
    sodium_memzero(&file, sizeof file);
    return kind;
}

bool key_is_whole(const uint8_t *text, size_t len)
{
    uint8_t key[KEY_BYTES];
    const bool whole = !key_parse(key, key_kind_of(text, len), text, len);

    sodium_memzero(key, sizeof key);
    return whole;
}

static size_t end_line(char *text, size_t len)
{
    text[len] = '\n';
    text[len + 1] = '\0';
    return len + 1;
}

size_t key_format_kind(char text[KEY_TEXT_BYTES], const uint8_t key[KEY_BYTES], enum key_kind kind)
{
    return nhkex_key_to_text(text, (int)kind, key);
}

size_t key_format(char text[KEY_TEXT_BYTES], const uint8_t key[KEY_BYTES], enum key_format format)
{
    switch (format) {
    case KEY_RAW:
        memcpy(text, key, KEY_BYTES);
        return KEY_BYTES;
    case KEY_HEX:
        sodium_bin2hex(text, KEY_TEXT_BYTES, key, KEY_BYTES);
        return end_line(text, HEX_CHARS);
    case KEY_AGE:
        return end_line(text, age_write(text, AGE_PREFIX, key));
    case KEY_AGE_PQ:
        return end_line(text, age_write(text, AGE_PQ_PREFIX, key));
    default:
        return key_format_kind(text, key, KEY_SHARED);
    }
}
