/* Each backend's arithmetic against its definition, on random and extreme inputs. The portable
 * backend is one of them, so they all equal it too. */
#include "core/ring_lwe/wire.h"

#include "each.h"

#include <stdlib.h>

typedef uint16_t poly[NH_MAX_N];

enum { PATTERNS = 16, BITS = NH_KEY_BITS };

static int mod(int64_t x, int64_t q)
{
    return (int)((x % q + q) % q);
}

/* Pattern 0 is uniform, 1 is random ends, 2 and 3 are constant, and the rest are square waves. */
static void fill(uint16_t *x, unsigned n, int low, int high, unsigned pattern)
{
    for (unsigned i = 0; i < n; i++) {
        unsigned top = pattern == 1 ? next_random() : pattern < 4 ? pattern : i >> (pattern - 4);
        int uniform = low + (int)(next_random() % (unsigned)(high - low + 1));

        x[i] = (uint16_t)(pattern == 0 ? uniform : top & 1 ? high : low);
    }
}

static int64_t root(const nhkex_scheme *s, unsigned block)
{
    int64_t result = s->zeta;

    for (unsigned i = 0; i < block; i++)
        result = result * s->zeta * s->zeta % s->q;
    return result;
}

static unsigned reversed(unsigned x, unsigned count)
{
    unsigned result = 0;

    for (; count > 1; count >>= 1, x >>= 1)
        result = result << 1 | (x & 1);
    return result;
}

static unsigned place(const nhkex_scheme *s, unsigned block, unsigned term)
{
    return block + (reversed(term, s->n >> s->levels) << s->levels);
}

/* Whether `transformed` has the remainders of f, in a sample of the blocks. */
static void check_remainders(const nhkex_scheme *s, const uint16_t *f, const uint16_t *transformed)
{
    const unsigned size = s->n >> s->levels;

    for (unsigned block = next_random() % 13; block < 1U << s->levels; block += 13) {
        int64_t g = root(s, block);

        for (unsigned term = 0; term < size; term++) {
            int64_t sum = 0;

            for (unsigned i = s->n; i > 0; i -= size)
                sum = (sum * g + (int16_t)f[i - size + term]) % s->q;
            assert_int_equal(mod((int16_t)transformed[place(s, block, term)] - sum, s->q), 0);
        }
    }
}

/* Both transforms of a ring, from and to the order of ring.h. */
static void transform(const struct nh_ring *ring, const nhkex_scheme *s, uint16_t *out,
                      const uint16_t *in, bool inverse)
{
    poly x;

    for (unsigned i = 0; i < s->n; i++)
        x[i] = in[s->rank > 1 && inverse ? reversed(i, s->n) : i];
    if (s->rank == 1) {
        inverse ? ring->kernels->inverse(ring, out, x) : ring->kernels->forward(ring, out, x);
        return;
    }
    (inverse ? ring->kernels->module_inverse : ring->kernels->module_forward)(ring, x);
    for (unsigned i = 0; i < s->n; i++)
        out[i] = x[inverse ? i : reversed(i, s->n)];
}

static int largest_input(const nhkex_scheme *s)
{
    return s->rank > 1 ? (int)s->q - 1 : 24;
}

static int largest_output(const nhkex_scheme *s)
{
    return s->q <= NH_SMALL_Q ? INT16_MAX - (int)s->q : INT16_MAX;
}

/* Of a product's second factor. */
static int largest_factor(const nhkex_scheme *s)
{
    const unsigned size = s->n >> s->levels, most = (1U << 30) / (size * s->q);

    return size == 1 || most > INT16_MAX ? INT16_MAX : (int)most;
}

/* Or the tests of one backend would run the transforms of another that has as many lanes. */
static void own_ring(const struct nh_backend *backend, const nhkex_scheme *s)
{
    const struct nh_backend *kernels = nh_ring_for(backend, s)->kernels;

    assert_true(kernels == backend || kernels == backend->narrower);
}

