import os
import signal
import subprocess

import numpy as np
import pytest
import ray
from ray.cluster_utils import Cluster

from retrieval import Collection
from retrieval.ingest import cluster
from retrieval.progress import Meter, Progress
from retrieval.storage.snapshot import Snapshot


def rows(index):
    """By path: the hash, and each person's garments and vector."""
    snapshot = Snapshot.open(index)
    return {
        path: (
            snapshot.photos.value(photo, "sha256"),
            [[g.name for g in snapshot.garments_of(n)] for n in snapshot.people.children(photo)],
            snapshot.vectors_at("outfit", np.array(snapshot.people.children(photo))),
        )
        for photo, path in enumerate(snapshot.paths())
    }


def assert_same_rows(found, wanted):
    assert found.keys() == wanted.keys()
    for path, (*described, vectors) in found.items():
        assert tuple(described) == wanted[path][:2]
        np.testing.assert_allclose(vectors, wanted[path][2], atol=1e-5)


@pytest.fixture
def two_nodes(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 10**8}
    nodes = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    nodes.add_node(**node)
    yield nodes
    ray.shutdown()
    nodes.shutdown()


def test_a_cluster_that_loses_a_worker_commits_the_same_rows(
    two_nodes, lookbook, tmp_path, monkeypatch
):
    monkeypatch.setattr(cluster, "_PHOTOS_A_TASK", 1)
    killed = []

    def kill_a_worker(done, _):
        if done == 3:
            ours = [
                "pgrep",
                "-P",
                ",".join(
                    str(n.all_processes["raylet"][0].process.pid)
                    for n in two_nodes.list_all_nodes()
                ),
            ]
            workers = subprocess.run([*ours, "-f", "MapWorker"], capture_output=True, text=True)
            killed.append(int(workers.stdout.split()[0]))
            os.kill(killed[0], signal.SIGKILL)

    class Killing(Progress):
        def track(self, items, title, total, unit="photos"):
            meter = Meter(total, unit, 0, 0, kill_a_worker)
            for item in items:
                yield item
                meter.advance()

    photos = [lookbook / "images", lookbook / "masks"]
    Collection.build(photos, tmp_path / "ray", Killing(), ray=two_nodes.address)
    Collection.build(photos, tmp_path / "plain")
    assert killed
    assert_same_rows(rows(tmp_path / "ray"), rows(tmp_path / "plain"))


def test_ray_local_starts_its_own_cluster(outfit, photos, tmp_path, monkeypatch):
    monkeypatch.delenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER")
    (photos / "bad.jpg").write_text("not a photo")
    assert (
        outfit("index", photos, "--ray", "local").stdout
        == "10 photos in index: 10 embedded, 1 skipped.\n"
    )
    Collection.build(photos, tmp_path / "plain")
    assert_same_rows(rows(tmp_path / "index"), rows(tmp_path / "plain"))
