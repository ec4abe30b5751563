import pytest

from tests.cluster.nodes import head


@pytest.fixture(scope="module")
def empty_cluster():
    with head(num_cpus=0, include_dashboard=False) as cluster:
        yield cluster
