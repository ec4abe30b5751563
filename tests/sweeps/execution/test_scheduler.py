"""The scheduler against a back end whose batches end as a test decides."""

import random
from dataclasses import replace

import pytest

from sweeps.execution import tasks
from sweeps.execution.scheduler import Queue, Scheduler
from sweeps.execution.serial import SerialBackend
from sweeps.execution.tasks import Done, Lost, Outcome


class Task:
    def width(self, item):
        return 1

    def gather(self, outcomes):
        return outcomes


class FakeBackend:
    """`fate(items)` gives a `Lost`, the number of items that run before the batch is handed back, or None for all."""

    max_batch = 50
    batch_seconds = 1.0

    def __init__(self, fate=lambda items: None, seconds=0.1, capacity=4):
        self.fate, self.seconds, self.room = fate, seconds, capacity
        self.in_flight, self.submitted, self.most_in_flight = {}, [], 0
        self.random = random.Random(0)

    def slots(self):
        return self.room

    capacity = slots

    def submit(self, task, items, time_limit, channel):
        self.submitted.append(items)
        self.in_flight[handle := object()] = task, items
        self.most_in_flight = max(self.most_in_flight, len(self.in_flight))
        return handle

    def collect(self, timeout):
        handle = self.random.choice(list(self.in_flight))
        task, items = self.in_flight.pop(handle)
        if isinstance(fate := self.fate(items), Lost):
            return [(handle, fate)]
        outcomes = [Outcome(item, value=item) for item in items[:fate]]
        return [(handle, Done(len(outcomes), self.seconds * len(outcomes), task.gather(outcomes)))]

    def cancel(self):
        self.in_flight = {}


def run(backend, *queues, time_limit=None):
    delivered, task = [], Task()
    Scheduler(backend, [Queue(task, items) for items in queues], delivered.extend, time_limit).run("Test")
    return delivered


@pytest.mark.parametrize("seed", range(20))
def test_each_item_is_delivered_once_whatever_happens_to_the_batches(seed):
    chance = random.Random(seed)
    fates = [None, None, 1, 3, Lost("lost its node", suspicious=False), Lost("crashed", suspicious=True)]
    backend = FakeBackend(lambda items: chance.choice(fates), capacity=chance.randint(1, 6))
    assert sorted(outcome.item for outcome in run(backend, range(150), range(150, 170), [])) == list(range(170))
    assert backend.most_in_flight == backend.room


@pytest.mark.parametrize(("seconds", "largest"), [(5, 1), (0.125, 8), (1e-9, FakeBackend.max_batch)])
def test_items_are_timed_alone_and_then_batched_to_about_a_second(seconds, largest):
    run(backend := FakeBackend(seconds=seconds), range(1000))
    sizes = [len(items) for items in backend.submitted]
    assert (sizes[:4], max(sizes), sizes[-1]) == ([1] * 4, largest, 1)


def test_queues_advance_together():
    run(backend := FakeBackend(seconds=5), range(100), range(100, 110))
    assert sum(item >= 100 for [item] in backend.submitted[:55]) == 5


def test_the_item_that_kills_its_process_fails_alone_after_three_attempts():
    backend = FakeBackend(lambda items: Lost("crashed", suspicious=True) if 40 in items else None)
    [failed] = [outcome for outcome in run(backend, range(100), time_limit=2) if outcome.failure]
    assert (failed.item, backend.submitted.count([40])) == (40, 3)
    assert (
        failed.failure.message == "Its process crashed, or was ended at the time limit of 2 s, on each of 3 attempts."
    )


def test_a_lost_node_is_no_items_fault():
    losses = iter([Lost("lost its node", suspicious=False)] * 10)
    [outcome] = run(FakeBackend(lambda items: next(losses, None)), [7])
    assert (outcome.value, outcome.failure) == (7, None)


def test_an_interruption_delivers_what_has_ended_and_cancels_the_rest():
    fates, delivered = iter([None, KeyboardInterrupt, None]), []

    def fate(items):
        if next(fates):
            raise KeyboardInterrupt

    backend = FakeBackend(fate, seconds=5)
    with pytest.raises(KeyboardInterrupt):
        Scheduler(backend, [Queue(Task(), range(100))], delivered.extend).run("Test")
    assert (len(delivered), backend.in_flight) == (2, {})


