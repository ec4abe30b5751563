"""One step of iLDAaPCA, at a cost that is linear in the number of features and independent of the rows seen.

Three things keep it cheap. The total scatter is held diagonalised, so a row is a rank-one eigenproblem. The LDA vectors
span the same space as the class centres divided by the total scatter plus the ridge, so truncation solves no system.
And the long basis vectors are never turned onto the principal axes: a small rotation records where those lie, and
dropping a direction is one reflection.
"""

import math
from typing import NamedTuple

from learners.arrays import Floats, Ints, add_rows, add_scaled, dot, kernel, project, routine, set_scaled
from learners.models.scatter import RIDGE_FLOOR
from learners.subspace.eigen import add_rank_one, swap_with_next

# A residual, or an LDA vector's part beyond the principal axes, counts as zero below this share of the whole vector.
NEGLIGIBLE = 1e-10


class Subspace(NamedTuple):
    """Arrays with room for the largest subspace that can arise. Entries not in use are zero.

    The mean, the basis and the rows learnt may have further columns after the features. Those steer nothing, but
    undergo the same linear operations.
    """

    mean: Floats
    basis: Floats  # orthonormal rows
    scatters: Floats  # total scatter along each principal axis, descending
    axes: Floats  # a row per principal axis: each class centre's coordinate on it, then the axis in terms of the basis
    counts: Ints


class Discriminants(NamedTuple):
    """For each row, u = (within-class scatter + ridge)⁻¹ (row − its class centre), taken before the row is learnt."""

    directions: Floats  # u
    centres: Floats  # u · (each class centre − the mean)
    distances: Floats  # u · (row − its class centre)
    means: Floats  # u · (the mean − the first row of the block)


@kernel
def learn_rows(
    X: Floats,
    codes: Ints,
    rankings: Ints,
    n_taught: Ints,
    ridges: Floats,
    space: Subspace,
    size: int,
    n_components: int,
    n_features: int,
    scratch: Floats,
    long_vector: Floats,
    record: Discriminants,
) -> int:
    """Learn the rows and return the subspace's new dimension. Fills `record` unless it has no rows."""
    mean, basis, scatters, axes, counts = space
    n_classes = len(counts)
    coordinates, z, work = scratch[0], scratch[1], scratch[2:]
    n = 0
    for count in counts:
        n += count
    for t in range(len(X)):
        code, taught, ridge = codes[t], rankings[t, : n_taught[t]], ridges[t]
        n += 1
        if n == 1:
            set_scaled(mean, 1.0, X[t])
        for j in range(len(mean)):
            long_vector[j] = X[t, j] - mean[j]
        if _extend(basis, size, n_features, long_vector, coordinates, z):
            axes[size, n_classes + size] = 1.0
            size += 1
        for i in range(size):
            z[i] = dot(coordinates[:size], axes[i, n_classes:])

        if len(record.distances):
            u = record.directions[t]
            record.distances[t] = _discriminate(scatters[:size], axes, counts, z, code, ridge, work, record.centres[t])
            for j in range(size):
                coordinates[j] = 0.0
            for i in range(size):
                add_scaled(coordinates[:size], work[0, i], axes[i, n_classes:])
            add_rows(u, coordinates, basis, size)
            level = 0.0
            for j in range(n_features):
                level += u[j] * (mean[j] - X[0, j])
            record.means[t] = level

        counts[code] += 1
        share, class_share = 1 / n, 1 / counts[code]
        for j in range(len(mean)):
            mean[j] += share * (X[t, j] - mean[j])
        for i in range(size):
            axes[i, code] += class_share * (z[i] - axes[i, code])
            for c in taught:
                axes[i, c] -= share * z[i]
        if size:
            add_rank_one(scatters[:size], axes, z[:size], 1 - share, work)

        while size > n_components:
            floored = max(ridge, RIDGE_FLOOR * scatters[0])
            n_useless = _useless_direction(scatters[:size], axes, taught, n, n_components, floored, work, z)
            if n_useless:
                # An overwhelming weight makes this direction the first minor axis, and diagonalises the others.
                minor = scatters[n_components:size]
                add_rank_one(minor, axes[n_components:], z[: len(minor)], 1e20 * minor[0] + 1e-200, work)
                for i in range(n_components, size - 1):
                    swap_with_next(scatters, axes, i)
                size -= 1
                _drop_last_axis(basis, scatters, axes, n_classes, size, long_vector)
            if n_useless <= 1:
                break
    return size


@routine
def _extend(basis: Floats, size: int, n_features: int, residual: Floats, coordinates: Floats, part: Floats) -> bool:
    """Find a vector's coordinates, and append its residual to the basis unless that is negligible."""
    vector = residual[:n_features]
    whole = dot(vector, vector)
    for i in range(size):
        coordinates[i] = 0.0
    for _ in range(2):  # a single pass lets the basis drift from orthogonal, however large the residual
        project(basis, size, vector, part)
        for i in range(size):
            coordinates[i] += part[i]
            part[i] = -part[i]
        add_rows(residual, part, basis, size)
    left = dot(vector, vector)
    if size == n_features or left <= NEGLIGIBLE * NEGLIGIBLE * whole or left < 1e-280:
        return False
    coordinates[size] = math.sqrt(left)
    set_scaled(basis[size], 1 / coordinates[size], residual)
    return True


