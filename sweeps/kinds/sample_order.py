"""The kind `sample-order`: all classes at once, their rows in many orders (Wenzel and Förstner 2009, experiment 1)."""

import numpy as np

from sweeps.errors import InputError
from sweeps.kinds.order_runner import OrderTrial
from sweeps.kinds.ordered import OrderedKind
from sweeps.orders.sample_orders import sample_orders
from sweeps.training.scoring import scoring_points


class SampleOrder(OrderedKind):
    version = 1
    tables = ("curves", "class_scores", "timings")

    def plan(self) -> list[OrderTrial]:
        if staged := [learner.name for learner in self.learners if learner.capabilities.ensemble]:
            raise InputError(f"{staged[0]} learns a whole stage at once. Use the kind class-order or stages.")
        for learner in self.learners if self.spec.scoring.prequential else ():
            if len(scoring_points(np.array([len(self.split.train)]), self.spec.scoring.every, learner.batch_size)) < 2:
                raise InputError(
                    f"scoring.prequential has nothing to predict, since {learner.name} learns all rows in one stretch. "
                    "Set scoring.every, and any batch_size, to a number below the training rows'."
                )
        sources = sample_orders(self.spec, self.n_classes)
        self.check_sources(sources)
        return [trial for config in self.configs for trial in self.trials(config, sources)]


KIND = SampleOrder
