#include "daemon/admin/status.h"

#include "daemon/route/peer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

/* The name and the address share what the other columns leave of 80. */
enum { SHARED_COLUMNS = 46, NARROWEST_ADDRESS = 21, LONGEST_TEXT = 512 };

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

static const char *format_age(char text[16], uint64_t then)
{
    static const struct {
        unsigned seconds;
        char unit;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}};
    const uint64_t now = (uint64_t)time(NULL), age = now > then ? now - then : 0;
    size_t i = 0;

    while (units[i].seconds > 1 && age < 2 * (uint64_t)units[i].seconds)
        i++;
    snprintf(text, 16, "%u%c ago", (unsigned)(age / units[i].seconds), units[i].unit);
    return text;
}

static const char *format_state(char text[16], const char *peer)
{
    if (number_of(peer, "online"))
        return "online";
    return number_of(peer, "last_seen") ? format_age(text, number_of(peer, "last_seen"))
                                        : "never seen";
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

/* What applies to few peers stands under the row, unless the text is NULL. */
static void print_detail(const char *label, const char *text, bool cuts)
{
    char cell[4 * LONGEST_TEXT];

    if (text && format_cell(cell, text, cuts ? 80 - strlen("  last error: ") : SIZE_MAX))
        printf("  %s: %s\n", label, cell);
}

static void print_row(const char *peer, size_t name_width, size_t address_width, bool cuts)
{
    char name[4 * LONGEST_TEXT], address[4 * LONGEST_TEXT];
    char state[16], streams[24], sent[16], received[16];

    format_cell(name, text_of(peer, "peer"), name_width);
    format_cell(address, text_of(peer, "address"), address_width);
    snprintf(streams, sizeof streams, "%" PRIu64, number_of(peer, "open_streams"));
    format_bytes(sent, number_of(peer, "bytes_sent"));
    format_bytes(received, number_of(peer, "bytes_received"));
    printf("%-*s" STATE_COLUMN "%-*s" OTHER_COLUMNS, (int)name_width, name,
           format_state(state, peer), (int)address_width, address, streams, sent, received);
    print_detail("standby", text_of(peer, "standby"), cuts);
    if (number_of(peer, "last_key"))
        print_detail("last key", format_age(state, number_of(peer, "last_key")), cuts);
    if (!number_of(peer, "online"))
        print_detail("last error", text_of(peer, "last_error"), cuts);
}

static size_t widen(size_t width, const char *text)
{
    char cell[4 * LONGEST_TEXT];
    const size_t len = format_cell(cell, text, SIZE_MAX);

    return len > width ? len : width;
}

/* A long address gives way to the names, since those are what an operator looks for. */
static void print_table(const char **peers, size_t count, bool cuts)
{
    size_t name_width = strlen("PEER"), address_width = strlen("ADDRESS"), online = 0;

    for (size_t i = 0; i < count; i++) {
        name_width = widen(name_width, text_of(peers[i], "peer"));
        address_width = widen(address_width, text_of(peers[i], "address"));
        online += number_of(peers[i], "online") != 0;
    }

    const size_t least = address_width < NARROWEST_ADDRESS ? address_width : NARROWEST_ADDRESS;

    if (cuts && name_width + least > SHARED_COLUMNS)
        name_width = SHARED_COLUMNS - least;
    if (cuts && name_width + address_width > SHARED_COLUMNS)
        address_width = SHARED_COLUMNS - name_width;
    printf("%-*s" STATE_COLUMN "%-*s" OTHER_COLUMNS, (int)name_width, "PEER", "SEEN",
           (int)address_width, "ADDRESS", "STREAMS", "SENT", "RCVD");
    for (size_t i = 0; i < count; i++)
        print_row(peers[i], name_width, address_width, cuts);
    printf("%zu of %zu online\n", online, count);
}

static void print_time(struct json *json, const char *peer, const char *name)
{
    if (number_of(peer, name))
        json_integer(json, name, (int64_t)number_of(peer, name));
    else
        json_null(json, name);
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
    print_time(json, peer, "last_seen");
    print_time(json, peer, "last_key");
    json_string(json, "last_error", text_of(peer, "last_error"));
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

    format_cell(text, daemon, view->cuts ? 79 : SIZE_MAX);
    if (view->names_daemons)
        printf("%s%s:\n", view->daemons > 0 ? "\n" : "", text);
    print_table(peers, count, view->cuts);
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
    for (size_t i = 0; view->required && i < count; i++)
        if (compare_peer_names(text_of(peers[i], "peer"), view->required) == 0)
            ++*(number_of(peers[i], "online") ? &view->online : &view->offline);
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
