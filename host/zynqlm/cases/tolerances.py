"""Each step of the arithmetic in float64, with the error that the kernels may add in that step.

This is the only place that holds a tolerance. None is fitted to results: each counts the
roundings that docs/arithmetic.md allows.

An exact input is rounded to int16 here as the kernels round it, which leaves a worst-case bound
of a few float32 roundings. An input that is itself uncertain can't be, so its rounding enters as
noise, and the bound grows by `SIGMAS` standard deviations.

The `cpu` engine adds up in float32 where the accelerator uses integers. Within `of_cpu_engine`
the bounds count those roundings too.
"""

import contextlib
import functools
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zynqlm.cases import float_bits
from zynqlm_tools import layout

Reals = NDArray[np.float64]
Rows = Iterator[NDArray[np.float32]]

ROUNDING = 2.0**-24  # of one float32 operation, relative
FLUSHED = 2.0**-126  # the fabric flushes subnormals to zero
POW2 = 2.0**-22 + 2.0**-24  # the kernels' 2^x, and the fixed point of its argument
LARGEST_POWER = 2.0**24  # the kernels' 2^x saturates beyond this x
SIGMAS = 8.0  # one Gaussian value in 10^15 lies further out
MEAN_KL = 1e-5  # nats from the golden's next-token distribution, for a whole model

ACTIVATION_BITS = 16
QUERY_BITS = 24
SOFTMAX_WEIGHT_BITS = 23
LEAST_CACHE_EXPONENT = -128
LEAST_CPU_EXPONENT = -126

_ENGINE = layout.load("engine")
_UNIFORM = 12**-0.5  # the standard deviation of rounding, in steps
# A norm's power has 6: the squares, their sum, its conversion, the constant 1 / n, the product and
# epsilon. The root halves those, and it and the division add 2.
_GAIN_ROUNDINGS = 5
_ON_CPU = ContextVar("on the cpu engine", default=False)


@contextlib.contextmanager
def of_cpu_engine() -> Iterator[None]:
    """Checks that run within this judge the `cpu` engine."""
    earlier = _ON_CPU.set(True)
    try:
        yield
    finally:
        _ON_CPU.reset(earlier)


def repaged_bits() -> float:
    """How far other pages may move the bits of a log-sum-exp. Only a float sum has an order."""
    return 2.0**32 if _ON_CPU.get() else 0.0


def _float_sum(terms: int) -> float:
    """The `cpu` engine's error in a sum of any order, relative to the sum of the magnitudes."""
    return terms * ROUNDING if _ON_CPU.get() else 0.0


@dataclass(frozen=True)
class Estimate:
    """Values, the most that they can be off, and the standard deviation of further noise."""

    value: Reals
    limit: Reals
    noise: Reals

    @classmethod
    def exact(cls, values: ArrayLike) -> "Estimate":
        with np.errstate(invalid="ignore"):
            value = np.array(values, np.float64)
        return cls(value, np.zeros_like(value), np.zeros_like(value))

    @classmethod
    def joined(cls, parts: Iterable["Estimate"]) -> "Estimate":
        fields = zip(*((part.value, part.limit, part.noise) for part in parts), strict=True)
        return cls(*map(np.concatenate, fields))

    def __getitem__(self, index: Any) -> "Estimate":
        return Estimate(self.value[index], self.limit[index], self.noise[index])

    def reshape(self, *shape: int) -> "Estimate":
        return Estimate(*(part.reshape(shape) for part in (self.value, self.limit, self.noise)))

    def __neg__(self) -> "Estimate":
        return Estimate(-self.value, self.limit, self.noise)

    def scaled(self, powers_of_two: Reals | float) -> "Estimate":
        return Estimate(*(part * powers_of_two for part in (self.value, self.limit, self.noise)))

    @property
    def is_exact(self) -> bool:
        return not (self.limit.any() or self.noise.any())

    @property
    def bound(self) -> Reals:
        return self.limit + SIGMAS * self.noise

    @property
    def golden_bound(self) -> Reals:
        """The golden is float32 too, and may be as far off on the other side."""
        return self.limit + self.bound


