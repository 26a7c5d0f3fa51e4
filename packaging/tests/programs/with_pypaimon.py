"""with_pypaimon.py FIRST SECOND: imports the two in that order, and has them share a table."""

import importlib
import json
import sys
from contextlib import closing
from pathlib import Path

modules = {name: importlib.import_module(name) for name in sys.argv[1:]}
lakesift, pypaimon = modules["lakesift"], modules["pypaimon"]
pa = importlib.import_module("pyarrow")
parquet = importlib.import_module("pyarrow.parquet")

columns = {"id": pa.int64(), "category": pa.string(), "embedding": pa.list_(pa.float32())}
(file,) = Path("fashion/bucket-0").iterdir()
rows = pa.Table.from_pylist(parquet.read_table(file).to_pylist(), pa.schema(columns))
query = rows["embedding"][rows["id"].to_pylist().index(0)].as_py()
half = len(rows) // 2

warehouse = Path(f"{sys.argv[1]}_first").resolve()
catalog = pypaimon.CatalogFactory.create({"warehouse": str(warehouse)})
catalog.create_database("db", False)
options = {"row-tracking.enabled": "true", "data-evolution.enabled": "true"}
options |= {"file.format": "parquet", "ivf-flat.distance.metric": "l2", "ivf-flat.dimension": "49"}
catalog.create_table(
    "db.t", pypaimon.Schema.from_pyarrow_schema(rows.schema, options=options), False
)
theirs = catalog.get_table("db.t")
writes = theirs.new_batch_write_builder()
with closing(writes.new_write()) as writer, closing(writes.new_commit()) as commit:
    writer.write_arrow(rows[:half])
    commit.commit(writer.prepare_commit())
theirs.create_global_index("embedding", index_type="ivf-flat")

ours = lakesift.open(warehouse / "db.db/t")
ours.append(rows[half:])
ours.create_index("embedding")
ours.create_index("category", "btree")
by_lakesift = ours.search(query, 10, where="category = 'sandal'", nprobe=10_000)

reads = theirs.new_read_builder().with_projection(["id", "category", "_ROW_ID"])
read_back = reads.new_read().to_arrow(reads.new_scan().plan().splits()).to_pydict()
id_of = dict(zip(read_back["_ROW_ID"], read_back["id"], strict=True))
search = theirs.new_vector_search_builder().with_vector_column("embedding")
search = search.with_query_vector(query).with_limit(10).with_option("ivf.nprobe", "10000")
sandals = theirs.new_read_builder().new_predicate_builder().equal("category", "sandal")
hits = search.with_filter(sandals).execute_local()
best_first = sorted(hits.results(), key=hits.score_getter(), reverse=True)

report = {
    "lakesift found": by_lakesift["id"].to_pylist(),
    "pypaimon found": [id_of[row_id] for row_id in best_first],
    "pypaimon read": sorted(zip(read_back["id"], read_back["category"], strict=True)),
}
print(json.dumps(report))
