"""The Table class with its reads, and the functions that give one."""

from __future__ import annotations

import datetime as dt
import os
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lakesift import _convert, _data, _native, _parameters, _text
from lakesift._errors import InvalidArgument, WrongType, wrong_type
from lakesift._filter import Filter, to_where
from lakesift._ray import RayExecutor, scheduler_of
from lakesift._report import CheckReport, Plan, Report
from lakesift._writes import ArrowStream, Data, Options, Path, TableWrites

RowIds: TypeAlias = Iterable[int] | npt.ArrayLike
QueryParams: TypeAlias = Iterable[object] | ArrowStream


def _load_table(data: bytes) -> Table:
    return Table(_native.deserialize_table(data))


def _queries(query: object, similar_to: object, text: object) -> npt.NDArray[np.float32] | None:
    if similar_to is None:
        if query is None:
            if text is not None:
                return None
            name = "without text and without similar_to, query"
            raise wrong_type(name, "a sequence of numbers", query)
        if type(query) is np.ndarray and query.dtype is _convert.FLOAT32 and text is None:
            return query
        if isinstance(query, str):
            raise WrongType("query must be a sequence of numbers, not str; keywords go in text=")
        vectors = _convert.queries(query)
        if text is not None and vectors.shape == (0,):  # The engine would take it for none.
            raise InvalidArgument("query is empty; leave it out to search by text alone")
        return vectors
    if query is not None:
        raise InvalidArgument("give a query or similar_to, not both")
    return None


