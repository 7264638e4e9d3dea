#include "daemon/admin/control_wire.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    size_t offset;
} numbers[] = {
    {"online", offsetof(struct peer_status, online)},
    {"last_seen", offsetof(struct peer_status, last_seen)},
    {"open_streams", offsetof(struct peer_status, open_streams)},
    {"spare_links", offsetof(struct peer_status, spare_links)},
    {"bytes_sent", offsetof(struct peer_status, bytes_sent)},
    {"bytes_received", offsetof(struct peer_status, bytes_received)},
};

enum { NUMBERS = sizeof numbers / sizeof *numbers };

static bool equals(const char *bytes, size_t len, const char *text)
{
    return len == strlen(text) && memcmp(bytes, text, len) == 0;
}

enum control_request control_parse_request(const char *bytes, size_t len)
{
    const char *line_end = memchr(bytes, '\n', len);

    if (!line_end)
        return len < CONTROL_REQUEST_BYTES ? CONTROL_INCOMPLETE : CONTROL_UNKNOWN;
    if (equals(bytes, (size_t)(line_end - bytes), "status"))
        return CONTROL_STATUS;
    return equals(bytes, (size_t)(line_end - bytes), "reload") ? CONTROL_RELOAD : CONTROL_UNKNOWN;
}

void control_put(FILE *out, const char *name, const char *format, ...)
{
    va_list args;

    fprintf(out, "%s=", name);
    va_start(args, format);
    vfprintf(out, format, args);
    va_end(args);
    fputc('\0', out);
}

void control_put_peer(FILE *out, const struct peer_status *peer)
{
    control_put(out, "peer", "%s", peer->name);
    if (peer->address)
        control_put(out, "address", "%s", peer->address);
    if (peer->standby)
        control_put(out, "standby", "%s", peer->standby);
    for (size_t i = 0; i < NUMBERS; i++)
        control_put(out, numbers[i].name, "%" PRIu64,
                    *(const uint64_t *)((const char *)peer + numbers[i].offset));
}

bool control_field_is(const struct control_field *field, const char *name)
{
    return equals(field->name, field->name_len, name);
}

bool control_next_field(struct control_field *field, const char **at, const char *end)
{
    const char *zero = memchr(*at, '\0', (size_t)(end - *at));

    if (!zero)
        return false;
    field->name = *at;
    field->name_len = strcspn(*at, "=");
    field->value = *at + field->name_len + ((*at)[field->name_len] == '=');
    *at = zero + 1;
    return true;
}

bool control_next_peer(struct peer_status *peer, const char **at, const char *end)
{
    struct control_field field;

    *peer = (struct peer_status){0};
    for (const char *next = *at; control_next_field(&field, &next, end); *at = next) {
        if (control_field_is(&field, "peer") && peer->name)
            break;
        if (control_field_is(&field, "peer"))
            *peer = (struct peer_status){.name = field.value};
        if (control_field_is(&field, "address"))
            peer->address = field.value;
        if (control_field_is(&field, "standby"))
            peer->standby = field.value;
        for (size_t i = 0; i < NUMBERS; i++)
            if (control_field_is(&field, numbers[i].name))
                *(uint64_t *)((char *)peer + numbers[i].offset) = strtoull(field.value, NULL, 10);
    }
    return peer->name != NULL;
}
