"""Arithmetic with about 32 digits, for kernels (Dekker, 1971). A number is a float64 and its rounding error."""

from throwdown_env.core.kernels.compiling import inlined

Number = tuple[float, float]
_SPLITTER = 2.0**27 + 1


@inlined
def _exact_sum(one: float, other: float) -> Number:
    total = one + other
    other_as_added = total - one
    return total, (one - (total - other_as_added)) + (other - other_as_added)


@inlined
def _halves(value: float) -> Number:
    """Split a float64 into two whose products with any such half are exact."""
    scaled = _SPLITTER * value
    high = scaled - (scaled - value)
    return high, value - high


@inlined
def minus(one: Number, other: Number) -> Number:
    difference, error = _exact_sum(one[0], -other[0])
    return _exact_sum(difference, error + (one[1] - other[1]))


@inlined
def times(one: Number, other: Number) -> Number:
    product = one[0] * other[0]
    high, low = _halves(one[0])
    other_high, other_low = _halves(other[0])
    error = ((high * other_high - product) + high * other_low + low * other_high) + low * other_low
    return _exact_sum(product, error + (one[0] * other[1] + one[1] * other[0]))


@inlined
def inverse_of(value: Number) -> Number:
    """Take one step of Newton's method from the inverse in float64."""
    guess = 1 / value[0]
    residual = minus((1.0, 0.0), times(value, (guess, 0.0)))
    return _exact_sum(guess, guess * residual[0])
