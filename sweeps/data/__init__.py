"""From a spec's `[data]` to labelled rows and their splits."""

from sweeps.common.arrays import Split
from sweeps.data.dataset import Dataset, Domains
from sweeps.data.load import load_dataset
from sweeps.data.splits import split_rows, stratified_sample

__all__ = ["Dataset", "Domains", "Split", "load_dataset", "split_rows", "stratified_sample"]
