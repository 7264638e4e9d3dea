/* A figure that does not apply is null. Costs are rounded down, as in the papers. */
#include "cli/estimate.h"

#include "os/json.h"

#include <math.h>

/* Every member but an object's first. */
static void number(const char *name, bool known, double value)
{
    printf(", \"%s\": ", name);
    if (known)
        printf("%.12g", value);
    else
        fputs("null", stdout);
}

static void log2_figure(const char *name, bool known, double value)
{
    number(name, known, round(value * 1000) / 1000);
}

static void costs(const double bits[EST_SIEVES])
{
    static const char *const names[] = {"classical_bits", "quantum_bits", "plausible_bits"};

    for (enum est_sieve sieve = 0; sieve < EST_SIEVES; sieve++)
        number(names[sieve], isfinite(bits[sieve]), floor(bits[sieve]));
}

static void security(const struct est_security *security)
{
    costs(security->bits);
    for (enum est_attack_kind kind = 0; kind < EST_ATTACKS; kind++) {
        const struct est_attack *attack = &security->attacks[kind];

        printf(", \"%s\": ", est_attack_name(kind));
        if (attack->b == 0) {
            fputs("null", stdout);
            continue;
        }
        printf("{\"m\": %u, \"b\": %u", attack->m, attack->b);
        costs(attack->bits);
        putchar('}');
    }
}

static void noise(const struct est_params *params)
{
    number("ks", params->ks, params->ks);
    number("ke", params->ke, params->ke);
    number("t", params->t, params->t);
}

static void failure(bool known, const struct est_failure *failure)
{
    log2_figure("failure_log2", known, failure->bound);
    log2_figure("tail_log2", known, failure->tail);
    printf(", \"can_fail\": %s", !known ? "null" : failure->possible ? "true" : "false");
}

static void two_step(const char *name, bool known, const struct est_two_step *result)
{
    if (!known) {
        number(name, false, 0);
        return;
    }
    printf(", \"%s\": {\"sound\": %s", name, result->norm < result->margin ? "true" : "false");
    log2_figure("failure_log2", true, result->bound);
    log2_figure("first_step_log2", true, result->first_step);
    number("v", true, result->v);
    number("tau", true, result->tau);
    number("norm", true, result->norm);
    number("margin", true, result->margin);
    putchar('}');
}

static void renyi(const struct estimate *estimate)
{
    if (estimate->params.ks == 0) {
        number("renyi", false, 0);
        return;
    }
    printf(", \"renyi\": {\"order\": %u", estimate->renyi_order);
    number("secret", true, estimate->renyi_secret);
    number("error", true, estimate->renyi_error);
    number("loss_log2", true, estimate->renyi_loss_log2);
    putchar('}');
}

static void open_estimate(const struct estimate *estimate)
{
    fputs("{\"name\": ", stdout);
    json_string(stdout, estimate->name);
    number("n", true, estimate->lwe.n);
    number("q", true, estimate->lwe.q);
    number("sigma", true, estimate->lwe.error_sigma);
    security(&estimate->security);
}

static void one(const struct estimate *estimate, enum est_model model)
{
    open_estimate(estimate);
    printf(", \"model\": \"%s\"", est_model_name(model));
    noise(&estimate->params);
    number("offer_bytes", estimate->offer_bytes, (double)estimate->offer_bytes);
    number("reply_bytes", estimate->reply_bytes, (double)estimate->reply_bytes);
    failure(estimate->has_decoder, &estimate->failure);
    two_step("two_step", estimate->has_best, &estimate->best);
    two_step("two_step_published", estimate->has_published, &estimate->published);
    renyi(estimate);
    puts("}");
}

static void table(const struct estimate *rows, size_t count, enum est_model model)
{
    printf("{\"model\": \"%s\", \"rows\": [", est_model_name(model));
    for (size_t i = 0; i < count; i++) {
        fputs(i ? ",\n  " : "\n  ", stdout);
        open_estimate(&rows[i]);
        putchar('}');
    }
    puts("\n]}");
}

static void search(const struct est_goal *goal, const struct est_candidate *found, size_t count)
{
    printf("{\"model\": \"%s\"", est_model_name(goal->model));
    number("n", true, goal->n);
    number("q", true, goal->q);
    number("target_log2", true, goal->failure);
    fputs(", \"rows\": [", stdout);
    for (size_t i = 0; i < count; i++) {
        const struct est_params *params = &found[i].params;

        printf("%s\n  {\"offer_bytes\": %zu, \"reply_bytes\": %zu", i ? "," : "",
               est_offer_bytes(params), est_reply_bytes(params));
        noise(params);
        failure(true, &found[i].failure);
        security(&found[i].security);
        putchar('}');
    }
    puts("\n]}");
}

const struct estimate_printer estimate_json = {one, table, search};
