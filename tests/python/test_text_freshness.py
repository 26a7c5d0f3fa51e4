"""Searches by text of a table that changes, and of index files that are damaged."""

import json
import random
import re
import zlib

import pytest

import lake
import lakesift
from articles import assert_same, bm25, scored
from support import GUIDES, alter_schema, copy_table, ids, run_python

pytestmark = pytest.mark.filterwarnings("ignore:data has no vector column")

# Nearly every row has "report", which therefore says little.
TEXTS = {n: f"report w{n % 50} w{n % 7}" if n % 100 else "flood w1 w2" for n in range(1000)}
FRESH = {1000: "report w3 w4", 1001: "w5 w6", 1002: "w7 w8", 1003: "flood flood", 1004: "w9"}


def as_rows(texts):
    return {"id": list(texts), "body": list(texts.values())}


def best(texts, asked, k):
    return sorted(bm25(texts, asked).items(), key=lambda one: (-round(one[1], 9), one[0]))[:k]


@pytest.fixture
def table(tmp_path):
    made = lakesift.create(tmp_path / "t", as_rows(TEXTS))
    made.create_index("body", "full-text")
    return made


@pytest.fixture
def index_file(table, tmp_path):
    (file,) = (tmp_path / "t/index").iterdir()
    return file


def tokenizes(table):
    report = table.explain(text="flood", analyze=True).to_dict()
    return report["analysis"]["stages"]["text"]["columns"] == ["body"]


@pytest.mark.parametrize("indexed", [False, True])
def test_fresh_rows_score_as_if_they_had_been_indexed_with_the_rest(table, indexed):
    table.append(as_rows(FRESH))
    if indexed:
        table.create_index("body", "full-text")
    for asked in ("report", "flood", "report flood"):
        assert_same(scored(table.search(text=asked, k=20)), best(TEXTS | FRESH, asked, 20))


def test_the_best_row_is_found_after_far_longer_rows_have_joined(tmp_path):
    # Row 1000 is not the best of its block by the file's mean length, but is by the new one.
    texts = {n: "disk disk x x x x" if n < 40 else "disk" for n in range(2000)}
    texts[1000] = "disk disk disk x x x x x x x"
    longer = dict.fromkeys(range(2000, 2200), "y " * 1000)
    table = lakesift.create(tmp_path / "t", as_rows(texts))
    table.create_index("body", "full-text")
    table.append(as_rows(longer))
    found = scored(table.search(text="disk", k=2))
    assert_same(found, best(texts | longer, "disk", 2))
    assert found[0][0] == 1000


def test_indexed_only_leaves_out_just_the_unindexed_rows(table):
    table.append(as_rows({1000: "hail"}))
    table.create_index("body", "full-text")
    table.append(as_rows({1001: "hail"}))
    assert ids(table.search(text="hail")) == [1000, 1001]
    assert ids(table.search(text="hail", indexed_only=True)) == [1000]
    assert ids(table.search(text="hail", indexed_only=True, use_indexes=False)) == [1000]


def test_an_update_is_found_by_its_new_words_alone(table):
    before = table.pin()
    table.update({"body": "hail"}, where="id = 100")
    table.upsert(as_rows({200: "hail w1"}), key="id")
    assert ids(table.search(text="hail")) == [100, 200]
    assert ids(table.search(text="flood", k=3)) == [0, 300, 400]
    assert "stale" in table.explain(text="hail").to_dict()["indexes_set_aside"][0]
    assert ids(before.search(text="flood hail", k=3)) == [0, 100, 200]
    table.update({"body": "sleet"}, where="id = 100")
    assert ids(table.search(text="hail")) == [200]


def test_fresh_rows_are_tokenized_once(table):
    assert not tokenizes(table)
    table.append(as_rows(FRESH))
    assert tokenizes(table)
    table.delete("id = 3")
    assert not tokenizes(table)


