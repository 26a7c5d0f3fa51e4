"""A Ray cluster on this machine that talks only to 127.0.0.1, for the tests and the benchmarks."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

# Ray reads these when it is imported.
os.environ |= {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Else it finds its own address by asking for a route to a public one.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "AWS_EC2_METADATA_DISABLED": "true",
}

OBJECT_STORE_BYTES = 256 << 20


def quiet_home(folder: Path) -> dict[str, str]:
    """The environment in which to start Ray, with all its files in `folder`.

    Even with usage statistics and the dashboard off, a head node asks the clouds' metadata
    services where it runs, unless its home has this file.
    """
    (folder / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    return {"HOME": str(folder), "RAY_TMPDIR": str(folder)}


@contextmanager
def local_cluster(*cpus: int) -> Iterator[Any]:
    """Starts a node for each count of CPUs, the head first, and connects this process to it."""
    import ray
    from ray.cluster_utils import Cluster

    # The name is short, since sockets lie under it.
    with (
        tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder,
        mock.patch.dict(os.environ, quiet_home(Path(folder))),
    ):
        cluster = Cluster()
        try:
            for count in cpus:
                cluster.add_node(
                    num_cpus=count,
                    node_ip_address="127.0.0.1",
                    include_dashboard=False,
                    object_store_memory=OBJECT_STORE_BYTES,
                )
            os.environ["RAY_ADDRESS"] = cluster.address
            ray.init(address=cluster.address, logging_level="error")
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()
