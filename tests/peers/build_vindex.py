"""Builds an index file with paimon-vindex, for tests/java/VindexIndexer.java.

usage: build_vindex.py KIND METRIC DIMENSION < RECORDS > INDEX

A record is an int64 id and its vector's floats, little-endian.
"""

import sys

import numpy as np
from paimon_vindex import VectorIndexTrainer, VectorIndexWriter


def main():
    kind, metric, dimension = sys.argv[1:]
    layout = np.dtype([("id", "<i8"), ("vector", "<f4", (int(dimension),))])
    records = np.frombuffer(sys.stdin.buffer.read(), layout)
    ids, vectors = np.ascontiguousarray(records["id"]), np.ascontiguousarray(records["vector"])
    options = {"index.type": kind.replace("-", "_"), "metric": metric, "dimension": dimension}
    if kind == "ivf-flat":
        options["nlist"] = str(round(len(ids) ** 0.5))
    with VectorIndexWriter(VectorIndexTrainer.train(options, vectors)) as writer:
        writer.add_vectors(ids, vectors)
        writer.write(sys.stdout.buffer)


if __name__ == "__main__":
    main()