static void transforms(const struct nh_backend *backend, const nhkex_scheme *s)
{
    const struct nh_ring *ring = nh_ring_for(backend, s);
    const int q = (int)s->q;
    poly in, out;

    for (unsigned pattern = 0; pattern < PATTERNS; pattern++) {
        fill(in, s->n, -largest_input(s), largest_input(s), pattern);
        transform(ring, s, out, in, false);
        check_remainders(s, in, out);

        fill(in, s->n, 1 - q, q - 1, pattern);
        transform(ring, s, out, in, true);
        check_remainders(s, out, in);
        for (unsigned i = 0; i < s->n; i++)
            assert_true(abs((int16_t)out[i]) < q);
    }
    if (s->rank > 1)
        return;
    static struct nh_work work;

    nh_work_start(&work, backend, s);
    fill(in, s->n, 0, UINT16_MAX, 0);
    nh_bit_reverse(&work, out, in);
    for (unsigned i = 0; i < s->n; i++)
        assert_int_equal(out[i], in[reversed(i, s->n)]);
}

/* The bounds that the transforms rest on, for every input and the worst of all twiddles. */
static void reduction_bounds(const struct nh_backend *backend, const nhkex_scheme *s)
{
    const struct nh_ring *ring = nh_ring_for(backend, s);
    const int q = (int)s->q;
    int bound = largest_input(s), reduced = 0;

    for (int x = INT16_MIN; x <= INT16_MAX; x++) {
        int size = abs(x - ((x * ring->one.ratio + (1 << 14)) >> 15) * q);

        reduced = size > reduced ? size : reduced;
    }
    assert_true(reduced < q && reduced <= 9560);
    for (unsigned level = 0; level < s->levels; level++) {
        const bool reduces = s->rank == 1 && level >= 4 && level % 2 == 0;

        bound = (reduces ? reduced : bound) + (q + 1) / 2 + bound * q / 65536;
        assert_true(bound <= INT16_MAX);
    }
    assert_true(bound <= largest_output(s) && bound <= largest_factor(s));
    assert_true(1 << nh_coefficient_bits(s) <= largest_factor(s));
    /* The inverse doubles its sums 3 times between reductions in a module, and twice if q is small.
     */
    assert_true((q - 1) << (s->rank > 1 ? 3 : q <= NH_SMALL_Q ? 2 : 1) <= INT16_MAX);
}

static void products(const struct nh_backend *backend, const nhkex_scheme *s)
{
    static alignas(64) uint8_t scratch[NH_WORK_BYTES];
    const struct nh_ring *ring = nh_ring_for(backend, s);
    const unsigned size = ring->block_size;
    const size_t size_of_scratch = nh_product_scratch(backend, ring);
    poly a, b, out;

    for (unsigned pattern = 0; s->rank == 1 && pattern < 8; pattern++) {
        /* Both the ends of the unsigned range, and where it wraps as a signed one. */
        fill(a, s->n, pattern < 4 ? 0 : INT16_MAX, pattern < 4 ? UINT16_MAX : 1 << 15, pattern % 4);
        fill(b, s->n, -largest_factor(s) - (size == 1), largest_factor(s), pattern * 3 % 4);
        scratch[size_of_scratch] = 0xa5;
        backend->multiply(ring, out, a, b, scratch);
        assert_int_equal(scratch[size_of_scratch], 0xa5);
        for (unsigned block = 0, g = s->zeta; block < 1U << s->levels; block++) {
            for (unsigned k = 0; k < size; k++) {
                int64_t sum = 0;

                for (unsigned i = 0; i < size; i++)
                    sum += (int64_t)a[place(s, block, i)] *
                           (int16_t)b[place(s, block, (k + size - i) % size)] * (i > k ? g : 1);
                assert_true(abs((int16_t)out[place(s, block, k)]) < (int)s->q);
                assert_int_equal(mod((int16_t)out[place(s, block, k)] - sum, s->q), 0);
            }
            g = (unsigned)((int64_t)g * s->zeta * s->zeta % s->q);
        }
    }
}

