"""The texts that the vectors of `glosses` were made from, kept in its folder.

`gloss_texts.py FOLDER` draws them again by the workload's seed, in the peers' Python.
"""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

import embeddings
from dataset import Dataset, making
from workloads import Array

CHECKED = 100  # Rows, and as many queries, that are embedded again.
SAME_TEXT = 0.95  # The model's quantisation depends on the batch, so a cosine is not quite 1.


@dataclass(frozen=True)
class Texts:
    rows: list[str]
    queries: list[str]

    @staticmethod
    def file(data: Dataset) -> Path:
        return data.folder / "texts.json"

    @staticmethod
    def of(data: Dataset) -> "Texts":
        return Texts(**json.loads(Texts.file(data).read_text()))

    def save(self, data: Dataset, embed: Callable[[Sequence[str]], Array]) -> None:
        """Refuses texts that the kept vectors are not of, as after a change of WordNet or numpy."""
        (piece,) = data.pieces()
        for texts, vectors in ((self.rows, piece["embedding"]), (self.queries, data.queries())):
            sample = np.linspace(0, len(texts) - 1, CHECKED).astype(int)
            again = embed([texts[number] for number in sample])
            if len(texts) != len(vectors) or (again * vectors[sample]).sum(1).min() < SAME_TEXT:
                raise SystemExit(
                    f"The vectors in {data.folder} are of other texts. Remove that folder, and "
                    "the tables that were made from it."
                )
        with making(Texts.file(data)) as partial:
            partial.write_text(json.dumps(vars(self)))


def rows_with_text(data: Dataset) -> pa.Table:
    return data.reader().read_all().append_column("text", pa.array(Texts.of(data).rows))


if __name__ == "__main__":
    kept = Dataset(Path(sys.argv[1]))
    drawn = embeddings.draw_glosses(np.random.default_rng(kept.workload.seed), len(kept.queries()))
    Texts(drawn.texts, drawn.queries).save(kept, embeddings.embed)
