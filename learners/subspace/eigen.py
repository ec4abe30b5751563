"""Eigenvectors of a diagonal matrix plus a rank-one term, from the roots of its secular equation.

The eigenvalues of diag(d) + z zᵀ are the roots of f(x) = 1 + Σ z_j² / (d_j − x), one above each d_j. Each is found as
an offset from its nearer pole. As Gu and Eisenstat proposed, z is then recomputed from the roots, so that the vectors
are orthogonal however close the eigenvalues lie.
"""

import math

import numpy as np

from learners.arrays import Floats, add_rows, dot, routine, set_scaled, strict_routine

EPSILON = float(np.finfo(np.float64).eps)
SCRATCH_ROWS = 7


@strict_routine
def add_rank_one(values: Floats, axes: Floats, z: Floats, weight: float, scratch: Floats) -> None:
    """Diagonalise diag(values) + weight z zᵀ in place, and turn the rows of `axes` with it.

    `values` descend, before and after. `z` is overwritten. `scratch` is as wide as `axes`, which is no narrower than
    `values` is long, and has `len(values) + SCRATCH_ROWS` rows.
    """
    n = len(values)
    squared_length = dot(z, z)
    size = weight * squared_length
    if size <= 1e-30 * values[0] or size < 1e-280:
        return
    set_scaled(z, 1 / math.sqrt(squared_length), z)
    n_moving = _deflate(values, axes, z, EPSILON * values[0] + 1e-60 * size)

    old_axes, vector, exact_z = scratch[SCRATCH_ROWS:], scratch[0, :n_moving], scratch[1, :n_moving]
    poles, weights = scratch[2, :n_moving], scratch[3, :n_moving]
    anchors, offsets, shifted = scratch[4], scratch[5], scratch[6, :n_moving]
    i = 0
    for row in range(n):
        if z[row] != 0:
            poles[i], weights[i], exact_z[i] = values[row] / size, z[row] * z[row], z[row]
            set_scaled(old_axes[i], 1.0, axes[row])
            i += 1
    for i in range(n_moving):
        anchors[i], offsets[i] = _find_root(poles, weights, i, shifted)

    for j in range(n_moving):
        weights[j] = 1.0
    for i in range(n_moving):
        anchor, offset, pole = anchors[i], offsets[i], poles[i]
        for j in range(n_moving):
            weights[j] *= (offset - (poles[j] - anchor)) / (pole - poles[j] if j != i else 1.0)
    for j in range(n_moving):
        exact_z[j] = math.copysign(math.sqrt(weights[j]), exact_z[j])

    i = 0
    for row in range(n):
        if z[row] != 0:
            anchor, offset, axis = anchors[i], offsets[i], axes[row]
            for j in range(n_moving):
                vector[j] = exact_z[j] / ((poles[j] - anchor) - offset)
            set_scaled(vector, 1 / math.sqrt(dot(vector, vector)), vector)
            for j in range(len(axis)):
                axis[j] = 0.0
            add_rows(axis, vector, old_axes, n_moving)
            values[row] = size * (anchor + offset)
            i += 1

    for row in range(1, n):
        while row > 0 and values[row] > values[row - 1]:
            swap_with_next(values, axes, row - 1)
            row -= 1


@strict_routine
def swap_with_next(values: Floats, axes: Floats, row: int) -> None:
    values[row], values[row + 1] = values[row + 1], values[row]
    for j in range(axes.shape[1]):
        axes[row, j], axes[row + 1, j] = axes[row + 1, j], axes[row, j]


@strict_routine
def _deflate(values: Floats, axes: Floats, z: Floats, least_gap: float) -> int:
    """Zero the entries of z whose axes need not move, and count the rest, whose values are then distinct."""
    n_moving, last = 0, -1
    for row in range(len(values)):
        if abs(z[row]) <= EPSILON:
            z[row] = 0.0
        elif last >= 0 and values[last] - values[row] <= 4 * least_gap:
            length = math.sqrt(z[last] * z[last] + z[row] * z[row])
            cos, sin = z[last] / length, z[row] / length
            for j in range(axes.shape[1]):
                a, b = axes[last, j], axes[row, j]
                axes[last, j], axes[row, j] = cos * a + sin * b, cos * b - sin * a
            z[last], z[row] = length, 0.0
        else:
            n_moving, last = n_moving + 1, row
    return n_moving


@strict_routine
def _find_root(poles: Floats, weights: Floats, i: int, shifted: Floats) -> tuple[float, float]:
    """The root above pole i, as its nearer pole and the offset from that. The weights sum to one.

    Each step fits the poles on either side with one pole each and solves that exactly, inside a shrinking bracket.
    """
    anchor = poles[i]
    gap = poles[i - 1] - anchor if i > 0 else 2.0
    low, offset, high = 0.0, gap / 2, gap
    for iteration in range(200):
        if iteration < 2:
            for j in range(len(poles)):
                shifted[j] = poles[j] - anchor
        below, above, slope_below, slope_above = _secular_sums(shifted, weights, offset)
        value = 1 + below + above
        if abs(value) <= 4 * EPSILON * (1 + above - below):
            break
        if iteration == 0 and value < 0 and i > 0:
            anchor, gap, offset, high = poles[i - 1], -gap, -offset, 0.0
        if value < 0:
            low = offset
        else:
            high = offset
        near, far = (slope_below, slope_above) if gap > 0 else (slope_above, slope_below)
        constant = value + offset * near - (gap - offset) * far
        near *= offset * offset
        far *= (gap - offset) * (gap - offset)
        linear = constant * gap + near + far
        skew = constant * gap - near + far
        radical = math.sqrt(skew * skew + 4 * near * far)
        better = 2 * near * gap / (linear + radical) if linear > 0 else (linear - radical) / (2 * constant)
        if abs(better - offset) <= 1e-9 * abs(offset):  # convergence is quadratic, so this step was the last needed
            return anchor, better
        offset = better if low < better < high else (low + high) / 2
    return anchor, offset


@routine
def _secular_sums(poles: Floats, weights: Floats, x: float) -> tuple[float, float, float, float]:
    """Σ w / (pole − x) over the poles below x and over those above, and the two derivatives."""
    below = above = slope_below = slope_above = 0.0
    for j in range(len(poles)):
        inverse = 1 / (poles[j] - x)
        term = weights[j] * inverse
        negative = term if term < 0 else 0.0
        positive = term if term > 0 else 0.0
        below += negative
        above += positive
        slope_below += negative * inverse
        slope_above += positive * inverse
    return below, above, slope_below, slope_above
