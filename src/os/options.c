#include "os/options.h"

#include "channel/key.h"
#include "os/message.h"
#include "os/program.h"

#include ARGTABLE_HEADER
#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define MAX_OPTS 64
#define COLUMNS 80
#define HELP_COLUMN 27
#define EN_DASH "\xe2\x80\x93"
#define EM_DASH "\xe2\x80\x94"
#define REFUSE(...) notes_add(faults, NOTE_USAGE, __VA_ARGS__)

static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] != '\0';
}

/* `name` ends at a NUL or an equals sign. */
static const struct opt *find_name(struct opt *const opts[], const char *name)
{
    const size_t len = strcspn(name, "=");

    for (; *opts; opts++)
        if ((*opts)->name && strlen((*opts)->name) == len && !strncmp((*opts)->name, name, len))
            return *opts;
    return NULL;
}

static const struct opt *find_letter(struct opt *const opts[], char letter)
{
    while (*opts && !((*opts)->letter && (*opts)->letter[0] == letter))
        opts++;
    return *opts;
}

static bool refuse_hinted(struct notes *faults, const struct opt *opt)
{
    return REFUSE("unknown option --%s for %s: %s", opt->name, command_name, opt->hint);
}

static bool refuse_unknown(struct notes *faults, struct opt *const opts[], const char *name)
{
    const int len = (int)strcspn(name, "=");

    for (; *opts && len > 0; opts++) {
        const char *known = (*opts)->hint ? NULL : (*opts)->name;

        if (known && strncasecmp(known, name, len) == 0)
            return REFUSE("unknown option --%.*s (options are written in full, like --%s)", len,
                          name, known);
        if (known && strlen(known) > 1 && strncasecmp(known, name, strlen(known)) == 0)
            return REFUSE("unknown option --%.*s (is --%s meant?)", len, name, known);
    }
    return REFUSE("unknown option --%.*s", len, name);
}

/* `-state` would be read as `-s tate`, and an option with a word processor's dash as a file. */
static bool check_dashes(struct notes *faults, struct opt *const opts[], const char *word)
{
    const bool typeset = !strncmp(word, EN_DASH, 3) || !strncmp(word, EM_DASH, 3);
    const char *name = typeset ? word + 3 + (word[3] == '-') : word + 1;
    const struct opt *opt = typeset || is_option(word) ? find_name(opts, name) : NULL;

    if (opt && opt->hint)
        return refuse_hinted(faults, opt);
    if (opt && (typeset || strlen(opt->name) > 1))
        return REFUSE("'%.*s' must start with two plain hyphens: --%s", (int)strcspn(word, "="),
                      word, opt->name);
    if (typeset && access(word, F_OK) != 0)
        return REFUSE("'%.*s' starts with a long dash, but options start with plain hyphens",
                      (int)strcspn(word, "="), word);
    return true;
}

/* These two set `awaiting` to the option whose value is the next word, if there is one. */
static bool check_letters(struct notes *faults, struct opt *const opts[], const char *letters,
                          const struct opt **awaiting)
{
    for (; *letters; letters++) {
        const struct opt *opt = find_letter(opts, *letters);

        if (!opt)
            return REFUSE("unknown option -%c", *letters);
        if (opt->hint)
            return refuse_hinted(faults, opt);
        if (opt->takes && letters[1] == '=')
            return REFUSE("-%c takes no '='; write -%c VALUE or --%s=VALUE", *letters, *letters,
                          opt->name);
        if (opt->takes) {
            *awaiting = letters[1] ? NULL : opt;
            break;
        }
    }
    return true;
}

static bool check_name(struct notes *faults, struct opt *const opts[], const char *name,
                       const struct opt **awaiting)
{
    const char *end = strchrnul(name, '=');
    const struct opt *opt = find_name(opts, name);

    if (!opt)
        return refuse_unknown(faults, opts, name);
    if (opt->hint)
        return refuse_hinted(faults, opt);
    if (*end && !opt->takes)
        return REFUSE("--%s takes no value", opt->name);
    if (*end && !end[1])
        return REFUSE("--%s needs %s, but its value is empty", opt->name, opt->takes);
    *awaiting = opt->takes && !*end ? opt : NULL;
    return true;
}

/* A negative number is a value, for the caller to judge. */
static bool is_value(const char *word)
{
    return word && (!is_option(word) || isdigit((unsigned char)word[1]));
}

/* Returns how many words the first one and its value take, or 0 if it is at fault. */
static int check_word(struct notes *faults, struct opt *const opts[], char *const *words)
{
    const char *word = words[0];
    const struct opt *opt = NULL;

    if (!check_dashes(faults, opts, word))
        return 0;
    if (is_option(word) && !(word[1] == '-' ? check_name(faults, opts, word + 2, &opt)
                                            : check_letters(faults, opts, word + 1, &opt)))
        return 0;
    if (opt && !words[1])
        return REFUSE("--%s needs %s after it", opt->name, opt->takes);
    if (opt && !is_value(words[1]))
        return REFUSE("--%s needs %s, but the option %s follows it", opt->name, opt->takes,
                      words[1]);
    return opt ? 2 : 1;
}

