"""with_others.py MODULE...: imports them in that order. Then it copies `fashion` by way of polars
and of DuckDB, and searches the copies for a tensor."""

import importlib
import json
import sys
import tempfile

modules = {name: importlib.import_module(name) for name in sys.argv[1:]}
lakesift, polars, duckdb, torch = map(modules.get, ["lakesift", "polars", "duckdb", "torch"])

rows = lakesift.open("fashion").scan(select=["id", "category", "embedding"]).read_all()
query = torch.tensor(rows["embedding"][rows["id"].to_pylist().index(0)].as_py()) @ torch.eye(49)
sources = {"polars": polars.from_arrow(rows), "duckdb": duckdb.from_arrow(rows)}
found = {}
for name, source in sources.items():
    copy = lakesift.create(tempfile.mkdtemp(dir=".") + "/copy", source)
    nearest = copy.search(query, 10, where="category = 'sandal'")
    found[name] = polars.from_arrow(nearest)["id"].to_list()
print(json.dumps(found))
