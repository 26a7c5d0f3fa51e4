"""Searches the docstrings of Python's standard library by meaning and by keyword, under a filter.

    .conda/bin/python -m pip install paimon-ftindex onnxruntime 'tokenizers>=1' huggingface_hub
    .conda/bin/python examples/text_search.py "delete a file" --where "module = 'os'"

It loads a table, indexes it, searches it, replaces a row and compacts. The first run downloads
all-MiniLM-L6-v2, about 90 MB. Running its ONNX export needs no PyTorch.
"""

# The model's libraries are not part of the project's environment.
# mypy: disable-error-code="import-not-found,import-untyped"

import argparse
import importlib
import inspect
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import numpy.typing as npt
import onnxruntime
import pyarrow as pa
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, Truncation

import lakesift

# The ONNX export of sentence-transformers/all-MiniLM-L6-v2.
MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256
MODULES = "base64 codecs heapq inspect logging math os os.path random re shutil statistics time"


class Embedder:
    def __init__(self) -> None:
        self._tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
        self._model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))

    def embed(self, text: str) -> npt.NDArray[np.float32]:
        """Returns the mean of the tokens' vectors, which is how the model was trained."""
        encoded = self._tokenizer.encode(text, padding=None, truncation=Truncation(MAX_TOKENS))
        tokens = np.array([encoded.ids], np.int64)
        inputs = {
            "input_ids": tokens,
            "attention_mask": np.ones_like(tokens),
            "token_type_ids": np.zeros_like(tokens),
        }
        [vectors] = self._model.run(["last_hidden_state"], inputs)
        return np.asarray(vectors[0].mean(axis=0), np.float32)


def docstrings() -> Iterator[tuple[str, str, str]]:
    """The module, name and opening words of each public function."""
    for module in MODULES.split():
        members = inspect.getmembers(importlib.import_module(module), inspect.isroutine)
        for name, function in members:
            if function.__doc__ and not name.startswith("_"):
                yield module, name, textwrap.shorten(function.__doc__, 80, placeholder="")


def show(title: str, found: pa.Table) -> None:
    print(f"\n{title}")
    for row in found.to_pylist():
        print("  {_score:6.3f}  {name:22}{text:.66}".format(**row))


def main() -> None:
    parser = argparse.ArgumentParser(description="Search Python's docstrings.")
    parser.add_argument("question", nargs="?", default="delete a directory tree")
    parser.add_argument("--where", default="module IN ('os', 'shutil')")
    args = parser.parse_args()
    embedder = Embedder()

    def row(module: str, name: str, text: str) -> dict[str, object]:
        vector = embedder.embed(text)
        return {"module": module, "name": f"{module}.{name}", "text": text, "vector": vector}

    with tempfile.TemporaryDirectory() as folder:
        rows = (row(*docstring) for docstring in docstrings())
        table = lakesift.create(Path(folder) / "docstrings", rows, metric="cosine")
        table.create_index("vector")
        table.create_index("text", "full-text")
        table.create_index("module", "bitmap")
        print(f"Loaded and indexed {table.count()} docstrings.")

        text, query, where = args.question, embedder.embed(args.question), args.where
        show(f'"{text}", by meaning:', table.search(query, 4))
        show("By keyword:", table.search(text=text, k=4))
        show(f"By both, where {where}:", table.search(query, 4, text=text, where=where))

        # No index covers the new row yet, and both routes find it all the same.
        new = row("shutil", "rmtree", "Delete a directory tree, with every file in it.")
        table.upsert([new], key="name")
        show("After rewriting shutil.rmtree's:", table.search(query, 4, text=text, where=where))

        table.compact()  # Brings every index up to date.
        show("After compacting:", table.search(query, 4, text=text, where=where))


if __name__ == "__main__":
    main()