def test_one_call_opens_the_index_once_even_without_a_cache(table, index_file, configure):
    table.append(as_rows(FRESH))
    configure(cache_bytes=0, threads=1)

    def bytes_read(count):
        params = [(n,) for n in range(count)]
        report = table.explain(
            text=["flood"] * count, where="id > ?", query_params=params, select=[], analyze=True
        )
        return report.to_dict()["analysis"]["stages"]["search"]["bytes_read"]

    # Each query reads the column of its filter, which is far smaller than the index.
    assert bytes_read(2) > index_file.stat().st_size > bytes_read(3) - bytes_read(2)


def test_a_restore_brings_back_the_old_words(table):
    indexed = table.pin().snapshot_id
    table.update({"body": "hail"}, where="id = 100")
    table.append(as_rows({1000: "hail"}))
    table.create_index("body", "full-text")
    assert ids(table.search(text="hail")) == [100, 1000]
    table.restore(snapshot=indexed)
    table.append(as_rows({1001: "sleet"}))
    assert ids(table.search(text="hail sleet")) == [1001]
    assert ids(table.search(text="flood", k=2)) == [0, 100]


@pytest.mark.parametrize("first_id", [2**32 - 2, 2**45, 2**62 - 100])
def test_fresh_rows_with_large_row_ids_are_found_or_refused(table, tmp_path, first_id):
    snapshot = tmp_path / "t/snapshot/snapshot-2"
    snapshot.write_text(json.dumps(json.loads(snapshot.read_text()) | {"nextRowId": first_id}))
    lake.forget()
    table = lakesift.open(tmp_path / "t")
    table.append(as_rows(FRESH))
    if first_id > 2**61:
        with pytest.raises(lakesift.Unsupported, match=f"row id {first_id} is too large"):
            table.search(text="flood", where="id > 800")
    else:
        assert ids(table.search(text="flood", where="id > 800")) == [1003, 900]


@pytest.mark.parametrize("own", ['{"stem": false}', '{"full-text.stem": "false"}'])
def test_a_primary_key_table_is_tokenized_by_the_columns_own_options(tmp_path, own):
    path = copy_table(GUIDES / "pk_deletion_vectors", tmp_path / "t")

    def count(text):
        return lakesift.open(path).search(text=text, text_column="category", k=1).num_rows

    assert count("sales") == 1
    option = {"fields.category.pk-full-text.index.options": own}
    alter_schema(path, lambda schema: schema["options"].update(option))
    assert (count("sales"), count("sale")) == (0, 1)


@pytest.mark.parametrize(
    ("options", "text", "asked"),
    [
        ({"full-text.tokenizer": "jieba"}, "张华在百货公司当售货员", "售货员"),
        ({"full-text.tokenizer": "ngram", "full-text.ngram.min-gram": 2}, "xk4711b", "47"),
        ({"full-text.language": "german", "full-text.stop-words": "x;y"}, "Häusern", "haus"),
    ],
)
def test_fresh_rows_are_tokenized_as_the_index_is(tmp_path, options, text, asked):
    table = lakesift.create(tmp_path / "t", as_rows({0: text, 1: "other"}))
    assert ids(table.search(text=asked)) == []
    table.create_index("body", "full-text", options=options)
    table.append(as_rows({2: text}))
    assert ids(table.search(text=asked)) == [0, 2]
    assert ids(table.search(text=asked, use_indexes=False)) == [0, 2]
    table.update({"body": text}, where="id < 2")
    assert ids(table.search(text=asked)) == [0, 1, 2]


