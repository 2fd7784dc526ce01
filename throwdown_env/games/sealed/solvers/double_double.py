"""These parts of kernels do double-double arithmetic (Dekker, 1971), which has about 32 digits.

A number is a float64 and its rounding error. `simplex.py` falls back on it where the digits of a float64 run out.
"""

from throwdown_env.core.kernels.compiling import inlined

Number = tuple[float, float]
_SPLITTER = 2.0**27 + 1


@inlined
def _exact_sum(one: float, other: float) -> Number:
    """Return the rounded sum and its exact error, by Knuth's two-sum."""
    total = one + other
    other_as_added = total - one
    one_as_added = total - other_as_added
    error = (one - one_as_added) + (other - other_as_added)
    return total, error


@inlined
def _halves(value: float) -> Number:
    """Split a float64 into two whose products with any such half are exact."""
    scaled = _SPLITTER * value
    high = scaled - (scaled - value)
    return high, value - high


@inlined
def minus(one: Number, other: Number) -> Number:
    one_value, one_error = one
    other_value, other_error = other
    difference, rounding_error = _exact_sum(one_value, -other_value)
    inherited_error = one_error - other_error
    return _exact_sum(difference, rounding_error + inherited_error)


@inlined
def times(one: Number, other: Number) -> Number:
    one_value, one_error = one
    other_value, other_error = other
    product = one_value * other_value
    high, low = _halves(one_value)
    other_high, other_low = _halves(other_value)
    rounding_error = ((high * other_high - product) + high * other_low + low * other_high) + low * other_low
    inherited_error = one_value * other_error + one_error * other_value
    return _exact_sum(product, rounding_error + inherited_error)


@inlined
def inverse_of(value: Number) -> Number:
    """Return the inverse, by one step of Newton's method from that in float64."""
    guess = 1 / value[0]
    residual = minus((1.0, 0.0), times(value, (guess, 0.0)))
    return _exact_sum(guess, guess * residual[0])
