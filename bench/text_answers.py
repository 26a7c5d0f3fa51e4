"""Exact answers to keyword and hybrid searches, and how far an engine's agree with them."""

import io
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from paimon_ftindex import FullTextIndexReader, FullTextIndexWriter

from workloads import Array, K

RRF_CONSTANT = 60
TIE = 1e-5  # Scores that differ by a smaller share are equal but for rounding.

# Best first: the K best rows' scores by id, and those of the rows that tie with the last.
Answer: TypeAlias = dict[int, float]


@dataclass(frozen=True)
class _IndexFile:
    content: bytes

    def pread(self, position: int, length: int) -> bytes:
        return self.content[position : position + length]


class Bm25:
    """Paimon's library scores every row that has a query's word, and numpy does the rest."""

    def __init__(self, texts: Sequence[str]) -> None:
        file = io.BytesIO()
        with FullTextIndexWriter({}) as writer:
            for row, text in enumerate(texts):
                writer.add_document(row, text)
            writer.write(file)
        self._reader, self._rows = FullTextIndexReader(_IndexFile(file.getvalue())), len(texts)

    def answer(self, text: str, allowed: Array) -> Answer:
        query = json.dumps({"match": {"query": text}})
        rows, scores = self._reader.search(query, limit=self._rows)
        ids = np.array(rows, np.int64)
        return _best(ids[allowed[ids]], np.array(scores)[allowed[ids]])


def fuse(*routes: Iterable[int]) -> Answer:
    """Reciprocal rank fusion of the K first ids of each route."""
    scores: Answer = defaultdict(float)
    for route in routes:
        for rank, row in zip(range(1, K + 1), route, strict=False):
            scores[row] += 1 / (RRF_CONSTANT + rank)
    return _best(np.array(list(scores)), np.array(list(scores.values())))


def overlap(found: Iterable[Iterable[int]], answers: Sequence[Answer]) -> float:
    """The share of the exact answers' rows that was found. Any row of a tie is as good."""
    pairs = zip(found, answers, strict=True)
    hits = sum(len(answer.keys() & set(ids)) for ids, answer in pairs)
    return hits / sum(min(K, len(answer)) for answer in answers)


def _best(ids: Array, scores: Array) -> Answer:
    order = np.lexsort((ids, -scores))
    if len(order) > K:
        order = order[scores[order] >= scores[order[K - 1]] * (1 - TIE)]
    return dict(zip(ids[order].tolist(), scores[order].tolist(), strict=True))
