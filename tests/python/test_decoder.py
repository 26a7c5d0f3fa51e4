"""The process that decodes Vortex and Lance files: its absence, its crashes and its end."""

import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import lakesift
from ray_support import wait_for
from support import GUIDES, HANG, PLAIN, cli, copy_table, dead_address, ids, run_python
from test_vortex_lance import FORMATS, SAMPLES

START = """
    import os, signal, sys, threading, time
    import lakesift, psutil

    lakesift.configure(cache_bytes=0)
    tables = [lakesift.open(path) for path in sys.argv[1:]]

    def read():
        return sum(len(table.scan(select=["embedding"]).read_all()) for table in tables)

    def decoders():
        return psutil.Process().children()
"""


def run_on_samples(code):
    """A script that has START, on a table of each format."""
    tables = [GUIDES / name for name in SAMPLES.values()]
    return run_python(textwrap.dedent(START) + textwrap.dedent(code), *tables)


def read(path):
    return lakesift.open(path).scan(select=["embedding"]).read_all()


def has_ended(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def stand_in(folder, kind, code):
    """An environment in which importing the library runs `code` instead."""
    (folder / f"{kind}.py").write_text(textwrap.dedent(code))
    return os.environ | {"PYTHONPATH": str(folder)}


@FORMATS
def test_without_the_extra_the_error_says_what_to_install(kind, tmp_path):
    env = stand_in(tmp_path, kind, f"raise ModuleNotFoundError('No module named {kind}')")
    script = """
        import lakesift, os, sys
        table = lakesift.open(sys.argv[1])
        try:
            table.search([0] * 16)
        except lakesift.Unsupported as error:
            print(error)
        os.remove(sys.argv[2])
        print(len(table.search([0] * 16)))
    """
    advice = f".{kind}: {kind} files need pip install 'lakesift[{kind}]': No module named {kind}"
    path = GUIDES / SAMPLES[kind]
    assert advice in cli("scan", path, "--select", "embedding", status=1, env=env).stderr
    # Once it is installed, the same process reads the file.
    assert run_python(script, path, tmp_path / f"{kind}.py", env=env).endswith(f"{advice}\n10")


@pytest.mark.parametrize(("python", "cause"), [("none", "No such file"), ("false", "ended before")])
def test_the_command_needs_python_only_for_such_a_file(python, cause, tmp_path):
    env = os.environ | {"LAKESIFT_PYTHON": python if python == "false" else str(tmp_path / python)}
    path = GUIDES / "lance_vectors"
    cli("scan", path, "--select", "id", env=env)
    cli("search", path, "--vector", json.dumps([0] * 16), "--indexed-only", env=env)
    message = cli("scan", path, "--select", "embedding", status=1, env=env).stderr
    assert "pip install 'lakesift[lance]'" in message
    assert cause in message


@pytest.mark.parametrize("start", [["app/main.py"], ["-m", "main"]], ids=["script", "module"])
def test_the_users_own_modules_are_not_taken_for_its_libraries(start, tmp_path):
    for folder in (tmp_path, tmp_path / "app"):
        (folder / "vortex").mkdir(parents=True)
        (folder / "main.py").write_text(textwrap.dedent(START) + "print(read())")
        for name in ("lance.py", "vortex/__init__.py", "socketserver.py"):
            (folder / name).write_text("raise SystemExit")
    tables = [GUIDES / name for name in SAMPLES.values()]
    command = [sys.executable, *start, *tables]
    assert subprocess.check_output(command, cwd=tmp_path, timeout=HANG) == b"4000\n"


def test_the_command_takes_no_library_from_the_working_directory(tmp_path):
    (tmp_path / "lance.py").write_text("raise SystemExit")
    cli("scan", GUIDES / "lance_vectors", "--select", "embedding", cwd=tmp_path)


def test_the_working_directory_may_have_been_deleted(tmp_path):
    script = """
        import os, sys
        os.chdir(sys.argv[1])
        os.rmdir(sys.argv[1])
        import lakesift
        print(len(lakesift.open(sys.argv[2]).search([0] * 16)))
    """
    assert run_python(script, tmp_path, GUIDES / "lance_vectors") == "10"


def test_it_starts_on_first_need_and_is_replaced_if_it_is_killed():
    printed = run_on_samples(f"""
        lakesift.open("{PLAIN}").scan().read_all()
        assert not decoders()
        assert read() == 4000
        assert not {{"vortex", "lance"}} & set(sys.modules)
        [first] = decoders()
        first.kill()
        assert read() == 4000
        assert first not in decoders()
        print(*(process.pid for process in decoders()))
    """)
    assert printed
    wait_for(lambda: all(has_ended(int(pid)) for pid in printed.split()))


def test_a_crash_is_an_error_that_names_the_file(tmp_path):
    library = """
        import os, sys, types
        __version__ = "0"
        sys.modules["vortex.store"] = types.SimpleNamespace(HTTPStore=lambda *a, **k: None)
        def open(*arguments, **options):
            os.abort()
    """
    script = """
        import lakesift, sys
        from concurrent.futures import ThreadPoolExecutor
        lakesift.configure(cache_bytes=0)
        def read(path):
            return len(lakesift.open(path).scan(select=["embedding"]).read_all())
        with ThreadPoolExecutor() as threads:
            crashing = threads.submit(read, sys.argv[1])
            while not crashing.done():
                assert read(sys.argv[2]) == 2000  # Calls beside it are not blamed.
        print(type(crashing.exception()).__name__, crashing.exception())
    """
    tables = [GUIDES / name for name in SAMPLES.values()]
    printed = run_python(script, *tables, env=stand_in(tmp_path, "vortex", library))
    assert printed.startswith(f"Corrupt {tables[0]}/bucket-0/data-")
    assert "the vortex library crashed on it" in printed


@FORMATS
def test_damage_is_an_error_that_names_the_file(kind, tmp_path, configure):
    configure(cache_bytes=0)
    path = copy_table(GUIDES / SAMPLES[kind], tmp_path / "t")
    file = min(path.glob(f"bucket-0/*.{kind}"), key=lambda file: file.stat().st_size)
    sound, expected, errors = file.read_bytes(), read(path), 0
    for content in (bytes(len(sound)), sound[:-1], sound[:-8] + b"\xff" * 8):
        file.write_bytes(content)
        with pytest.raises(lakesift.Corrupt, match=file.name):
            read(path)
    for seed in range(30):
        chance, damaged = random.Random(seed), bytearray(sound)
        for _ in range(3):
            damaged[-chance.randrange(1, 9000 if kind == "vortex" else 260)] ^= 1 << seed % 8
        file.write_bytes(damaged)
        try:
            assert len(read(path)) == len(expected)  # Neither format has checksums.
        except lakesift.Corrupt as error:
            assert file.name in str(error)
            errors += 1
    assert errors
    file.write_bytes(sound)
    assert read(path) == expected


def test_threads_share_it_while_readers_are_dropped(configure):
    configure(cache_bytes=0)
    tables = [lakesift.open(GUIDES / name) for name in SAMPLES.values()]
    expected = [ids(table.search([0] * 16, use_indexes=False)) for table in tables]
    barrier = threading.Barrier(8)

    def work(number):
        barrier.wait()
        for _ in range(3):
            table = tables[number % 2]
            table.scan(select=["embedding"]).read_next_batch()
            assert ids(table.search([0] * 16, use_indexes=False)) == expected[number % 2]

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(8)))


