"""What the tests share. Rows that serve as an oracle are read by pyarrow, not by lakesift."""

import contextlib
import hashlib
import json
import os
import pty
import shutil
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import lakesift

ROOT = Path(__file__).resolve().parents[2]
TABLES = ROOT / "tests/data/tables"
GUIDES = ROOT / "tests/data/guides"
VERSIONS = ROOT / "tests/data/versions"
PLAIN = TABLES / "plain"
CLI = os.environ.get("LAKESIFT_CLI") or str(Path(sys.executable).with_name("lakesift"))
EVERY = 1_000_000
HANG = 120  # Seconds after which a child process counts as hung.


def cases_of(name):
    return json.loads((TABLES / f"{name}.cases.json").read_text())["cases"]


def stored_rows(name):
    """The rows of a table that was only ever appended to, by id."""
    files = (TABLES / name / "bucket-0").glob("*.parquet")
    return {row["id"]: row for file in files for row in pq.read_table(file).to_pylist()}


def nearest(rows, query, k, keep=lambda row: True):
    """The ids of the k nearest rows by l2."""
    kept = [row for row in rows.values() if row["embedding"] is not None and keep(row)]
    kept.sort(key=lambda row: np.square(np.subtract(row["embedding"], query)).sum())
    return [row["id"] for row in kept[:k]]


def ids(result):
    table = result.read_all() if isinstance(result, pa.RecordBatchReader) else result
    return table["id"].to_pylist()


def line(numbers):
    """Rows whose vector is [id, 0]."""
    numbers = list(numbers)
    return pa.table(
        {
            "id": pa.array(numbers, pa.int64()),
            "v": pa.array([[n, 0] for n in numbers], pa.list_(pa.float32())),
            "tag": pa.array(["odd" if n % 2 else "even" for n in numbers], pa.string()),
        }
    )


def kept_tables():
    """The folders of the tables that each version of lakesift wrote."""
    return sorted(file.with_suffix("") for file in VERSIONS.glob("*/*.json"))


def copy_table(name, target):
    """`name` is that of one of TABLES, or a whole path."""
    shutil.copytree(TABLES / name, target, copy_function=shutil.copyfile)
    for folder in [target, *filter(Path.is_dir, target.rglob("*"))]:
        folder.chmod(0o755)
    return target


def contents(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {file: hashlib.sha256(file.read_bytes()).digest() for file in files}


def cli(*args, status=0, **options):
    """Runs the command, checks its exit code, and returns the finished process."""
    done = subprocess.run([CLI, *map(str, args)], capture_output=True, timeout=HANG, **options)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, done.stderr
    return done


def cli_rows(*args):
    return [json.loads(row) for row in cli(*args, "--format", "jsonl").stdout.split("\n")[:-1]]


def on_terminal(*args, status=0):
    """What the command writes to a terminal that is both its output and its error stream."""
    screen, device = pty.openpty()
    with subprocess.Popen([CLI, *map(str, args)], stdout=device, stderr=device) as process:
        os.close(device)
        shown = b""
        with contextlib.suppress(OSError):  # The end of a terminal's output is an error.
            while chunk := os.read(screen, 65536):
                shown += chunk
    os.close(screen)
    assert process.returncode == status, shown
    return shown.decode()


def run_python(code, *args, env=None):
    """Runs a script in a new interpreter, and returns what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, args)],
        capture_output=True,
        text=True,
        timeout=HANG,
        env=os.environ | (env or {}),
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@contextlib.contextmanager
def dead_address():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unheard.getsockname()[1]}"


def make_certificate(folder, names="IP:127.0.0.1"):
    """A self-signed ca.pem for these subjectAltNames, with its key.pem."""
    command = [Path(sys.executable).with_name("openssl"), "req", "-x509", "-noenc", "-days", "2"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", "/CN=test"]
    command += ["-addext", f"subjectAltName={names}", "-keyout", "key.pem", "-out", "ca.pem"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=HANG)
    return folder / "ca.pem"


def tool(name):
    """One of the environment's compilers or binary utilities."""
    return next(Path(sys.prefix).glob(f"bin/*-linux-gnu-{name}"))


def library():
    """The liblakesift that this process has loaded."""
    loaded = Path("/proc/self/maps").read_text().split()
    return Path(next(word for word in loaded if "/liblakesift.so" in word))


def build_program(source, folder):
    """Compiles one file of C or C++ against the public headers, and links it to that library."""
    compiler, standard = ("gcc", "c99") if source.suffix == ".c" else ("g++", "c++20")
    build = [tool(compiler), source, f"-std={standard}", "-pedantic", "-Wall", "-Werror"]
    build += [f"-I{ROOT / 'include'}", "-o", folder / source.stem, library()]
    build += [f"-Wl,-rpath,{library().parent}", "-Wl,--allow-shlib-undefined"]
    done = subprocess.run(build, capture_output=True, text=True, timeout=HANG)
    assert done.returncode == 0, done.stderr
    return folder / source.stem


def alter_schema(path, edit, new_id=True):
    """Lets `edit` change the newest schema's JSON, as another engine would, or else in place."""
    newest = max(path.glob("schema/schema-*"), key=lambda file: int(file.name.split("-")[1]))
    schema = json.loads(newest.read_text())
    schema["id"] += new_id
    edit(schema)
    (path / f"schema/schema-{schema['id']}").write_text(json.dumps(schema))


def grown_table(path, **arguments):
    """The rows line(range(30)), partitioned by tag, from three commits."""
    table = lakesift.create(path, line(range(10)), partition_by=["tag"], **arguments)
    for first in (10, 20):
        table.append(line(range(first, first + 10)))
    return table
