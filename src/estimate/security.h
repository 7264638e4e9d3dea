/* Core-SVP hardness: the cost of one call to a sieve in BKZ's block dimension. */
#ifndef NHKEX_ESTIMATE_SECURITY_H
#define NHKEX_ESTIMATE_SECURITY_H

#include "estimate/params.h"

#define EST_MIN_BLOCK 50 /* the formula for BKZ's quality holds from here */

enum est_model {
    EST_CORRECTED,  /* the authors' script of June 2016, kept for the NIST submission */
    EST_MARCH,      /* behind Table 1 of the March 2016 paper, with its slip in the scan of b */
    EST_MARCH_FULL, /* the same formulas, at their true minimum */
    EST_MODELS,
};

enum est_sieve { EST_CLASSICAL, EST_QUANTUM, EST_PLAUSIBLE, EST_SIEVES };
enum est_attack_kind { EST_PRIMAL, EST_DUAL, EST_ATTACKS };

struct est_lwe {
    unsigned n;
    uint32_t q;
    double secret_sigma, error_sigma;
};

struct est_attack {
    unsigned b, m;           /* block size and samples of the quantum optimum; 0 if none works */
    double bits[EST_SIEVES]; /* log2 of the cost; infinite only for a primal attack with b = 0 */
};

struct est_security {
    struct est_attack attacks[EST_ATTACKS];
    double bits[EST_SIEVES]; /* the cheaper attack's */
};

const char *est_model_name(enum est_model model);
const char *est_attack_name(enum est_attack_kind kind);

struct est_lwe est_lwe_of(const struct est_params *params);
struct est_security est_security_of(struct est_lwe lwe, enum est_model model);

#endif
