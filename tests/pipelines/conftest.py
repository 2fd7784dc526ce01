"""Ray contacts the outside as it starts, so it is started only where loopback is the whole network."""

import psutil
import pytest


@pytest.fixture(scope="session")
def loopback_only():
    # Loopback's flags say "up", while its state is unknown.
    stats = psutil.net_if_stats()
    others = [name for name, each in stats.items() if "up" in each.flags.split(",") and "loopback" not in each.flags]
    if others:
        pytest.fail(f"Ray is not started while {others} are up: run these tests under .ci/loopback-only", pytrace=False)


@pytest.fixture
def cluster(loopback_only):
    """The address of a head and a worker node, and both nodes. Each has room for one task."""
    from ray.cluster_utils import Cluster  # The other pipelines have no Ray.

    nodes = Cluster()  # `ray start` joins no head while Ray is told to keep to loopback.
    settings = {"num_cpus": 1, "num_gpus": 0, "resources": {"TPU": 0}, "node_ip_address": "127.0.0.1"}
    try:
        head = nodes.add_node(include_dashboard=False, **settings)
        yield nodes.address, head, nodes.add_node(**settings)
    finally:
        nodes.shutdown()
