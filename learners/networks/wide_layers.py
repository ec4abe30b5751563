"""Compiled products for a perceptron's wide layers, where they beat torch's.

torch multiplies with Intel's MKL, which leaves the AVX-512 of AMD's processors unused. There, these take about 0.6 of
its time. Elsewhere they gain nothing. Rows and outputs come in multiples of four, and are taken four by four.
"""

from functools import cache

import numpy as np
import torch
from llvmlite.binding import get_host_cpu_name
from numpy.typing import NDArray
from torch import Tensor

from learners.arrays import kernel, routine

Matrices = NDArray[np.float32]
Four = tuple[float, float, float, float]
_FEWEST_INPUTS = 256
_MOST_WEIGHTS = 2**20  # of one run. More would fall out of the caches, which only MKL plans for


def suits(matrices: Tensor) -> bool:
    _, n_outputs, n_inputs = matrices.shape
    has_the_size = n_inputs >= _FEWEST_INPUTS and n_inputs * n_outputs <= _MOST_WEIGHTS
    return has_the_size and matrices.is_cpu and torch.get_num_threads() == 1 and _is_amd_with_avx512()


def outputs_of(matrices: Tensor, biases: Tensor, x: Tensor) -> Tensor:
    """As `torch.baddbmm(biases, x, matrices.mT)`, without gradients."""
    outputs = biases.repeat(1, x.shape[1], 1)
    _add_products(matrices.numpy(), x.contiguous().numpy(), outputs.numpy())
    return outputs


def descend(matrices: Tensor, steps: Tensor, x: Tensor) -> None:
    """As `matrices.baddbmm_(steps.mT, x, alpha=-1)`."""
    _subtract_products(matrices.numpy(), steps.contiguous().numpy(), x.contiguous().numpy())


@cache
def _is_amd_with_avx512() -> bool:
    return get_host_cpu_name().startswith("znver") and torch.backends.cpu.get_cpu_capability() == "AVX512"


@kernel
def _add_products(matrices: Matrices, x: Matrices, outputs: Matrices) -> None:
    zero = np.float32(0)
    for run in range(len(matrices)):
        for row in range(0, x.shape[1], 4):
            for output in range(0, matrices.shape[1], 4):
                first = second = third = fourth = (zero, zero, zero, zero)
                for column in range(matrices.shape[2]):
                    weights = _four_down(matrices, run, output, column)
                    first = _plus_scaled(first, x[run, row, column], weights)
                    second = _plus_scaled(second, x[run, row + 1, column], weights)
                    third = _plus_scaled(third, x[run, row + 2, column], weights)
                    fourth = _plus_scaled(fourth, x[run, row + 3, column], weights)
                for place in range(4):
                    outputs[run, row, output + place] += first[place]
                    outputs[run, row + 1, output + place] += second[place]
                    outputs[run, row + 2, output + place] += third[place]
                    outputs[run, row + 3, output + place] += fourth[place]


@kernel
def _subtract_products(matrices: Matrices, steps: Matrices, x: Matrices) -> None:
    for run in range(len(matrices)):
        for output in range(0, matrices.shape[1], 4):
            for row in range(0, x.shape[1], 4):
                first = _four_down(steps, run, row, output)
                second = _four_down(steps, run, row, output + 1)
                third = _four_down(steps, run, row, output + 2)
                fourth = _four_down(steps, run, row, output + 3)
                for column in range(matrices.shape[2]):
                    inputs = _four_down(x, run, row, column)
                    matrices[run, output, column] -= _dot(first, inputs)
                    matrices[run, output + 1, column] -= _dot(second, inputs)
                    matrices[run, output + 2, column] -= _dot(third, inputs)
                    matrices[run, output + 3, column] -= _dot(fourth, inputs)


@routine
def _four_down(matrices: Matrices, run: int, row: int, column: int) -> Four:
    return (
        matrices[run, row, column],
        matrices[run, row + 1, column],
        matrices[run, row + 2, column],
        matrices[run, row + 3, column],
    )


@routine
def _plus_scaled(sums: Four, factor: float, values: Four) -> Four:
    return (
        sums[0] + factor * values[0],
        sums[1] + factor * values[1],
        sums[2] + factor * values[2],
        sums[3] + factor * values[3],
    )


@routine
def _dot(left: Four, right: Four) -> float:
    return left[0] * right[0] + left[1] * right[1] + left[2] * right[2] + left[3] * right[3]
