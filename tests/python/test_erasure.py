"""After a purge and an expiry, no file of a table holds a byte of what was deleted or replaced."""

import datetime
import io
import string
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakesift
from manifests import SYNC_BYTES, read_long
from support import ids

ROWS, DIMENSION = 3000, 64  # Enough for companion files.
SECRET = [5, 6, 7, 1204, 2999]  # The ids of the rows to erase.
OUTLIER = 5
PREFIX = 12  # Statistics keep 16 characters of a string, and may round the last one up.
EVERYWHERE = {"data", "manifest", "btree", "bitmap", "vector"}


def random_rows(numbers, seed):
    """Secret texts come first or last in order, which puts them into statistics."""
    rng, numbers = np.random.default_rng(seed), np.asarray(numbers)
    is_secret = np.isin(numbers, SECRET) & (seed == 0)
    vectors = rng.normal(size=(len(numbers), DIMENSION)).astype(np.float32)
    vectors[is_secret & (numbers == OUTLIER)] *= 1000

    def texts():
        letters = rng.choice([*string.ascii_letters], (len(numbers), 30))
        firsts = np.where(is_secret, np.where(numbers % 2, "!", "~"), "m")
        return [first + "".join(rest) for first, rest in zip(firsts, letters, strict=True)]

    columns = {"id": numbers, "part": numbers % 3, "name": texts(), "label": texts()}
    return pa.table(columns | {"v": pa.array([*vectors], pa.list_(pa.float32()))})


ALL = random_rows(range(ROWS), 0)


def traces(rows):
    """The start and the end of each text, and two components from either end of each vector."""
    found = set()
    for value in (value for row in rows.to_pylist() for value in row.values()):
        if isinstance(value, str):
            found |= {value[:PREFIX].encode(), value[-PREFIX:].encode()}
        elif isinstance(value, list):
            found |= {np.float32(pair).tobytes() for pair in (value[:2], value[-2:])}
    return found


def avro_blocks(content):
    stream = io.BytesIO(content[4:])
    while count := read_long(stream):
        for _ in range(2 * count):
            stream.read(read_long(stream))
    stream.read(SYNC_BYTES)
    while stream.tell() < len(content) - 4:
        read_long(stream)
        block = pa.py_buffer(stream.read(read_long(stream)))
        yield pa.input_stream(block, compression="zstd").read()
        stream.read(SYNC_BYTES)


def parquet_values(content):
    file = pq.ParquetFile(pa.BufferReader(content))
    yield repr(file.metadata.to_dict()).encode()
    for column in file.read().columns:
        yield from (b.to_pybytes() for chunk in column.chunks for b in chunk.buffers() if b)


def decoded(content):
    """The bytes as they are stored, and then what they hold in compressed form."""
    decoders = {b"Obj\x01": avro_blocks, b"PAR1": parquet_values}
    return b"".join([content, *decoders.get(content[:4], lambda _: [])(content)])


class Tenants:
    """A table of ALL, from six commits, with indexes on the secret columns."""

    def __init__(self, path, minio=None, kind="ivf-flat", partition_by=("part",), **options):
        self.path, self.minio, self.rows = path, minio, ALL
        self.storage = minio and minio.storage
        self.table = lakesift.create(
            path, ALL[:500], partition_by=partition_by, options=options, storage=self.storage
        )
        for first in range(500, ROWS, 500):
            self.table.append(ALL[first : first + 500])
        self.table.create_index("name", "btree")
        self.table.create_index("label", "bitmap")
        self.table.create_index("v", kind, options={f"{kind}.nlist": 16})

    def files(self):
        if self.minio:
            return {n: self.minio.get(f"{self.path}/{n}") for n in self.minio.objects(self.path)}
        files = filter(Path.is_file, self.path.rglob("*"))
        return {str(file.relative_to(self.path)): file.read_bytes() for file in files}

    def holders(self, rows):
        """The names of the files with a trace of these rows."""
        wanted = traces(rows)
        contents = {name: decoded(content) for name, content in self.files().items()}
        return [name for name, content in contents.items() if any(t in content for t in wanted)]

    def kinds_of_holders(self, rows):
        return {name.rpartition("/")[2].partition("-")[0] for name in self.holders(rows)}

    def delete(self, numbers=SECRET, where=None):
        self.table.delete(where or f"id IN ({', '.join(map(str, numbers))})")
        self.rows = self.rows.filter(~np.isin(self.rows["id"], numbers))
        return ALL.take(numbers)

    def purge_and_expire(self):
        self.table.compact(purge=True)
        return self.table.expire(older_than=datetime.timedelta(0))

    def check_erases(self, gone, held_by=EVERYWHERE):
        assert self.kinds_of_holders(gone) >= held_by
        companions = {name for name in self.files() if "companion" in name}
        self.purge_and_expire()
        assert self.holders(gone) == []
        # Their codes and centroids are rotated, so no search for bytes could find those.
        assert "vector" not in held_by or companions.isdisjoint(self.files())

        table = lakesift.open(self.path, storage=self.storage)
        found = table.scan(select=self.rows.column_names).read_all().sort_by("id")
        assert found.to_pydict() == self.rows.sort_by("id").to_pydict()
        assert table.check(queries=0).sound
        assert {index["coverage"] for index in table.info().to_dict()["indexes"]} == {1}
        if "v" in self.rows.column_names:
            first = self.rows[:1].to_pylist()[0]
            assert ids(table.search(first["v"], 1)) == [first["id"]]


