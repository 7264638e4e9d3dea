"""`nhkex estimate` against the papers' figures, slow direct formulas and a simulation."""

import functools
import json
import math
import re
import subprocess

import numpy as np
import pytest
from pytest import approx

from support import program


def run(line):
    command = [*program("nhkex"), "estimate", *line.split()]
    return subprocess.run(command, capture_output=True, text=True)


def text(line):
    result = run(line)
    assert (result.returncode, result.stderr) == (0, "")
    assert "--json" in line or max(map(len, result.stdout.splitlines())) <= 80
    return result.stdout


@functools.cache
def estimate(line):
    return json.loads(text(f"{line} --json"), parse_constant=pytest.fail)


def options(n, q, ks, ke, t=None):
    return f"--n {n} --q {q} --ks {ks} --ke {ke}" + (f" --t {t}" if t else "")


def cell(attack):
    costs = (attack[f"{sieve}_bits"] for sieve in ("classical", "quantum", "plausible"))
    return (approx(attack["m"], abs=1), attack["b"], *costs)


FAILURES = [
    ("--scheme newhope512-cpa", -393.76, -399.85),
    ("--scheme newhope1024-cca", -412.69, -418.82),
    ("--scheme newhope-simple", -117.52, -122.63),
    ("--scheme newhope", -99.00, -104.05),
    ("--scheme newhope-201511", -387.26, -393.38),
    ("--scheme jarjar", -40.30, -44.75),
    (options(1024, 12289, 16, 16), -99.00, -104.05),
    (options(512, 1601, 2, 2, 8), -123.27, -128.20),
    (options(1024, 1601, 2, 2, 8), -128.87, -133.92),
    (options(512, 769, 1, 1, 16), -157.56, -162.34),
    (options(1024, 769, 2, 6, 8), -3.38, -6.90),
]


@pytest.mark.parametrize(("line", "bound", "tail"), FAILURES)
def test_failure(line, bound, tail):
    result = estimate(line)
    assert result["failure_log2"] == approx(bound, abs=0.05)
    # The reference tails are full convolutions, and the saddle point is coarser near 1.
    assert result["tail_log2"] == approx(tail, abs=0.05 if tail < -10 else 0.065)
    assert result["can_fail"] is True


COMPACT = [
    (512, 7681, -195.48, -200.91, 112, 101),
    (1024, 7681, -208.00, -213.49, 257, 233),
    (512, 3329, -233.82, -239.17, 111, 100),
    (1024, 3329, -243.85, -249.35, 253, 230),
    (512, 2017, -192.45, -197.67, 119, 108),
    (1024, 2017, -199.05, -204.41, 270, 245),
    (512, 1601, -165.24, -170.29, 120, 109),
    (1024, 1601, -170.39, -175.61, 270, 245),
    (512, 1409, -192.60, -197.67, 119, 108),
    (1024, 1409, -196.99, -202.27, 267, 242),
    (512, 769, -179.08, -183.92, 124, 112),
    (1024, 769, -177.01, -182.16, 276, 251),
]


@pytest.mark.parametrize(("n", "q", "bound", "tail", "classical", "quantum"), COMPACT)
@pytest.mark.native
def test_compact_set(n, q, bound, tail, classical, quantum):
    named = estimate(f"--scheme compact{n}-{q}")
    assert (named["failure_log2"], named["tail_log2"]) == approx((bound, tail), abs=0.05)
    assert (named["classical_bits"], named["quantum_bits"]) == (classical, quantum)
    assert estimate(options(n, q, named["ks"], named["ke"], named["t"])) == {**named, "name": None}


@pytest.mark.parametrize(
    ("scheme", "norm", "first_step", "bound", "sound"),
    [
        ("newhope", 9210, -68.57, -61.41, True),
        ("jarjar", 6292, -61.96, -55.05, False),
        ("newhope-201511", 8905, -116.08, -110.93, True),
        ("newhope1024-cca", 9212, None, -216.55, True),
        ("newhope512-cpa", 6507, None, -213.44, False),
    ],
)
def test_two_step_bound(scheme, norm, first_step, bound, sound):
    result = estimate(f"--scheme {scheme}")
    published, best = result["two_step_published"], result["two_step"]
    assert published["norm"] == approx(norm, abs=1)
    assert published["failure_log2"] == approx(bound, abs=0.05)
    assert first_step is None or published["first_step_log2"] == approx(first_step, abs=0.05)
    assert (published["sound"], best["sound"]) == (sound, True)
    assert best["failure_log2"] > result["failure_log2"]
    assert best["failure_log2"] <= published["failure_log2"] or scheme == "jarjar"


