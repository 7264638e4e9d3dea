#include "daemon/admin/status.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

/* The name and the address share what the other columns leave of 80. */
enum { SHARED_COLUMNS = 46, NARROWEST_ADDRESS = 21, LONGEST_TEXT = 256 };

#define OTHER_COLUMNS " %7s %6s %6s\n"
#define STATE_COLUMN " %-10s "

const char *field_value(const char *field, const char *name)
{
    const size_t len = strlen(name);

    return strncmp(field, name, len) == 0 && field[len] == '=' ? field + len + 1 : NULL;
}

/* A peer is its field `peer`, and those up to the next peer's. NULL if it lacks this one. */
static const char *text_of(const char *peer, const char *name)
{
    EACH_FIELD (field, peer) {
        if (field != peer && field_value(field, "peer"))
            break;
        if (field_value(field, name))
            return field_value(field, name);
    }
    return NULL;
}

static uint64_t number_of(const char *peer, const char *name)
{
    const char *text = text_of(peer, name);

    return text ? strtoull(text, NULL, 10) : 0;
}

/* Escapes the text, and pads or cuts it to `width` bytes, which are never fewer than its columns.
 */
static size_t format_cell(char cell[4 * LONGEST_TEXT], const char *text, size_t width)
{
    char raw[LONGEST_TEXT];

    snprintf(raw, sizeof raw, "%s", text ? text : "-");
    message_escape(cell, raw);
    if (strlen(cell) > width) {
        size_t cut = width - 1;

        while (cut > 0 && (cell[cut] & 0xc0) == 0x80)
            cut--;
        memcpy(cell + cut, "~", 2);
    }
    return strlen(cell);
}

static void format_state(char text[16], const char *peer, uint64_t now)
{
    static const struct {
        unsigned seconds;
        char unit;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}};
    const uint64_t last_seen = number_of(peer, "last_seen"),
                   age = now > last_seen ? now - last_seen : 0;
    size_t i = 0;

    while (units[i].seconds > 1 && age < 2 * (uint64_t)units[i].seconds)
        i++;
    if (number_of(peer, "online"))
        snprintf(text, 16, "online");
    else if (!last_seen)
        snprintf(text, 16, "never seen");
    else
        snprintf(text, 16, "%u%c ago", (unsigned)(age / units[i].seconds), units[i].unit);
}

static void format_bytes(char text[16], uint64_t bytes)
{
    double amount = (double)bytes;
    const char *unit = " kMGTPE";

    for (; amount >= 999.5; unit++)
        amount /= 1000;
    if (*unit == ' ')
        snprintf(text, 16, "%.0f", amount);
    else
        snprintf(text, 16, "%.*f%c", amount < 9.95, amount, *unit);
}

static void print_row(const char *peer, size_t name_width, size_t address_width)
{
    char name[4 * LONGEST_TEXT], address[4 * LONGEST_TEXT];
    char state[16], streams[24], sent[16], received[16];

    format_cell(name, text_of(peer, "peer"), name_width);
    format_cell(address, text_of(peer, "address"), address_width);
    format_state(state, peer, (uint64_t)time(NULL));
    snprintf(streams, sizeof streams, "%" PRIu64, number_of(peer, "open_streams"));
    format_bytes(sent, number_of(peer, "bytes_sent"));
    format_bytes(received, number_of(peer, "bytes_received"));
    printf("%-*s" STATE_COLUMN "%-*s" OTHER_COLUMNS, (int)name_width, name, state,
           (int)address_width, address, streams, sent, received);
    if (!text_of(peer, "standby"))
        return;
    format_cell(address, text_of(peer, "standby"), SHARED_COLUMNS - name_width);
    printf("%*s" STATE_COLUMN "%s\n", (int)name_width, "", "standby", address);
}

static size_t widen(size_t width, const char *text)
{
    char cell[4 * LONGEST_TEXT];
    const size_t len = format_cell(cell, text, SHARED_COLUMNS);

    return len > width ? len : width;
}

