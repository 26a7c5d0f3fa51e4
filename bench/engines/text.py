"""What the `text` suite asks of an engine, beyond what all suites do."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any, TypeAlias

from engines.base import Engine, Ids, Request
from workloads import Array

# Takes a text, and with a vector makes a hybrid search.
TextSearch: TypeAlias = Callable[[str, Array | None], Any]


class TextEngine(Engine):
    """Its tables have a column `text`, and each that has a vector index has a full-text one too."""

    @abstractmethod
    def text_searcher(self, request: Request) -> TextSearch:
        """Returns the function that is timed."""

    def time_texts(
        self, request: Request, queries: Sequence[tuple[str, Array | None]]
    ) -> tuple[list[float], Ids]:
        search = self.text_searcher(request)
        times, answers = [], []
        for text, vector in queries:
            start = perf_counter()
            answers.append(search(text, vector))
            times.append(perf_counter() - start)
        return times, [self.ids(answer, 1)[0] for answer in answers]
