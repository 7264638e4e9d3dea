/* The best noise for each compression, under a limit on the failure bound. */
#ifndef NHKEX_ESTIMATE_SEARCH_H
#define NHKEX_ESTIMATE_SEARCH_H

#include "estimate/failure.h"
#include "estimate/security.h"

#define EST_SEARCH_MAX_K 32
#define EST_SEARCH_MAX_LOG_T 8
#define EST_SEARCH_MAX_RESULTS (2 * EST_SEARCH_MAX_LOG_T)

struct est_goal {
    unsigned n; /* 256, 512 or 1024 */
    uint32_t q;
    double failure; /* log2 */
    enum est_model model;
};

struct est_candidate {
    struct est_params params;
    struct est_failure failure;
    struct est_security security;
};

/* Lists, by growing t, the most secure set with ks = ke and then the most secure with ks < ke.
 * The first is left out unless it beats all smaller ones with ks = ke, and the second unless it
 * beats all before it. Returns their number. */
size_t est_search(const struct est_goal *goal,
                  struct est_candidate results[EST_SEARCH_MAX_RESULTS]);

#endif
