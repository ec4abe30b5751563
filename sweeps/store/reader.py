"""Read access to a results folder, for the analyses, the tracker and `sweeps.load`."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from sweeps.common.arrays import Floats
from sweeps.common.wording import counted
from sweeps.store.batches import BatchStore
from sweeps.store.folder import Folder
from sweeps.store.manifest import read_manifest
from sweeps.store.schemas import SCHEMAS

CLASS_IMAGES = "class_images.parquet"
log = logging.getLogger(__name__)


class Stored:
    """The trials that were committed when this was opened."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.manifest = read_manifest(folder)
        self._store = BatchStore(folder, self.manifest.tables)
        survey = self._store.survey()
        self._batches = survey.batches
        for file in survey.damaged:
            log.warning("%s/%s is damaged: its trials are left out until a rerun redoes them.", folder.location, file)

    @cached_property
    def state(self) -> str:
        """Changes whenever the manifest or the stored trials do."""
        names = [batch.name for batch in self._batches]
        manifest = self.manifest.model_dump_json(exclude_unset=True)  # a later release's new keys change nothing
        return hashlib.sha256("".join([manifest, *names]).encode()).hexdigest()[:20]

    @cached_property
    def trials(self) -> pd.DataFrame:
        """All trials, failed too, by configuration as in the spec, then by order (`random-2` before `random-10`)."""
        trials = self.frame("trials")
        rank = {config: position for position, config in enumerate(self.manifest.configs)}
        order_ids = sorted(trials["order_id"].unique(), key=lambda order_id: (len(order_id), order_id))
        keys = pd.DataFrame(
            {
                "config": trials["config"].map(rank),
                "start": trials["start"],
                "source": trials["order_source"],
                "order": trials["order_id"].map({order_id: position for position, order_id in enumerate(order_ids)}),
                "repeat": trials["repeat"],
            }
        )
        return trials.loc[keys.sort_values(list(keys)).index].reset_index(drop=True)

    @property
    def warnings(self) -> list[str]:
        """What finished trials noticed about their learners, once for each configuration."""
        noted = self.trials[(self.trials["status"] == "ok") & (self.trials["message"].fillna("") != "")]
        counts = noted.groupby(["config", "message"], sort=False).size()
        return [f"{config}, in {counted(count, 'trial')}: {message}" for (config, message), count in counts.items()]

    @property
    def has_tasks(self) -> bool:
        """Whether classes arrive step by step."""
        return bool(self.trials["task_sizes"].notna().any())

    @property
    def curve_columns(self) -> tuple[str, str]:
        """The two that are drawn as a trial's curve. A user's function does not say how many rows it has taught."""
        progress = "n_classes" if self.manifest.own_training else "n_samples"
        if self.manifest.spec.get("scoring", {}).get("prequential"):
            return progress, "error_prequential"
        return progress, "error_seen" if self.has_tasks else "error_all"

    def stream(self, table: str, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """A table in chunks of bounded size. Each holds whole trials, and a trial's rows are together and in order."""
        return self._store.read(self._batches, table, columns)

    def frame(self, table: str) -> pd.DataFrame:
        """A whole table in memory."""
        schema = SCHEMAS[table]
        return pa.concat_tables([schema.empty_table(), *(part.cast(schema) for part in self.stream(table))]).to_pandas()


def read_class_images(folder: Folder) -> Floats | None:
    """The mean training image of each class, where the rows are images and the file is sound."""
    with suppress(FileNotFoundError, pa.ArrowInvalid), folder.open(CLASS_IMAGES) as source:
        return np.array(pq.read_table(source, columns=["pixels"])["pixels"].to_pylist())
    return None
