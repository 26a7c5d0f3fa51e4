"""Pins the newest packages that the environment files allow, and the crates of sql/Cargo.lock."""

import re

from lakesift_build import conda, crates, pins


def _specs(name: str) -> list[str]:
    listed = (pins.ROOT / f"{name}.yml").read_text().partition("dependencies:")[2]
    return re.findall(r"^  - (.*)", listed, re.M)


def _pins(specs: list[str], constraints: set[str]) -> set[str]:
    records = conda.solve(specs, sorted(constraints))
    return {f"{record.name.normalized}={record.version}={record.build}" for record in records}


def main() -> None:
    base, sql = _specs("environment"), _specs("environment-sql")
    # Solved with the test tools, which must fit on top.
    together = _pins([*base, *sql, *_specs("environment-dev")], set())
    for_base = _pins(base, together)
    pins.write("environment", for_base)
    pins.write("environment-sql", _pins([*base, *sql], together) - for_base)
    pins.write("python311", _pins(["python 3.11.* *_cpython"], set()))
    pins.write("crates", crates.locked())


if __name__ == "__main__":
    main()
    conda.exit_now(0)
