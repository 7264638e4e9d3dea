#include "cli/estimate.h"

#include <math.h>
#include <stdio.h>

static void heading(const struct estimate *estimate)
{
    const struct est_params *params = &estimate->params;

    if (estimate->name)
        printf("%s: ", estimate->name);
    printf("n = %u, q = %u, ", estimate->lwe.n, estimate->lwe.q);
    if (params->ks)
        printf("ks = %u, ke = %u", params->ks, params->ke);
    else
        printf("sigma = %g", estimate->lwe.error_sigma);
    if (params->t)
        printf(", encryption with t = %u", params->t);
    else if (estimate->has_decoder)
        fputs(", reconciliation", stdout);
    putchar('\n');
}

static void security_heading(enum est_model model)
{
    printf("Security: core-SVP hardness in bits, %s model\n", est_model_name(model));
    printf("  %-8s %6s %6s %10s %10s %10s\n", "attack", "m", "b", "classical", "quantum",
           "plausible");
}

static void costs(const double bits[EST_SIEVES])
{
    for (enum est_sieve sieve = 0; sieve < EST_SIEVES; sieve++)
        printf(" %10.9g", floor(bits[sieve]));
    putchar('\n');
}

static void attacks(const struct est_security *security)
{
    for (enum est_attack_kind kind = 0; kind < EST_ATTACKS; kind++) {
        const struct est_attack *attack = &security->attacks[kind];

        printf("  %-8s ", est_attack_name(kind));
        if (attack->b == 0) {
            puts("fails at every block size");
            continue;
        }
        printf("%6u %6u", attack->m, attack->b);
        costs(attack->bits);
    }
}

static void security_notes(enum est_model model)
{
    puts("  m samples and block size b are those of the quantum optimum.");
    if (model != EST_CORRECTED)
        puts("  The formulas of March 2016 overrate the dual attack.");
    if (model == EST_MARCH)
        puts("  As in the paper, the scan of b stops before the dual attack's minimum.");
    puts("  Hybrid and combinatorial attacks, which matter most for the narrowest secrets,\n"
         "  are outside the model.");
}

static void security(const struct est_security *security, enum est_model model)
{
    security_heading(model);
    attacks(security);
    printf("  %-22s", "the cheaper one");
    costs(security->bits);
    if (security->attacks[EST_DUAL].b == EST_MIN_BLOCK ||
        security->attacks[EST_PRIMAL].b == EST_MIN_BLOCK)
        printf("  Broken: b = %d is the least that the model covers.\n", EST_MIN_BLOCK);
    security_notes(model);
}

static void two_step(const char *label, const struct est_two_step *result)
{
    printf("  %-26s 2^%.2f  (V = %.0f, tau = %.1f)\n", label, result->bound, result->v,
           result->tau);
    if (result->norm >= result->margin)
        printf("    unsound: it allows errors of norm %.0f, but the decoder only %.0f\n",
               result->norm, result->margin);
}

static void failure(const struct estimate *estimate)
{
    puts("Failure probability");
    if (estimate->params.ks == 0) {
        puts("  not computed: it needs --ks and --ke");
        return;
    }
    if (!estimate->has_decoder) {
        puts("  not computed: it needs n = 512 or 1024, or n = 256 with --t");
        return;
    }
    if (!estimate->failure.possible) {
        puts("  zero: even the worst noise decodes");
        return;
    }
    printf("  %-26s 2^%.2f%s\n", "tight bound (Chernoff)", estimate->failure.bound,
           estimate->failure.bound < 0 ? "" : "  (no bound: expect different keys)");
    printf("  %-26s 2^%.2f  (a saddle-point estimate)\n", "exact tail", estimate->failure.tail);
    if (estimate->has_best)
        two_step("two-step bound, at best", &estimate->best);
    if (estimate->has_published)
        two_step("two-step, as published", &estimate->published);
}

static void renyi(const struct estimate *estimate)
{
    printf("Noise: Renyi divergence of order %u from the rounded Gaussian\n",
           estimate->renyi_order);
    printf("  %-26s %.7f\n", "one secret sample", estimate->renyi_secret);
    printf("  %-26s %.7f\n", "one error sample", estimate->renyi_error);
    printf("  %-26s 2^%.2f", "all 5n samples", estimate->renyi_loss_log2);
    if (estimate->renyi_loss_log2 < 64)
        printf(" = %.5g\n", exp2(estimate->renyi_loss_log2));
    else
        puts("  (too large to say much)");
}

static void one(const struct estimate *estimate, enum est_model model)
{
    heading(estimate);
    putchar('\n');
    failure(estimate);
    putchar('\n');
    security(&estimate->security, model);
    if (estimate->params.ks == 0)
        return;
    putchar('\n');
    renyi(estimate);
    printf("\nMessages\n  %-26s %zu bytes\n", "offer", estimate->offer_bytes);
    if (estimate->has_decoder)
        printf("  %-26s %zu bytes\n", "reply", estimate->reply_bytes);
}

static void table(const struct estimate *rows, size_t count, enum est_model model)
{
    security_heading(model);
    for (size_t i = 0; i < count; i++) {
        heading(&rows[i]);
        attacks(&rows[i].security);
    }
    putchar('\n');
    security_notes(model);
}

static void search_row(const struct est_candidate *row)
{
    printf("%5u %4u %4u %6zu %6zu ", row->params.t, row->params.ks, row->params.ke,
           est_offer_bytes(&row->params), est_reply_bytes(&row->params));
    if (row->failure.possible)
        printf("%11.2f %11.2f", row->failure.bound, row->failure.tail);
    else
        printf("%11s %11s", "never", "never");
    costs(row->security.bits);
}

static void search(const struct est_goal *goal, const struct est_candidate *found, size_t count)
{
    printf("n = %u, q = %u, failure bound at most 2^%.0f, %s model\n\n", goal->n, goal->q,
           goal->failure, est_model_name(goal->model));
    if (count == 0) {
        puts("No noise and compression meet this bound: raise --q, or lower --failure-bits.");
        return;
    }
    printf("%5s %4s %4s %6s %6s %11s %11s %10s %10s %10s\n", "t", "ks", "ke", "offer", "reply",
           "log2 bound", "log2 tail", "classical", "quantum", "plausible");
    for (size_t i = 0; i < count; i++)
        search_row(&found[i]);
    printf("\nFor each t up to %d: the most secure noise with ks = ke, and with ks < ke <= %d.\n"
           "Sets that gain no quantum bit over one above are left out.\n"
           "Hybrid and combinatorial attacks, which matter most for ks = 1, are outside the "
           "model.\n",
           1 << EST_SEARCH_MAX_LOG_T, EST_SEARCH_MAX_K);
}

const struct estimate_printer estimate_text = {one, table, search};
