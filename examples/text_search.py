"""Embeds product descriptions with all-MiniLM-L6-v2, and searches them by meaning under a filter.

    .conda/bin/python -m pip install onnxruntime 'tokenizers>=1' huggingface_hub
    .conda/bin/python examples/text_search.py "something for a rainy hike" --where "price < 50"

The first run downloads the model, about 90 MB. Running its ONNX export needs no PyTorch.
"""

# The model's libraries are not part of the project's environment.
# mypy: disable-error-code="import-not-found,import-untyped"

import argparse
import tempfile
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

PRODUCTS = [
    ("outdoor", 189.0, "Three-layer shell jacket that keeps you dry in a mountain storm"),
    ("outdoor", 14.0, "Pocket poncho for sudden showers on the trail"),
    ("outdoor", 145.0, "Waterproof leather boots with a deep tread for muddy paths"),
    ("outdoor", 32.0, "Gaiters that stop wet grass and puddles from soaking your socks"),
    ("outdoor", 240.0, "Down sleeping bag for nights well below freezing"),
    ("outdoor", 25.0, "Head torch with a red light for reading in the tent"),
    ("kitchen", 39.0, "Hand grinder with steel burrs for espresso beans"),
    ("kitchen", 420.0, "Lever machine that pulls a café-quality shot at home"),
    ("kitchen", 28.0, "Cast-iron skillet for searing steak and baking cornbread"),
    ("kitchen", 19.0, "Vacuum flask that keeps tea hot all day"),
    ("office", 310.0, "Chair with lumbar support for long days at a desk"),
    ("office", 22.0, "Cushion that eases an aching lower back while you sit"),
    ("office", 199.0, "Headphones that silence a noisy open-plan room"),
    ("office", 6.0, "Foam earplugs for sleeping or studying in peace"),
    ("garden", 17.0, "Watering can with a fine rose for seedlings"),
    ("garden", 85.0, "Barrel that collects rain from the shed roof"),
]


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


def show(title: str, found: pa.Table) -> None:
    print(f"\n{title}")
    for row in found.to_pylist():
        print("  {_score:5.2f}  {category:8}{price:7.2f}  {text}".format(**row))


def main() -> None:
    parser = argparse.ArgumentParser(description="Search product descriptions by meaning.")
    parser.add_argument("question", nargs="?", default="something for a rainy hike")
    parser.add_argument("--where", default="category = 'outdoor' AND price < 50")
    args = parser.parse_args()

    embedder = Embedder()
    categories, prices, texts = map(list, zip(*PRODUCTS, strict=True))
    embeddings = [embedder.embed(text) for text in texts]
    rows = pa.table({"category": categories, "price": prices, "text": texts, "vector": embeddings})
    with tempfile.TemporaryDirectory() as folder:
        table = lakesift.create(Path(folder) / "products", rows, metric="cosine")
        query = embedder.embed(args.question)
        show(f'Nearest to "{args.question}":', table.search(query, 3))
        show(f"Where {args.where}:", table.search(query, 3, where=args.where))


if __name__ == "__main__":
    main()