class Table(TableWrites):
    """A Paimon table, from `lakesift.open` or `lakesift.create`. Safe to share between threads.

    Each call sees one snapshot: the newest, unless the table is pinned. A pinned table is
    read-only. Each write is one atomic commit and returns the id of the snapshot after it.
    """

    __module__ = "lakesift"
    __slots__ = ("__weakref__",)

    def __repr__(self) -> str:
        pin = f" pinned at snapshot {self.snapshot_id}" if self._native.is_pinned() else ""
        return f"<lakesift.Table {os.fsdecode(self._native.path())!r}{pin}>"

    def __reduce__(self) -> tuple[object, tuple[bytes]]:
        return _load_table, (self._native.serialize(),)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The rows of a new `scan`, for DuckDB, polars and whatever else reads Arrow streams."""
        return self.scan().__arrow_c_stream__(requested_schema)

    @property
    def schema(self) -> pa.Schema:
        """The columns. One that lakesift cannot read, such as a VARIANT, has Arrow's null type."""
        return pa.schema(self._native.schema())

    @property
    def snapshot_id(self) -> int | None:
        """The snapshot that a call would use now; None for a table without a commit."""
        return self._native.snapshot_id()

    def pin(self) -> Table:
        """Returns this table as it is now, whatever is committed later."""
        return Table(self._native.pin())

    def search(
        self,
        query: npt.ArrayLike | None = None,
        k: int | None = 10,
        *,
        where: str | Filter | None = None,
        params: Iterable[object] = (),
        row_ids: RowIds | None = None,
        select: Iterable[str] | None = None,
        column: str | None = None,
        metric: str | None = None,
        recall: float | None = None,
        nprobe: int | None = None,
        exact: bool = False,
        refine: int | None = None,
        min_score: float | None = None,
        indexed_only: bool = False,
        use_indexes: bool = True,
        query_params: QueryParams | None = None,
        group_by: str | None = None,
        group_size: int = 1,
        offset: int = 0,
        similar_to: str | None = None,
        text: _text.Texts | None = None,
        text_column: str | None = None,
        fusion: str = "rrf",
        weights: _text.Weights | None = None,
        executor: RayExecutor | None = None,
    ) -> pa.Table:
        """Finds the k best of the rows that pass a filter: by vector, by keywords or by both.

        The filter is exact and comes before Top-K: indexes change speed and recall, never which
        rows qualify. ``recall``, ``nprobe`` and ``exact`` exclude one another.

        Args:
            query: A sequence of numbers, or a 2-D array of them for a batch.
            k: The rows to find for each query. None finds every row that reaches ``min_score``.
            where: An SQL predicate, which is evaluated on every call, or a prepared `Filter`.
            params: One value for each ``?`` in ``where``. A list serves ``IN (?)``.
            row_ids: Allows only these values of ``_ROW_ID``, in addition to ``where``.
            select: The columns to return; by default all but vectors and blobs. May name
                ``_ROW_ID``, ``_distance``, and a route's own ``_vector_score`` or ``_text_score``,
                which is null where that route did not find the row.
            column: The vector column, if the table has several.
            metric: ``l2``, ``cosine`` or ``inner_product``. One that differs from the index's
                needs ``exact``.
            recall: The mean recall to reach; 0.95 by default.
            nprobe: Uses the index and probes this many lists per shard, more only to reach k rows.
            exact: Scores every row that passes.
            refine: With a compressed index, rescores the best ``k * refine`` candidates.
            min_score: Drops the rows that score lower.
            indexed_only: Skips the rows that no vector index covers, or no full-text index.
            use_indexes: False searches no index of any kind.
            query_params: A filter for each query: one row of values for each, which fill the ``?``
                that ``params`` leaves. A sequence of rows or a table; or, for one ``?``, a sequence
                of values or a column.
            group_by: Finds the k best groups of rows with equal values in this column, each ranked
                by its best row. Null is one group.
            group_size: The most rows of each group.
            offset: Skips so many rows, or groups.
            similar_to: In place of ``query``, an SQL predicate that one row passes. That row's
                vector is searched for, and the row is left out. Its ``?`` take the first of
                ``params``.
            text: Keywords, or a sequence of such strings for a batch. They are plain text, never
                query syntax. Alone, they find the rows that have any of the words, scored by BM25.
                With ``query`` or ``similar_to``, each route finds k rows and the two are fused.
            text_column: By default the only column with a full-text index, else the only one of
                text.
            fusion: ``rrf``, ``mrr`` or ``weighted_score``.
            weights: Those of the routes, as ``(vector, text)`` or a dict with those keys; 1 each
                by default.
            executor: Filters and searches on Ray's workers.

        Returns:
            ``_query`` (the query's position) for a batch, the selected columns, and ``_score``,
            of which higher is better.
        """
        vectors, rows = _queries(query, similar_to, text), to_where(where, params, row_ids)
        # In the order that ToSearchOptions reads, in native/arguments.cc.
        options = (k, select, column, metric, recall, nprobe, exact, refine, min_score,
                   indexed_only, use_indexes, _parameters.query_rows(query_params), group_by,
                   group_size, offset, similar_to, None if text is None else _text.queries(text),
                   text_column, fusion,
                   None if weights is None else _text.weights(weights))  # fmt: skip
        found = self._native.search(vectors, rows, options, scheduler_of(executor))
        # A tuple comes back only where the extension cannot wrap a pyarrow.Table directly.
        return _convert.to_reader(found).read_all() if type(found) is tuple else found

    def explain(
        self,
        query: npt.ArrayLike | None = None,
        k: int | None = 10,
        *,
        analyze: bool = False,
        where: str | Filter | None = None,
        params: Iterable[object] = (),
        row_ids: RowIds | None = None,
        select: Iterable[str] | None = None,
        column: str | None = None,
        metric: str | None = None,
        recall: float | None = None,
        nprobe: int | None = None,
        exact: bool = False,
        refine: int | None = None,
        min_score: float | None = None,
        indexed_only: bool = False,
        use_indexes: bool = True,
        query_params: QueryParams | None = None,
        group_by: str | None = None,
        group_size: int = 1,
        offset: int = 0,
        similar_to: str | None = None,
        text: _text.Texts | None = None,
        text_column: str | None = None,
        fusion: str = "rrf",
        weights: _text.Weights | None = None,
        executor: RayExecutor | None = None,
    ) -> Plan:
        """Tells how `search` answers these arguments.

        With ``analyze`` the search is run, and the plan has its rows, bytes and time by stage.
        """
        vectors, rows = _queries(query, similar_to, text), to_where(where, params, row_ids)
        options = (k, select, column, metric, recall, nprobe, exact, refine, min_score,
                   indexed_only, use_indexes, _parameters.query_rows(query_params), group_by,
                   group_size, offset, similar_to, None if text is None else _text.queries(text),
                   text_column, fusion,
                   None if weights is None else _text.weights(weights))  # fmt: skip
        return Plan(*self._native.explain(vectors, rows, options, analyze, scheduler_of(executor)))

    def prepare(
        self,
        where: str | Filter | None = None,
        *,
        params: Iterable[object] = (),
        row_ids: RowIds | None = None,
        executor: RayExecutor | None = None,
    ) -> Filter:
        """Evaluates a filter once, to be passed as ``where`` to any number of calls.

        With ``executor`` its rows stay on the workers.
        """
        rows = to_where(where, params, row_ids)
        return Filter(self._native.prepare(rows, scheduler_of(executor)))

    def scan(
        self,
        *,
        where: str | Filter | None = None,
        params: Iterable[object] = (),
        row_ids: RowIds | None = None,
        select: Iterable[str] | None = None,
        limit: int | None = None,
    ) -> pa.RecordBatchReader:
        """Streams the rows that pass a filter, in the order of their row ids.

        ``select`` defaults to every column but blobs, and may name ``_ROW_ID``.
        """
        return _convert.to_reader(
            self._native.scan(to_where(where, params, row_ids), select, limit)
        )

    def count(
        self,
        where: str | Filter | None = None,
        *,
        params: Iterable[object] = (),
        row_ids: RowIds | None = None,
    ) -> int:
        """Returns the number of rows that pass a filter."""
        return self._native.count(to_where(where, params, row_ids))

    def warm(self, column: str | None = None) -> None:
        """Loads what searches read, so that the first is as fast as later ones.

        That is a column's indexes and values, or by default those of all columns. Indexes come
        first. What memory has no room for goes to the disk cache, if there is one.
        """
        self._native.warm(column)

    def info(self) -> Report:
        """Describes the snapshot, columns, files, options and what each index covers."""
        return Report(*self._native.info())

    def history(self) -> pa.Table:
        """Returns a row for each retained snapshot, the oldest first.

        Its columns are ``id``, ``time``, ``kind``, ``operation``, ``rows_added``,
        ``rows_deleted``, ``rows_updated`` and ``tags``. What cannot be told is null.
        """
        rows = self._native.history()
        return _convert.to_reader(rows).read_all() if type(rows) is tuple else rows

    def check(
        self,
        where: str | Filter | None = None,
        *,
        params: Iterable[object] = (),
        row_ids: RowIds | None = None,
        k: int = 10,
        recall: float | None = None,
        column: str | None = None,
        queries: int | npt.ArrayLike = 100,
    ) -> CheckReport:
        """Verifies every file, and measures recall and latency against exact search.

        ``queries`` is how many of the rows that pass the filter to draw as queries, where 0 only
        verifies the files; or your own query vectors, as `search` takes them. The other arguments
        shape the searches, as in `search`. Damage is listed in the report, not raised.
        """
        vectors = None
        if _convert.is_array(queries):
            vectors = _convert.queries(queries)
            queries = 1  # Any count but 0 has them all measured.
        allowed = to_where(where, params, row_ids)
        report = self._native.check(allowed, k, recall, column, queries, vectors)
        return CheckReport(*report)


