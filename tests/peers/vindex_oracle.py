"""Builds and searches index files with paimon-vindex, for tests to compare with lakesift.

usage: vindex_oracle.py JOBS ANSWERS

JOBS is a JSON array. A job has `index` (a path), `queries`, `k` and `nprobe`. If it also has
`vectors` (a file of float32) and `options`, the index is first built from those, with ids from 0.
ANSWERS gets, for each job and each of its queries, the `ids` and `distances` found.
"""

import json
import sys
from pathlib import Path

import numpy as np
from paimon_vindex import SearchParams, VectorIndexReader, VectorIndexTrainer, VectorIndexWriter


class FileInMemory:
    def __init__(self, path):
        self._content = Path(path).read_bytes()

    def pread_many(self, ranges):
        return [self._content[start : start + size] for start, size in ranges]


def build(job):
    dimension = len(job["queries"][0])
    vectors = np.fromfile(job["vectors"], dtype=np.float32).reshape(-1, dimension)
    training = VectorIndexTrainer.train(job["options"], vectors)
    with VectorIndexWriter(training) as writer, open(job["index"], "wb") as out:
        writer.add_vectors(np.arange(len(vectors)), vectors)
        writer.write(out)


def search(job):
    with VectorIndexReader(FileInMemory(job["index"])) as reader:
        # Its IVF-PQ search fails when it finds fewer than k rows.
        params = SearchParams.ivf(min(job["k"], reader.total_vectors), job["nprobe"])
        for query in np.array(job["queries"], dtype=np.float32):
            ids, distances = reader.search(query, params)
            found = ids >= 0
            yield {"ids": ids[found].tolist(), "distances": distances[found].tolist()}


def main(jobs_path, answers_path):
    answers = []
    for job in json.loads(Path(jobs_path).read_text()):
        if "vectors" in job:
            build(job)
        answers.append(list(search(job)))
    Path(answers_path).write_text(json.dumps(answers))


if __name__ == "__main__":
    main(*sys.argv[1:])