def _rounded(value: Reals, limit: Reals, noise: Reals, roundings: int = 1) -> Estimate:
    return Estimate(value, limit + roundings * ROUNDING * np.abs(value) + FLUSHED, noise)


def add(a: Estimate, b: Estimate) -> Estimate:
    return _rounded(a.value + b.value, a.limit + b.limit, np.hypot(a.noise, b.noise))


def multiply(a: Estimate, b: Estimate) -> Estimate:
    most_a, most_b = np.abs(a.value) + a.bound, np.abs(b.value) + b.bound
    noise = np.hypot(a.noise * most_b, b.noise * most_a)
    return _rounded(a.value * b.value, a.limit * most_b + b.limit * most_a, noise)


def scale_exponents(rows: Reals, bits: int) -> NDArray[np.int64]:
    """For each row, the power of two at which its largest value fills a signed integer."""
    peaks = np.maximum(np.abs(rows).max(axis=-1), FLUSHED / 2)
    return np.asarray(np.frexp(peaks)[1] - (bits - 1), np.int64)


def to_int16(rows: Reals, exponents: NDArray[np.int64]) -> NDArray[np.int16]:
    """Nearest and saturating. Halves go away from zero, or on the `cpu` engine to even."""
    steps = np.ldexp(np.abs(rows) * (np.abs(rows) >= FLUSHED), -exponents[..., None])
    steps, limits = np.nan_to_num(steps), np.iinfo(np.int16)
    if _ON_CPU.get():
        return np.asarray(np.copysign(np.rint(steps), rows).clip(limits.min, limits.max), np.int16)
    return np.asarray(np.copysign(np.minimum(np.floor(steps + 0.5), limits.max), rows), np.int16)


def cache_rows(rows: Reals) -> tuple[NDArray[np.int16], NDArray[np.int64]]:
    """Heads as the KV cache holds them."""
    least = LEAST_CPU_EXPONENT if _ON_CPU.get() else LEAST_CACHE_EXPONENT
    exponents = np.maximum(scale_exponents(rows, ACTIVATION_BITS), least)
    return to_int16(rows, exponents), exponents


def rounding_noise(exponents: NDArray[np.integer]) -> Reals:
    noise: Reals = np.ldexp(_UNIFORM, exponents)
    return noise[..., None]


def product(weights: Rows, scaled_codes: Rows, top_scale: int, x: Estimate) -> Estimate:
    """A matrix, given as runs of dequantized rows, times a vector that enters as int16.

    `scaled_codes` are the same rows without their blocks' minimums.
    """
    blocks = x.reshape(-1, _ENGINE.ZL_BLOCK)
    exponents = scale_exponents(np.abs(blocks.value) + blocks.bound, ACTIVATION_BITS)
    value, noise = x.value, np.hypot(blocks.noise, rounding_noise(exponents)).ravel()
    if exact := x.is_exact:
        whole = to_int16(blocks.value, exponents).astype(np.float64)
        value = np.ldexp(whole, exponents[:, None]).ravel()
    # Each block adds two terms, and each is rounded down to the unit of the row's sum.
    unit = exponents.max() + top_scale - _ENGINE.ZL_F16_EXPONENT_BIAS - _ENGINE.ZL_GUARD_BITS
    floors = 2 * len(exponents) * 2.0**unit
    # Dequantizing for this reference rounds each weight once.
    slack = x.limit + ROUNDING * np.abs(value)
    parts = []
    for run in weights:
        rows = run.astype(np.float64)
        spread = np.zeros(len(rows)) if exact else np.sqrt(np.square(rows) @ np.square(noise))
        limit = np.abs(rows) @ slack + floors
        if _ON_CPU.get():  # two terms a block, each converted and scaled, and none rounded down
            codes = next(scaled_codes).astype(np.float64)
            magnitudes = (np.abs(codes) + np.abs(rows - codes)) @ np.abs(value)
            limit = np.abs(rows) @ slack + _float_sum(2 * len(exponents) + 2) * magnitudes
        parts.append(_rounded(rows @ value, limit, spread))
    return Estimate.joined(parts)