static void sums(const struct nh_backend *backend, const nhkex_scheme *s)
{
    const int q = (int)s->q;
    poly in = {0}, x, addend;

    for (int first = -largest_output(s); first <= largest_output(s); first += (int)s->n) {
        bool add = next_random() & 3;

        fill(addend, s->n, 1 - q, q - 1, next_random() & 1);
        for (int i = 0; i < (int)s->n; i++)
            in[i] = x[i] =
                (uint16_t)(first + i < largest_output(s) ? first + i : largest_output(s));
        backend->normalize(nh_ring_for(backend, s), x, add ? addend : NULL);
        for (unsigned i = 0; i < s->n; i++)
            assert_int_equal(x[i], mod((int16_t)in[i] + add * (int16_t)addend[i], q));
    }
}

static int defined_rec(const uint16_t *v, const uint16_t *r, int d, int q)
{
    int distance = 0, last = r[(d - 1) * BITS];

    for (int j = 0; j < d; j++) {
        int y = mod(8 * v[j * BITS] - q * (j < d - 1 ? 2 * r[j * BITS] + last : last), 8 * q);

        distance += y < 4 * q ? y : 8 * q - y;
    }
    return distance - 2 * d * q;
}

static void check_hints(const uint16_t *v, int dither, const uint16_t *hints, int d, int q)
{
    int x[4], z[4] = {0}, distance = 0;

    for (int j = 0; j < d; j++) {
        x[j] = 8 * v[j * BITS] + 4 * dither;
        distance += abs(x[j] - (x[j] + q) / (2 * q) * 2 * q);
    }
    int far = 2 * distance >= d * q;
    for (int j = 0; j < d; j++)
        z[j] = (x[j] + (far ? 0 : q)) / (2 * q);
    for (int j = 0; j < d; j++)
        assert_int_equal(hints[j * BITS], mod(j < d - 1 ? z[j] - z[d - 1] : far + 2 * z[j], 4));
}

/* Values near the multiples of q / 16 put the sums on and beside their thresholds. */
static void fill_near_thresholds(uint16_t *v, const nhkex_scheme *s, unsigned round)
{
    for (unsigned i = 0; i < s->n; i++) {
        unsigned near = next_random() % 16 * s->q / 16 + next_random() % 5 + s->q - 2;

        v[i] = (uint16_t)((round & 1 ? near : round / 2 * s->n + i) % s->q);
    }
}

static void reconciliation(const struct nh_backend *backend, const nhkex_scheme *s)
{
    const struct nh_ring *ring = nh_ring_for(backend, s);
    const int d = (int)s->n / BITS, q = (int)s->q;
    unsigned ties = 0;
    poly v, hints, dither, bits;

    if (!nh_scheme_has_hints(s))
        return;
    for (unsigned round = 0; round < 64; round++) {
        fill_near_thresholds(v, s, round);
        fill(dither, BITS, 0, 1, 0);
        memcpy(bits, dither, sizeof(*bits) * BITS);
        backend->help_rec(ring, hints, v, bits);
        for (unsigned i = 0; i < BITS; i++) {
            check_hints(v + i, dither[i], hints + i, d, q);
            assert_int_equal(bits[i], defined_rec(v + i, hints + i, d, q) < 0);
        }
        fill(hints, s->n, 0, 3, 0);
        backend->rec(ring, bits, v, hints);
        for (unsigned i = 0; i < BITS; i++) {
            assert_int_equal(bits[i], defined_rec(v + i, hints + i, d, q) < 0);
            ties += defined_rec(v + i, hints + i, d, q) == 0;
        }
    }
    assert_true(ties > 0);
}