def test_jarjar_report_corrects_its_paper():
    report = text("--scheme jarjar")
    assert re.search(r"tight bound.* 2\^-40\.3", report)
    assert re.search(r"at best +2\^-28\.", report)
    assert re.search(r"as published +2\^-55\.0.*\n +unsound", report)
    assert re.search(r"reach 6292\..*= 6517, .* less than 4607", report, re.S)


@pytest.mark.parametrize(
    ("line", "symbols"),
    [
        ("--scheme newhope-simple", "n q ks ke t"),
        ("--scheme mlkem768", "n q rank ks ke du t"),
        ("--n 512 --q 769 --sigma 1", "n q sigma"),
    ],
)
def test_each_parameter_is_explained(line, symbols):
    block = text(line).split("\n\n")[0]
    assert re.findall(r"^  (\w+) +[\d.]+  \w+ \w+", block, re.M) == symbols.split()


@pytest.mark.parametrize(
    ("name", "failure", "sizes", "lwe"),
    [
        ("mlkem512", -138.8, (800, 768), "--n 512 --k 3"),
        ("mlkem768", -164.8, (1184, 1088), "--n 768 --k 2"),
        ("mlkem1024", -174.8, (1568, 1568), "--n 1024 --k 2"),
    ],
)
def test_ml_kem(name, failure, sizes, lwe):
    """The failure probabilities and sizes are those of FIPS 203."""
    result = estimate(f"--scheme {name}")
    assert result["tail_log2"] == approx(failure, abs=0.25)
    assert failure < result["failure_log2"] < failure + 6
    assert (result["offer_bytes"], result["reply_bytes"]) == sizes
    plain = estimate(f"{lwe} --q 3329")
    assert (result["primal"], result["dual"]) == (plain["primal"], plain["dual"])
    assert result["two_step"] is result["renyi"] is None
    assert "not computed for ML-KEM" in text(f"--scheme {name}")


def test_k_sets_both_widths():
    assert estimate("--n 1024 --q 12289 --k 16") == estimate(options(1024, 12289, 16, 16))


MARCH_PRIMAL = {
    "BCNS": (1062, 296, 86, 77, 61),
    "NTRU": (613, 603, 176, 157, 125),
    "JarJar": (623, 449, 131, 117, 93),
    "NewHope": (1100, 967, 282, 253, 200),
}
PRIMAL = {
    "march": MARCH_PRIMAL,
    "march-full": MARCH_PRIMAL,
    "corrected": {
        "BCNS": (1062, 296, 86, 78, 61),
        "NTRU": (613, 603, 176, 159, 125),
        "JarJar": (623, 449, 131, 119, 93),
        "NewHope": (1100, 967, 282, 256, 200),
        "NewHope512": (540, 384, 112, 101, 79),
        "NewHope1024": (999, 886, 259, 235, 183),
    },
}
DUAL = {
    "march": {
        "BCNS": (1042, 259, 84, 76, 62),
        "NTRU": (510, 459, 142, 128, 103),
        "JarJar": (531, 341, 106, 95, 77),
        "NewHope": (938, 761, 229, 206, 165),
    },
    "march-full": {
        "BCNS": (978, 262, 76, 68, 54),
        "NTRU": (470, 465, 135, 121, 96),
        "JarJar": (493, 346, 101, 90, 71),
        "NewHope": (888, 766, 223, 200, 158),
    },
    "corrected": {
        "BCNS": (1055, 296, 86, 78, 61),
        "NTRU": (635, 600, 175, 159, 124),
        "JarJar": (602, 448, 131, 118, 92),
        "NewHope": (1099, 962, 281, 255, 199),
        "NewHope512": (545, 383, 112, 101, 79),
        "NewHope1024": (1048, 881, 257, 233, 182),
    },
}


@pytest.mark.parametrize("model", PRIMAL)
def test_security_table(model):
    rows = estimate(f"--table --model {model}")["rows"]
    assert {row["name"]: cell(row["primal"]) for row in rows} == PRIMAL[model]
    assert {row["name"]: cell(row["dual"]) for row in rows} == DUAL[model]
    report = text(f"--table --model {model}")
    printed = re.findall(r"^  dual +\d+ +(\d+) +(\d+) +(\d+) +(\d+)$", report, re.M)
    assert [tuple(map(int, row)) for row in printed] == [row[1:] for row in DUAL[model].values()]
    assert "Hybrid" in report


