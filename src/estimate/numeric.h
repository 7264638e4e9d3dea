/* Numerical tools that the estimators share. */
#ifndef NHKEX_ESTIMATE_NUMERIC_H
#define NHKEX_ESTIMATE_NUMERIC_H

/* ln(e^a + e^b), without overflow. One of the two may be -INFINITY. */
double est_log_add(double a, double b);

/* Where f, which falls and then rises on [low, high], is least. 0 < low < high. */
double est_minimise(double (*f)(double x, const void *context), const void *context, double low,
                    double high);

#endif
