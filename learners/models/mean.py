"""The class means of the nearest class mean."""

import numpy as np

from learners.arrays import Floats, Ints
from learners.model import Model, Rule
from learners.running_statistics import Spread


class MeanModel(Model):
    def learn_block(self, X: Floats, codes: Ints) -> None:
        self.admit(X, codes)

    def solve(self, classes: Ints) -> Rule:
        centre = self.statistics.centre.copy()
        means = self.statistics.means[classes] - centre
        return Rule(classes, means, centre, -0.5 * np.vecdot(means, means))

    def typical_score(self, spread: Spread) -> Floats:
        return spread.variance
