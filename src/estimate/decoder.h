/* How much error one key bit survives, and how much of that compression takes. */
#ifndef NHKEX_ESTIMATE_DECODER_H
#define NHKEX_ESTIMATE_DECODER_H

#include "estimate/params.h"

#define EST_KEY_BITS 256
/* A key bit's error is two products in the ring, each a sum of 256 products of d coefficients. */
#define EST_TERMS 512

struct est_decoder {
    unsigned d;    /* coefficients per key bit */
    double margin; /* the L1 norm that can flip a bit, less the worst rounding error of all d */
    uint32_t q;
    int64_t worst_rounding;
    /* Each level of compression has a run of rounding errors. Either end takes at most two
     * values, so there are four kinds of run. */
    struct est_run {
        int64_t low, high;
        unsigned count;
    } runs[4];
    unsigned run_count;
};

/* est_has_decoder(params) must hold. */
struct est_decoder est_decoder_of(const struct est_params *params);

/* ln E[exp(x (z - worst_rounding))], for the rounding error z of a uniform coefficient or for its
 * negative, whichever gives more. x > 0. */
double est_log_rounding_mean(const struct est_decoder *decoder, double x);

#endif
