"""From a spec's `[data]` and `[features]` to labelled rows, splits and feature matrices."""

from sweeps.data.dataset import Dataset
from sweeps.data.features import class_mean_images, extract_features
from sweeps.data.fitted import Extracted
from sweeps.data.load import load_dataset
from sweeps.data.splits import Split, split_rows, stratified_sample

__all__ = [
    "Dataset",
    "Extracted",
    "Split",
    "class_mean_images",
    "extract_features",
    "load_dataset",
    "split_rows",
    "stratified_sample",
]
