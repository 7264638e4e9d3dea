#include "os/options.h"

#include "channel/key.h"
#include "os/message.h"
#include "os/program.h"

#include ARGTABLE_HEADER
#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_OPTS 32
#define REFUSE(...) exit(fail_usage(__VA_ARGS__))

static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] != '\0';
}

static const struct opt *find_letter(struct opt *const opts[], char letter)
{
    for (; *opts; opts++)
        if ((*opts)->letter && (*opts)->letter[0] == letter)
            return *opts;
    REFUSE("unknown option -%c", letter);
}

static const struct opt *find_name(struct opt *const opts[], const char *name, int len)
{
    const char *longer = NULL;

    for (; *opts; opts++) {
        if (!(*opts)->name || strncmp((*opts)->name, name, len) != 0)
            continue;
        if ((*opts)->name[len] == '\0')
            return *opts;
        longer = (*opts)->name;
    }
    if (longer && len > 0)
        REFUSE("unknown option --%.*s (options are written in full, like --%s)", len, name, longer);
    REFUSE("unknown option --%.*s", len, name);
}

/* Returns the option in `word` whose value is the next word, if any. */
static const struct opt *check_word(struct opt *const opts[], const char *word)
{
    if (word[1] != '-') {
        for (word++; *word; word++) {
            const struct opt *opt = find_letter(opts, *word);
            if (opt->takes)
                return word[1] ? NULL : opt;
        }
        return NULL;
    }

    const char *name = word + 2, *end = strchrnul(name, '=');
    const struct opt *opt = find_name(opts, name, (int)(end - name));
    if (*end && !opt->takes)
        REFUSE("--%s takes no value", opt->name);
    if (*end && !end[1])
        REFUSE("--%s needs %s, but its value is empty", opt->name, opt->takes);
    return opt->takes && !*end ? opt : NULL;
}

/* Refuses what argtable would guess at. A negative number is a value, for the caller to judge. */
static void check_words(int argc, char **argv, struct opt *const opts[])
{
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
        const struct opt *opt = is_option(argv[i]) ? check_word(opts, argv[i]) : NULL;

        if (!opt)
            continue;
        if (++i == argc)
            REFUSE("--%s needs %s after it", opt->name, opt->takes);
        if (is_option(argv[i]) && !isdigit((unsigned char)argv[i][1]))
            REFUSE("--%s needs %s, but the option %s follows it", opt->name, opt->takes, argv[i]);
    }
}

static void *make_row(const struct opt *opt)
{
    if (!opt->takes)
        return arg_litn(opt->letter, opt->name, opt->required, OPT_MAX_VALUES, opt->help);
    return arg_strn(opt->letter, opt->name, opt->takes, opt->required, OPT_MAX_VALUES, opt->help);
}

static void take_row(struct opt *opt, const void *row)
{
    if (!opt->takes) {
        opt->count = ((const struct arg_lit *)row)->count;
        return;
    }

    const struct arg_str *strings = row;
    opt->count = strings->count;
    memcpy(opt->values, strings->sval, opt->count * sizeof *opt->values);
    opt->value = opt->count ? opt->values[0] : NULL;
}

/* Taken for a missing file, a key would be printed in the error, and so reach a log. */
static bool is_key_itself(const char *value)
{
    uint8_t key[KEY_BYTES];
    bool is_key = !key_parse(key, (const uint8_t *)value, strlen(value));

    sodium_memzero(key, sizeof key);
    return is_key && access(value, F_OK) != 0;
}

static void check_values(const struct opt *opt)
{
    const char *dashes = opt->name ? "--" : "", *name = opt->name ? opt->name : opt->takes;

    if (opt->required && opt->count == 0)
        REFUSE("%s%s is required", dashes, name);
    if (!opt->takes)
        return;
    if (opt->count > 1 && !opt->repeats)
        REFUSE("%s%s is given %d times, but only one is taken", dashes, name, opt->count);
    for (int i = 0; i < opt->count; i++) {
        if (opt->values[i][0] == '\0')
            REFUSE("%s%s is given an empty value", dashes, name);
        if (is_key_itself(opt->values[i]))
            REFUSE("%s%s is given a key itself, which other users can see; put keys in files",
                   dashes, name);
    }
}

static void print_help(struct opt *const opts[], void **table, const char *about,
                       const char *example)
{
    printf("Usage: %s %s", program_name, command_name);
    for (; *opts; opts++) {
        if (!(*opts)->name)
            printf((*opts)->required ? " %s" : " [%s]", (*opts)->takes);
        else if ((*opts)->required)
            printf(" --%s %s", (*opts)->name, (*opts)->takes);
    }
    printf(" [OPTION]...\n\n%s\n\n", about);
    arg_print_glossary_gnu(stdout, table);
    printf("Example:\n  %s\n", example);
}

void options_parse(int argc, char **argv, struct opt *const opts[], const char *about,
                   const char *example)
{
    struct opt help = {.letter = "h", .name = "help", .help = "print this help"};
    struct opt *all[MAX_OPTS + 2] = {0};
    void *table[MAX_OPTS + 2];
    size_t count = 0;

    for (; opts[count]; count++) {
        assert(count < MAX_OPTS);
        all[count] = opts[count];
    }
    all[count++] = &help;
    check_words(argc, argv, all);

    for (size_t i = 0; i < count; i++)
        table[i] = make_row(all[i]);
    table[count] = arg_end(1);
    if (arg_nullcheck(table) != 0)
        exit(fail("out of memory"));
    bool parsed = arg_parse(argc, argv, table) == 0;
    for (size_t i = 0; i < count; i++)
        take_row(all[i], table[i]);
    if (help.count)
        print_help(all, table, about, example);
    arg_freetable(table, count + 1);

    if (help.count)
        exit(program_finish(STATUS_DONE));
    for (size_t i = 0; i < count; i++)
        check_values(all[i]);
    if (!parsed)
        REFUSE("too many arguments");
}

unsigned long long option_number(const struct opt *opt, unsigned long long min,
                                 unsigned long long max, unsigned long long fallback)
{
    char *end;

    if (!opt->value)
        return fallback;
    errno = 0;
    unsigned long long number = strtoull(opt->value, &end, 10);
    if (!isdigit((unsigned char)opt->value[0]) || *end || errno || number < min || number > max)
        REFUSE("--%s is '%s', but must be a whole number from %llu to %llu", opt->name, opt->value,
               min, max);
    return number;
}

const nhkex_scheme *option_scheme(const char *name)
{
    const nhkex_scheme *scheme = nhkex_scheme_find(name);

    if (!scheme)
        REFUSE("unknown scheme '%s' ('nhkex schemes' lists them)", name);
    return scheme;
}
