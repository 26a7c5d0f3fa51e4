"""search_and_copy.py [MODULE...]: imports the modules in that order, then searches `fashion`, and a
copy of it that lakesift writes and indexes."""

import importlib
import json
import sys
import tempfile

for name in sys.argv[1:]:
    importlib.import_module(name)
lakesift = importlib.import_module("lakesift")

original = lakesift.open("fashion")
rows = original.scan(select=["id", "category", "embedding"])
copy = lakesift.create(tempfile.mkdtemp(dir=".") + "/copy", rows)
copy.create_index("embedding")
copy.create_index("category")

(query,) = original.scan(where="id = 0", select=["embedding"]).read_all()["embedding"].to_pylist()
found = {
    name: table.search(query, 10, where="category = ?", params=["sandal"], nprobe=10_000)
    for name, table in (("original", original), ("copy", copy))
}
print(json.dumps({name: rows["id"].to_pylist() for name, rows in found.items()}))
