#include "cli/commands.h"
#include "estimate/failure.h"
#include "estimate/security.h"
#include "os/json.h"
#include "os/message.h"
#include "os/options.h"

#include <math.h>
#include <string.h>

/* The groups, in the order in which they are listed. */
static const struct group {
    enum nh_advice advice;
    const char *name, *heading;
} groups[] = {
    {NH_RECOMMENDED, "recommended",
     "Choose one of these, unless a standard is required (newhope is the default)"},
    {NH_STANDARD, "standard", "Where the standard is required: ML-KEM, of FIPS 203"},
    {NH_INTEROP, "interop", "Sound, and there to talk to other implementations"},
    {NH_LEGACY, "legacy", "Only to talk to old code"},
    {NH_OWN_FORMAT, "own-format", "A wire format of our own: nothing else talks to these"},
};

#define GROUP_COUNT (sizeof groups / sizeof *groups)

static const char *advice_name(enum nh_advice advice)
{
    for (size_t i = 0; i < GROUP_COUNT; i++)
        if (groups[i].advice == advice)
            return groups[i].name;
    return NULL;
}

struct figures {
    struct est_params params;
    double classical, quantum, failure;
};

static struct figures figures_of(const nhkex_scheme *scheme)
{
    const struct est_params params = est_params_of(scheme);
    const struct est_security security = est_security_of(est_lwe_of(&params), EST_CORRECTED);

    return (struct figures){params, floor(security.bits[EST_CLASSICAL]),
                            floor(security.bits[EST_QUANTUM]), est_failure_of(&params).bound};
}

static void print_object(struct json *json, const nhkex_scheme *scheme)
{
    const struct figures figures = figures_of(scheme);

    json_object(json, NULL);
    json_string(json, "name", scheme->name);
    json_integer(json, "offer_bytes", (int64_t)nhkex_offer_bytes(scheme));
    json_integer(json, "reply_bytes", (int64_t)nhkex_reply_bytes(scheme));
    json_integer(json, "n", scheme->n);
    json_integer(json, "rank", scheme->rank);
    json_integer(json, "q", scheme->q);
    json_integer(json, "ks", scheme->ks);
    json_integer(json, "ke", scheme->ke);
    json_number(json, "t", figures.params.t ? (double)figures.params.t : NAN);
    json_number(json, "du", scheme->du ? (double)scheme->du : NAN);
    json_number(json, "classical_bits", figures.classical);
    json_number(json, "quantum_bits", figures.quantum);
    json_number(json, "failure_log2", round(figures.failure * 1000) / 1000);
    json_string(json, "advice", advice_name(scheme->advice));
    json_string(json, "talks_to", scheme->talks_to);
    json_end(json);
}

static void print_json(void)
{
    struct json json = {.out = stdout};

    json_array(&json, NULL);
    for (size_t i = 0; nhkex_scheme_at(i); i++)
        print_object(&json, nhkex_scheme_at(i));
    json_end(&json);
}

static void print_row(const nhkex_scheme *scheme)
{
    const struct figures figures = figures_of(scheme);

    printf("  %-17s %6zu %6zu   %3.0f/%3.0f    2^%.1f\n", scheme->name, nhkex_offer_bytes(scheme),
           nhkex_reply_bytes(scheme), figures.classical, figures.quantum, figures.failure);
}

static void print_group(const struct group *group)
{
    const nhkex_scheme *scheme;
    size_t count = 0;

    for (size_t i = 0; (scheme = nhkex_scheme_at(i)); i++) {
        if (scheme->advice != group->advice)
            continue;
        if (count++ == 0)
            printf("\n%s:\n", group->heading);
        print_row(scheme);
    }
}

/* Breaks the text between words, so that it stays in its column. */
static void print_peers(const nhkex_scheme *scheme)
{
    enum { WIDTH = 60 };
    const char *name = scheme->name, *text = scheme->talks_to, *space;

    while (strlen(text) > WIDTH && (space = memrchr(text, ' ', WIDTH + 1))) {
        printf("  %-17s %.*s\n", name, (int)(space - text), text);
        name = "";
        text = space + 1;
    }
    printf("  %-17s %s\n", name, text);
}

static void print_text(void)
{
    const nhkex_scheme *scheme;

    printf("  %-17s %6s %6s   %-10s %s\n", "scheme", "offer", "reply", "security", "failure");
    for (size_t i = 0; i < GROUP_COUNT; i++)
        print_group(&groups[i]);

    puts("\nWith --raw, these talk to:");
    for (size_t i = 0; (scheme = nhkex_scheme_at(i)); i++)
        if (scheme->advice != NH_OWN_FORMAT)
            print_peers(scheme);

    puts("\nSizes are in bytes. Security is classical/quantum core-SVP hardness in bits.\n"
         "Failure bounds the chance of two different keys; `nhkex estimate` says more.\n"
         "A scheme with 512 in its name, or jarjar, is accepted only if --scheme names it.\n"
         "NewHope's authors advise against jarjar, which their paper gives for comparison.");
}

int cmd_schemes(int argc, char **argv)
{
    struct opt json = {.name = "json", .help = "print JSON"};

    options_parse(argc, argv, (struct opt *[]){&json, NULL},
                  "Lists the schemes: which to choose, their sizes, security and failure bounds,\n"
                  "and what each talks to.",
                  "nhkex schemes");
    if (json.count)
        print_json();
    else
        print_text();
    return STATUS_DONE;
}
