/* A new command line for a running daemon. Any words give faults or settings, and never an exit. */
#include "fuzz.h"

#include "daemon/options.h"

enum { MOST_OPTIONS = 12, MOST_PIECES = 6, WORD_BYTES = 2048 };

static const char *const names[] = {
    "--listen", "--target", "--expose", "--publish",        "--socks",   "--allow", "--key",
    "--peer",   "--help",   "--",       "--proxy-protocol", "--connect", "-qv",     "--identity"};
static const char *const pieces[] = {"web", ".", "board-7", "=", "*", ":", "80", "unix:", "/", "-"};

#define ONE_OF(list) (list)[take(source, sizeof(list) / sizeof *(list))]

static char *make_value(char word[WORD_BYTES], struct source *source)
{
    char *end = word;

    *end = '\0';
    for (size_t left = take(source, MOST_PIECES + 1); left > 0; left--) {
        const size_t len = take(source, 4) == 0 ? take(source, 300) : 0;

        end = (char *)memset(end, 1 + (int)take(source, 255), len) + len;
        end = stpcpy(end, ONE_OF(pieces));
    }
    return word;
}

void fuzz(struct source *source)
{
    static char values[MOST_OPTIONS][WORD_BYTES];
    char *argv[2 * MOST_OPTIONS + 2] = {take(source, 2) ? "server" : "client"};
    struct settings running = {0}, first, second;
    struct notes faults = {0}, changes = {0};
    int argc = 1;

    command_name = argv[0];
    for (size_t i = take(source, MOST_OPTIONS + 1); i-- > 0;) {
        argv[argc++] = (char *)ONE_OF(names);
        argv[argc++] = make_value(values[i], source);
    }
    settings_parse(&first, &faults, argc, argv, 0, &running);
    settings_parse(&second, &faults, argc, argv, 0, &first);
    REQUIRE(!settings_note_changes(&first, &second, &changes));
    for (size_t i = 0; i < second.entrance_count; i++)
        REQUIRE(strlen(second.entrances[i].service) + strlen(second.entrances[i].peer) <
                NH_MAX_NAME_BYTES);
    settings_free(&first);
    settings_free(&second);
    notes_free(&faults);
}
