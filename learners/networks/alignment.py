"""Batched products that give each run the same bits wherever it stands in its group.

A CPU's matrix product rounds by the address of its operands. With both sides of a matrix a multiple of four, every
run's matrix of float32 starts on a boundary of 64 bytes, as it would alone.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

_MULTIPLE = 4


def padded(matrices: Tensor, *, rows: bool = True) -> Tensor:
    """(runs, rows, columns), with zeros after its columns, and after its rows if asked. Runs may share one matrix."""
    import torch

    more_rows = -matrices.shape[1] % _MULTIPLE if rows else 0
    more_columns = -matrices.shape[2] % _MULTIPLE
    if not (more_rows or more_columns):
        return matrices if matrices[:1].is_contiguous() and not matrices.stride(0) else matrices.contiguous()
    return torch.constant_pad_nd(matrices, (0, more_columns, 0, more_rows))


def product(left: Tensor, right: Tensor) -> Tensor:
    """Each run's matrix product."""
    return (padded(left) @ padded(right))[:, : left.shape[1], : right.shape[2]]
