"""One sweep: checked, planned, and run until all its trials are stored."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa

from sweeps.data import Dataset, load_dataset
from sweeps.driver.describing import new_manifest, present_versions, with_versions
from sweeps.driver.executing import execute
from sweeps.driver.outdated import outdated_note
from sweeps.errors import InputError, MissingFileError, RunError
from sweeps.execution.cached_map import CACHE, clear_cache
from sweeps.execution.environment import in_job_upload
from sweeps.execution.executors import Executors
from sweeps.execution.threads import limited_threads
from sweeps.experiment.kinds import plan_of
from sweeps.experiment.plan import refuse_large_plan
from sweeps.features.extraction import class_mean_images
from sweeps.reports.saved import claim_files
from sweeps.spec.loading import LoadedSpec
from sweeps.spec.model import Spec
from sweeps.store import opening, retries, set_aside, upkeep
from sweeps.store.batches import BatchStore
from sweeps.store.checkpoints import clear_checkpoints
from sweeps.store.choices import clear_choices
from sweeps.store.folder import CHOICES, RERUNS, Folder
from sweeps.store.lock import locked
from sweeps.store.manifest import FILE, read_manifest, write_manifest
from sweeps.store.reader import Stored
from sweeps.store.split import write_split
from sweeps.store.trial import Trial

log = logging.getLogger(__name__)
_SAFE = " Stored trials are safe. Once that is fixed, the same command resumes."
_UPLOAD_HINT = (
    " Ray leaves whatever .gitignore or .rayignore lists out of a job's upload. Submit with "
    "RAY_RUNTIME_ENV_IGNORE_GITIGNORE=1, or name the data by an absolute path on the head node or by a URI."
)


class Sweep:
    """Constructing one reads the data, and checks and plans everything. It starts and writes nothing."""

    def __init__(self, loaded: LoadedSpec, earlier: Sequence["Sweep"] = ()) -> None:
        """Data that an `earlier` sweep has read is shared, and with it the features computed so far."""
        spec = self.spec = loaded.spec
        self.has_set_aside = False  # its stored trials, for a rerun
        shared = (other.dataset for other in earlier if _data_wanted(other.spec) == _data_wanted(self.spec))
        try:
            self.dataset: Dataset = next(shared, None) or load_dataset(
                spec.data, spec.features, spec.pretrained_backbones
            )
        except MissingFileError as error:
            raise InputError(f"{error}{_UPLOAD_HINT if in_job_upload(loaded.folder) else ''}") from None
        with limited_threads(1):
            self.plan = plan_of(loaded, self.dataset)
            self.trials = self.plan.trials()
            self.reruns = self.plan.reruns()
        refuse_large_plan(len(self.trials))
        self.manifest = new_manifest(loaded, self.plan, self.trials)
        for warning in (*self.dataset.warnings, *self.plan.warnings):
            log.warning("%s", warning)

    def check_folder(self, folder: Folder) -> None:
        """Refuse a folder that holds another sweep, or other people's files under our names. Changes nothing."""
        with folder.explaining_errors(InputError):
            opening.claim(folder, self.manifest)
            opening.refuse_foreign_files(folder, self.manifest.tables)
            claim_files(folder)

    @contextmanager
    def storing(
        self, folder: Folder, backends: Executors, on_start: Callable[[], None] | None = None, rerun: bool = False
    ) -> Iterator[Stored]:
        """Run the trials that a checked folder lacks, and hold it. `on_start` is called once it cannot be refused."""
        with _writable(folder := folder.outlasting(retries.OUTAGE_SECONDS)) as check_lock:
            self.manifest = opening.claim(folder, self.manifest)
            if on_start:
                on_start()
            for note in self.dataset.notes:
                log.info("%s", note)
            folder.delete_drafts()
            (folder / CACHE).delete_drafts()
            (folder / CHOICES).delete_drafts()
            pending, reruns = self._reconciled(folder, rerun)
            self._record_versions(folder, bool(pending))
            write_split(folder, self.plan.source_split)
            counts = len(self.trials), len(self.trials) - len(pending), len(pending)
            log.info("%s: %s trials planned, %s stored, %s to run.", self.spec.name, *(f"{n:,}" for n in counts))
            if pending or reruns:
                images = class_mean_images(self.dataset, self.plan.training_rows)
                opening.write_class_images(folder, self.dataset.classes, images)
                execute(self.plan, self.trials, [*pending, *reruns], folder, backends, check_lock)
            check_lock()
            clear_checkpoints(folder)  # those of runs that the spec no longer plans
            upkeep.compact(folder, self.plan.tables)
            upkeep.compact(folder / RERUNS, ())
            pa.default_memory_pool().release_unused()  # or the report's memory comes on top of the writer's
            yield Stored(folder)

    def outdated_note(self, folder: Folder) -> str | None:
        """Why some of the folder's finished trials must run again, if any must."""
        return outdated_note(folder, self.manifest.spec, self.plan, self.trials)

    def _reconciled(self, folder: Folder, rerun: bool) -> tuple[list[Trial], list[Trial]]:
        """Bring the folder in line with the plan. Returns the trials and the reruns that it lacks."""
        tables = self.plan.tables
        earlier = read_manifest(folder) if folder.has(FILE) else self.manifest
        earlier_times = set_aside.times_set_aside(folder, tables)
        if not rerun and (note := self.outdated_note(folder)):
            log.warning("%s", note)
        write_manifest(folder, self.manifest)
        if rerun:
            clear_checkpoints(folder)
            clear_cache(folder)
            upkeep.supersede(folder, tables)
            upkeep.supersede(folder / RERUNS, ())
            clear_choices(folder)  # last: no trial may stay without the choice that it ran with
            self.has_set_aside = True
        pending = upkeep.reconcile(folder, tables, self.trials)
        reruns = upkeep.reconcile(folder / RERUNS, (), self.reruns)
        if set_aside.times_set_aside(folder, tables) - earlier_times:
            set_aside.describe_set_aside(folder, earlier)
        return pending, reruns

    def _record_versions(self, folder: Folder, will_run: bool) -> None:
        used = [batch.versions for batch in BatchStore(folder, self.plan.tables).survey().batches]
        self.manifest = with_versions(
            self.manifest, [*used, present_versions(self.plan.learners)] if will_run else used
        )
        write_manifest(folder, self.manifest)
        if mixed := [f"{package} {self.manifest.versions[package]}" for package in self.manifest.mixed_versions]:
            log.warning("This sweep's trials ran under several versions: %s. --rerun runs all again.", "; ".join(mixed))


def _data_wanted(spec: Spec) -> tuple[object, ...]:
    """All that decides what `load_dataset` gives."""
    return spec.data, spec.features.networks, spec.features.uses_pixels, spec.pretrained_backbones


@contextmanager
def _writable(folder: Folder) -> Iterator[Callable[[], None]]:
    with folder.explaining_errors(InputError):
        folder.create()
        with locked(folder) as check_lock, folder.explaining_errors(RunError, _SAFE):
            yield check_lock
