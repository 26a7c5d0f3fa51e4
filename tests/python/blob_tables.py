"""What the tests of BLOB columns share, with pypaimon or Java as the other engine."""

import struct

import pyarrow as pa

import lakesift
import plain_values
from interop import Column, SharedTable, spelt
from support import ids, line

ROLLING = {"blob.target-file-size": "1 kb"}


def image(number, version=0, size=100):
    """Every fifth is NULL. The others can be searched for in a table's files."""
    if (number + version) % 5 == 0:
        return None
    return f"<image {number}.{version}>".encode().ljust(size + number % 7, b"\xff")


def pictures(numbers, version=0, size=100):
    images = [image(number, version, size) for number in numbers]
    return line(numbers).append_column("image", pa.array(images, pa.large_binary()))


def create(path, data, **arguments):
    return lakesift.create(path, data, types={"image": "BLOB"}, **arguments)


def images_of(result):
    """By id, of a table or of a search's result."""
    if isinstance(result, lakesift.Table):
        result = result.scan(select=["id", "image"]).read_all()
    found = dict(zip(ids(result), result["image"].to_pylist(), strict=True))
    assert len(found) == len(result)
    return found


def from_hex(text):
    return None if text is None else bytes.fromhex(text)


def descriptor(uri, offset=0, length=4):
    head = struct.pack("<BQi", 2, 0x424C4F4244455343, len(uri))
    return head + uri.encode() + struct.pack("<qq", offset, length)


class SharedBlobTable(SharedTable):
    """Also has the BLOB columns that are named."""

    def __init__(self, peer, warehouse, blobs=("image",)):
        super().__init__(peer, warehouse, ["word", "flag"])
        for name in blobs:
            self.note_blobs(name)

    def note_blobs(self, name):
        values = ["", *(self._random.randbytes(5 * size).hex() for size in range(1, 9))]
        self.columns[name] = Column("BLOB", pa.large_binary(), values)
        self.rows = [row | {name: None} for row in self.rows]

    def blob_names(self):
        return [name for name, column in self.columns.items() if column.paimon == "BLOB"]

    def create(self, count, **arguments):
        super().create(count, types=dict.fromkeys(self.blob_names(), "BLOB"), **arguments)

    def append_without(self, name, count):
        rows = self._new_rows(count)
        self.open().append(self._data(rows).drop_columns(name))
        for row in rows:
            row[name] = None

    def check_rows(self):
        super().check_rows()
        table = self.open()
        for name in self.blob_names():
            null = sorted(row["id"] for row in self.rows if row[name] is None)
            assert sorted(ids(table.scan(where=f"{name} IS NULL", select=["id"]))) == null
        found = table.search(self.vector(), len(self.rows), select=table.schema.names)
        assert spelt(plain_values.from_table(found.drop_columns("_score"))) == spelt(self.rows)
        assert table.check(queries=0).sound


def change_in_every_way(table):
    """Each of lakesift's writes, after which both engines must read the model's rows."""

    def restore():
        rows, snapshot = table.rows, table.open().snapshot_id
        table.update(["image"], 20)
        table.open().compact(purge=True)
        table.open().restore(snapshot=snapshot)
        table.rows = rows

    def fold_updates():
        for _ in range(5):
            table.update(["word"], 60)
        table.open().compact()

    for step in (
        lambda: table.update(["image"], 40),
        lambda: table.append(70),
        lambda: table.append_without("image", 5),
        lambda: table.update(["word", *table.blob_names(), "v"], 30),
        fold_updates,
        lambda: table.upsert(10),
        lambda: table.update_where("image", ("flag", "IS NULL", [])),
        lambda: table.delete(15),
        restore,
        lambda: [table.append(20) for _ in range(5)] and table.open().compact(),
        lambda: table.update(["image"], 10),
        lambda: table.open().compact(purge=True),
    ):
        step()
        table.check_rows()
