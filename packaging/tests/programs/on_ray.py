"""on_ray.py RUNTIME_ENV: indexes and searches a copy of `fashion` on a new cluster. lakesift is in
the folder `driver`, which this process looks in only while it imports it."""

import importlib
import json
import sys
import tempfile
from pathlib import Path

from local_ray import local_cluster

sys.path.append(str(Path("driver").resolve()))
lakesift = importlib.import_module("lakesift")
sys.path.pop()

rows = lakesift.open("fashion").scan(select=["id", "category", "embedding"]).read_all()
query = rows["embedding"][rows["id"].to_pylist().index(0)].as_py()
table = lakesift.create(Path(tempfile.mkdtemp(dir=".")).resolve() / "copy", rows)

with local_cluster(2) as cluster:
    ray = importlib.import_module("ray")
    ray.shutdown()
    ray.init(cluster.address, runtime_env=json.loads(sys.argv[1]), logging_level="error")
    executor = lakesift.RayExecutor()
    shards = {"global-index.row-count-per-shard": 1000}
    table.create_index("embedding", options=shards, executor=executor)
    found = table.search(query, 10, where="category = 'sandal'", nprobe=10_000, executor=executor)
    file = ray.get(ray.remote(lambda: importlib.import_module("lakesift").__file__).remote())
print(json.dumps({"found": found["id"].to_pylist(), "a worker's lakesift": file}))
