#include "estimate/decoder.h"

#include <math.h>

static void count_run(struct est_decoder *decoder, int64_t low, int64_t high)
{
    unsigned i = 0;

    while (i < decoder->run_count && (decoder->runs[i].low != low || decoder->runs[i].high != high))
        i++;
    if (i == decoder->run_count)
        decoder->runs[decoder->run_count++] = (struct est_run){low, high, 0};
    decoder->runs[i].count++;
    if (high > decoder->worst_rounding)
        decoder->worst_rounding = high;
    if (-low > decoder->worst_rounding)
        decoder->worst_rounding = -low;
}

/* The least c that compresses to this level or above: (c t + (q - 1) / 2) / q >= level. */
static int64_t level_start(int64_t level, int64_t q, int64_t t)
{
    return (level * q - (q - 1) / 2 + t - 1) / t;
}

struct est_decoder est_decoder_of(const struct est_params *params)
{
    struct est_decoder decoder = {.d = params->n / EST_KEY_BITS, .q = params->q};
    const int64_t q = params->q;
    const int64_t t = params->t;
    const int64_t half = (q - 1) / 2;

    if (t == 0) {
        /* 3q/4 for d = 4 and 3q/8 for d = 2 is what a hint of two bits leaves of the cell. */
        decoder.margin = ceil(3.0 * decoder.d * params->q / 16 - 2);
        return decoder;
    }
    /* Level t stands for level 0, whose run wraps around q. */
    for (int64_t level = 1; level <= t; level++) {
        int64_t restored = (level * q + t / 2) / t;
        int64_t first = level_start(level, q, t);
        int64_t last = level_start(level + 1, q, t) - 1;

        if (first <= last)
            count_run(&decoder, restored - last, restored - first);
    }
    decoder.margin = decoder.d * ((double)half / 2 - (double)decoder.worst_rounding);
    return decoder;
}

double est_log_rounding_mean(const struct est_decoder *decoder, double x)
{
    double up = 0;
    double down = 0;

    if (decoder->run_count == 0)
        return 0;
    for (unsigned i = 0; i < decoder->run_count; i++) {
        const struct est_run *run = &decoder->runs[i];
        double series = run->count * expm1(-x * (double)(run->high - run->low + 1)) / expm1(-x);

        up += series * exp(x * (double)(run->high - decoder->worst_rounding));
        down += series * exp(x * (double)(-run->low - decoder->worst_rounding));
    }
    return log(fmax(up, down) / decoder->q);
}
