/* The centred binomial law on [-k, k], for 1 <= k <= EST_MAX_K. */
#ifndef NHKEX_ESTIMATE_NOISE_H
#define NHKEX_ESTIMATE_NOISE_H

#include "estimate/params.h"

/* The Renyi divergence of that order (> 1) from the rounded Gaussian of the same variance. */
double est_renyi(unsigned k, unsigned order);

/* log2 of the divergence over all the samples of one exchange. */
double est_renyi_loss_log2(const struct est_params *params, unsigned order);

/* For s and e in Z[X]/(X^d + 1), the coefficients of s*e add up to <w, e>, where each of the d
 * weights w is a signed sum of the coefficients of s. Other signs than all plus give the same law.
 * Returns ln E[F(w_1) ... F(w_d)] over a binomial s, for d = 1, 2 or 4 and an even F.
 * log_f(w, context) is ln F(w); it must not fall by more than a few hundred as w grows. */
double est_log_weight_mean(unsigned d, unsigned k, double (*log_f)(int w, const void *context),
                           const void *context);

#endif