def test_security_of_given_parameters():
    bcns = estimate("--n 1024 --q 4294967295 --sigma 3.192")
    assert cell(bcns["dual"]) == DUAL["corrected"]["BCNS"]
    assert bcns["failure_log2"] is None
    weighted = estimate(options(1024, 1601, 1, 3, 8))
    assert cell(weighted["primal"]) == (762, 930, 272, 246, 192)
    assert cell(weighted["dual"]) == (738, 925, 270, 245, 191)
    assert estimate("--scheme newhope --model march")["quantum_bits"] == 206


@pytest.mark.parametrize(
    ("k", "order", "divergence", "loss"),
    [
        (16, 9, 1.0006357, 25.89),
        (8, 5, 1.0014553, 1712.1),
        (8, 9, 1.0019941, 26890),
        (24, 9, 1.0003154, 5.027),
        (2, 9, 1.0155848, 2.437e34),
        (1, 9, 1.0620722, 8.105e133),
    ],
)
def test_renyi(k, order, divergence, loss):
    renyi = estimate(f"{options(1024, 12289, k, k)} --renyi-order {order}")["renyi"]
    assert renyi["secret"] == renyi["error"] == approx(divergence, abs=1e-7)
    assert 2 ** renyi["loss_log2"] == approx(loss, rel=1e-3)


