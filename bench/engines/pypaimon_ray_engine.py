"""pypaimon's Ray search: what its multimodal query's `to_arrow(execution="ray")` runs."""

import pyarrow as pa
from pypaimon.ray.vector_search import _execute_vector_search

from engines.base import Request, Search
from engines.on_ray import OnRay
from engines.pypaimon_engine import Pypaimon
from workloads import Array, K


class PypaimonOnRay(OnRay, Pypaimon):
    def searcher(self, request: Request) -> Search:
        def search(query: Array) -> pa.Table:
            builder = self._table.new_vector_search_builder()
            builder = self._configure(builder, Request(request.where), K)
            found = _execute_vector_search(builder.with_query_vector(query.tolist()))
            reading = self._table.new_read_builder().with_projection(["id"])
            splits = reading.new_scan().with_global_index_result(found).plan().splits()
            return reading.new_read().to_arrow(splits)

        return search


ENGINE = PypaimonOnRay
