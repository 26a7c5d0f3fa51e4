"""A LangChain vector store on a Paimon table. It needs ``pip install 'lakesift[langchain]'``."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self, TypeAlias, get_args

import numpy as np

try:
    from langchain_core.documents import Document
    from langchain_core.embeddings import Embeddings
    from langchain_core.runnables.config import run_in_executor
    from langchain_core.vectorstores import VectorStore
    from langchain_core.vectorstores.utils import maximal_marginal_relevance
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "lakesift.langchain needs the package langchain-core: install it by "
        "`pip install 'lakesift[langchain]'`",
        name=error.name,
    ) from error

import lakesift
from lakesift._errors import Conflict, InvalidArgument, NotFound, wrong_type
from lakesift._langchain_columns import ColumnNames, DocumentColumns
from lakesift._langchain_filters import TRUE, Sql, all_of, quoted, sql, to_condition
from lakesift._writes import Options, Path

__all__ = ["LakesiftVectorStore"]

MetadataFilter: TypeAlias = Mapping[str, Any]
Mode: TypeAlias = Literal["vector", "keyword", "hybrid"]


class _Opened(NamedTuple):
    table: lakesift.Table
    columns: DocumentColumns


class _Hit(NamedTuple):
    document: Document
    score: float
    vector: list[float]  # Empty unless it was asked for.


class LakesiftVectorStore(VectorStore):
    """Keeps documents in a table, which the first add creates if there is none.

    Each add or delete is one commit, and each search sees the newest. Searches take ``filter``, a
    dict on the metadata that is applied before Top-K, and pass other keyword arguments, such as
    ``where``, ``exact`` or ``fusion``, to `lakesift.Table.search`.

    Args:
        path: The table's folder or URI, or a table that is open.
        embedding: Embeds the documents and the queries.
        metric: ``cosine``, ``l2`` or ``inner_product``. By default the table's, and ``cosine`` for
            a new one.
        storage: Paimon's file system options, as for S3.
        id_column: Holds the ids, as text or integers.
        text_column: Holds ``page_content``.
        vector_column: Holds the embeddings.
        metadata_column: Holds the metadata whose keys name no other column of the table.
    """

    def __init__(
        self,
        path: Path | lakesift.Table,
        embedding: Embeddings,
        *,
        metric: str | None = None,
        storage: Options | None = None,
        id_column: str = "id",
        text_column: str = "text",
        vector_column: str = "embedding",
        metadata_column: str = "metadata",
    ) -> None:
        if len({id_column, text_column, vector_column, metadata_column}) < 4:
            raise InvalidArgument("the id, text, vector and metadata columns must all differ")
        self._path, self._storage = path, storage
        self._embedding, self._metric = embedding, metric
        self._names = ColumnNames(id_column, text_column, vector_column, metadata_column)
        self._table = path if isinstance(path, lakesift.Table) else None
        self._open()

    @classmethod
    def from_texts(
        cls,
        texts: list[str],
        embedding: Embeddings,
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        **kwargs: Any,
    ) -> Self:
        """Adds the texts to the store that ``path`` and the other keyword arguments describe."""
        store = cls(embedding=embedding, **kwargs)
        store.add_texts(texts, metadatas, ids=ids)
        return store

    @property
    def embeddings(self) -> Embeddings:
        return self._embedding

    @property
    def table(self) -> lakesift.Table:
        """The table, for `create_index`, `compact` and the rest. `NotFound` until it exists."""
        if opened := self._open():
            return opened.table
        raise NotFound(f"there is no table at {self._path} yet: the first add creates it")

    def add_texts(
        self,
        texts: Iterable[str],
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: Sequence[str | None] | None = None,
        **kwargs: Any,
    ) -> list[str]:
        """As `add_documents`."""
        texts = _as_list(texts, "texts")
        metadatas = metadatas or [{}] * len(texts)
        _check_count(metadatas, "metadatas", len(texts))
        pairs = zip(texts, metadatas, strict=True)
        return self.add_documents([Document(t, metadata=m or {}) for t, m in pairs], ids=ids)

    def add_documents(
        self, documents: list[Document], ids: Sequence[str | None] | None = None, **kwargs: Any
    ) -> list[str]:
        """Adds documents in one commit, replacing those with the same ids, and returns their ids.

        An id comes from ``ids``, else from the document, else is a new UUID. Of documents with one
        id, the last is kept. Hints for other stores, such as ``batch_size``, are ignored.
        """
        documents = list(documents)
        given = [None] * len(documents) if ids is None else _as_list(ids, "ids")
        _check_count(given, "ids", len(documents))
        chosen = [_choose_id(id_, doc) for id_, doc in zip(given, documents, strict=True)]
        latest = dict(zip(chosen, documents, strict=True))
        kept = [document.model_copy(update={"id": id_}) for id_, document in latest.items()]
        if kept:
            vectors = self._embedding.embed_documents([doc.page_content for doc in kept])
            _check_count(vectors, "embeddings", len(kept))
            table, columns = self._open() or self._create(len(vectors[0]))
            table.upsert(columns.to_columns(kept, vectors), self._names.id)
        return chosen

    def delete(  # type: ignore[override]  # An argument that it ignored could widen a delete.
        self, ids: Sequence[str] | None = None, *, filter: MetadataFilter | None = None
    ) -> bool:
        """Deletes the documents that have one of the ids, or pass the filter, or both if given."""
        if ids is None and not filter:
            raise InvalidArgument("delete needs ids or a filter; table.delete('TRUE') deletes all")
        if opened := self._open():
            table, columns = opened
            has_id = TRUE if ids is None else _has_id(_id_list(ids), columns)
            condition = all_of([has_id, _passes(filter, columns)])
            table.delete(condition.text, params=condition.params)
        return True

    def get_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        """Returns the documents that exist, each once, in the order of ``ids``."""
        wanted = _id_list(ids)
        if not (opened := self._open()):
            return []
        table, columns = opened
        where, params = _has_id(wanted, columns)
        rows = table.scan(where=where, params=params, select=columns.selected).read_all()
        found = {document.id: document for document in columns.to_documents(rows)}
        return [found[id_] for id_ in dict.fromkeys(wanted) if id_ in found]

    def similarity_search(
        self, query: str, k: int = 4, filter: MetadataFilter | None = None, **kwargs: Any
    ) -> list[Document]:
        """As `similarity_search_with_score`, without the scores."""
        return [doc for doc, _ in self.similarity_search_with_score(query, k, filter, **kwargs)]

    def similarity_search_with_score(
        self,
        query: str,
        k: int = 4,
        filter: MetadataFilter | None = None,
        *,
        mode: Mode = "vector",
        **kwargs: Any,
    ) -> list[tuple[Document, float]]:
        """Returns the k best documents with lakesift's ``_score``, of which higher is better.

        ``mode`` ranks by the query's embedding (``vector``), by BM25 on its words (``keyword``) or
        by both, fused (``hybrid``). The last two need ``lakesift[text]``.
        """
        if mode not in get_args(Mode):
            raise InvalidArgument(f"mode must be vector, keyword or hybrid, not {mode!r}")
        vector = None if mode == "keyword" else self._embedding.embed_query(query)
        if mode != "vector":
            kwargs = {"text_column": self._names.text, **kwargs, "text": query}
        return [(hit.document, hit.score) for hit in self._search(vector, k, filter, **kwargs)]

    def similarity_search_by_vector(
        self,
        embedding: list[float],
        k: int = 4,
        filter: MetadataFilter | None = None,
        **kwargs: Any,
    ) -> list[Document]:
        return [hit.document for hit in self._search(embedding, k, filter, **kwargs)]

    def similarity_search_with_score_by_vector(
        self,
        embedding: list[float],
        k: int = 4,
        filter: MetadataFilter | None = None,
        **kwargs: Any,
    ) -> list[tuple[Document, float]]:
        return [(hit.document, hit.score) for hit in self._search(embedding, k, filter, **kwargs)]

    def max_marginal_relevance_search(
        self,
        query: str,
        k: int = 4,
        fetch_k: int = 20,
        lambda_mult: float = 0.5,
        filter: MetadataFilter | None = None,
        *,
        mode: Mode = "vector",
        **kwargs: Any,
    ) -> list[Document]:
        if mode != "vector":
            raise InvalidArgument("only mode='vector' has maximal marginal relevance")
        vector = self._embedding.embed_query(query)
        return self.max_marginal_relevance_search_by_vector(
            vector, k, fetch_k, lambda_mult, filter, **kwargs
        )

    def max_marginal_relevance_search_by_vector(
        self,
        embedding: list[float],
        k: int = 4,
        fetch_k: int = 20,
        lambda_mult: float = 0.5,
        filter: MetadataFilter | None = None,
        **kwargs: Any,
    ) -> list[Document]:
        """Picks k diverse documents of the ``fetch_k`` nearest, in the order of picking."""
        hits = self._search(embedding, max(k, fetch_k), filter, with_vectors=True, **kwargs)
        vectors = [hit.vector for hit in hits]
        picked = maximal_marginal_relevance(np.asarray(embedding), vectors, lambda_mult, k)
        return [hits[position].document for position in picked]

    def _similarity_search_with_relevance_scores(
        self, query: str, k: int = 4, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        if kwargs.get("mode", "vector") != "vector":
            raise InvalidArgument(
                "only mode='vector' has relevance scores from 0 to 1; "
                "min_score cuts the scores of the other modes"
            )
        scored = self.similarity_search_with_score(query, k, **kwargs)
        return [(document, min(max(score, 0.0), 1.0)) for document, score in scored]

    async def _asimilarity_search_with_relevance_scores(
        self, query: str, k: int = 4, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        search = self._similarity_search_with_relevance_scores
        return await run_in_executor(None, search, query, k, **kwargs)

    def _search(
        self,
        vector: list[float] | None,
        k: int,
        filter: MetadataFilter | None,
        *,
        with_vectors: bool = False,
        where: str | None = None,
        params: Iterable[object] = (),
        **options: Any,
    ) -> list[_Hit]:
        own = _own_condition(where, params)
        if not (opened := self._open()):
            return []
        table, columns = opened
        condition = all_of([own, _passes(filter, columns)])
        if condition is not TRUE:
            options |= {"where": condition.text, "params": condition.params}
        if vector is not None:
            options = {"column": self._names.vector, "metric": self._metric, **options}
        select = [*columns.selected, self._names.vector] if with_vectors else columns.selected
        rows = table.search(vector, k, select=select, **options)
        vectors = rows[self._names.vector].to_pylist() if with_vectors else [[]] * len(rows)
        return list(map(_Hit, columns.to_documents(rows), rows["_score"].to_pylist(), vectors))

    def _open(self) -> _Opened | None:
        """The table with the columns that it has now. None until some store creates it."""
        if self._table is None:
            assert not isinstance(self._path, lakesift.Table)
            try:
                self._table = lakesift.open(self._path, storage=self._storage)
            except NotFound:
                return None
        return _Opened(self._table, DocumentColumns(self._names, self._table.schema))

    def _create(self, dimension: int) -> _Opened:
        assert not isinstance(self._path, lakesift.Table)
        schema, metric = self._names.new_schema(dimension), self._metric or "cosine"
        try:
            self._table = lakesift.create(self._path, schema, metric=metric, storage=self._storage)
        except (InvalidArgument, Conflict):
            if opened := self._open():  # Another writer came first.
                return opened
            raise
        return _Opened(self._table, DocumentColumns(self._names, self._table.schema))


def _passes(filter: MetadataFilter | None, columns: DocumentColumns) -> Sql:
    return TRUE if filter is None else to_condition(filter, columns)


def _own_condition(where: object, params: Iterable[object]) -> Sql:
    values = tuple(_as_list(params, "params"))
    if where is None and not values:
        return TRUE
    if not isinstance(where, str):
        raise wrong_type("where", "a str", where)
    return Sql(f"{where}\n", values)  # The newline ends a comment that it may close with.


def _has_id(ids: list[str], columns: DocumentColumns) -> Sql:
    return sql("{} IN ({})", quoted(columns.names.id), columns.stored_ids(ids))


def _choose_id(given: object, document: Document) -> str:
    """An empty id is none, as in LangChain's own store."""
    return str(next(id_ for id_ in (given, document.id, uuid.uuid4()) if id_ not in (None, "")))


def _id_list(ids: Iterable[object]) -> list[str]:
    return [str(id_) for id_ in _as_list(ids, "ids") if id_ is not None]


def _as_list(values: Iterable[Any], name: str) -> list[Any]:
    if isinstance(values, str | bytes):
        raise wrong_type(name, "a list", values)
    return list(values)


def _check_count(values: Sequence[object], name: str, documents: int) -> None:
    if len(values) != documents:
        raise InvalidArgument(f"there are {len(values)} {name} for {documents} documents")
