"""A search whose runs are trials of the sweep, so that each is stored at once and serves every purpose that it can.

That is honest where the learners are functions: no rows can be held out from those, so a run of the search is the same
as a trial. The random orders are its start, and each later trial takes its order from those that are stored before it.
"""

import math
from dataclasses import dataclass

from sweeps.common.identity import digest, random_stream
from sweeps.orders.schedule import Schedule
from sweeps.orders.source import OrderSource
from sweeps.orders.space import Order
from sweeps.orders.training_set import TrainingSet
from sweeps.selection.proposals import by_step_model
from sweeps.selection.searched_orders import VERSION, SearchedOrder
from sweeps.selection.step_model import StepScores
from sweeps.selection.stored_scores import read_step_scores
from sweeps.store.reader import Stored
from sweeps.store.trial import CONFIRMATION, PROPOSAL, NoChoiceError
from sweeps.training.learner import Learner

# Proposals in small rounds learn most from each other, and in large ones keep more workers busy.
_SMALLEST_ROUND = 2
_MOST_ROUNDS = 10


@dataclass(frozen=True, eq=False)
class SearchTrial(OrderSource):
    """The trial with this number, from 1, which is also its repeat.

    Its id and its order do not depend on the part that it plays. So when the limit on runs is raised, the trials that
    confirmed an order are kept, and count as proposals.
    """

    search: SearchedOrder
    number: int
    first_of_round: int  # it is chosen from the trials with lower numbers than this
    per_learner = True

    @property
    def round(self) -> int:
        return self.first_of_round

    def identity(self) -> object:
        return "search trial", self.search.name, self.plan.search.objective, self.plan.is_lower_better, VERSION

    def resolve(self, training: TrainingSet, learner: Learner | None) -> Schedule:
        assert learner is not None
        return self.plan.schedule(self._order(training, learner), shuffle=-1 - self.number)

    def _order(self, training: TrainingSet, learner: Learner) -> Order:
        key = digest(training.key, learner.key, self.plan.identity(), self.identity(), self.number)
        if stored := training.cached_map.choice(key):
            return tuple(stored["order"])
        order = self._choose(training, learner)
        training.cached_map.keep_choice(key, {"order": order})
        return order

    def _choose(self, training: TrainingSet, learner: Learner) -> Order:
        key = "earlier trials", learner.key, self.plan.start, self.first_of_round
        if key not in training.found:
            training.found[key] = self._read_earlier(training, learner)
        if not training.found[key]:
            raise NoChoiceError("The search has no order, since none of the trials before it has finished.")
        random = random_stream(training.seed, "search", self.number)
        goal = self.search.goal(training)
        return by_step_model(training.found[key], goal, resampled=self.origin == PROPOSAL, random=random)

    def _read_earlier(self, training: TrainingSet, learner: Learner) -> list[StepScores]:
        if training.cached_map.folder is None:
            return []
        stored = Stored(training.cached_map.folder)
        trials = stored.trials
        start = -1 if self.plan.start is None else self.plan.start
        is_own = (trials["config"] == learner.name) & (trials["start"].fillna(-1) == start) & (trials["status"] == "ok")
        earlier = trials[is_own & (trials["repeat"] < self.first_of_round)]
        return read_step_scores(stored, earlier)


class _Proposal(SearchTrial):
    origin = PROPOSAL


class _Confirmation(SearchTrial):
    """The pick once more. The pick is the first trial of its round."""

    origin = CONFIRMATION

    def _choose(self, training: TrainingSet, learner: Learner) -> Order:
        first = self.first_of_round
        return SearchTrial(self.name, self.plan, self.search, first, first)._order(training, learner)


def search_trials(search: SearchedOrder, n_proposals: int, n_of_pick: int) -> list[tuple[OrderSource, int]]:
    """The sources and repeats of its proposals, of its pick, and of the trials that confirm that."""
    size = max(_SMALLEST_ROUND, math.ceil(n_proposals / _MOST_ROUNDS))
    first = n_proposals + 1
    trials: list[SearchTrial] = [
        _Proposal(f"{search.name}-proposal-{number}", search.plan, search, number, number - (number - 1) % size)
        for number in range(1, first)
    ]
    trials.append(SearchTrial(search.name, search.plan, search, first, first))
    trials += [_Confirmation(search.name, search.plan, search, first + more, first) for more in range(1, n_of_pick)]
    return [(trial, trial.number) for trial in trials]