/* A long address gives way to the names, since those are what an operator looks for. */
static void print_table(const char **peers, size_t count)
{
    size_t name_width = strlen("PEER"), address_width = strlen("ADDRESS"), online = 0;

    for (size_t i = 0; i < count; i++) {
        name_width = widen(name_width, text_of(peers[i], "peer"));
        address_width = widen(address_width, text_of(peers[i], "address"));
        online += number_of(peers[i], "online") != 0;
    }

    const size_t least = address_width < NARROWEST_ADDRESS ? address_width : NARROWEST_ADDRESS;

    if (name_width + least > SHARED_COLUMNS)
        name_width = SHARED_COLUMNS - least;
    if (name_width + address_width > SHARED_COLUMNS)
        address_width = SHARED_COLUMNS - name_width;
    printf("%-*s" STATE_COLUMN "%-*s" OTHER_COLUMNS, (int)name_width, "PEER", "SEEN",
           (int)address_width, "ADDRESS", "STREAMS", "SENT", "RCVD");
    for (size_t i = 0; i < count; i++)
        print_row(peers[i], name_width, address_width);
    printf("%zu of %zu online\n", online, count);
}

static void print_json(struct json *json, const char *peer, const char *daemon)
{
    static const char *const numbers[] = {"open_streams", "spare_links", "bytes_sent",
                                          "bytes_received"};

    json_object(json, NULL);
    json_string(json, "name", text_of(peer, "peer"));
    json_bool(json, "online", number_of(peer, "online"));
    json_string(json, "address", text_of(peer, "address"));
    json_string(json, "standby", text_of(peer, "standby"));
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        json_integer(json, numbers[i], (int64_t)number_of(peer, numbers[i]));
    if (number_of(peer, "last_seen"))
        json_integer(json, "last_seen", (int64_t)number_of(peer, "last_seen"));
    else
        json_null(json, "last_seen");
    json_string(json, "daemon", daemon);
    json_end(json);
}

/* board-9 comes before board-10. */
static int compare_peers(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

static void add_json(struct status_view *view, const char *daemon, const char *answer,
                     const char **peers, size_t count)
{
    if (view->daemons == 0) {
        view->json.out = stdout;
        json_object(&view->json, NULL);
        json_array(&view->json, "peers");
    }
    for (size_t i = 0; i < count; i++)
        print_json(&view->json, peers[i], daemon);
    EACH_FIELD (field, answer)
        if (field_value(field, "waiting"))
            notes_add(&view->waiting, NOTE_INFO, "%s", field_value(field, "waiting"));
}

static void add_text(struct status_view *view, const char *daemon, const char *answer,
                     const char **peers, size_t count)
{
    char text[4 * LONGEST_TEXT];

    format_cell(text, daemon, 79);
    if (view->names_daemons)
        printf("%s%s:\n", view->daemons > 0 ? "\n" : "", text);
    print_table(peers, count);
    EACH_FIELD (field, answer)
        if (field_value(field, "waiting") &&
            format_cell(text, field_value(field, "waiting"), sizeof text))
            puts(text);
}

bool status_view_add(struct status_view *view, const char *daemon, const char *answer)
{
    size_t count = 0;

    EACH_FIELD (field, answer)
        count += field_value(field, "peer") != NULL;

    const char **peers = calloc(count + 1, sizeof *peers), **next = peers;

    if (!peers)
        return !fail("out of memory");
    EACH_FIELD (field, answer)
        if (field_value(field, "peer"))
            *next++ = field;
    qsort(peers, count, sizeof *peers, compare_peers);
    (view->as_json ? add_json : add_text)(view, daemon, answer, peers, count);
    view->daemons++;
    free(peers);
    return true;
}

void status_view_end(struct status_view *view)
{
    if (!view->as_json || view->daemons == 0)
        return;
    json_end(&view->json);
    json_array(&view->json, "waiting");
    for (size_t i = 0; i < view->waiting.count; i++)
        json_string(&view->json, NULL, view->waiting.list[i].text);
    json_end(&view->json);
    json_end(&view->json);
    notes_free(&view->waiting);
}
