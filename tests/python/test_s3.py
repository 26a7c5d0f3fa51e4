"""Tables in MinIO: answers, writes, settings, and the life of the process."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import pyarrow as pa
import pytest

import lakesift
from minio_server import ACCESS_KEY, BUCKET, REGION, SECRET_KEY
from s3_proxy import Proxy
from support import EVERY, HANG, ROOT, TABLES, cases_of, cli, ids, line, run_python

NAMES = sorted(path.name.removesuffix(".cases.json") for path in TABLES.glob("*.cases.json"))


@pytest.fixture(scope="module")
def ten(minio):
    """The URI of a table with the ids from 0 to 9."""
    uri = minio.new_uri()
    lakesift.create(uri, line(range(10)), storage=minio.storage)
    return uri


@pytest.mark.parametrize("name", NAMES)
def test_cases_of_tables_that_pypaimon_wrote(name, minio):
    uri = minio.upload(TABLES / name)
    for case in cases_of(name):
        version = {"snapshot": case["snapshot"], "tag": case["tag"]}
        table = lakesift.open(uri, storage=minio.storage, **version).pin()
        for mode in ({"nprobe": EVERY, "refine": EVERY}, {"use_indexes": False}):
            found = table.search(case["vector"], case["k"], where=case["where"], **mode)
            assert ids(found) == case["ids"], case
            assert found["_score"].to_pylist() == pytest.approx(case["scores"], rel=1e-4, abs=1e-5)


def test_answers_do_not_need_the_cache(minio, configure):
    table = lakesift.open(minio.upload(TABLES / "plain"), storage=minio.storage)
    case = cases_of("plain")[0]
    configure(cache_bytes=0, threads=1)
    for mode in ({"nprobe": EVERY}, {"use_indexes": False}):
        assert (
            ids(table.search(case["vector"], case["k"], where=case["where"], **mode)) == case["ids"]
        )


def test_every_kind_of_write(minio, tmp_path):
    uri = minio.new_uri()
    table = lakesift.create(uri, line(range(500)), partition_by=["tag"], storage=minio.storage)
    table.create_tag("first")
    table.append(line(range(500, 1000)))
    table.create_index("v", options={"ivf-flat.nlist": "4"})
    table.create_index("id", "btree")
    table.delete("id = 991")
    table.set_options({"global-index.row-count-per-shard": "250"})
    with pytest.raises(lakesift.InvalidArgument, match="already has a tag"):
        table.create_tag("first")
    with pytest.raises(lakesift.InvalidArgument, match="already"):
        lakesift.create(uri, line([1]), storage=minio.storage)

    for name in minio.objects(uri):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(minio.get(f"{uri}/{name}"))
    for place in (uri, tmp_path):
        again = lakesift.open(place, storage=minio.storage)
        assert ids(again.search([0, 0], 3, where="id >= 990", nprobe=4)) == [990, 992, 993]
        assert again.check().to_dict()["problems"] == []
        assert lakesift.open(place, tag="first", storage=minio.storage).count() == 500


def test_odd_characters_in_the_path_and_in_partitions(minio):
    uri = minio.new_uri() + "/a b+c%20é=&#"
    tags = ["x/y", "a b", "100%", "q?", "日本", "p+q"]
    rows = line(range(len(tags))).set_column(2, "tag", pa.array(tags))
    lakesift.create(uri, rows, partition_by=["tag"], storage=minio.storage)
    assert "schema/schema-0" in minio.objects(uri)
    found = lakesift.open(uri, storage=minio.storage).search([0, 0], 9)
    assert found["tag"].to_pylist() == tags


def test_a_large_file_goes_up_in_parts(minio):
    vectors = np.random.default_rng(1).random((12_000, 1024), np.float32)
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), 1024)
    uri = minio.new_uri()
    with Proxy(minio) as proxy:
        lakesift.create(uri, pa.table({"v": column}), storage=proxy.storage)
        sent = [request.sent for request in proxy.take()]
    assert max(sent) == 8 << 20
    assert sent.count(8 << 20) >= 4
    stored = lakesift.open(uri, storage=minio.storage).scan(select=["v"]).read_all()
    assert np.array_equal(stored["v"].combine_chunks().flatten(), vectors.ravel())


def test_a_list_in_several_answers(minio, ten):
    def page(name, more):
        key = f"{ten.split('/', 3)[3]}/schema/{name}"
        text = f"<ListBucketResult><Contents><Key>{key}</Key></Contents>{more}</ListBucketResult>"
        return lambda exchange: exchange.answer(text)

    more = "<IsTruncated>true</IsTruncated><NextContinuationToken>on</NextContinuationToken>"
    with Proxy(minio) as proxy:
        proxy.treat(lambda request: "token=on" in request.query, page("schema-0", ""))
        proxy.treat(lambda request: "schema" in request.query, page("other", more))
        assert lakesift.open(ten, storage=proxy.storage).count() == 10


def test_eight_racing_writers_lose_nothing(minio):
    uri = minio.new_uri()
    table = lakesift.create(uri, line([]), storage=minio.storage)
    code = """
        import sys, lakesift, pyarrow as pa
        table = lakesift.open(sys.argv[1])
        print(flush=True)
        sys.stdin.read()
        for n in range(int(sys.argv[2]), 24, 8):
            rows = pa.Table.from_pylist([{"id": n, "v": [n, 0], "tag": "a"}], table.schema)
            print(table.append(rows))
    """
    writers = [
        subprocess.Popen(
            [sys.executable, "-c", textwrap.dedent(code), uri, str(number)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | minio.env,
        )
        for number in range(8)
    ]
    try:
        for writer in writers:
            writer.stdout.readline()
        for writer in writers:
            writer.stdin.close()
        assert [writer.wait(HANG) for writer in writers] == [0] * 8
        assert len({int(text) for writer in writers for text in writer.stdout}) == 24
    finally:
        for writer in writers:
            writer.kill()
            writer.stdout.close()
    rows = table.scan(select=["id", "_ROW_ID"]).read_all()
    assert sorted(ids(rows)) == sorted(rows["_ROW_ID"].to_pylist()) == list(range(24))


def test_two_endpoints_with_the_same_path_share_nothing(minio):
    uri = minio.upload(TABLES / "plain")
    query = cases_of("plain")[0]["vector"]
    first = lakesift.open(uri, storage=minio.storage)
    first.search(query, 3)
    with Proxy(minio) as proxy:
        second = lakesift.open(uri, storage=proxy.storage)
        assert second.search(query, 3) == first.search(query, 3)
        assert any(request.is_in("bucket-0/") for request in proxy.take())
        with pytest.raises(lakesift.InvalidArgument, match="another table"):
            second.search(query, 3, where=first.prepare("id > 1"))


def test_a_table_made_again_at_the_same_place_is_seen(minio):
    uri = minio.new_uri()
    table = lakesift.create(uri, line([1]), storage=minio.storage)
    assert ids(table.search([0, 0])) == [1]
    minio.files.delete_dir_contents(uri.removeprefix("s3://"))
    lakesift.create(uri, line([2]), storage=minio.storage)
    assert ids(table.search([0, 0])) == [2]


@pytest.mark.parametrize(
    "keys",
    [
        ("s3.endpoint", "s3.access.key", "s3.secret.key", "s3.region"),
        ("fs.s3a.endpoint", "fs.s3a.access.key", "fs.s3a.secret.key", "fs.s3a.endpoint.region"),
        ("fs.s3.endpoint", "fs.s3.accessKeyId", "fs.s3.accessKeySecret", "fs.s3.region"),
    ],
)
def test_other_spellings(keys, minio, ten):
    storage = dict(zip(keys, (minio.endpoint + "/", ACCESS_KEY, SECRET_KEY, REGION), strict=True))
    storage["s3.path.style.access"] = "true"
    assert lakesift.open(ten.replace("s3:", "s3a:") + "/", storage=storage).count() == 10


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"s3.acess-key": SECRET_KEY},
            'no storage option "s3.acess-key"; did you mean "s3.access-key"',
        ),
        ({f"s3.secret-key={SECRET_KEY}": ""}, "no storage option"),
        ({"s3.secret.key": "other"}, "s3.secret-key and s3.secret.key disagree"),
        ({"s3.secret-key": SECRET_KEY + "\n"}, "s3.secret-key is empty, or holds a line break"),
        ({"s3.secret-key": None}, "give both"),
        ({"s3.endpoint": f"http://me:{SECRET_KEY}@127.0.0.1"}, "s3.endpoint must look like"),
        ({"s3.endpoint": "ftp://127.0.0.1"}, "s3.endpoint must look like"),
        ({"s3.region": "a b"}, "s3.region must look like"),
        ({"s3.path-style-access": "yes"}, "true or false"),
        ({"s3.attempts.maximum": "0"}, "from 1 to 100"),
        ({"s3.connection.timeout": "soon"}, "from 1 to 3,600,000 ms"),
    ],
)
def test_bad_settings(change, message, minio, ten):
    storage = {key: value for key, value in (minio.storage | change).items() if value is not None}
    with pytest.raises(lakesift.InvalidArgument, match=message) as raised:
        lakesift.open(ten, storage=storage)
    assert SECRET_KEY not in str(raised.value)


@pytest.mark.parametrize(
    "uri",
    [
        "s3://",
        f"s3://{BUCKET}//table",
        f"s3://{BUCKET}/a/../table",
        f"s3://me:{SECRET_KEY}@{BUCKET}/table",
        f"s3://me:a/{SECRET_KEY}@{BUCKET}/table",
        f"s3://{BUCKET}/table?secret_key={SECRET_KEY}",
        f"ftp://me:{SECRET_KEY}@127.0.0.1/table",
    ],
)
def test_bad_locations(uri, minio):
    with pytest.raises(
        (lakesift.InvalidArgument, lakesift.Unsupported), match="location"
    ) as raised:
        lakesift.open(uri, storage=minio.storage)
    assert SECRET_KEY not in str(raised.value)


def test_reports_hold_no_secret(minio, ten):
    table = lakesift.open(ten, storage=minio.storage)
    reports = [table.explain([0, 0], analyze=True), table.info(), table.check()]
    shown = repr(
        [table, table.prepare("id > 1"), *map(str, reports), *(r.to_dict() for r in reports)]
    )
    assert ten in shown
    assert SECRET_KEY not in shown
    assert ACCESS_KEY not in shown


def test_keys_from_a_profile(minio, ten, tmp_path):
    file = tmp_path / "credentials"
    file.write_text(f"[work]\naws_access_key_id={ACCESS_KEY}\naws_secret_access_key={SECRET_KEY}\n")
    env = minio.env | {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "AWS_PROFILE": "work"}
    env |= {"AWS_SHARED_CREDENTIALS_FILE": str(file)}
    shown = cli("scan", ten, "--where", "id = 7", "--select", "id", "--format", "csv", env=env)
    assert shown.stdout.split() == ["id", "7"]


def test_command_line(minio, tmp_path):
    uri, env = minio.new_uri(), os.environ | minio.env
    (tmp_path / "rows.jsonl").write_text("".join(f'{{"id":{n},"v":[{n}.5,0]}}\n' for n in range(9)))
    cli("import", uri, tmp_path / "rows.jsonl", env=env)
    cli("index", uri, "v", env=env)
    cli("delete", uri, "--where", "id = 0", env=env)
    cli("check", uri, env=env)
    search = ["search", uri, "--vector", "[0,0]", "-k", 2, "--select", "id", "--format", "csv"]
    flags = [f"--storage={key}={value}" for key, value in minio.storage.items()]
    env["AWS_SECRET_ACCESS_KEY"] = "the-wrong-secret"
    found = cli(*search, *flags, env=env)
    assert ([row.split(",")[0] for row in found.stdout.split()], found.stderr) == (
        ["id", "1", "2"],
        "",
    )
    refused = cli(*search, status=1, env=env).stderr
    assert "SignatureDoesNotMatch" in refused
    assert "the-wrong-secret" not in refused
    mistyped = cli(*search, "--storage", f"s3.secret-key:{SECRET_KEY}", status=2, env=env).stderr
    assert SECRET_KEY not in mistyped


ARROW_USE = """
endpoint = os.environ["AWS_ENDPOINT_URL"]
files = pyarrow.fs.S3FileSystem(endpoint_override=endpoint, region="us-east-1")
assert files.get_file_info(sys.argv[1][5:] + "/schema/schema-0").is_file
"""
OUR_USE = """
table = lakesift.open(sys.argv[1])
assert table.count("id > 4") == 5
"""


@pytest.mark.parametrize(
    "steps",
    [
        [OUR_USE],
        [OUR_USE, ARROW_USE, OUR_USE],
        [ARROW_USE, OUR_USE, ARROW_USE],
        [ARROW_USE, OUR_USE, "del files; pyarrow.fs.finalize_s3()", OUR_USE],
    ],
    ids=["alone", "before_arrow", "after_arrow", "after_arrow_has_finished"],
)
def test_the_process_ends_cleanly(steps, minio, ten):
    code = "\n".join(["import os, sys, lakesift, pyarrow.fs", *steps])
    done = subprocess.run(
        [sys.executable, "-c", code, ten],
        env=os.environ | minio.env,
        capture_output=True,
        timeout=HANG,
    )
    assert (done.returncode, done.stderr) == (0, b"")


def test_the_process_ends_cleanly_just_after_its_server(tmp_path):
    code = """
        import sys
        from support import grown_table
        from minio_server import Minio

        with Minio(sys.argv[1]) as minio:  # Which lets Arrow start the SDK.
            table = grown_table(minio.new_uri(), storage=minio.storage)
    """
    for attempt in range(3):  # It is a race with the SDK's thread.
        run_python(code, tmp_path / str(attempt), env={"PYTHONPATH": str(ROOT / "tests/python")})


def test_forked_children_and_their_parent_go_on(minio, ten):
    code = """
        import os, sys, lakesift
        lakesift.configure(cache_bytes=0)
        table = lakesift.open(sys.argv[1])
        def work():
            for n in range(5):
                assert table.count(f"id < {n}") == n
        work()
        children = []
        for _ in range(3):
            children.append(os.fork())
            if children[-1] == 0:
                work()
                sys.exit()
        work()
        print([os.waitpid(child, 0)[1] for child in children])
        work()
    """
    assert run_python(code, ten, env=minio.env) == "[0, 0, 0]"


def test_local_use_does_not_start_the_sdk(minio, ten):
    code = """
        import pathlib, sys, lakesift
        for place in sys.argv[1:]:
            lakesift.open(place).count("id > 1")
            names = [task.read_text() for task in pathlib.Path("/proc/self/task").glob("*/comm")]
            print(any(name.startswith("Aws") for name in names))
    """
    assert run_python(code, TABLES / "plain", ten, env=minio.env).split() == ["False", "True"]