def _mean(values: Reals) -> Reals:
    return np.asarray(values.mean(axis=-1, keepdims=True))


def _centred(x: Estimate) -> Estimate:
    """Less the mean, but for the subtraction's own rounding.

    The mean has a sum, a conversion, the constant 1 / n and a product.
    """
    slack = (4 * ROUNDING + _float_sum(x.value.shape[-1])) * np.abs(x.value)
    return Estimate(x.value - _mean(x.value), x.limit + _mean(x.limit + slack), x.noise)


def _inverse_rms(x: Estimate, epsilon: float) -> Estimate:
    """1 / sqrt(mean of the squares + epsilon), but for its own roundings."""
    count = x.value.shape[-1]
    power = _mean(x.value**2) + epsilon
    limit = (_mean(np.abs(x.value) * x.limit) + FLUSHED) / power + _float_sum(count) / 2
    noise = np.sqrt(_mean((x.value * x.noise) ** 2) / count) / power
    return Estimate(*(part / np.sqrt(power) for part in (1.0, limit, noise)))


def norm(x: Estimate, weight: Reals, epsilon: float, centred: bool) -> Estimate:
    """RMS norm or layer norm over the last axis, without the bias."""
    x = _centred(x) if centred else x
    gain, size = _inverse_rms(x, epsilon), np.abs(weight)
    # Two products, and a centring that counts in the value and again in the gain. The cpu engine's
    # power has 8 roundings, and is allowed the same 9 with or without centring.
    roundings = 9 if _ON_CPU.get() else _GAIN_ROUNDINGS + 2 + 2 * centred
    return _rounded(
        x.value * weight * gain.value,
        size * (x.limit * gain.value + np.abs(x.value) * gain.limit) + FLUSHED * gain.value,
        size * np.hypot(x.noise * gain.value, x.value * gain.noise),
        roundings,
    )


def defers_gain() -> bool:
    """Whether a matrix gets a norm's x * w, and has its rows multiplied by the gain."""
    return not _ON_CPU.get()


def deferred_norm(
    x: Estimate, weight: Reals, epsilon: float, centred: bool, scale: float, to_the_bit: bool
) -> tuple[Estimate, Estimate]:
    """x * w, and the gain scale / rms. No trace shows them.

    For an exact x, `to_the_bit` gives the kernels' very x * w, so that `product` can round it.
    """
    if to_the_bit:
        values = float_bits.less_mean(x.value) if centred else x.value
        x, weighted = Estimate.exact(values), Estimate.exact(float_bits.rounded(values * weight))
    else:
        if centred:
            x = _centred(x)
            x = _rounded(x.value, x.limit, x.noise)
        weighted = multiply(x, Estimate.exact(weight))
    gain = _inverse_rms(x, epsilon)
    limit, noise = abs(scale) * gain.limit, abs(scale) * gain.noise
    return weighted, _rounded(scale * gain.value, limit, noise, _GAIN_ROUNDINGS)


def rotate(x: Estimate, turns: Reals, angle_limit: float) -> Estimate:
    """Turns the adjacent pairs of [heads, size] by (cos, sin) pairs."""
    cos, sin = np.repeat(turns[0::2], 2), np.repeat(turns[1::2], 2)
    sin[0::2] *= -1
    partner = x[:, np.arange(len(turns)) ^ 1]
    own, other = x.value * cos, partner.value * sin
    limit = x.limit * np.abs(cos) + partner.limit * np.abs(sin)
    limit += ROUNDING * (np.abs(own) + np.abs(other))
    limit += angle_limit * np.hypot(x.value, partner.value) * np.hypot(cos, sin)
    return _rounded(own + other, limit, np.hypot(x.noise * cos, partner.noise * sin))


