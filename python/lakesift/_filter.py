"""The Filter class, and the arguments that choose rows."""

from __future__ import annotations

from lakesift import _convert, _native, _parameters

NO_PARAMS = ()  # The default of every `params`, which needs no conversion.


class Filter:
    """The rows that passed a filter on one snapshot, from `Table.prepare`. Pass it as ``where``.

    A call that is given a filter uses that snapshot. Another table refuses the filter, and so does
    one that is pinned to another snapshot.
    """

    __module__ = "lakesift"
    __slots__ = ("_native",)

    def __init__(self, native: _native.Filter) -> None:
        self._native = native

    def count(self) -> int:
        """Returns the number of rows that passed."""
        return self._native.count()

    @property
    def snapshot_id(self) -> int | None:
        """The snapshot that the filter was evaluated on."""
        return self._native.snapshot_id()

    def __repr__(self) -> str:
        return f"<lakesift.Filter of {self.count():,} rows at snapshot {self.snapshot_id}>"

    def __reduce__(self) -> tuple[object, tuple[bytes]]:
        return _load_filter, (self._native.serialize(),)


def _load_filter(data: bytes) -> Filter:
    return Filter(_native.deserialize_filter(data))


def to_where(where: object, params: object, row_ids: object) -> _native.Where:
    return (
        where._native if isinstance(where, Filter) else where,
        None if params is None or params is NO_PARAMS else _parameters.parameters(params),
        None if row_ids is None else _convert.row_ids(row_ids),
    )
