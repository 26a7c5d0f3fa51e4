"""Rows of text, and a table's full-text files as Paimon's own Python binding reads them."""

import datetime
import json

import numpy as np
import pyarrow as pa
from paimon_ftindex import FullTextIndexReader

from support import EVERY

WORDS = [f"w{number}x" for number in range(60)]
JIEBA = {"full-text.tokenizer": "jieba"}
SHARD_ROWS = "global-index.row-count-per-shard"


def token(number, version="a"):
    """A word that only one row has."""
    return f"{version}{number}q"


def notes(numbers, version="a"):
    """Every tenth text is NULL. The others have their `token`, "note", and some of WORDS."""

    def row(number):
        rng = np.random.default_rng(number)
        words = [token(number, version), "note", *rng.choice(WORDS, rng.integers(1, 30))]
        body = None if number % 10 == 9 else " ".join(words)
        return {"id": number, "part": number % 3, "body": body, "v": rng.normal(size=4).tolist()}

    types = {"id": pa.int64(), "part": pa.int32(), "body": pa.string(), "v": pa.list_(pa.float32())}
    return pa.Table.from_pylist([*map(row, numbers)], pa.schema(types))


def with_text(numbers):
    return [number for number in numbers if number % 10 != 9]


class TextFile:
    def __init__(self, content):
        self.content = content
        header = json.loads(content[16 : 16 + int.from_bytes(content[12:16], "big")])
        self.tokenizer = header["metadata"]["config"]["tokenizer"]
        self.documents = header["metadata"]["document_count"]

    def pread(self, position, length):
        return self.content[position : position + length]

    def find(self, text):
        """The offsets in the file's range of the rows that have a word of `text`."""
        with FullTextIndexReader(self) as reader:
            return sorted(reader.search(json.dumps({"match": {"query": text}}), EVERY // 100)[0])


def text_paths(path):
    return sorted(path.glob("index/full-text-global-index-*.index"))


def text_files(table, path):
    """Those of the newest snapshot, the largest first. It expires the others."""
    table.expire(older_than=datetime.timedelta(0))
    files = [TextFile(file.read_bytes()) for file in text_paths(path)]
    return sorted(files, key=lambda file: -file.documents)


def hits(files, text):
    return sum(len(file.find(text)) for file in files)


def text_index(table):
    """What `info` says of the table's one full-text index."""
    (found,) = [i for i in table.info().to_dict()["indexes"] if i["kind"] == "full-text"]
    return found
