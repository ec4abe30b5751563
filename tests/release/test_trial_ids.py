"""A stored trial is found by its id, so an id of a release may change only together with the trial's rows."""

import json
from pathlib import Path

import pytest

from sweeps.driver.sweep import Sweep
from sweeps.spec.loading import load_spec
from tests.release.specs import SPECS

# As commit 1118b7e planned them. Never regenerate these.
RELEASED = json.loads(Path(__file__).with_name("trial_ids.json").read_text())


def planned_ids(spec):
    return {
        f"{trial.config.name} | {trial.order_id} | {trial.repeat}": trial.id for trial in Sweep(load_spec(spec)).plan
    }


@pytest.mark.parametrize("name", SPECS)
def test_ids_are_as_released(name):
    assert planned_ids(SPECS[name]) == RELEASED[name]
