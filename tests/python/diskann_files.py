"""Tables with a DiskANN index by pypaimon, and its files as numpy reads them by their format."""

import struct

import numpy as np
import pyarrow as pa

import lakesift

CODEBOOK, IDS, CODES, ORDER, GRAPH_INDEX, GRAPH = range(6)
# lakesift never reads the graph, and a sparse one is quickly built.
SPARSE_GRAPH = {"diskann.max-degree": "4", "diskann.build-search-list-size": "4"}


def rows(vectors, first=0, missing=()):
    numbers = np.arange(first, first + len(vectors))
    values = pa.FixedSizeListArray.from_arrays(
        np.float32(vectors).ravel(), vectors.shape[1], mask=pa.array(np.isin(numbers, missing))
    )
    return pa.table({"id": numbers, "shop": numbers % 2, "price": numbers * 37 % 100, "v": values})


def add_index(peer, path, metric="l2", options=None):
    """Returns the table's DiskANN files."""
    options = {"diskann.metric": metric} | {key: str(v) for key, v in (options or {}).items()}
    peer.ask(command="index", path=str(path), column="v", kind="diskann", options=options)
    return sorted(path.glob("**/vector-diskann-*"))


def indexed_table(peer, folder, data, metric="l2", options=None):
    """Only the index has the metric. Returns the table's path and the index's files."""
    path = folder / "db.db" / "t"
    lakesift.create(path, data)
    return path, add_index(peer, path, metric, options)


def distances(metric, queries, vectors):
    queries, vectors = np.float64(queries), np.float64(vectors)
    if metric == "l2":
        queries, vectors = queries - vectors.mean(0), vectors - vectors.mean(0)
        return (queries**2).sum(1)[:, None] - 2 * queries @ vectors.T + (vectors**2).sum(1)
    if metric == "cosine":
        return 1 - unit(queries) @ unit(vectors).T
    return -queries @ vectors.T


def unit(vectors):
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)


def section(content, number):
    """Its offset and its length."""
    return struct.unpack_from("<QQ", content, 96 + 16 * number)


def row_ids(content):
    start, size = section(content, IDS)
    _, width, count, base = struct.unpack_from("<IIQq", content, start)
    bits = np.unpackbits(np.frombuffer(content, np.uint8, size - 32, start + 32), bitorder="little")
    return base + bits[: count * width].reshape(count, width) @ (1 << np.arange(width))


def decoded(content):
    """The vectors that the codes stand for, in the order of row_ids."""
    chunks, bits = struct.unpack_from("<II", content, 56)
    start = section(content, CODEBOOK)[0] + 32
    bounds = np.frombuffer(content, "<u4", chunks + 1, start).astype(int)
    entries = np.frombuffer(content, "<f4", bounds[-1] << bits, start + 4 * len(bounds))
    start, size = section(content, CODES)
    codes = np.frombuffer(content, np.uint8, size, start).reshape(len(row_ids(content)), -1)
    if bits == 4:
        codes = np.stack([codes & 15, codes >> 4], axis=2).reshape(len(codes), -1)
    books = np.split(entries, bounds[1:-1] << bits)
    return np.hstack([book.reshape(1 << bits, -1)[codes[:, c]] for c, book in enumerate(books)])


def with_ids(content, ids, width, base=0):
    """The file with its ids in another encoding, which must fit the padding before the graph."""
    steps = np.unpackbits((np.int64(ids) - base).view(np.uint8), bitorder="little")
    packed = np.packbits(steps.reshape(-1, 64)[:, :width].ravel(), bitorder="little").tobytes()
    new = struct.pack("<IIQqQ", width < 64, width, len(ids), base, 0) + packed
    (start, size), graph = section(content, IDS), section(content, GRAPH)[0]
    head = bytearray(content[:start] + new + content[start + size : graph])
    assert sum(section(content, GRAPH_INDEX)) + len(new) - size <= graph
    struct.pack_into("<Q", head, 96 + 16 * IDS + 8, len(new))
    for number in (CODES, ORDER, GRAPH_INDEX):
        struct.pack_into(
            "<Q", head, 96 + 16 * number, section(content, number)[0] + len(new) - size
        )
    return bytes(head.ljust(graph, b"\0")[:graph]) + content[graph:]