@pytest.mark.parametrize(("good", "n_run"), [([], 6), ([3], 100), ([5], 100), ([50], 6)])
def test_a_queue_stops_if_its_first_items_all_fail(good, n_run):
    class Failing(FakeBackend):
        def collect(self, timeout):
            _, items = self.in_flight.pop(handle := next(iter(self.in_flight)))
            return [(handle, Done(len(items), 1e-6, items, n_failed=len(set(items) - set(good))))]

    delivered, queue = [], Queue(Task(), range(100), failures_allowed=5)
    Scheduler(Failing(capacity=2), [queue], delivered.extend).run("Test")
    assert (sorted(delivered), queue.skipped) == (list(range(n_run)), list(range(n_run, 100)))


def test_ctrl_c_within_a_serial_batch_delivers_its_finished_items():
    class Interrupted(tasks.Task):
        def run(self, items, checkpoint):
            if items == [40]:
                raise KeyboardInterrupt
            return items

    delivered, backend = [], SerialBackend()
    backend.batch_seconds = 1000
    with pytest.raises(KeyboardInterrupt):
        Scheduler(backend, [Queue(Interrupted(), range(100))], delivered.append).run("Test")
    assert [[outcome.value for outcome in batch] for batch in delivered] == [[0], list(range(1, 40))]


class Grouped(Task):
    def width(self, item):
        return 512


class GroupBackend(FakeBackend):
    """`timing(n)` is the time of a group of so many."""

    def collect(self, timeout):
        [(handle, result)] = super().collect(timeout)
        return [(handle, result if isinstance(result, Lost) else replace(result, seconds=self.timing(result.count)))]


def sizes_of_groups(timing, n_items, fate=lambda items: None):
    backend, delivered = GroupBackend(fate, capacity=1), []
    backend.timing = timing
    Scheduler(backend, [Queue(Grouped(), range(n_items))], delivered.extend).run("Test")
    assert sorted(outcome.item for outcome in delivered) == list(range(n_items))
    return [len(items) for items in backend.submitted]


@pytest.mark.parametrize("seconds", [40, 3600])
def test_long_runs_are_grouped_where_width_costs_no_time(seconds):
    assert sizes_of_groups(lambda size: seconds * (1 + size / 2000), 512) == [1, 2, 4, 8, 16, 32, 64, 128, 256, 1]


def test_groups_stop_growing_where_width_costs_time():
    assert sizes_of_groups(lambda size: 40 * size, 30) == [1, 2] + [1] * 27
    assert max(sizes_of_groups(lambda size: 10 * size, 300)) == 6
    assert max(sizes_of_groups(lambda size: 40 + 40 * max(0, size - 16) / 16, 400)[6:]) <= 24  # a minute


def test_a_group_that_the_host_kills_is_halved_and_later_ones_are_narrower():
    sizes = sizes_of_groups(lambda size: 1, 2000, lambda items: Lost("crashed", True) if len(items) > 100 else None)
    assert sum(size > 100 for size in sizes) == 7 + 3 + 1  # one group of each width, with its halves
    assert sizes.count(1) <= 2


def test_a_cuda_error_is_charged_to_the_item_that_causes_it():
    class Breaking(Grouped, tasks.Task):
        def run(self, items, checkpoint):
            if 13 in items:
                raise RuntimeError("CUDA error: device-side assert triggered")
            if len(items) > 8:
                raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`")
            return items

    class OnNewWorkers(SerialBackend):
        def submit(self, task, items, time_limit, channel):
            self._ended.append((handle := object(), tasks.run_batch(task, items, time_limit, own_process=True)))
            spoilt.append(self._ended[-1][1].spoilt_its_process)
            return handle

    for items, failed in ((range(40), [13]), (range(20, 60), [])):
        delivered, spoilt = [], []
        Scheduler(OnNewWorkers(), [Queue(Breaking(), items)], delivered.extend).run("Test")
        assert sorted(outcome.item for outcome in delivered) == list(items)
        assert [outcome.item for outcome in delivered if outcome.failure] == failed
        assert any(spoilt) == bool(failed)
