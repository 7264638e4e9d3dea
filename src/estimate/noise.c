#include "estimate/noise.h"

#include <math.h>
#include <stdlib.h>

#define SPAN (2 * EST_MAX_K + 1)

/* p[i] is the probability of i - k. The least is 4^-k, so products of two stay in range. */
static void binomial(double p[SPAN], int k)
{
    p[0] = ldexp(1, -2 * k);
    for (int i = 0; i < 2 * k; i++)
        p[i + 1] = p[i] * (2 * k - i) / (i + 1);
}

double est_renyi(unsigned k, unsigned order)
{
    double p[SPAN];
    double sum = 0;

    binomial(p, (int)k);
    for (unsigned i = 0; i <= 2 * k; i++) {
        double value = fabs((double)i - k);
        /* erfc, since the tails of erf would cancel. The deviation times sqrt 2 is sqrt k. */
        double gaussian = (erfc((value - 0.5) / sqrt(k)) - erfc((value + 0.5) / sqrt(k))) / 2;

        sum += p[i] * pow(p[i] / gaussian, order - 1);
    }
    return pow(sum, 1.0 / (order - 1));
}

double est_renyi_loss_log2(const struct est_params *params, unsigned order)
{
    /* An exchange draws two secrets and three errors. */
    return params->n *
           (2 * log2(est_renyi(params->ks, order)) + 3 * log2(est_renyi(params->ke, order)));
}

/* A sum of positive terms that are given as logarithms: its value is scaled * e^largest. */
struct log_sum {
    double largest, scaled;
};

/* Adds the term once for each of the signs that u and v can take. */
static void add_for_signs(struct log_sum *sum, double term, int u, int v)
{
    double count = (u ? 2 : 1) * (v ? 2 : 1);

    if (term > sum->largest) {
        sum->scaled = sum->scaled * exp(sum->largest - term) + count;
        sum->largest = term;
    } else {
        sum->scaled += count * exp(term - sum->largest);
    }
}

/* g[u][shift] = ln of the sum, over the pairs with a - b = u, of p(a) p(b) F(a + b + shift).
 * It is even in both indices. Each sum is scaled by its largest F, that of `top`. */
static void pair_sums(double g[SPAN][SPAN], int k, int max_shift, const double *p, const double *lf)
{
    double ratio[2 * SPAN] = {0};

    for (int top = 0; top <= 2 * k + max_shift; top++) {
        for (int w = top; w >= 0; w -= 2)
            ratio[w] = exp(lf[w] - lf[top]);
        for (int shift = top > 2 * k ? top - 2 * k : 0; shift <= top && shift <= max_shift;
             shift++) {
            int u = 2 * k + shift - top;
            double sum = 0;

            for (int i = 0; i + u <= 2 * k; i++)
                sum += p[i] * p[i + u] * ratio[abs(top - 2 * i)];
            g[u][shift] = lf[top] + log(sum);
        }
    }
}

/* For d = 4 and s = (a, b, c, e), the weights are (e+a) + v, u + v, u + (c-b) and u - v, with
 * u = e - a and v = b + c. Given u and v, the sums over e + a and over c - b are independent,
 * which takes the work from k^4 to k^3. For d = 2 the weights are a + b and a - b. */
double est_log_weight_mean(unsigned d, unsigned k, double (*log_f)(int w, const void *context),
                           const void *context)
{
    const int reach = 2 * (int)k;
    struct log_sum sum = {-INFINITY, 0};
    double p[SPAN] = {0};
    double lf[2 * SPAN] = {0};
    double g[SPAN][SPAN] = {0};

    binomial(p, (int)k);
    for (int w = 0; w <= 2 * reach; w++)
        lf[w] = log_f(w, context);
    pair_sums(g, (int)k, d == 4 ? reach : 0, p, lf);

    for (int a = 0; d == 1 && a <= (int)k; a++)
        add_for_signs(&sum, log(p[k + a]) + lf[a], a, 0);
    for (int u = 0; d == 2 && u <= reach; u++)
        add_for_signs(&sum, g[u][0] + lf[u], u, 0);
    for (int u = 0; d == 4 && u <= reach; u++)
        for (int v = 0; v <= reach; v++)
            add_for_signs(&sum, g[u][v] + g[v][u] + lf[u + v] + lf[abs(u - v)], u, v);
    return sum.largest + log(sum.scaled);
}
