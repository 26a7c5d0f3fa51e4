"""How LangChain's documents lie in a table's columns."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from langchain_core.documents import Document

from lakesift._errors import InvalidArgument, wrong_type

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")


@dataclass(frozen=True)
class ColumnNames:
    id: str
    text: str
    vector: str
    metadata: str

    def new_schema(self, dimension: int) -> pa.Schema:
        vector = pa.list_(pa.float32(), dimension)
        names = (self.id, self.text, self.metadata)
        return pa.schema([*((name, pa.string()) for name in names), (self.vector, vector)])


class DocumentColumns:
    """Converts between documents and the rows of one table.

    A metadata key that names a column of the table is kept there. The others share the metadata
    column, which is JSON text, a ROW or a MAP, and which a table may lack.
    """

    def __init__(self, names: ColumnNames, schema: pa.Schema) -> None:
        types = dict(zip(schema.names, schema.types, strict=True))
        for role, name in (("id", names.id), ("text", names.text), ("vector", names.vector)):
            if name not in types:
                raise InvalidArgument(
                    f"the table has no column {name!r}: set {role}_column to one of {schema.names}"
                )
        self.names = names
        self._has_integer_ids = pa.types.is_integer(types[names.id])
        if not (self._has_integer_ids or pa.types.is_string(types[names.id])):
            raise InvalidArgument(f"id_column {names.id!r} must hold text or integers")
        if not pa.types.is_string(types[names.text]):
            raise InvalidArgument(f"text_column {names.text!r} must hold text")
        self.metadata_type: pa.DataType | None = types.get(names.metadata)
        kinds = (pa.types.is_string, pa.types.is_struct, pa.types.is_map)
        if self.metadata_type is not None and not any(kind(self.metadata_type) for kind in kinds):
            raise InvalidArgument(
                f"metadata_column {names.metadata!r} must hold JSON text, a ROW or a MAP"
            )
        roles = (names.id, names.text, names.vector, names.metadata)
        self.keys = [name for name in types if name not in roles and _is_metadata(types[name])]
        self.selected = [names.id, names.text, *self.keys]
        if self.metadata_type is not None:
            self.selected.append(names.metadata)

    @property
    def has_json(self) -> bool:
        return self.metadata_type is not None and pa.types.is_string(self.metadata_type)

    def stored_ids(self, ids: Iterable[str]) -> list[str] | list[int]:
        """The ids as the table holds them, less those that it cannot hold."""
        if self._has_integer_ids:
            return [int(id_) for id_ in ids if _INTEGER.fullmatch(id_)]
        return list(ids)

    def to_columns(
        self, documents: Sequence[Document], vectors: Sequence[Sequence[float]]
    ) -> dict[str, Sequence[object]]:
        names, ids = self.names, [str(document.id) for document in documents]
        stored = self.stored_ids(ids)
        if len(stored) != len(ids):
            raise InvalidArgument(
                f"id_column {names.id!r} holds integers, so each document needs an id such as '7'"
            )
        columns: dict[str, Sequence[object]] = {
            names.id: stored,
            names.text: [document.page_content for document in documents],
            names.vector: vectors,
        }
        for key in self.keys:
            if any(key in document.metadata for document in documents):
                columns[key] = [document.metadata.get(key) for document in documents]
        shared = [self._shared_metadata(document) for document in documents]
        if self.metadata_type is not None:
            columns[names.metadata] = shared
        return columns

    def to_documents(self, rows: pa.Table) -> list[Document]:
        return [self._to_document(row) for row in rows.select(self.selected).to_pylist()]

    def _shared_metadata(self, document: Document) -> object:
        # A NULL in a key's own column reads as a missing key, so JSON keeps an explicit None.
        shared = {
            key: value
            for key, value in document.metadata.items()
            if key not in self.keys or (value is None and self.has_json)
        }
        if self.metadata_type is None and shared:
            raise InvalidArgument(
                f"the table has no column for the metadata {list(shared)} of document "
                f"{document.id!r}: add a STRING column {self.names.metadata!r} to hold any keys"
            )
        if not self.has_json:
            return shared or None
        try:
            plain = _to_json(shared)
            return json.dumps(plain, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidArgument(
                f"the metadata of document {document.id!r} is not JSON: {error}"
            ) from None

    def _to_document(self, row: Mapping[str, Any]) -> Document:
        id_, shared = row[self.names.id], row.get(self.names.metadata)
        if isinstance(shared, str):
            metadata = _parse_object(shared, id_)
        elif isinstance(shared, dict):
            metadata = {key: value for key, value in shared.items() if value is not None}
        else:
            metadata = dict(shared or ())
        metadata |= {key: row[key] for key in self.keys if row[key] is not None}
        text = row[self.names.text] or ""
        return Document(text, id=None if id_ is None else str(id_), metadata=metadata)


def _is_metadata(kind: pa.DataType) -> bool:
    """False for vectors, blobs and other bytes, and for what lakesift cannot read."""
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return not pa.types.is_floating(kind.value_type)
    return not (pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or kind == pa.null())


def without_numpy(value: object) -> object:
    """Python's number or bool for NumPy's, such as a pandas frame gives; else the value itself."""
    return value.item() if isinstance(value, np.generic) and value.dtype.kind in "biuf" else value


def _to_json(value: object) -> object:
    """Refuses what `json.dumps` would change, or filters could not read."""
    if isinstance(value, dict):
        for key in value:
            if not isinstance(key, str):
                raise wrong_type(f"the key {key!r}", "a str", key)
        return {key: _to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json(item) for item in value]
    if isinstance(value, int) and abs(value) > sys.float_info.max:
        raise ValueError("an integer is too large for a DOUBLE")
    return without_numpy(value)


def _parse_object(text: str, id_: object) -> dict[str, Any]:
    try:
        parsed = json.loads(text)
    except ValueError as error:
        raise InvalidArgument(f"the metadata of document {id_!r} is not JSON: {error}") from None
    if not isinstance(parsed, dict | None):
        raise InvalidArgument(f"the metadata of document {id_!r} is not a JSON object")
    return parsed or {}
