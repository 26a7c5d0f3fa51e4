"""Every variant of the DiskANN format is read as its specification says, and damage is named."""

import struct

import numpy as np
import pytest

import diskann_files as files
import lakesift
from diskann_files import CODEBOOK, CODES, GRAPH, IDS, section
from lake import forget
from support import EVERY, cli, copy_table, ids

VARIANTS = {
    "default": (16, {}),
    "uneven chunks, f32": (13, {"diskann.pq.m": 5, "diskann.raw-vector-encoding": "f32"}),
    "4 bits, interleaved": (
        12,
        {"diskann.pq.m": 6, "diskann.pq.bits": 4, "diskann.storage-layout": "interleaved"},
    ),
    "4 bits, an odd number of uneven chunks": (17, {"diskann.pq.m": 7, "diskann.pq.bits": 4}),
    "one chunk, interleaved f32": (
        3,
        {
            "diskann.pq.m": 1,
            "diskann.storage-layout": "interleaved",
            "diskann.raw-vector-encoding": "f32",
        },
    ),
}


def estimates(path, query):
    found = lakesift.open(path).search(query, EVERY, refine=0, select=["id", "_distance"])
    return dict(zip(ids(found), found["_distance"].to_pylist(), strict=True))


@pytest.mark.parametrize("metric", ["l2", "inner_product", "cosine"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_gives_its_codes_estimates_and_upstreams_rows(peer, tmp_path, variant, metric):
    dimension, options = VARIANTS[variant]
    vectors = np.float32(np.random.default_rng(3).normal(size=(701, dimension)))
    query, vectors, missing = vectors[-1], vectors[:-1], [0, 1, 350, 699]
    data = files.rows(vectors, missing=missing)
    path, (file,) = files.indexed_table(peer, tmp_path, data, metric, options)
    content = file.read_bytes()
    flags, (chunks, bits) = content[12], struct.unpack_from("<II", content, 56)
    assert (chunks, bits) == (options.get("diskann.pq.m", 4), options.get("diskann.pq.bits", 8))
    assert (bool(flags & 32), content[76] == 1) == ("interleaved" in variant, "f32" in variant)

    decoded = files.decoded(content)
    if metric == "cosine":  # Half the squared distance.
        expected = files.distances("l2", files.unit(query[None]), decoded)[0] / 2
    else:
        expected = files.distances(metric, query[None], decoded)[0]
    expected = dict(zip(files.row_ids(content).tolist(), expected, strict=True))
    assert sorted(expected) == sorted(set(range(700)) - set(missing))
    assert estimates(path, query) == pytest.approx(expected, abs=1e-4)

    search = {"command": "search", "column": "v", "k": 5, "l_search": len(vectors)}
    theirs = peer.ask(path=str(path), query=query.tolist(), **search)
    found = lakesift.open(path).search(query, 5, recall=0.999)
    scores = dict(zip(ids(found), found["_score"].to_pylist(), strict=True))
    exact = files.distances(metric, query[None], vectors)[0]
    assert list(scores) == [row for row in np.argsort(exact) if row not in missing][:5]
    # Its own search is approximate, and measures in 16 bits.
    assert sum(scores.get(row) == pytest.approx(score, rel=0.01) for row, score in theirs) >= 4
    report = lakesift.open(path).check(queries=3).to_dict()
    assert (report["problems"], report["unverified"]) == ([], [])


def test_vectors_far_from_zero_keep_their_estimates(peer, tmp_path):
    vectors = np.float32(np.random.default_rng(3).normal(size=(600, 8)) + 5000)
    path, (file,) = files.indexed_table(peer, tmp_path, files.rows(vectors))
    content = file.read_bytes()
    expected = files.distances("l2", vectors[:1], files.decoded(content))[0]
    expected = dict(zip(files.row_ids(content).tolist(), expected, strict=True))
    assert estimates(path, vectors[0]) == pytest.approx(expected, abs=0.05)


def test_a_shard_of_one_vector_has_ids_of_no_bits(peer, tmp_path):
    data = files.rows(np.ones((4, 6)), missing=[0, 1, 3])
    path, (file,) = files.indexed_table(peer, tmp_path, data)
    assert section(file.read_bytes(), IDS)[1] == 32
    assert estimates(path, [0] * 6) == pytest.approx({2: 6}, abs=0.01)


COUNT = 90
QUERY = [0.5] * 8


@pytest.fixture(scope="module")
def small(peer, tmp_path_factory):
    data = files.rows(np.random.default_rng(5).normal(size=(COUNT, 8)), missing=[0, 1])
    return files.indexed_table(peer, tmp_path_factory.mktemp("small"), data, "cosine")[0]


@pytest.fixture
def changed(small, tmp_path):
    """Makes a copy of the table, whose index file `edit` has changed."""

    def change(edit):
        path = copy_table(small, tmp_path / "db.db" / "t")
        (file,) = path.glob("index/vector-diskann-*")
        file.write_bytes(edit(file.read_bytes()))
        return path, file

    return change


@pytest.mark.parametrize(("width", "base"), [(64, 0), (63, 2), (59, 0), (33, 1), (8, 2)])
def test_ids_are_read_plain_and_packed_in_any_width(small, changed, peer, width, base):
    path, _ = changed(lambda old: files.with_ids(old, files.row_ids(old), width, base))
    assert estimates(path, QUERY) == estimates(small, QUERY)
    if width == 64:  # Its writer does this only for ids that no table has.
        search = {"command": "search", "column": "v", "query": QUERY, "k": 5, "l_search": 1000}
        assert peer.ask(path=str(path), **search) == peer.ask(path=str(small), **search)


def put(offset, value, form="<I", within=None):
    def edit(content):
        content = bytearray(content)
        start = 0 if within is None else section(content, within)[0]
        struct.pack_into(form, content, start + offset, value)
        return content

    return edit


def first_id(choose):
    def edit(content):
        numbers = files.row_ids(content)
        return files.with_ids(content, [choose(numbers), *numbers[1:]], 64)

    return edit


DAMAGE = {
    "does not start as": put(0, 7),
    "the header's size": put(8, 64),
    "the flags 0x3f": put(12, 0x3F),
    "the flags 0x17": put(12, 0x17),
    "no metric": put(20, 3),
    "the vector count is 0": put(24, 0, "<Q"),
    "the vector count is -1": put(24, -1, "<q"),
    "the codes cannot take": put(24, 2**32 - 1, "<Q"),
    "the subquantizer count is 0": put(56, 0),
    "the subquantizer count is 4294967295": put(56, 2**32 - 1),
    "the codebook cannot take": put(56, 3),
    "not 4 or 8": put(60, 31),
    "no vector encoding": put(76, 3),
    "the size of a vector": put(80, 32),
    "the number of sections": put(84, 8),
    "its header says that it has": put(88, 2**62, "<Q"),
    "the row ids cannot take": put(96 + 16 * IDS + 8, 2**63 - 1, "<Q"),
    "cannot take 176 bytes at byte -8": put(96 + 16 * CODES, -8, "<q"),
    "the graph cannot take": put(96 + 16 * GRAPH + 8, -1, "<q"),
    "a reserved byte": put(252, 1),
    "the codebook's magic": put(0, 0, within=CODEBOOK),
    "the codebook's size": put(20, 2**31, within=CODEBOOK),
    "chunks do not divide": put(36, 2**31, within=CODEBOOK),
    "not finite": put(60, np.nan, "<f", within=CODEBOOK),
    "no encoding 2": put(0, 2, within=IDS),
    "in 64 bits": put(4, 64, within=IDS),
    "are not those of 88 vectors": put(4, 40, within=IDS),
    "4611686018427387904 row ids": put(8, 2**62, "<Q", within=IDS),
    "a row id is outside": put(16, -1, "<q", within=IDS),
    "is outside the 90 rows": first_id(lambda _: COUNT),
    "outside the 90 rows that": first_id(lambda _: -1),
    "repeats": first_id(lambda numbers: numbers[-1]),
    "bytes": lambda content: content[:-1],
}


@pytest.mark.parametrize("message", DAMAGE)
def test_damage_is_an_error_that_names_the_file(changed, message):
    path, file = changed(DAMAGE[message])
    with pytest.raises(lakesift.Corrupt, match=message) as raised:
        lakesift.open(path).search(QUERY)
    assert file.name in str(raised.value)
    problems = lakesift.open(path).check(queries=0).to_dict()["problems"]
    assert problems and all(file.name in problem for problem in problems)


def test_no_changed_byte_of_the_structure_gives_a_wrong_answer(small, changed):
    path, file = changed(lambda content: content)
    content, expected = file.read_bytes(), lakesift.open(small).search(QUERY, COUNT)
    codebook, (start, size) = section(content, CODEBOOK)[0], section(content, IDS)
    # A changed version or metric cannot be told from another index.
    places = [*range(8, 20), *range(24, 256), *range(codebook, codebook + 36)]
    refused = 0
    for place in [*places, *range(start, start + size)]:
        file.write_bytes(put(place, content[place] ^ 0x88, "B")(content))
        forget()
        try:
            assert lakesift.open(path).search(QUERY, COUNT) == expected, place
        except lakesift.Corrupt as error:
            assert file.name in str(error)
            refused += 1
    assert refused > len(places)


@pytest.mark.parametrize(
    ("edit", "reason", "metric"),
    [(put(4, 2), "format version", "l2"), (put(12, 0x11F), "flags 0x100", "cosine")],
)
def test_an_unknown_version_or_flag_sets_the_index_aside(small, changed, edit, reason, metric):
    path, file = changed(edit)
    table = lakesift.open(path)
    assert table.search(QUERY) == lakesift.open(small).search(QUERY, exact=True, metric=metric)
    plan = table.explain(QUERY, analyze=True).to_dict()
    assert plan["indexes_set_aside"] == [f"{file.name}: lakesift does not know its {reason}"]
    assert plan["analysis"]["index_rows_scored"] == 0
    table.warm()
    assert reason in cli("check", path).stdout