/* Refuses what argtable would guess at, and copies the other words to `kept`. Returns their count.
 * The value of a refused option is left out too, or it would be a second fault. */
static int check_words(struct notes *faults, struct opt *const opts[], char **words, char **kept)
{
    int count = 0;

    kept[count++] = *words++;
    while (*words && strcmp(*words, "--") != 0) {
        int taken = check_word(faults, opts, words);

        if (taken == 0)
            words += 1 + is_value(words[1]);
        while (taken-- > 0)
            kept[count++] = *words++;
    }
    while (*words)
        kept[count++] = *words++;
    return count;
}

static void *make_row(const struct opt *opt, int most_values)
{
    if (!opt->takes)
        return arg_litn(opt->letter, opt->name, opt->required, INT_MAX, opt->help);
    return arg_strn(opt->letter, opt->name, opt->takes, opt->required, most_values, opt->help);
}

static void take_row(struct opt *opt, const void *row)
{
    if (!opt->takes) {
        opt->count = ((const struct arg_lit *)row)->count;
        return;
    }

    const struct arg_str *strings = row;
    opt->count = strings->count;
    opt->values = strings->sval;
    opt->value = opt->count ? opt->values[0] : NULL;
}

/* Taken for a missing file, a secret would be printed in the error, and so reach a log. */
static bool check_not_key(struct notes *faults, const char *dashes, const char *name,
                          const char *value)
{
    const uint8_t *text = (const uint8_t *)value;
    const size_t len = strlen(value);
    const enum key_kind kind = key_kind_of(text, len);
    const bool is_key = kind != KEY_SHARED || key_is_whole(text, len) ||
                        strncmp(value, "AGE-SECRET-KEY-", strlen("AGE-SECRET-KEY-")) == 0;

    if (!is_key || access(value, F_OK) == 0)
        return true;
    if (kind == KEY_PUBLIC)
        return REFUSE("%s%s is given a public key itself; save the line in a file, and give that",
                      dashes, name);
    return REFUSE("%s%s is given a key itself, which other users can see; put keys in files",
                  dashes, name);
}

static bool check_value(struct notes *faults, const struct opt *opt, const char *value)
{
    const char *dashes = opt->name ? "--" : "", *name = opt->name ? opt->name : opt->takes;

    if (value[0] == '\0')
        return REFUSE("%s%s is given an empty value", dashes, name);
    if (opt->any_text)
        return true;
    if (strncmp(value, "~/", 2) == 0 && access("~", F_OK) != 0)
        return REFUSE("%s%s is '%s', but a shell expands ~ only at the start of an unquoted word; "
                      "give the full path",
                      dashes, name, value);
    return check_not_key(faults, dashes, name, value);
}

/* A value at fault is taken out, so that no later message can quote it. */
static void check_values(struct notes *faults, struct opt *opt)
{
    const char *dashes = opt->name ? "--" : "", *name = opt->name ? opt->name : opt->takes;
    int kept = 0;

    if (opt->required && opt->count == 0)
        REFUSE("%s%s is required", dashes, name);
    if (!opt->takes)
        return;
    if (opt->count > 1 && !opt->repeats)
        REFUSE("%s%s is given %d times, but only one is taken", dashes, name, opt->count);
    for (int i = 0; i < opt->count; i++)
        if (check_value(faults, opt, opt->values[i]))
            opt->values[kept++] = opt->values[i];
    opt->count = kept;
    opt->value = kept ? opt->values[0] : NULL;
}

/* Prints words that are not to be parted, on a new line at `indent` if this one has no room. */
static void print_wrapped(int *column, int indent, const char *words, int len)
{
    if (*column + 1 + len > COLUMNS)
        *column = printf("\n%*s", indent - 1, "") - 1;
    *column += printf(" %.*s", len, words);
}

static void print_usage(struct opt *const opts[])
{
    int column = printf("Usage: %s %s", program_name, command_name);
    const int indent = column + 1;
    char words[COLUMNS];

    for (; *opts; opts++) {
        if (!(*opts)->name)
            snprintf(words, sizeof words, (*opts)->required ? "%s" : "[%s]", (*opts)->takes);
        else if ((*opts)->required)
            snprintf(words, sizeof words, "--%s %s", (*opts)->name, (*opts)->takes);
        else
            continue;
        print_wrapped(&column, indent, words, (int)strlen(words));
    }
    print_wrapped(&column, indent, "[OPTION]...", (int)strlen("[OPTION]..."));
}

