"""Kernel recursive least squares: the arithmetic of a network whose units are its remembered labels.

A unit is a row of LABEL, HOURS, WEIGHT, OUTPUT and then its centre. Two points covary through a bias, a
linear term, a Gaussian unit and an offset that drifts with time. `inverse` is the inverse of the units'
covariance; adding or removing a unit updates it in place.
"""

import numpy as np

from smc_stream.kernels import summing_kernel
from smc_stream.records import Floats

LABEL, HOURS, WEIGHT, OUTPUT, CENTRE = range(5)
WIDTH, LINEAR, OFFSET, OFFSET_H, NOISE, MEAN, AMPLITUDE = range(7)  # the network's `shape`
_REACH = 4.0  # the linear term levels off past this squared distance, so a strange input cannot run away
_MAX_WEIGHT = 8.0  # labels; so that a unit can still move, however many it has absorbed


@summing_kernel
def _covariances(
    units: Floats, scaling: Floats, shape: Floats, x: Floats, hours: float, out: Floats
) -> float:
    """Write the covariance of a point with each unit, and return the point's own variance."""
    own = 0.0
    for j in range(len(x)):
        own += ((x[j] - scaling[0, j]) * scaling[1, j]) ** 2
    sharpness, pace = 0.5 / shape[WIDTH] ** 2, 1 / shape[OFFSET_H]
    for k in range(len(units)):
        centre, distance, other = units[k][CENTRE:], 0.0, 0.0
        for j in range(len(x)):
            distance += ((x[j] - centre[j]) * scaling[1, j]) ** 2
            other += ((centre[j] - scaling[0, j]) * scaling[1, j]) ** 2
        product = (own + other - distance) / 2 / np.sqrt((1 + own / _REACH) * (1 + other / _REACH))
        out[k] = 1 + shape[LINEAR] * product + np.exp(-sharpness * distance)
        apart = abs(hours - units[k, HOURS]) * pace
        if apart < 30:  # not when either has no time
            out[k] += shape[OFFSET] * np.exp(-apart)
    return float(2 + shape[LINEAR] * own / (1 + own / _REACH) + (0 if np.isnan(hours) else shape[OFFSET]))


@summing_kernel
def _times(inverse: Floats, vector: Floats, out: Floats) -> float:
    """Write inverse @ vector, and return the quadratic form."""
    form = 0.0
    for k in range(len(vector)):
        total = 0.0
        for j in range(len(vector)):
            total += inverse[k, j] * vector[j]
        out[k], form = total, form + total * vector[k]
    return form


@summing_kernel
def predict(
    units: Floats, inverse: Floats, scaling: Floats, shape: Floats, inputs: Floats, hours: Floats
) -> Floats:
    """For each row: the mean, its standard deviation, and the squared distance from the usual input."""
    out, near, work = np.empty((3, len(inputs))), np.empty(len(units)), np.empty(len(units))
    for i in range(len(inputs)):
        own = _covariances(units, scaling, shape, inputs[i], hours[i], near)
        out[0, i] = shape[MEAN]
        for k in range(len(units)):
            out[0, i] += near[k] * units[k, OUTPUT]
        out[1, i] = shape[AMPLITUDE] * np.sqrt(max(own - _times(inverse, near, work), 0.0) + shape[NOISE])
        out[2, i] = 0
        for j in range(inputs.shape[1]):
            out[2, i] += ((inputs[i, j] - scaling[0, j]) * scaling[1, j]) ** 2
    return out


@summing_kernel
def _include(units: Floats, inverse: Floats, scaling: Floats, shape: Floats, new: int) -> None:
    """Bring in a unit whose row and column of `inverse` are zero."""
    near, gain = np.empty(len(units)), np.empty(len(units))
    own = _covariances(units, scaling, shape, units[new, CENTRE:], units[new, HOURS], near)
    noise = shape[NOISE] / units[new, WEIGHT]
    precision = 1 / (max(own - _times(inverse, near, gain), 0.0) + noise)
    gain[new] = -1
    for k in range(len(units)):
        for j in range(len(units)):
            inverse[k, j] += gain[k] * gain[j] * precision


@summing_kernel
def _exclude(inverse: Floats, old: int) -> None:
    column, scale = inverse[old].copy(), 1 / inverse[old, old]
    for k in range(len(inverse)):
        for j in range(len(inverse)):
            inverse[k, j] -= column[k] * column[j] * scale
    inverse[old] = 0
    inverse[:, old] = 0


@summing_kernel
def learn(
    units: Floats,
    inverse: Floats,
    scaling: Floats,
    shape: Floats,
    count: int,
    x: Floats,
    label: float,
    hours: float,
) -> None:
    """Add a label as a unit. With no row free, the most redundant unit first merges into its neighbour."""
    new = count
    if count == len(units):
        new = _make_room(units, inverse, scaling, shape)
    units = units[: max(count, new + 1)]
    units[new, LABEL], units[new, HOURS], units[new, WEIGHT] = label, hours, 1.0
    for j in range(len(x)):
        units[new, CENTRE + j] = x[j]
    _include(units, inverse, scaling, shape, new)
    outputs = np.empty(len(units))
    _times(inverse, units[:, LABEL] - shape[MEAN], outputs)
    for k in range(len(units)):
        units[k, OUTPUT] = outputs[k]


@summing_kernel
def _make_room(units: Floats, inverse: Floats, scaling: Floats, shape: Floats) -> int:
    old = 0
    for k in range(len(units)):
        if inverse[k, k] / units[k, WEIGHT] > inverse[old, old] / units[old, WEIGHT]:
            old = k
    into = 1 if old == 0 else 0
    for k in range(len(units)):  # the unit that does most to explain the old one
        if k != old and inverse[old, k] / np.sqrt(inverse[k, k]) < inverse[old, into] / np.sqrt(
            inverse[into, into]
        ):
            into = k
    weight = units[old, WEIGHT] + units[into, WEIGHT]
    share = units[old, WEIGHT] / weight
    for j in range(units.shape[1]):
        units[into, j] += share * (units[old, j] - units[into, j])
    units[into, WEIGHT] = min(weight, _MAX_WEIGHT)
    _exclude(inverse, old)
    _exclude(inverse, into)
    _include(units, inverse, scaling, shape, into)
    return old


@summing_kernel
def covariance(units: Floats, scaling: Floats, shape: Floats) -> Floats:
    """The units' covariance, with their noise."""
    matrix = np.empty((len(units), len(units)))
    for k in range(len(units)):
        own = _covariances(units[:k], scaling, shape, units[k, CENTRE:], units[k, HOURS], matrix[k])
        matrix[k, k] = own + shape[NOISE] / units[k, WEIGHT]
        for j in range(k):
            matrix[j, k] = matrix[k, j]
    return matrix
