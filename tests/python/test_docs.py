"""The examples in the README and in docs/ run as they are written."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from support import CLI, HANG, ROOT


@pytest.mark.parametrize("page", ["README.md", "docs/searching.md"])
def test_examples_run(page, tmp_path, monkeypatch):
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(CLI).parent), prepend=os.pathsep)
    blocks = re.findall(r"^```(python|sh)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert blocks
    names = {}
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        elif not code.startswith("make "):
            subprocess.run(["bash", "-ec", code], check=True, timeout=HANG)
