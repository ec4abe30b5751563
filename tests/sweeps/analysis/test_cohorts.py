import numpy as np
import pandas as pd
import pytest

from sweeps.analysis.study.cohorts import means_by


@pytest.mark.parametrize("codes", [[0, 1, 2, 3], [1, 0, 3, 2], [0, 1, 1, 0], [0, 0, 0, 0]], ids=str)
def test_means_by_code_are_those_of_pandas(codes):
    values = np.random.default_rng(0).normal(size=(4, 3))
    values[1, 0] = values[:, 2] = np.nan
    expected = pd.DataFrame(values).groupby(np.array(codes)).mean()
    np.testing.assert_allclose(means_by(np.array(codes), values), expected)
