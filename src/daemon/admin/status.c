#include "daemon/admin/status.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* The name and the address share what the other columns leave of 80. */
enum { SHARED_COLUMNS = 46, NARROWEST_ADDRESS = 21, LONGEST_TEXT = 256 };

#define OTHER_COLUMNS " %7s %6s %6s\n"
#define STATE_COLUMN " %-10s "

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

static void format_state(char text[16], const struct peer_status *peer, uint64_t now)
{
    static const struct {
        unsigned seconds;
        char unit;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}};
    const uint64_t age = now > peer->last_seen ? now - peer->last_seen : 0;
    size_t i = 0;

    while (units[i].seconds > 1 && age < 2 * (uint64_t)units[i].seconds)
        i++;
    if (peer->online || !peer->last_seen)
        snprintf(text, 16, "%s", peer->online ? "online" : "never seen");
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

static void print_row(const struct peer_status *peer, size_t name_width, size_t address_width)
{
    char name[4 * LONGEST_TEXT], address[4 * LONGEST_TEXT];
    char state[16], streams[24], sent[16], received[16];

    format_cell(name, peer->name, name_width);
    format_cell(address, peer->address, address_width);
    format_state(state, peer, (uint64_t)time(NULL));
    snprintf(streams, sizeof streams, "%" PRIu64, peer->open_streams);
    format_bytes(sent, peer->bytes_sent);
    format_bytes(received, peer->bytes_received);
    printf("%-*s" STATE_COLUMN "%-*s" OTHER_COLUMNS, (int)name_width, name, state,
           (int)address_width, address, streams, sent, received);
    if (!peer->standby)
        return;
    format_cell(address, peer->standby, SHARED_COLUMNS - name_width);
    printf("%*s" STATE_COLUMN "%s\n", (int)name_width, "", "standby", address);
}

static size_t widen(size_t width, const char *text)
{
    char cell[4 * LONGEST_TEXT];
    const size_t len = format_cell(cell, text, SHARED_COLUMNS);

    return len > width ? len : width;
}

/* A long address gives way to the names, since those are what an operator looks for. */
static void print_table(const struct peer_status *peers, size_t count)
{
    size_t name_width = strlen("PEER"), address_width = strlen("ADDRESS"), online = 0;

    for (size_t i = 0; i < count; i++) {
        name_width = widen(name_width, peers[i].name);
        address_width = widen(address_width, peers[i].address);
        online += peers[i].online != 0;
    }

    const size_t least = address_width < NARROWEST_ADDRESS ? address_width : NARROWEST_ADDRESS;

    if (name_width + least > SHARED_COLUMNS)
        name_width = SHARED_COLUMNS - least;
    if (name_width + address_width > SHARED_COLUMNS)
        address_width = SHARED_COLUMNS - name_width;
    printf("%-*s" STATE_COLUMN "%-*s" OTHER_COLUMNS, (int)name_width, "PEER", "SEEN",
           (int)address_width, "ADDRESS", "STREAMS", "SENT", "RCVD");
    for (size_t i = 0; i < count; i++)
        print_row(&peers[i], name_width, address_width);
    printf("%zu of %zu online\n", online, count);
}

static void print_json(struct json *json, const struct peer_status *peer, const char *daemon)
{
    json_object(json, NULL);
    json_string(json, "name", peer->name);
    json_bool(json, "online", peer->online);
    json_string(json, "address", peer->address);
    json_string(json, "standby", peer->standby);
    json_integer(json, "open_streams", (int64_t)peer->open_streams);
    json_integer(json, "spare_links", (int64_t)peer->spare_links);
    json_integer(json, "bytes_sent", (int64_t)peer->bytes_sent);
    json_integer(json, "bytes_received", (int64_t)peer->bytes_received);
    if (peer->last_seen)
        json_integer(json, "last_seen", (int64_t)peer->last_seen);
    else
        json_null(json, "last_seen");
    json_string(json, "daemon", daemon);
    json_end(json);
}

/* board-9 comes before board-10. */
static int compare_peers(const void *a, const void *b)
{
    return strverscmp(((const struct peer_status *)a)->name, ((const struct peer_status *)b)->name);
}

static void add_waiting(struct status_view *view, const char *answer, size_t len)
{
    struct control_field field;
    char text[4 * LONGEST_TEXT];

    for (const char *at = answer; control_next_field(&field, &at, answer + len);) {
        if (!control_field_is(&field, "waiting"))
            continue;
        format_cell(text, field.value, sizeof text);
        if (view->as_json)
            notes_add(&view->waiting, NOTE_INFO, "%s", field.value);
        else
            puts(text);
    }
}

bool status_view_add(struct status_view *view, const char *daemon, const char *answer, size_t len)
{
    struct peer_status one;
    size_t count = 0;

    for (const char *at = answer; control_next_peer(&one, &at, answer + len);)
        count++;

    struct peer_status *peers = calloc(count + 1, sizeof *peers);
    const char *at = answer;
    char title[4 * LONGEST_TEXT];

    if (!peers)
        return !fail("out of memory");
    for (size_t i = 0; i < count; i++)
        control_next_peer(&peers[i], &at, answer + len);
    qsort(peers, count, sizeof *peers, compare_peers);
    if (view->as_json && view->daemons == 0) {
        view->json.out = stdout;
        json_object(&view->json, NULL);
        json_array(&view->json, "peers");
    }
    for (size_t i = 0; view->as_json && i < count; i++)
        print_json(&view->json, &peers[i], daemon);
    format_cell(title, daemon, 79);
    if (!view->as_json && view->names_daemons)
        printf("%s%s:\n", view->daemons > 0 ? "\n" : "", title);
    if (!view->as_json)
        print_table(peers, count);
    add_waiting(view, answer, len);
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
