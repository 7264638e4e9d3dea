#include "estimate/numeric.h"

#include <math.h>

/* The last bracket is 10^-5 of the first, and f is flat to first order inside it. */
#define GOLDEN_STEPS 24

double est_log_add(double a, double b)
{
    return fmax(a, b) + log1p(exp(-fabs(a - b)));
}

/* Golden-section search on ln x. It keeps one end, `near`, and the best point so far. */
double est_minimise(double (*f)(double x, const void *context), const void *context, double low,
                    double high)
{
    const double shorter = (3 - sqrt(5)) / 2;
    double near = log(low);
    double far = log(high);
    double best = near + shorter * (far - near);
    double least = f(exp(best), context);

    for (int step = 0; step < GOLDEN_STEPS; step++) {
        double probe = best + shorter * (far - best);
        double value = f(exp(probe), context);

        if (value < least) {
            near = best;
            best = probe;
            least = value;
        } else {
            far = near;
            near = probe;
        }
    }
    return exp(best);
}
