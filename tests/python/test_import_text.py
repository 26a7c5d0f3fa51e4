"""Encodings, headers and word vectors. Python's codecs write the files."""

import codecs
import gzip

import pytest

import lakesift
from support import cli, cli_rows, line


@pytest.fixture
def load(tmp_path):
    """Creates a table from a file's content, and returns its rows."""

    def run(content, **options):
        (tmp_path / "in.txt").write_bytes(content.encode() if isinstance(content, str) else content)
        table = lakesift.create(tmp_path / "t", tmp_path / "in.txt", **options)
        return table.scan().read_all().to_pylist()

    return run


def cities(name):
    return f'city,v\nParis,"[1, 0]"\n{name},"[2, 0]"\n'


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Łódź", "windows-1250"),
        ("Łódź", "iso8859_2"),
        ("Besançon", "latin-1"),
        ("Köln", "cp1252"),
        ("Москва", "KOI8-R"),
        ("東京", "shift_jis"),
        ("서울", "euc_kr"),
    ],
)
def test_another_encoding_is_an_error_until_it_is_named(load, name, encoding):
    content = cities(name).encode(encoding)
    with pytest.raises(lakesift.InvalidArgument, match=r"line 3: .* encoding \(--encoding\)"):
        load(content)
    assert load(content, encoding=encoding)[1]["city"] == name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_overrides_the_flag(load, encoding):
    content = ("\ufeff" + cities("Łódź😀")).encode(encoding)
    assert [row["city"] for row in load(content, encoding="cp1252")] == ["Paris", "Łódź😀"]


def test_utf16_without_a_mark_is_not_guessed(load):
    content = cities("Łódź").encode("utf-16-le")
    with pytest.raises(lakesift.InvalidArgument, match=r"line 1: .*--encoding"):
        load(content)
    assert load(content, encoding="utf-16-le")[1]["city"] == "Łódź"


@pytest.mark.parametrize("encoding", ["utf8", "utf-8-sig", "utf-16", "gb18030"])
def test_characters_that_straddle_the_pieces_of_a_large_file(load, encoding):
    names = [f"{number}東京😀" * 7 for number in range(20_000)]
    content = "".join(f'{{"city": "{name}", "v": [1]}}\n' for name in names).encode(encoding)
    assert [row["city"] for row in load(gzip.compress(content, 1), encoding=encoding)] == names


def test_a_late_bad_byte_and_a_cut_character_name_their_line(load):
    start = b"v,city\n" + b"[1],Paris\n" * 50_000
    for end in (b"[1],K\xf6ln\n", "[1],é".encode()[:-1]):
        with pytest.raises(lakesift.InvalidArgument, match="line 50002: "):
            load(start + end)


def test_the_last_letter_of_a_file_is_not_held_back(load):
    assert load("v,city\n[1],Vinh".encode("cp1258"), encoding="cp1258")[0]["city"] == "Vinh"


@pytest.mark.parametrize("encoding", ["klingon", "utf-8//IGNORE", "-"])
def test_an_unknown_encoding_is_refused(load, encoding):
    with pytest.raises(lakesift.InvalidArgument, match="is unknown"):
        load(codecs.BOM_UTF8 + cities("Rome").encode(), encoding=encoding)


def test_appends_and_queries_take_the_flag(tmp_path):
    file, path = tmp_path / "in.csv", tmp_path / "t"
    file.write_bytes(cities("Łódź").encode("cp1250"))
    cli("import", path, file, "--encoding", "windows-1250")
    lakesift.open(path).append(file, encoding="cp1250")
    assert lakesift.open(path).count("city = 'Łódź'") == 2
    search = ["search", path, "--queries", file, "-k", 1]
    assert "--encoding" in cli(*search, status=1).stderr
    assert [row["city"] for row in cli_rows(*search, "--encoding", "cp1250")] == ["Paris", "Łódź"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("missing", ["NA", "", "None", "-"])
@pytest.mark.parametrize("header", [",name,v", '"","name","v"', "# index,name,v"])
def test_a_first_row_without_a_vector_is_not_the_header(load, header, missing):
    assert load(f'{header}\na,foo,{missing}\nb,bar,"[1,2]"\nc,baz,"[3,4]"\n') == [
        {"index": "a", "name": "foo", "v": None},
        {"index": "b", "name": "bar", "v": [1, 2]},
        {"index": "c", "name": "baz", "v": [3, 4]},
    ]


def test_row_labels_above_rows_of_words(load):
    with pytest.warns(UserWarning, match="no vector column"):
        assert [row["index"] for row in load(",name,city\na,foo,Rome\nb,bar,Oslo\n")] == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('id,,v\na,foo,NA\nb,bar,"[1,2]"\n', "column 2, which has no name"),
        ('name,v\na,foo,NA\nb,bar,"[1,2]"\n', "line 2: the row has 3 cells"),
        ('a,foo,NA\nb,bar,"[1,2]"\n', "no header"),
        ("cat,0.9,0.1\ndog,0.8,0.2\n", "no header"),
    ],
)
def test_a_row_does_not_stand_in_for_a_bad_header(load, content, message):
    with pytest.raises(lakesift.InvalidArgument, match=message):
        load(content)