def golden_angle_limit(position: int) -> float:
    """The weights image holds float32 frequencies, of at most 1; the golden's are float64."""
    return position * ROUNDING


def activate(x: Estimate, flags: int, for_the_golden: bool) -> Estimate:
    """By a descriptor's flags, SiLU or GELU's tanh form: x times the sigmoid of something."""
    gelu = flags & layout.load("program").ZL_FLAG_GELU
    linear, cubic = (np.sqrt(8 / np.pi), 0.044715) if gelu else (1.0, 0.0)
    inner = linear * x.value * (1 + cubic * x.value**2)
    passed, rest = _logistic(inner), _logistic(-inner)
    value = x.value * passed
    slope = np.abs(passed + value * rest * linear * (1 + 3 * cubic * x.value**2))
    slope += x.bound  # it changes by less than 1 for each unit of x
    # The argument of 2^x has 2 roundings for SiLU and 7 for GELU, constants included.
    decay_limit = POW2 + (7 if gelu else 2) * ROUNDING * np.abs(inner)
    limit = slope * x.limit + np.abs(value) * rest * decay_limit + FLUSHED * np.abs(x.value)
    if gelu and for_the_golden:  # its x (1 + tanh) / 2 cancels, which leaves tanh's own error
        limit += 2 * ROUNDING * np.abs(x.value)
    return _rounded(value, limit, slope * x.noise, roundings=2)


def _logistic(x: Reals) -> Reals:
    return np.exp(-np.logaddexp(0, -x))


def sigmoid(x: Estimate, argument_roundings: int = 2) -> Estimate:
    """1 / (1 + 2^(x * -log2(e))). The argument's roundings include the constant's."""
    value, nearest = _logistic(x.value), np.maximum(np.abs(x.value) - x.bound, 0)
    slope = _logistic(nearest) * _logistic(-nearest)  # the steepest within x's bound
    limit = slope * (x.limit + POW2 + argument_roundings * ROUNDING * np.abs(x.value))
    return _rounded(value, limit, slope * x.noise, roundings=2)


def soft_cap(x: Estimate, cap: float) -> Estimate:
    """cap tanh(x / cap), which the kernels take as 2 cap sigmoid(2 x / cap) - cap."""
    # The argument has a quotient too. A score's 2 cap has log2(e) and a product.
    shifted = sigmoid(x.scaled(2 / cap), argument_roundings=3).scaled(2 * cap)
    limit = shifted.limit + 2 * ROUNDING * shifted.value
    return _rounded(cap * np.tanh(x.value / cap), limit, shifted.noise)


def convolve(taps: Reals, inputs: Estimate) -> Estimate:
    """Both are [position, channel], and are added up from the oldest position on."""
    terms = multiply(Estimate.exact(taps), inputs)
    return functools.reduce(add, (terms[tap] for tap in range(len(taps))))


def unit_length(heads: Estimate, epsilon: float, scale: float) -> Estimate:
    """scale x / sqrt(sum of the squares + epsilon): no more roundings than an RMS norm has."""
    size = heads.value.shape[-1]
    return norm(heads, np.full(size, scale / np.sqrt(size)), epsilon / size, centred=False)


def decay(a: Estimate, rates: Reals) -> Estimate:
    """e^(rate softplus(a)), where softplus(a) = max(a, 0) + 2 atanh(1 / (1 + 2 e^|a|))."""
    size = np.abs(a.value)
    # 2^x of an argument with two constants, a sum and a product; then a sum and a quotient. Up to
    # 1/3, atanh magnifies that by less than 9/8. Its series is cut off, and has three roundings.
    tail = 9 / 8 * (POW2 + (4 * (size + np.log(2)) + 2) * ROUNDING) + 4 * ROUNDING
    slope = _logistic(a.value + a.bound)
    limit = slope * a.limit + tail * np.logaddexp(0, -size) + 2 * FLUSHED
    softplus = _rounded(np.logaddexp(0, a.value), limit, slope * a.noise)
    g = multiply(Estimate.exact(rates), softplus)
    argument_limit = g.limit + 2 * ROUNDING * np.abs(g.value)
    most = np.exp(g.value + argument_limit + SIGMAS * g.noise)
    return _rounded(np.exp(g.value), most * (argument_limit + POW2), most * g.noise)


