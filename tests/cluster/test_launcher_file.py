"""cluster.yaml, as Ray's launcher would read it. Nothing is launched."""

from pathlib import Path

import pytest
import ray
import yaml
from packaging.version import Version
from ray.autoscaler._private.util import prepare_config, validate_config

FILE = Path(__file__).parents[2] / "cluster.yaml"


@pytest.fixture
def config():
    return prepare_config(yaml.safe_load(FILE.read_text()))


@pytest.mark.skipif(Version(ray.__version__) < Version("2.61"), reason="this Ray's launcher does not know auth_mode")
def test_it_passes_rays_schema_which_would_catch_a_typo(config):
    validate_config(config)
    with pytest.raises(Exception, match="max_wrokers"):
        validate_config(config | {"max_wrokers": 1})


def test_trials_run_on_spot_workers_that_scale_from_zero(config):
    head, worker, on_gpu = config["available_node_types"].values()
    assert head["resources"]["CPU"] == 0
    assert (worker["min_workers"], worker["node_config"]["InstanceMarketOptions"]["MarketType"]) == (0, "spot")
    assert (worker["max_workers"], worker["node_config"]["InstanceType"], on_gpu["max_workers"]) == (1, "m6i.xlarge", 0)


def test_none_of_rays_unsafe_defaults_is_filled_in(config):
    assert config["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    for commands in (config["head_setup_commands"], config["worker_setup_commands"]):
        assert "--requirement ~/dist/versions.txt ~/dist/ordersweep-*.whl" in "\n".join(commands)
        assert "ray-wheels" not in "\n".join(commands)