static void compression(const struct nh_backend *backend, const nhkex_scheme *s)
{
    const struct nh_ring *ring = nh_ring_for(backend, s);
    const int q = (int)s->q, h = q / 2, t = 1 << s->log_t, threshold = (int)s->n * h / 512;
    unsigned ties = 0;
    poly v, levels, bits;

    if (s->rank > 1)
        return;
    for (unsigned round = 0; round < 64; round++) {
        bool negate = round & 2;

        fill_near_thresholds(v, s, round);
        fill(bits, BITS, 0, 1, 0);
        backend->encode(ring, levels, v, bits, s->log_t);
        for (unsigned i = 0; i < s->n; i++)
            assert_int_equal(levels[i], ((v[i] + h * bits[i % BITS]) % q * t + h) / q % t);

        fill(levels, s->n, 0, t - 1, 0);
        backend->decode(ring, bits, v, levels, s->log_t, (unsigned)threshold, negate);
        for (unsigned i = 0; i < BITS; i++) {
            int distance = 0;

            for (unsigned j = i; j < s->n; j += BITS)
                distance +=
                    abs(mod((v[j] - (levels[j] * q + t / 2) / t) * (negate ? -1 : 1), q) - h);
            assert_int_equal(bits[i], distance < threshold);
            ties += distance == threshold;
        }
    }
    assert_true(ties > 0);
}

/* The largest sums come from the largest a, and from factors that are all alike and far from 0. */
static void inner_products(const struct nh_backend *backend, const nhkex_scheme *s)
{
    enum { N = NH_MODULE_N, STRIDE = NH_MODULE_STRIDE };
    const struct nh_ring *ring = nh_ring_for(backend, s);
    uint16_t a[NH_MAX_RANK * STRIDE], b[NH_MAX_RANK * N], factors[2 * NH_MAX_RANK * N], out[N];

    for (unsigned run = 0; s->rank > 1 && run < 16 + 2 * 64; run++) {
        const int far = run & 1 ? INT16_MAX - 27 * (int)run : INT16_MIN + 27 * (int)run;

        fill(a, s->rank * STRIDE, 0, 4095, run < 16 ? run % 4 : 3);
        fill(b, s->rank * N, run < 16 ? INT16_MIN : far, run < 16 ? INT16_MAX : far, run / 4 % 4);
        for (size_t j = 0; j < s->rank; j++)
            backend->prepare_factor(ring, factors + 2 * j * N, b + j * N);
        backend->inner_product(ring, out, a, factors, s->rank);
        for (unsigned i = 0; i < N; i += 2) {
            const int64_t g = root(s, reversed(i / 2, N / 2));
            int64_t even = 0, odd = 0;

            for (size_t j = 0; j < s->rank; j++) {
                const int64_t a0 = a[j * STRIDE + i], a1 = a[j * STRIDE + i + 1];
                const int64_t b0 = (int16_t)b[j * N + i], b1 = (int16_t)b[j * N + i + 1];

                even += a0 * b0 + a1 * b1 * g;
                odd += a0 * b1 + a1 * b0;
            }
            assert_true(abs((int16_t)out[i]) < (int)s->q && abs((int16_t)out[i + 1]) < (int)s->q);
            assert_int_equal(mod((int16_t)out[i] - even, s->q), 0);
            assert_int_equal(mod((int16_t)out[i + 1] - odd, s->q), 0);
        }
    }
}

/* Compress and Decompress of FIPS 203, for every value and width. */
static void rounding_of_every_value(const struct nh_backend *backend, const nhkex_scheme *s)
{
    const struct nh_ring *ring = nh_ring_for(backend, s);
    uint16_t x[NH_MODULE_N], y[NH_MODULE_N];

    for (unsigned width = 1; s->rank > 1 && width <= 11; width++) {
        const unsigned q = s->q, t = 1U << width;

        for (unsigned first = 0; first < q; first += NH_MODULE_N) {
            for (unsigned i = 0; i < NH_MODULE_N; i++)
                x[i] = (uint16_t)((first + i) % q), y[i] = (uint16_t)((first + i) % t);
            backend->compress(ring, x, width);
            backend->decompress(ring, y, width);
            for (unsigned i = 0; i < NH_MODULE_N; i++) {
                assert_int_equal(x[i], (2 * t * ((first + i) % q) + q) / (2 * q) % t);
                assert_int_equal(y[i], (2 * q * ((first + i) % t) + t) / (2 * t));
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        EACH(own_ring),       EACH(transforms),     EACH(reduction_bounds),
        EACH(products),       EACH(inner_products), EACH(sums),
        EACH(reconciliation), EACH(compression),    EACH(rounding_of_every_value),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