@routine
def _discriminate(
    scatters: Floats, axes: Floats, counts: Ints, z: Floats, code: int, ridge: float, work: Floats, centres: Floats
) -> float:
    """Put u in `work[0]` and its products with the class centres in `centres`; return its product with the deviation.

    The within-class scatter is the diagonal total less a term for each class, so Woodbury's identity leaves one
    equation a class.
    """
    size, n_classes = len(scatters), len(counts)
    u, inverse, scaled, solution, system = work[0], work[1], work[2], work[3, :n_classes], work[4:]
    for i in range(size):
        inverse[i] = 1 / (scatters[i] + ridge)
        u[i] = inverse[i] * (z[i] - axes[i, code])
    for c in range(n_classes):
        solution[c] = 0.0
    add_rows(solution, u, axes, size)
    for c in range(n_classes):
        equation = system[c, :n_classes]
        for other in range(n_classes):
            equation[other] = 0.0
        equation[c] = 1 / max(counts[c], 1)
        if counts[c]:
            for i in range(size):
                scaled[i] = -inverse[i] * axes[i, c]
            add_rows(equation, scaled, axes, size)
    for c in range(n_classes):
        for other in range(c + 1, n_classes):
            factor = -system[other, c] / system[c, c]
            if factor != 0:
                for j in range(n_classes):
                    system[other, j] += factor * system[c, j]
                solution[other] += factor * solution[c]
    for c in range(n_classes - 1, -1, -1):
        for other in range(c + 1, n_classes):
            solution[c] -= system[c, other] * solution[other]
        solution[c] /= system[c, c]
        centres[c] = solution[c] / max(counts[c], 1)
    project(axes, size, solution, scaled)
    distance = 0.0
    for i in range(size):
        u[i] += inverse[i] * scaled[i]
        distance += u[i] * (z[i] - axes[i, code])
    return distance


@routine
def _useless_direction(
    scatters: Floats,
    axes: Floats,
    taught: Ints,
    n_rows: int,
    n_components: int,
    ridge: float,
    work: Floats,
    out: Floats,
) -> int:
    """Count the directions among the minor axes that no LDA vector has a part in, and put one of them in `out`.

    Householder QR with pivoting finds them.
    """
    n_minor, n_vectors = len(scatters) - n_components, len(taught)
    inverse, vectors = work[0], work[1:]
    for i in range(len(scatters)):
        inverse[i] = (scatters[0] + ridge) / (scatters[i] + ridge)
    longest = scatters[0] / n_rows  # a floor, for class centres that differ by rounding alone
    for v in range(n_vectors):
        squared_length = 0.0
        for i in range(len(scatters)):
            entry = axes[i, taught[v]] * inverse[i]
            squared_length += entry * entry
            if i >= n_components:
                vectors[v, i - n_components] = entry
        longest = max(longest, squared_length)

    rank = 0
    while rank < min(n_minor, n_vectors - 1):
        left = n_minor - rank  # each reflection uses up the last coordinate
        pivot, pivot_length = rank, 0.0
        for v in range(rank, n_vectors):
            squared_length = 0.0
            for j in range(left):
                squared_length += vectors[v, j] * vectors[v, j]
            if squared_length > pivot_length:
                pivot, pivot_length = v, squared_length
        if pivot_length <= NEGLIGIBLE * NEGLIGIBLE * longest or pivot_length < 1e-280:
            break
        for j in range(left):
            vectors[rank, j], vectors[pivot, j] = vectors[pivot, j], vectors[rank, j]
        mirror = vectors[rank, :left]
        _make_mirror(mirror)
        for v in range(rank + 1, n_vectors):
            _reflect(mirror, vectors[v])
        rank += 1

    for j in range(n_minor):
        out[j] = 1.0 if j == 0 else 0.0
    for v in range(rank - 1, -1, -1):
        _reflect(vectors[v, : n_minor - v], out)
    return n_minor - rank


@routine
def _drop_last_axis(basis: Floats, scatters: Floats, axes: Floats, n_classes: int, last: int, work: Floats) -> None:
    """Reflect the basis so that its last vector is the last axis, and forget both."""
    mirror = axes[last, n_classes : n_classes + last + 1]
    _make_mirror(mirror)
    for j in range(len(work)):
        work[j] = 0.0
    add_rows(work, mirror, basis, last + 1)
    for i in range(last):
        add_scaled(basis[i], -mirror[i], work)
        _reflect(mirror, axes[i, n_classes:])
        axes[i, n_classes + last] = 0.0
    scatters[last] = 0.0
    set_scaled(axes[last], 0.0, axes[last])
    set_scaled(basis[last], 0.0, work)


@routine
def _make_mirror(vector: Floats) -> None:
    """Replace a vector by the m for which I − m mᵀ reflects it onto the last coordinate."""
    length, last = math.sqrt(dot(vector, vector)), vector[len(vector) - 1]
    vector[len(vector) - 1] += math.copysign(length, last)
    set_scaled(vector, 1 / math.sqrt(length * (length + abs(last))), vector)


@routine
def _reflect(mirror: Floats, vector: Floats) -> None:
    along = dot(mirror, vector)
    for j in range(len(mirror)):
        vector[j] -= along * mirror[j]