def test_skipping_what_could_be_a_row_gives_a_warning(load):
    with pytest.warns(UserWarning, match="line 2 is taken as the header, so line 1 is skipped"):
        assert len(load("Details,,Values\nid,name,v\n1,a,[1]\n")) == 1


@pytest.mark.parametrize("header", ["", "{} 2\n"], ids=["glove", "word2vec"])
@pytest.mark.parametrize(
    "words",
    [
        ["cat", "dog"],
        ["cat"],
        [",", "the", '"', "#", "null", "007", "3.5", "[", "a,b", "é", "of", "and", "to", "in"],
        ["[PAD]", "</s>", ". . ."],
        ["1990", "cat", "dog"],
    ],
    ids=str,
)
@pytest.mark.parametrize("layout", ["{} {} -0.25\n", "{}\t{}\t-2.5e-1 \r\n"], ids=["plain", "tab"])
def test_word_vectors(load, header, words, layout):
    lines = (layout.format(word, number + 0.5) for number, word in enumerate(words))
    assert load(header.format(len(words)) + "".join(lines)) == [
        {"word": word, "embedding": [number + 0.5, -0.25]} for number, word in enumerate(words)
    ]


@pytest.mark.parametrize("header", ["", "3 2\n"], ids=["glove", "word2vec"])
@pytest.mark.parametrize("comment", ["# glove\n", "#dim 2\r\n\n# cut at 0.5 0.25\n"])
def test_word_vectors_under_comments(load, comment, header):
    rows = load(f"{comment}{header}#tag 0.5 1\ncat 0.9 0.1\ndog 0.8 0.2\n")
    assert [row["word"] for row in rows] == ["#tag", "cat", "dog"]


def test_a_commented_header_between_tabs_is_a_header(load):
    with pytest.warns(UserWarning, match="no vector column"):
        assert load("# city\tx\ty\nRome\t0.5\t1.5\n") == [{"city": "Rome", "x": 0.5, "y": 1.5}]


def test_word2vec_whose_words_are_all_numbers(load):
    assert [row["word"] for row in load("2 2\n17 0.9 0.1\n4 0.8 0.2\n")] == ["17", "4"]


def test_years_between_tabs_are_a_header(load):
    with pytest.warns(UserWarning, match="no vector column"):
        rows = load("city\t2020\t2021\nRome\t0.5\t1.5\nOslo\t2.5\t3.5\n")
    assert [row["2021"] for row in rows] == [1.5, 3.5]


def test_two_integers_before_other_pairs_are_a_vector(load):
    assert [row["embedding"] for row in load("2 1\n3 4\n5 6\n")] == [[2, 1], [3, 4], [5, 6]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "cat 0.9 0.1\ndog 0.8 0.2 0.3\n",
            'line 2: expected a word and 2 numbers, but "dog" has 3',
        ),
        ("cat 0.9 0.1\ndog 0.8 x\n", "line 2: expected a word and 2 numbers"),
        ("3 2\ncat 0.9 0.1\ndog 0.8 0.2\n", "line 1: this says that 3 words follow, but 2 do"),
    ],
)
def test_bad_word_vectors_name_their_line(load, content, message):
    with pytest.raises(lakesift.InvalidArgument, match=message):
        load(content)


def test_word_vectors_are_queries(tmp_path):
    lakesift.create(tmp_path / "t", line(range(5)))
    (tmp_path / "q.vec").write_text("2 2\ncat 3.1 0\ndog 0.8 0\n")
    found = cli_rows("search", tmp_path / "t", "--queries", tmp_path / "q.vec", "-k", 1)
    assert [row["id"] for row in found] == [3, 1]
