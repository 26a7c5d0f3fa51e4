"""Searches `fashion`, and a copy of it that lakesift writes and indexes."""

import json

import lakesift

original = lakesift.open("fashion")
copy = lakesift.create("copy", original.scan(select=["id", "category", "embedding"]))
copy.create_index("embedding")
copy.create_index("category")

(query,) = original.scan(where="id = 0", select=["embedding"]).read_all()["embedding"].to_pylist()
found = {
    name: table.search(query, 10, where="category = ?", params=["sandal"], nprobe=10_000)
    for name, table in (("original", original), ("copy", copy))
}
print(json.dumps({name: rows["id"].to_pylist() for name, rows in found.items()}))
