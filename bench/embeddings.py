"""Two data sets of real embeddings. Vectors have length 1, so l2 ranks them as cosine does.

WordNet is Princeton University's, under the WordNet licence. all-MiniLM-L6-v2 is from the
Sentence Transformers project, under the Apache licence 2.0. en_core_web_lg is Explosion's, under
the MIT licence. None of them is distributed with lakesift.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MODEL = "Xenova/all-MiniLM-L6-v2"  # The ONNX export of sentence-transformers/all-MiniLM-L6-v2.
DIMENSION = 384
MAX_TOKENS = 32
TEXTS_AT_ONCE = 64
WORDNET = Path("/usr/share/wordnet")
WORDNET_CLASSES = 45
ARTIFACTS = 6  # WordNet's number for the class noun.artifact.
WORD_VECTORS = "LAKESIFT_WORD_VECTORS"


class Glosses(NamedTuple):
    """The rows' texts and other columns, and the texts of the queries."""

    texts: list[str]
    columns: dict[str, NDArray[Any]]
    queries: list[str]


def glosses(
    rng: np.random.Generator, queries: int
) -> tuple[NDArray[Any], list[dict[str, NDArray[Any]]]]:
    """WordNet's 117,659 definitions x 384, and its example sentences as queries."""
    drawn = draw_glosses(rng, queries)
    return embed(drawn.queries), [{**drawn.columns, "embedding": embed(drawn.texts)}]


def draw_glosses(rng: np.random.Generator, queries: int) -> Glosses:
    """`tag` is the lexicographer's class, and 0 is noun.artifact, a tenth of the rows."""
    if not WORDNET.is_dir():
        raise SystemExit(
            f"The glosses workload needs WordNet 3.0's data.* files in {WORDNET}. Run "
            "`apt install wordnet-base`, or choose others with --workload."
        )
    texts, classes, examples = [], [], []
    for part in ("noun", "verb", "adj", "adv"):
        for line in (WORDNET / f"data.{part}").read_text().splitlines():
            if not line.startswith(" "):
                gloss = line.partition("| ")[2]
                texts.append(gloss.partition('; "')[0].strip())
                classes.append(int(line.split()[1]))
                examples += re.findall(r'"([^"]{20,})"', gloss)
    order = rng.permutation(len(texts))
    asked = [examples[row] for row in rng.choice(len(examples), queries, replace=False)]
    columns = {
        "id": np.arange(len(texts)),
        "tag": (np.array(classes)[order] - ARTIFACTS) % WORDNET_CLASSES,
        "price": rng.integers(0, 100_000, len(texts)),
    }
    return Glosses([texts[row] for row in order], columns, asked)


def words(
    rng: np.random.Generator, queries: int
) -> tuple[NDArray[Any], list[dict[str, NDArray[Any]]]]:
    """The word vectors of en_core_web_lg, about 340,000 x 300, less those that are the queries.

    They have little cluster structure. `tag` is the tenth of the vocabulary, by rank.
    """
    path = Path(os.environ.get(WORD_VECTORS, ""))
    if not path.is_file():
        raise SystemExit(
            f"The words workload needs {WORD_VECTORS} to name the file vocab/vectors of spaCy's "
            "en_core_web_lg 3.8 (conda-forge's spacy-model-en_core_web_lg). Set it, or choose "
            "others with --workload."
        )
    vectors = np.load(path)
    vectors = _unit(vectors[np.linalg.norm(vectors, axis=1) > 0])
    asked, kept = np.split(rng.permutation(len(vectors)), [queries])
    rows = {
        "id": np.arange(len(kept)),
        "tag": kept * 10 // len(vectors),
        "price": rng.integers(0, 100_000, len(kept)),
        "embedding": vectors[kept],
    }
    return vectors[asked], [rows]


def embed(texts: Sequence[str]) -> NDArray[Any]:
    """Batches texts of one length, so that nothing is padded."""
    # Only the peers' Python has these.
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model_quantized.onnx"))
    tokens = [
        tokenizer.encode(t, padding=None, truncation=Truncation(MAX_TOKENS)).ids for t in texts
    ]
    lengths = np.array([len(ids) for ids in tokens])
    vectors = np.empty((len(texts), DIMENSION), np.float32)
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        for batch in np.array_split(rows, 1 + len(rows) // TEXTS_AT_ONCE):
            ids = np.array([tokens[row] for row in batch], np.int64)
            inputs = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            vectors[batch] = model.run(["last_hidden_state"], inputs)[0].mean(axis=1)
    return _unit(vectors)


def _unit(vectors: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float32)
