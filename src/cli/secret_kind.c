#include "cli/secret_kind.h"

#include "channel/key.h"
#include "hybrid/state.h"
#include "os/input.h"

#include <sodium.h>

static enum secret_kind kind_of(const uint8_t *data, size_t len)
{
    uint8_t key[KEY_BYTES];

    if (nh_state_has_magic(data, len))
        return SECRET_STATE;
    if (key_kind_of(data, len) == KEY_IDENTITY)
        return SECRET_IDENTITY;

    /* Any 32 bytes may be a raw key. */
    const bool is_key = len == KEY_BYTES || !key_parse_any_format(key, KEY_SHARED, data, len);
    sodium_memzero(key, sizeof key);
    return is_key ? SECRET_KEY : NO_SECRET;
}

enum secret_kind secret_kind_at(const char *path)
{
    struct stat file;
    struct input input;
    struct error ignored;

    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || !input_read(&input, path, &ignored))
        return NO_SECRET;

    const enum secret_kind kind = kind_of(input.data, input.len);
    input_free(&input);
    return kind;
}

const char *secret_kind_name(enum secret_kind kind)
{
    static const char *const names[] = {
        [NO_SECRET] = "no secret",
        [SECRET_KEY] = "a key",
        [SECRET_IDENTITY] = "an identity",
        [SECRET_STATE] = "the state of an offer",
    };

    return names[kind];
}
