/* The probability that two honest sides get different keys, after Plantard, Sipasseuth, Susilo
 * and Zucca. Figures are log2, finite, and at most 0. */
#ifndef NHKEX_ESTIMATE_FAILURE_H
#define NHKEX_ESTIMATE_FAILURE_H

#include "estimate/params.h"

struct est_failure {
    double bound;  /* Chernoff's */
    double tail;   /* the saddle-point value of the same tail: an estimate, not a bound */
    bool possible; /* false if even the worst noise decodes; then any figure is a true bound */
};

/* est_has_decoder(params) must hold. */
struct est_failure est_failure_of(const struct est_params *params);

#endif
