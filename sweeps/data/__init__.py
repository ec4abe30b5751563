"""From a spec's `[data]` to labelled rows and their splits."""

from sweeps.common.arrays import Split
from sweeps.data.dataset import Dataset, Domains
from sweeps.data.load import load_dataset
from sweeps.data.splitting.split import split_rows
from sweeps.data.splitting.strata import stratified_sample

__all__ = ["Dataset", "Domains", "Split", "load_dataset", "split_rows", "stratified_sample"]
