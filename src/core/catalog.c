/* Every scheme, and the ways to look one up. */
#include "core/scheme.h"

#include <string.h>

#define MODULE(rank_, n_, q_, levels_, zeta_)                                                      \
    .rank = (rank_), .n = (n_), .q = (q_), .reciprocal = (uint32_t)((1ULL << 32) / (q_)),          \
    .levels = (levels_), .zeta = (zeta_)
#define RING(n, q, levels, zeta) MODULE(1, n, q, levels, zeta)
#define RING_512 RING(512, 12289, 9, 10968)
#define RING_1024 RING(1024, 12289, 10, 7)

#define HINTED(k, parse_)                                                                          \
    .construction = &nh_reconciled, .ks = (k), .ke = (k), .log_t = 2, .parse = (parse_)

#define NIST(id_, n, kind)                                                                         \
    {                                                                                              \
        "newhope" #n "-" #kind, "the NIST round-2 code, version 1.1",                              \
            .id = (id_), RING_##n, .construction = &nh_nist_##kind, .ks = 8, .ke = 8, .log_t = 3,  \
            .parse = NH_PARSE_BLOCKS, .advice = NH_INTEROP                                         \
    }

#define COMPACT(id_, n, q, levels, zeta, ks_, ke_, log_t_)                                         \
    {                                                                                              \
        "compact" #n "-" #q, "nhkex only",                                                         \
            .id = (id_), RING(n, q, levels, zeta), .construction = &nh_compact,                    \
            .reversed_wire = true, .compact_decoder = true, .ks = (ks_), .ke = (ke_),              \
            .log_t = (log_t_), .parse = NH_PARSE_BLOCKS, .advice = NH_OWN_FORMAT                   \
    }

#define MLKEM(id_, dimension, eta1, du_, dv)                                                       \
    {                                                                                              \
        "mlkem" #dimension, "any implementation of FIPS 203",                                      \
            .id = (id_), MODULE((dimension) / 256, 256, 3329, 7, 17), .construction = &nh_mlkem,   \
            .ks = (eta1), .ke = 2, .du = (du_), .log_t = (dv), .advice = NH_STANDARD               \
    }

/* clang-format off */
#define COMPACT_SETS(id, n)                                                                        \
    /*            n  q     levels zeta ks ke log_t */                                              \
    COMPACT((id),     n, 7681, 8,  62, 5, 5, 2),                                                   \
    COMPACT((id) + 1, n, 3329, 7,  17, 2, 2, 2),                                                   \
    COMPACT((id) + 2, n, 2017, 4, 227, 2, 2, 3),                                                   \
    COMPACT((id) + 3, n, 1601, 5,  13, 1, 3, 3),                                                   \
    COMPACT((id) + 4, n, 1409, 6,  21, 1, 2, 3),                                                   \
    COMPACT((id) + 5, n,  769, 7,   7, 1, 1, 5)

static const nhkex_scheme schemes[NH_SCHEME_COUNT] = {
    {"newhope", "the USENIX 2016 code, Bouncy Castle, Yawning Angel's Go package",
     .id = 1, RING_1024, HINTED(16, NH_PARSE_WORDS), .advice = NH_RECOMMENDED},
    {"newhope-simple", "Yawning Angel's Go package",
     .id = 2, RING_1024, .construction = &nh_simple, .ks = 16, .ke = 16, .log_t = 3,
     .parse = NH_PARSE_WORDS, .advice = NH_RECOMMENDED},
    {"newhope-tor", "the USENIX 2016 torref code, Yawning Angel's Go package",
     .id = 3, RING_1024, HINTED(16, NH_PARSE_TOR), .advice = NH_INTEROP},
    {"newhope-201603", "the authors' code of March 2016",
     .id = 4, RING_1024, HINTED(16, NH_PARSE_14_BIT), .advice = NH_LEGACY, .bare_seed = true},
    {"newhope-201512", "the authors' code of 2015",
     .id = 5, RING_1024, HINTED(12, NH_PARSE_14_BIT), .advice = NH_LEGACY, .bare_seed = true,
     .wide = true},
    {"newhope-201511", "the authors' code of 2015",
     .id = 6, RING_1024, HINTED(8, NH_PARSE_14_BIT), .advice = NH_LEGACY, .bare_seed = true,
     .wide = true},
    {"jarjar", "nhkex only",
     .id = 7, RING_512, HINTED(24, NH_PARSE_WORDS), .advice = NH_OWN_FORMAT},
    NIST(8, 512, cpa),
    NIST(9, 1024, cpa),
    NIST(10, 512, cca),
    NIST(11, 1024, cca),
    COMPACT_SETS(16, 512),
    COMPACT_SETS(22, 1024),
    /*            eta1 du dv */
    MLKEM(32,  512, 3, 10, 4),
    MLKEM(33,  768, 2, 10, 4),
    MLKEM(34, 1024, 2, 11, 5),
};
/* clang-format on */

const nhkex_scheme *nhkex_scheme_at(size_t index)
{
    return index < NH_SCHEME_COUNT ? &schemes[index] : NULL;
}

const nhkex_scheme *nhkex_scheme_find(const char *name)
{
    for (size_t i = 0; name && i < NH_SCHEME_COUNT; i++)
        if (strcmp(schemes[i].name, name) == 0)
            return &schemes[i];
    return NULL;
}

const nhkex_scheme *nh_scheme_by_id(unsigned id)
{
    for (size_t i = 0; i < NH_SCHEME_COUNT; i++)
        if (schemes[i].id == id)
            return &schemes[i];
    return NULL;
}