def test_fork_and_exit_during_reads():
    printed = run_on_samples("""
        def keep_reading():
            while True:
                read()
        read()
        threading.Thread(target=keep_reading, daemon=True).start()
        time.sleep(0.05)
        if (child := os.fork()) == 0:
            os._exit(0 if read() == 4000 and len(decoders()) == 1 else 1)
        print(os.waitpid(child, 0)[1], read(), len(decoders()))
    """)
    assert printed == "0 4000 1"


def test_ctrl_c_stops_a_call_that_waits_for_it():
    printed = run_on_samples(f"""
        read()
        [decoder] = decoders()
        decoder.suspend()
        threading.Timer(0.1, os.kill, [os.getpid(), {signal.SIGINT:d}]).start()
        try:
            read()
        except KeyboardInterrupt:
            print("interrupted")
        finally:
            decoder.resume()
        print(read(), decoders() == [decoder], os.getsid(decoder.pid) != os.getsid(0))
    """)
    assert printed == "interrupted\n4000 True True"


def test_its_port_serves_nobody_else_and_no_proxy_is_used(monkeypatch):
    with dead_address() as nobody:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"):
            monkeypatch.setenv(name, f"http://{nobody}")
        # Lance's client also knows its options by their bare names.
        for name in ("PROXY_URL", "CONNECT_TIMEOUT", "VIRTUAL_HOSTED_STYLE_REQUEST"):
            monkeypatch.setenv(name, f"http://{nobody}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        printed = run_on_samples("""
            import http.client
            assert read() == 4000
            sockets = decoders()[0].net_connections()
            [address] = [s.laddr for s in sockets if s.status == psutil.CONN_LISTEN]
            client = http.client.HTTPConnection(*address)
            client.request("GET", "/files/file-0")
            print(address.ip, client.getresponse().status)
        """)
    assert printed == "127.0.0.1 404"


@FORMATS
def test_the_system_needs_no_certificates(kind, tmp_path):
    script = """
        import os, sys
        from lakesift._decoder_formats import LIBRARIES
        from lakesift._decoder_store import LoopbackStore
        kind, path = sys.argv[1:]
        content, store = open(path, "rb").read(), LoopbackStore()
        file = store.new_file(len(content))
        with store.serving(file, lambda offset, size: content[offset : offset + size]):
            print(len(LIBRARIES[kind](store).open(file.name, "embedding").read(0, 3)), flush=True)
        os._exit(0)
    """
    file = min((GUIDES / SAMPLES[kind]).glob(f"bucket-0/*.{kind}"))
    env = dict.fromkeys(["SSL_CERT_FILE", "SSL_CERT_DIR"], str(tmp_path / "none"))
    assert run_python(script, kind, file, env=env | {"no_proxy": "*", "NO_PROXY": "*"}) == "3"