/* argtable2's own glossary breaks lines in the middle of a word. */
static void print_option(const struct opt *opt)
{
    int column = opt->letter ? printf("  -%s, ", opt->letter) : printf(opt->name ? "      " : "  ");

    if (opt->name)
        column += printf("--%s%s", opt->name, opt->takes ? " " : "");
    column += printf("%s", opt->takes ? opt->takes : "");
    column =
        column + 2 > HELP_COLUMN ? COLUMNS : column + printf("%*s", HELP_COLUMN - 1 - column, "");
    for (const char *word = opt->help; *word; word += strspn(word, " \n")) {
        const int len = (int)strcspn(word, " \n");

        print_wrapped(&column, HELP_COLUMN, word, len);
        word += len;
    }
    putchar('\n');
}

static void print_help(struct opt *const opts[], const char *about, const char *example)
{
    print_usage(opts);
    printf("\n\n%s\n\n", about);
    for (; *opts; opts++)
        print_option(*opts);
    printf("\nExample:\n  %s\n", example);
}

void **options_read(struct notes *faults, int argc, char **argv, struct opt *const opts[],
                    const char *about, const char *example)
{
    void **table = calloc(MAX_OPTS + 3, sizeof *table);
    struct opt help = {.letter = "h", .name = "help", .help = "print this help"};
    struct opt *known[MAX_OPTS + 2] = {&help}, *real[MAX_OPTS + 2] = {0};
    char **words = calloc((size_t)argc + 1, sizeof *words);
    size_t count = 0;

    for (size_t i = 0; opts[i]; i++) {
        assert(i < MAX_OPTS);
        known[i + 1] = opts[i];
        if (!opts[i]->hint)
            real[count++] = opts[i];
    }
    real[count++] = &help;
    if (!table || !words)
        exit(fail("out of memory"));
    for (size_t i = 0; i < count; i++)
        table[i] = make_row(real[i], argc);
    table[count] = arg_end(1);
    if (arg_nullcheck(table) != 0)
        exit(fail("out of memory"));

    const bool parsed = arg_parse(check_words(faults, known, argv, words), words, table) == 0;

    free(words);
    for (size_t i = 0; i < count; i++)
        take_row(real[i], table[i]);
    if (help.count && !about)
        REFUSE("--help is not taken here");
    if (help.count && faults->count == 0) {
        print_help(real, about, example);
        exit(program_finish(STATUS_DONE));
    }
    for (size_t i = 0; i < count; i++)
        check_values(faults, real[i]);
    if (!parsed && faults->count == 0)
        REFUSE("too many arguments: %s takes only options, so a file's name must follow one",
               command_name);
    return table;
}

void options_free(void **table)
{
    arg_free(table);
    free(table);
}

void options_parse(int argc, char **argv, struct opt *const opts[], const char *about,
                   const char *example)
{
    static void **volatile table; /* kept to the end, since `values` points into it */
    struct notes faults = {0};

    table = options_read(&faults, argc, argv, opts, about, example);
    (void)table;
    notes_exit_on_fault(&faults);
}

unsigned long long option_read_number(struct notes *faults, const struct opt *opt,
                                      unsigned long long min, unsigned long long max,
                                      unsigned long long fallback)
{
    char *end;

    if (!opt->value)
        return fallback;
    errno = 0;
    unsigned long long number = strtoull(opt->value, &end, 10);
    if (isdigit((unsigned char)opt->value[0]) && !*end && !errno && number >= min && number <= max)
        return number;
    REFUSE("--%s is '%s', but must be a whole number from %llu to %llu", opt->name, opt->value, min,
           max);
    return fallback;
}

unsigned long long option_number(const struct opt *opt, unsigned long long min,
                                 unsigned long long max, unsigned long long fallback)
{
    struct notes faults = {0};
    const unsigned long long number = option_read_number(&faults, opt, min, max, fallback);

    notes_exit_on_fault(&faults);
    return number;
}

/* Whether two names have the same letters and digits, in any case. */
static bool is_spelling_of(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, " \t\r-_");
        b += strspn(b, " \t\r-_");
        if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return !*a && !*b;
    }
}

const nhkex_scheme *option_read_scheme(struct notes *faults, const char *name)
{
    const nhkex_scheme *scheme = nhkex_scheme_find(name);

    if (scheme)
        return scheme;
    for (size_t i = 0; (scheme = nhkex_scheme_at(i)); i++)
        if (is_spelling_of(name, nhkex_scheme_name(scheme)))
            break;
    if (scheme)
        REFUSE("unknown scheme '%s'; write %s", name, nhkex_scheme_name(scheme));
    else
        REFUSE("unknown scheme '%s' ('nhkex schemes' lists them)", name);
    return NULL;
}

const nhkex_scheme *option_scheme(const char *name)
{
    struct notes faults = {0};
    const nhkex_scheme *scheme = option_read_scheme(&faults, name);

    notes_exit_on_fault(&faults);
    return scheme;
}