def direct_bound(n, q, ks, ke, t):
    """Chernoff's bound with every secret and every residue written out."""
    d, half = n // 256, (q - 1) // 2
    log_p = np.array([math.log(math.comb(2 * ks, i) / 4**ks) for i in range(2 * ks + 1)])
    index = np.indices([2 * ks + 1] * d).reshape(d, -1)
    weights = (2 * np.tri(d) - 1) @ (index - ks)
    c = np.arange(q)
    z = ((c * t + half) // q * q + t // 2) // t - c
    total = np.logaddexp.reduce

    def log_error(y):
        return 2 * ke * (np.logaddexp(y / 2, -y / 2) - math.log(2))

    def exponent(log_x):
        x = math.exp(log_x)
        product = total((log_p[index] + log_error(x * weights)).sum(axis=0))
        rounding = max(total(x * z), total(-x * z)) - math.log(q)
        return 512 * product + d * (log_error(x) + rounding - x * half / 2)

    log_x = -6.0
    for step in (1.5**-i for i in range(-4, 20)):
        log_x = min((log_x - step, log_x, log_x + step), key=exponent)
    return min(0, 8 + d + exponent(log_x) / math.log(2))


@pytest.mark.parametrize(
    "params",
    [
        (256, 3329, 3, 2, 16),
        (512, 2048, 1, 2, 4),  # an even modulus
        (512, 769, 1, 1, 1024),  # more levels than residues
        (512, 65521, 1, 1, 2),  # rounding takes nearly all the room
        (512, 90001, 2, 40, 64),
        (1024, 4101, 1, 1, 8192),  # only the worst noise fails
        (1024, 20011, 3, 1, 4),
    ],
)
@pytest.mark.plain
def test_bound_equals_the_direct_formula(params):
    assert estimate(options(*params))["failure_log2"] == approx(direct_bound(*params), abs=0.01)


@pytest.mark.plain
def test_simulation_of_a_weak_set():
    n, q, ks, ke, t, half = 1024, 769, 2, 6, 8, 384
    batches, size = 20, 500
    rng = np.random.default_rng(1)
    twist = np.exp(1j * np.pi * np.arange(n // 2) / n)

    def noise(k):
        bits = rng.integers(4**k, size=(size, n), dtype=np.uint16)
        return np.bitwise_count(bits).astype(np.int32) - k

    def spectrum(f):
        return np.fft.fft((f[:, : n // 2] + 1j * f[:, n // 2 :]) * twist)

    def times(f, g):
        product = np.fft.ifft(spectrum(f) * spectrum(g)) * twist.conj()
        return np.rint(np.hstack([product.real, product.imag])).astype(np.int32)

    def failures():
        a, s, r = rng.integers(q, size=(size, n)), noise(ks), noise(ks)
        b, u = (times(a, s) + noise(ke)) % q, (times(a, r) + noise(ke)) % q
        message = rng.integers(2, size=(size, 256), dtype=np.int32)
        v = (times(b, r) + noise(ke) + half * np.tile(message, 4)) % q
        x = (((v * t + half) // q % t * q + t // 2) // t - times(u, s)) % q
        decoded = abs(x - half).reshape(size, 4, 256).sum(axis=1) < 2 * half
        return (decoded != message).any(axis=1).sum()

    predicted = batches * size * 2 ** estimate(options(n, q, ks, ke, t))["tail_log2"]
    seen = sum(failures() for _ in range(batches))
    assert abs(seen - predicted) < 3 * math.sqrt(predicted)


@pytest.mark.parametrize(
    "line",
    [
        options(1024, 4294967295, 1, 1, 65536),
        options(1024, 4294967295, 1, 1, 2),
        options(512, 3, 64, 64, 2),
        options(512, 3, 1, 1),
        options(512, 4000037, 64, 64, 8),
        options(32768, 4294967295, 1, 64),
        options(32, 3, 64, 1),
        "--n 32768 --q 3 --sigma 3",
        "--n 32 --q 4294967295 --sigma 0.1",
    ],
)
@pytest.mark.native
def test_extreme_parameters_give_finite_figures(line):
    result = estimate(line)
    assert result["classical_bits"] >= result["quantum_bits"] >= result["plausible_bits"] > 0
    assert result["failure_log2"] is None or result["tail_log2"] <= result["failure_log2"] <= 0
    assert not re.search(r"\b(inf|nan)\b", text(line))


def test_failure_can_be_impossible():
    # The worst noise has the norm 512 * 8 + 4, and nothing is lost to rounding.
    assert estimate(options(1024, 4101, 1, 1, 8192))["can_fail"] is True
    assert estimate(options(1024, 4103, 1, 1, 8192))["can_fail"] is False
    assert "zero" in text(options(1024, 4103, 1, 1, 8192))


@pytest.mark.parametrize(
    ("n", "q", "chosen"),
    [
        (512, 1601, (1, 3, 8)),
        (512, 1409, (1, 2, 8)),
        (512, 769, (1, 1, 32)),
        (1024, 3329, (2, 2, 4)),
    ],
)
@pytest.mark.native
def test_search_finds_the_compact_sets(n, q, chosen):
    rows = estimate(f"--search --n {n} --q {q}")["rows"]
    assert chosen in [(row["ks"], row["ke"], row["t"]) for row in rows]
    assert all(row["failure_log2"] <= -160 for row in rows)
    assert re.search(r"^ +{2} +{0} +{1} ".format(*chosen), text(f"--search --n {n} --q {q}"), re.M)


@pytest.mark.plain
def test_search_misses_nothing_better():
    rows = estimate("--search --n 512 --q 2017 --failure-bits 100")["rows"]
    for t in (4, 16):
        sets = [
            estimate(options(512, 2017, ks, ke, t)) for ks in (1, 2, 3, 4) for ke in range(ks, 12)
        ]
        best = max(each["quantum_bits"] for each in sets if each["failure_log2"] <= -100)
        assert max(row["quantum_bits"] for row in rows if row["t"] <= t) == best


@pytest.mark.native
def test_search_without_a_result():
    assert estimate("--search --n 512 --q 257")["rows"] == []
    assert "No noise" in text("--search --n 512 --q 257")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "--scheme"),
        ("--scheme kyber", "kyber"),
        ("--scheme newhope --n 512", "--n does not go with --scheme"),
        ("--table --search", "--search does not go with --table"),
        ("--table --model june", "corrected, march"),
        ("--n 512 --q 769 --ks 1", "--ke"),
        ("--scheme mlkem768 --search", "not ML-KEM"),
        ("--k 16", "--n and --q"),
        ("--n 512 --q 769 --k 1 --ke 2", "--ke does not go with --k"),
        ("--n 512 --q 769 --k 65", "--k is '65'"),
        ("--n 512 --q 769 --sigma 1 --t 8", "--t does not go with --sigma"),
        ("--n 512 --q 769 --sigma nan", "from 0.1 to 769"),
        ("--n 512 --q 769 --sigma 1,5", "from 0.1 to 769"),
        (options(0, 769, 1, 1), "from 32 to 32768"),
        (options(768, 769, 1, 1, 8), "256, 512 or 1024"),
        (options(512, 4294967296, 1, 1), "from 3 to 4294967295"),
        (options(512, 769, -1, 1), "from 1 to 64"),
        (options(512, 769, 1, 65), "from 1 to 64"),
        (options(512, 769, 1, 1, 6), "power of two from 2 to 65536"),
        ("--search --n 743 --q 2048", "256, 512 or 1024"),
        ("--scheme newhope --failure-bits 100", "needs --search"),
    ],
)
@pytest.mark.native
def test_wrong_usage(line, words):
    result = run(line)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert words in result.stderr