def open(
    path: Path,
    *,
    snapshot: int | None = None,
    tag: str | None = None,
    as_of: dt.datetime | None = None,
    branch: str | None = None,
    storage: Options | None = None,
    max_staleness: dt.timedelta | None = None,
    catalog: Options | None = None,
) -> Table:
    """Opens a Paimon table.

    Without ``snapshot``, ``tag`` or ``as_of``, each call uses the newest snapshot. With one of
    them the table is pinned and read-only.

    Args:
        path: The table's folder, or a URI of it. With ``catalog``, its name: ``database.table``.
        snapshot: A snapshot's id.
        tag: A tag's name.
        as_of: A datetime with a time zone: the last snapshot that was committed by then.
        branch: A branch other than the main one.
        storage: Paimon's file system options.
        max_staleness: For so long after looking up the newest snapshot, searches and counts use
            it without looking again. Writes, ``scan``, ``pin`` and ``prepare`` always look, and
            this object always sees its own commits.
        catalog: Paimon's options for a REST catalog, such as ``uri``, ``warehouse``,
            ``token.provider`` and ``token``. Commits then go through the catalog.
    """
    return Table(
        _native.open(
            _convert.path(path, "path"),
            snapshot,
            tag,
            None if as_of is None else _convert.epoch_millis(as_of),
            branch,
            _convert.option_map(storage, "storage"),
            0
            if max_staleness is None
            else _convert.duration_millis(max_staleness, "max_staleness"),
            _convert.option_map(catalog, "catalog"),
        )
    )


def create(
    path: Path,
    data: Data,
    *,
    metric: str = "l2",
    partition_by: Iterable[str] = (),
    options: Options | None = None,
    storage: Options | None = None,
    vector_column: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    encoding: str | None = None,
    types: Mapping[str, str] | None = None,
) -> Table:
    """Makes a Paimon table from data. Refuses a table that exists.

    Args:
        path: The new table's folder.
        data: Anything with ``__arrow_c_stream__``; a pandas or polars frame; a Hugging Face
            dataset; a dict of columns; a matrix of vectors; a list or generator of dicts or of
            batches; or an Arrow schema alone. Or the path (or a list of paths) of Parquet, Arrow
            IPC, CSV, TSV, JSON Lines, JSON, GloVe, word2vec, .npy or .fvecs files. A path may be a
            folder or a glob.
        metric: ``l2``, ``cosine`` or ``inner_product``.
        partition_by: The columns to partition by.
        options: Paimon's table options.
        storage: Paimon's file system options.
        vector_column: The column that holds the vectors, if several could.
        decimal: The decimal mark of a text file that leaves it open: ``.`` or ``,``.
        date_order: The same for dates such as 01/02/2024: ``dmy`` or ``mdy``.
        encoding: That of text files that are not UTF-8, such as ``windows-1250``.
        types: Columns' types as SQL spells them, such as ``{"page": "BIGINT"}``.
    """
    declared = _convert.type_map(types)
    source = _data.source(data, declared)
    return Table(
        _native.create(
            _convert.path(path, "path"),
            (source, vector_column, decimal, date_order, encoding, declared, False),
            metric,
            partition_by,
            _convert.option_map(options, "options"),
            _convert.option_map(storage, "storage"),
        )
    )
