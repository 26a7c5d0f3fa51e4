"""The examples in the README and in docs/ run as written, and their links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from ray_support import local_cluster
from support import CLI, HANG, ROOT, tool

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))
PREFIX = Path(CLI).parents[1]
ON_S3 = ("s3.md", "ray.md")
IN_CATALOG = "catalogs.md"
# These run in the tests of the SQL front end, and by the targets of packaging/rules.mk.
ELSEWHERE = ("sql.md", "installing.md")
BUILDING = ("make ", "pip install ")  # `make test-install` does these.


def examples(page):
    blocks = re.findall(r"^```(python|sh|c)\n(.*?)^```", page.read_text(), re.M | re.S)
    return [(language, code) for language, code in blocks if not code.startswith(BUILDING)]


def run_examples(blocks, folder):
    """The Python examples of a page are one program, which runs after the others."""
    assert blocks
    commands = [["bash", "-ec", code] for language, code in blocks if language == "sh"]
    for code in (code for language, code in blocks if language == "c"):
        (folder / "example.c").write_text(code)
        (folder / ".conda").symlink_to(PREFIX)
        flags = re.search("`(-I.*)`", (ROOT / "docs/c.md").read_text())[1]
        # The environment's compiler would find the library without being told.
        compiler = shutil.which("cc", path=os.defpath) or tool("gcc")
        build = f'"$0" example.c -oexample -Wall -Werror {flags}'
        commands += [["bash", "-ec", build, compiler], ["./example"]]
    if program := "".join(code for language, code in blocks if language == "python"):
        commands.append([sys.executable, "-c", program])
    env = os.environ | {"PATH": f"{PREFIX}/bin{os.pathsep}{os.environ['PATH']}"}
    for command in commands:
        subprocess.run(command, cwd=folder, env=env, check=True, timeout=HANG)


@pytest.fixture(scope="module")
def after_readme(tmp_path_factory):
    folder = tmp_path_factory.mktemp("readme")
    (folder / "tests").symlink_to(ROOT / "tests")
    run_examples(examples(README), folder)
    return folder


@pytest.mark.parametrize(
    "page",
    [
        page.name
        for page in PAGES
        if examples(page) and page.name not in (*ON_S3, IN_CATALOG, *ELSEWHERE)
    ],
)
def test_examples_run(page, after_readme, tmp_path):
    shutil.copytree(after_readme, tmp_path, symlinks=True, dirs_exist_ok=True)
    run_examples(examples(ROOT / "docs" / page), tmp_path)


def test_examples_on_s3_and_ray_run(after_readme, minio, tmp_path):
    minio.files.create_dir("lake")
    minio.upload(after_readme / "items", "s3://lake/shop.db/items")
    with mock.patch.dict(os.environ, minio.env), local_cluster(2):
        for page in ON_S3:
            blocks = [
                (language, code.replace("http://127.0.0.1:9000", minio.endpoint))
                for language, code in examples(ROOT / "docs" / page)
            ]
            run_examples(blocks, tmp_path)


def test_examples_in_a_catalog_run(after_readme, catalog, tmp_path):
    catalog.add("shop.items", after_readme / "items")
    catalog.admits = lambda request: request.headers["Authorization"] == "Bearer my-token"
    blocks = [
        (language, code.replace("http://127.0.0.1:8080", catalog.uri))
        for language, code in examples(ROOT / "docs" / IN_CATALOG)
    ]
    run_examples(blocks, tmp_path)


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}