def test_scores_on_s3_do_not_depend_on_what_a_filter_let_a_cold_process_skip(minio):
    rows = as_rows(TEXTS) | {"part": [n // 500 for n in TEXTS]}
    uri = minio.new_uri()
    table = lakesift.create(
        uri, {k: v[:500] for k, v in rows.items()}, partition_by=["part"], storage=minio.storage
    )
    table.append({k: v[500:] for k, v in rows.items()})
    code = """
        import json, sys, lakesift
        table = lakesift.open(sys.argv[1], storage=json.loads(sys.argv[2]))
        print(table.search(text="flood", k=1, where="part = 1")["_score"][0].as_py())
    """
    score = float(run_python(code, uri, json.dumps(minio.storage)))
    assert score == pytest.approx(bm25(TEXTS, "flood")[500])


def test_a_warm_table_on_s3_reads_nothing_for_a_search(table, tmp_path, minio):
    table.append(as_rows(FRESH))
    remote = lakesift.open(minio.upload(tmp_path / "t"), storage=minio.storage).pin()
    lake.forget()
    remote.warm()
    assert remote.explain(text="flood", analyze=True).to_dict()["analysis"]["bytes_read"] == 0


def test_without_the_library_warming_gives_the_index_no_room(tmp_path):
    texts = {n: " ".join(f"w{n}x{i}" for i in range(20)) for n in range(2000)}
    table = lakesift.create(tmp_path / "t", as_rows(texts))
    table.create_index("body", "full-text")
    code = """
        import logging, sys, lakesift
        logging.basicConfig(stream=sys.stdout)
        lakesift.configure(cache_bytes=100_000)
        lakesift.open(sys.argv[1]).warm()
    """
    assert "searches will have to read them" in run_python(code, tmp_path / "t")
    absent = {"LAKESIFT_TEXT_LIBRARY": str(tmp_path / "none.so")}
    assert run_python(code, tmp_path / "t", env=absent) == ""


def test_a_file_of_another_tantivy_says_so(table, index_file):
    index_file.write_bytes(index_file.read_bytes().replace(b"tantivy v0.26", b"tantivy v0.19"))
    with pytest.raises(lakesift.Unsupported, match=f"{index_file.name} .* version of Tantivy"):
        table.search(text="flood")
    assert ids(table.search(text="flood", k=2, use_indexes=False)) == [0, 100]


def parts_of(content):
    """Where each of Tantivy's files lies."""
    body = 16 + int.from_bytes(content[12:16], "big")
    files = json.loads(content[16:body])["files"]
    return {f["name"]: (body + f["offset"], body + f["offset"] + f["length"]) for f in files}


def test_a_changed_byte_is_an_error_that_names_the_file_or_changes_nothing(table, index_file):
    sound = index_file.read_bytes()
    expected = table.search(text="flood w3")
    errors = 0
    for at in random.Random(1).sample(range(len(sound)), 400):
        index_file.write_bytes(sound[:at] + bytes([sound[at] ^ 0x15]) + sound[at + 1 :])
        lake.forget()
        try:
            assert table.search(text="flood w3") == expected
        except (lakesift.Corrupt, lakesift.Unsupported) as error:
            assert index_file.name in str(error)
            errors += 1
    assert errors > 350


def test_a_header_that_lists_the_same_bytes_twice_is_refused(table, index_file):
    content = index_file.read_bytes()
    body = 16 + int.from_bytes(content[12:16], "big")
    header = json.loads(content[16:body])
    largest = max(header["files"], key=lambda part: part["length"])
    header["files"][0] = largest | {"name": "x"}
    text = json.dumps(header, separators=(",", ":")).encode().ljust(body - 16)
    index_file.write_bytes(content[:16] + text + content[body:])
    with pytest.raises(lakesift.Corrupt, match=f"{index_file.name} is damaged: its parts overlap"):
        table.search(text="flood")


def test_a_panic_of_the_library_is_an_error(table, index_file):
    content = bytearray(index_file.read_bytes())
    ((begin, end),) = (where for name, where in parts_of(content).items() if name.endswith(".term"))
    footer = end - 8 - int.from_bytes(content[end - 8 : end - 4], "little")
    digits = re.search(rb'"crc":(\d+)', content[footer:end])
    # The offset of the file's own table of contents, under a checksum of the same length.
    for filler in range(255, 0, -1):
        content[footer - 4 : footer] = bytes([filler, 255, 255, 127])
        crc = str(zlib.crc32(content[begin:footer])).encode()
        if len(crc) == len(digits[1]):
            break
    content[footer + digits.start(1) : footer + digits.end(1)] = crc
    index_file.write_bytes(content)
    with pytest.raises(lakesift.Corrupt, match=f"{index_file.name} is damaged: native panic"):
        table.search(text="flood")