def _over_keys(first: Estimate, vector: Estimate, matrices: Estimate) -> Estimate:
    """first + vector . matrices for each head, added up in the order of the keys."""
    terms = multiply(vector[..., None], matrices)
    partial = first.value[:, None] + np.cumsum(terms.value, axis=1)
    limit = first.limit + (terms.limit + ROUNDING * np.abs(partial) + FLUSHED).sum(axis=1)
    # An update gives a whole column the noise of one value, so noise adds up as if in step.
    return Estimate(partial[:, -1], limit, first.noise + terms.noise.sum(axis=1))


def delta_rule(
    state: Estimate, q: Estimate, k: Estimate, v: Estimate, beta: Estimate, decay: Estimate
) -> tuple[Estimate, Estimate]:
    """The next state [head, key, value], and what q recalls from it."""
    faded = multiply(decay[:, None, None], state)
    surprise = _over_keys(v, -k, faded)
    state = add(faded, multiply(multiply(beta[:, None], k)[..., None], surprise[:, None]))
    return state, _over_keys(Estimate.exact(np.zeros_like(v.value)), q, state)


def attend(
    query: Estimate, keys: Estimate, values: Estimate, steps: Reals, score_scale: float, cap: float
) -> Estimate:
    """One head's context from K and V [position, size]; `steps` are the V rows' int16 steps."""
    root = 1 / abs(score_scale)
    scores = keys.value @ query.value * score_scale
    query_limit = query.limit + 2.0 ** scale_exponents(query.value, QUERY_BITS)
    query_limit += _float_sum(len(query.value) + 1) * np.abs(query.value)
    score_limit = (np.abs(keys.value) @ query_limit + keys.limit @ np.abs(query.value)) / root
    # A conversion and a product; and in the factor a root, a division, log2(e) and a product.
    score_limit += (5 if _ON_CPU.get() else 6) * ROUNDING * np.abs(scores)
    score_noise = np.sqrt(keys.value**2 @ query.noise**2 + keys.noise**2 @ query.value**2) / root
    if cap:
        capped = soft_cap(Estimate(scores, score_limit, score_noise), cap)
        scores, score_limit, score_noise = capped.value, capped.limit, capped.noise
    score_limit += POW2 + _float_sum(1) * (scores.max() - scores)

    weights = np.exp(scores - scores.max())
    weights /= weights.sum()
    context = weights @ values.value
    # The softmax's weights are whole numbers of a unit that follows the largest weight x step.
    unit = (weights * steps).max() * 2.0**-SOFTMAX_WEIGHT_BITS
    whole_units = (np.abs(values.value) / steps[:, None] / 2 + 1).sum(axis=0)
    # Repeated tokens are rounded alike, so noise is added up over positions as if in step.
    pull = weights[:, None] * np.abs(values.value - context)
    limit = np.expm1(score_limit) @ pull + weights @ values.limit + unit * whole_units
    limit += _float_sum(2 * len(scores)) * (weights @ np.abs(values.value))
    return _rounded(context, limit, np.hypot(score_noise @ pull, weights @ values.noise), 4)


def log_sum_exp(logits: Estimate) -> Estimate:
    largest = np.inf if _ON_CPU.get() else np.log(2) * LARGEST_POWER
    terms = np.clip(logits.value, -largest, largest)
    value = np.logaddexp.reduce(terms, keepdims=True)
    shares = np.exp(terms - value)
    # The sum's cut-off terms, its conversion, and a logarithm that is cut off after 24 bits.
    limit = shares @ (logits.limit + 2 * ROUNDING * np.abs(terms)) + POW2 + 3 * ROUNDING
    limit += _float_sum(len(terms))
    return _rounded(value, np.array([limit]), np.array([shares @ logits.noise]), roundings=3)
