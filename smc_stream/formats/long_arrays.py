"""Reads a long JSON array of numbers straight into float32, without making a Python float of each."""

import numpy as np
from numpy.typing import NDArray

from smc_stream.kernels import kernel

_TENS = 10.0 ** np.arange(64)
_SPACE, _PLUS, _COMMA, _MINUS, _DOT, _ZERO, _NINE, _E, _N, _U, _L = b" +,-.09enul"
_ONE = np.uint64(1)  # positions are unsigned, which spares each look-up a test for counting from the end


@kernel
def read_numbers(text: NDArray[np.uint8], start: int, end: int, out: NDArray[np.float32]) -> int:
    """Parse from after a "[" to the "]" at `end`, which stops every loop.

    Returns the count, or -1 for anything unusual. A null becomes NaN.
    """
    at = np.uint64(start)
    for count in range(len(out)):
        while text[at] <= _SPACE:
            at += _ONE
        if text[at] == _N:
            for letter in (_N, _U, _L, _L):
                if text[at] != letter:
                    return -1
                at += _ONE
            out[count] = np.nan
        else:
            sign = -1.0 if text[at] == _MINUS else 1.0
            at += np.uint64(sign < 0)
            first, digits, power = at, 0, 0
            while _ZERO <= text[at] <= _NINE:
                digits = digits * 10 + (text[at] - _ZERO)
                at += _ONE
            if at == first or at - first > 17:
                return -1
            if text[at] == _DOT:
                at += _ONE
                while _ZERO <= text[at] <= _NINE:
                    if digits < 10**17:
                        digits = digits * 10 + (text[at] - _ZERO)
                        power -= 1
                    at += _ONE
            if text[at] | 32 == _E:
                at += _ONE
                direction = -1 if text[at] == _MINUS else 1
                at += np.uint64(text[at] == _MINUS or text[at] == _PLUS)
                first, exponent = at, 0
                while _ZERO <= text[at] <= _NINE:
                    exponent = exponent * 10 + (text[at] - _ZERO)
                    at += _ONE
                if at == first or at - first > 3:
                    return -1
                power += direction * exponent
            if not -len(_TENS) < power < len(_TENS):
                return -1
            out[count] = sign * (digits / _TENS[-power] if power < 0 else digits * _TENS[power])
        if text[at] != _COMMA:
            while text[at] <= _SPACE:
                at += _ONE
            if text[at] != _COMMA:
                return count + 1 if at == np.uint64(end) else -1
        at += _ONE
    return -1
