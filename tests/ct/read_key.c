/* Parses the key on standard input, for a tracer to count the branches. Marking it as undefined
 * cannot serve here: where the blanks are is computed from the same bytes, and is public. */
#include "channel/key.h"

#include <stdio.h>

int main(void)
{
    uint8_t text[128], key[KEY_BYTES];
    size_t size = fread(text, 1, sizeof(text), stdin);

    const enum key_kind kind = key_kind_of(text, size);

    const bool plain = nhkex_key_from_text(key, (int)kind, (const char *)text, size) == 0;

    puts(plain ? "the library reads it" : "only the command may read it");
    return key_parse_any_format(key, kind, text, size) != NULL;
}
