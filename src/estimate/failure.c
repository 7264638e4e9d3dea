#include "estimate/failure.h"

#include "estimate/decoder.h"
#include "estimate/noise.h"
#include "estimate/numeric.h"

#include <math.h>

struct model {
    unsigned ks, ke;
    struct est_decoder decoder;
};

struct tilted_error {
    double x;
    unsigned k;
};

/* ln E[exp(x w e)] for a binomial e, which is 2k ln cosh(x w / 2). */
static double log_error_mean(int w, const void *context)
{
    const struct tilted_error *error = context;
    double y = error->x * w;

    return error->k * (y + 2 * log1p(expm1(-y) / 2));
}

/* ln of Chernoff's bound, at any x > 0, for one key bit and one vector of signs. */
static double exponent(double x, const void *context)
{
    const struct model *model = context;
    const struct est_decoder *decoder = &model->decoder;
    const struct tilted_error error = {x, model->ke};

    return EST_TERMS * est_log_weight_mean(decoder->d, model->ks, log_error_mean, &error) +
           decoder->d * (log_error_mean(1, &error) + est_log_rounding_mean(decoder, x)) -
           x * decoder->margin;
}

static double worst_noise(const struct model *model)
{
    unsigned d = model->decoder.d;
    /* A secret of all ks has the weights (1), (2, 0) or (4, 2, 0, -2) times ks. */
    double weights = (d == 4 ? 8.0 : d) * model->ks;

    return (EST_TERMS * weights + d) * model->ke;
}

struct est_failure est_failure_of(const struct est_params *params)
{
    const struct model model = {params->ks, params->ke, est_decoder_of(params)};
    /* Below 0.01 / q the exponent is above -0.01; beyond 20 only the worst noise still counts. */
    double x = est_minimise(exponent, &model, 0.01 / params->q, 20);
    double least = exponent(x, &model);
    /* The union over the key bits and the 2^d vectors of signs. */
    double bound = log2(EST_KEY_BITS) + model.decoder.d + least / M_LN2;
    double step = x / 100;
    double variance =
        (exponent(x + step, &model) - 2 * least + exponent(x - step, &model)) / (step * step);
    double gain = -expm1(-x) * sqrt(2 * M_PI * fmax(variance, 0));

    return (struct est_failure){
        .bound = fmin(bound, 0),
        .tail = fmin(bound - log2(fmax(gain, 1)), 0),
        .possible = worst_noise(&model) >= model.decoder.margin,
    };
}
