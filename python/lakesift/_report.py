"""What explain, info, check and expire return."""

import json
from typing import Any


class Report:
    """The same facts for people, by ``str(report)``, and for programs, by ``to_dict()``."""

    __module__ = "lakesift"

    def __init__(self, text: str, as_json: str) -> None:
        self._text = text
        self._json = as_json

    def to_dict(self) -> dict[str, Any]:
        """Returns the facts as JSON values. Later releases add keys, and keep the existing ones."""
        facts: dict[str, Any] = json.loads(self._json)
        return facts

    def __repr__(self) -> str:
        return self._text.rstrip("\n")


class Plan(Report):
    """How a search is answered, from `Table.explain`."""

    __module__ = "lakesift"


class CheckReport(Report):
    """A table's damage, recall and latency, from `Table.check`."""

    __module__ = "lakesift"

    @property
    def sound(self) -> bool:
        """Whether no file is damaged. It says nothing of recall."""
        return bool(self.to_dict()["sound"])