@pytest.fixture(params=[[], ["part"]], ids=["whole", "partitioned"])
def tenants(request, tmp_path):
    return Tenants(tmp_path / "t", partition_by=request.param)


@pytest.mark.parametrize(
    "layout",
    [{}, {"vector.file.format": "parquet"}, {"metadata.stats-mode": "full"}],
    ids=lambda layout: next(iter(layout), "default"),
)
def test_deleted_rows(layout, tmp_path):
    tenants = Tenants(tmp_path / "t", **layout)
    assert any("companion" in name for name in tenants.files())
    tenants.check_erases(tenants.delete())


def test_deleted_rows_on_s3(minio):
    tenants = Tenants(minio.new_uri(), minio)
    tenants.check_erases(tenants.delete())


@pytest.mark.parametrize("kind", ["ivf-flat", "ivf-sq", "ivf-rq"])
def test_an_outlier_that_is_a_centroid_of_every_partitions_shards(kind, tmp_path):
    tenants = Tenants(tmp_path / "t", kind=kind)
    vector = tenants.delete([OUTLIER]).select(["v"])
    shards = [name for name in tenants.files() if name.startswith("index/vector")]
    assert len(shards) >= 3
    assert set(tenants.holders(vector)) >= set(shards)
    tenants.check_erases(vector, {"data", "vector"})


@pytest.mark.parametrize("others", [0, 1500], ids=["that keeps them", "that drops them"])
def test_a_plain_compaction_first(others, tmp_path):
    tenants = Tenants(tmp_path / "t", partition_by=[])
    gone = tenants.delete()
    tenants.delete([*range(1300, 1300 + others), 100])
    before = tenants.table.snapshot_id
    assert tenants.table.compact() > before
    tenants.table.expire(older_than=datetime.timedelta(0))
    tenants.check_erases(gone, set() if others else {"data"})


def test_an_index_that_was_built_again_after_the_delete(tenants):
    gone = tenants.delete()
    more = random_rows(range(ROWS, ROWS + 300), 1)
    tenants.table.append(more)
    tenants.rows = pa.concat_tables([tenants.rows, more])
    tenants.table.refresh_indexes()
    tenants.check_erases(gone)


@pytest.mark.parametrize("verb", ["update", "upsert"])
@pytest.mark.parametrize("compacts", [False, True], ids=["at once", "after a compaction"])
def test_replaced_values(verb, compacts, tenants):
    new = random_rows(SECRET, 1)
    if verb == "update":
        tenants.table.update(new.drop_columns(["part"]), key="id")
    else:
        tenants.table.upsert(new, "id")
    if compacts:
        tenants.table.compact()
    tenants.rows = pa.concat_tables([new, ALL.filter(~np.isin(ALL["id"], SECRET))])
    tenants.check_erases(ALL.take(SECRET))


@pytest.mark.parametrize(("column", "index"), [("name", "btree"), ("v", "vector")])
def test_a_dropped_column(column, index, tenants):
    tenants.table.drop_column(column)
    tenants.rows = ALL.drop_columns([column])
    tenants.check_erases(ALL.take([*SECRET, *range(0, ROWS, 97)]).select([column]), {"data", index})


def test_a_whole_partition_or_a_third_of_each_file(tenants):
    assert OUTLIER % 3 == 2
    gone = tenants.delete(np.arange(2, ROWS, 3), "part = 2")
    tenants.check_erases(pa.concat_tables([gone[:5], gone[5::40], gone[-1:]]))


def test_rows_that_were_restored_away(tenants):
    before = tenants.table.snapshot_id
    tenants.table.append(more := random_rows(range(ROWS, ROWS + 20), 1))
    tenants.table.refresh_indexes()
    tenants.table.restore(snapshot=before)
    assert tenants.kinds_of_holders(more) >= EVERYWHERE
    tenants.check_erases(more, {"data"})


def test_a_tag_holds_the_rows_until_it_is_dropped(tenants):
    tenants.table.create_tag("audit-2026")
    gone = tenants.delete()
    report = tenants.purge_and_expire()
    assert "audit-2026" in str(report)
    assert tenants.kinds_of_holders(gone) >= EVERYWHERE
    assert lakesift.open(tenants.path, tag="audit-2026").count() == ROWS
    tenants.table.drop_tag("audit-2026")
    assert "audit-2026" not in str(tenants.table.expire(older_than=datetime.timedelta(0)))
    assert tenants.holders(gone) == []
