#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/io/memory.h>
#include <arrow/util/compression.h>
#include <fmt/format.h>

#include <random>

#include "ingest/import_test_support.h"
#include "ingest/queries.h"

namespace lakesift {
namespace {

using testing::ElementsAre;

const ArrowType kVector = arrow::list(arrow::float32());

std::string Utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit & 0xFF);
    bytes += static_cast<char>(big_endian ? unit & 0xFF : unit >> 8);
  }
  return bytes;
}

std::string Compress(std::string_view text, arrow::Compression::type type) {
  const auto codec = arrow::util::Codec::Create(type).ValueOrDie();
  const auto sink = arrow::io::BufferOutputStream::Create().ValueOrDie();
  const auto stream = arrow::io::CompressedOutputStream::Make(codec.get(), sink).ValueOrDie();
  EXPECT_TRUE(stream->Write(text).ok() && stream->Close().ok());
  return sink->Finish().ValueOrDie()->ToString();
}

TEST(TextImport, EverySpellingGivesTheSameTable) {
  const std::string header = "id,name,price,v\n";
  const std::string row1 = "1,Zoë,1234.5,\"[1, 2]\"\n";
  const std::string row2 = "2,\"a, b\",,\"[0.5, -4]\"\n";
  const std::string clean = header + row1 + row2;
  const std::u16string wide =
      u"id\tname\tprice\tv\r\n1\tZoë\t1234.5\t[1, 2]\r\n2\ta, b\t\t[0.5, -4]";
  const std::string json1 = R"({"id": 1, "name": "Zo\u00eb", "price": 1234.5, "v": [1, 2]})";
  const std::string json2 = R"({"v": [0.5, -4], "name": "a, b", "id": 2})";
  const std::vector<std::string> files = {
      clean,
      "\xEF\xBB\xBF" + clean,
      Utf16(u"\uFEFF" + wide, false),
      Utf16(u"\uFEFF" + wide, true),
      Compress(clean, arrow::Compression::GZIP),
      Compress(clean, arrow::Compression::ZSTD),
      "id,name,price,v\r1,Zoë,1234.5,\"[1, 2]\"\r\n" + row2,
      "sep=;\nid;name;price;v\n1;Zoë;1234,5;[1, 2]\n2;a, b;;[0.5, -4]\n",
      "id;name;price;v\n1;Zoë;1.234,5;[1,2]\n2;a, b;n/a;[0.5,-4]\n",
      "id|name|price|v\n1|Zoë|1\u00A0234,5|{1,2}\n2|a, b|\\N|{0.5,-4}\n",
      header + "1,Zoë,\"1,234.5\",[1,2]\n2,\"a, b\",#DIV/0!,[0.5, -4]\n",
      "Sales report,,,\n,,,\n" + clean,
      "Sales; March\n\n# Exported: 2024-01-01\nRows,2\n" + clean,
      "Details,,Values,\n" + clean,
      "```csv\n" + clean + "```\n",
      header + "\n" + row1 + "  \n# a note\n" + header + row2 + ",,,\n\n",
      "id,name,price,v,,\n1,Zoë,1234.5,\"[1, 2]\",,\n2,\"a, b\",,\"[0.5, -4]\",,\n",
      "id , name,price ,v\n 1 , Zoë , 1.2345E+3, \"[1, 2]\" \n2, \"a, b\", , \"[0.5, -4]\"",
      header + "1,Zoë,1234.5,\"[1.\n 2.]\"\n2,\"a, b\",NA,\"array([ 0.5,\n -4. ], dtype=float32)\"",
      json1 + "\n" + json2,
      "// exported\r\n[\r\n" + json1 + ",\r\n" + json2 + ",\r\n]\r\n",
  };
  for (const std::string& file : files) {
    SCOPED_TRACE(file);
    const auto table = ImportText(file, {}, "in.txt");
    EXPECT_THAT(table->ColumnNames(), ElementsAre("id", "name", "price", "v"));
    ExpectColumn(*table, "id", arrow::int64(), "[1, 2]");
    ExpectColumn(*table, "name", arrow::utf8(), R"(["Zoë", "a, b"])");
    ExpectColumn(*table, "price", arrow::float64(), "[1234.5, null]");
    ExpectColumn(*table, "v", kVector, "[[1, 2], [0.5, -4]]");
  }
}

TEST(TextImport, AnEncodingWithoutAMarkMustBeNamed) {
  const std::pair<std::string, const char*> cases[] = {
      {Utf16(u"name,v\nZoë,[1]\n", false), "utf-16le"}, {"name,v\nZo\xEB,[1]\n", "windows-1252"}};
  for (const auto& [file, encoding] : cases) {
    EXPECT_THAT([&] { ImportText(file); }, Refused("--encoding"));
    ExpectColumn(*ImportText(file, {.encoding = encoding}), "name", arrow::utf8(), R"(["Zoë"])");
  }
}

TEST(TextImport, ReadsVectorsAsProgramsPrintThem) {
  for (const char* text :
       {"[1, 2 ]", "{1,2}", "[1. 2.]", "[1E0,2]", "[ 1.e+00\n  2.e+00]", "(1.0, 2.0)", "[[1, 2]]",
        "array([1., 2.], dtype=float32)", "tensor([1., 2.], device='cuda:0')", "ARRAY[1,2]",
        "[np.float32(1.0), np.float32(2.0)]", "[+1; +2]", "'[1,2]'"}) {
    SCOPED_TRACE(text);
    ExpectColumn(*ImportText(fmt::format("id,v\n0,\"{}\"\n", text)), "v", kVector, "[[1, 2]]");
    EXPECT_THAT(ParseVector(text), ElementsAre(1, 2));
  }
  ExpectColumn(*ImportText("id,v\n0,1 2\n", {.vector_column = "V"}), "v", kVector, "[[1, 2]]");
  EXPECT_THAT(ParseVector("1, -2,1e-400"), ElementsAre(1, -2, 0));
  for (const char* text : {"", "[]", "[1, 2", "[1,,2]", "[1 ... 2]", "[1, nan]", "[1e39]", "[a]",
                           "[[1], [2]]", "[0,5 1,5]", "[0,5, 1,5]"}) {
    EXPECT_THAT([&] { ParseVector(text); }, Refused("invalid vector")) << text;
  }
}

TEST(TextImport, InfersTheNarrowestTypeThatKeepsEveryValue) {
  const struct {
    const char* first;
    const char* second;
    ArrowType type;
    const char* expected;
  } cases[] = {
      {"007", "12", arrow::utf8(), R"(["007", "12"])"},
      {"+4930123", "12", arrow::utf8(), R"(["+4930123", "12"])"},
      {"9223372036854775808", "1", arrow::utf8(), R"(["9223372036854775808", "1"])"},
      {"-9223372036854775808", "NaN", arrow::int64(), "[-9223372036854775808, null]"},
      {"9007199254740993", "0.5", arrow::utf8(), R"(["9007199254740993", "0.5"])"},
      {"1.234", "2.345", arrow::float64(), "[1.234, 2.345]"},
      {"1.234", "2,5", arrow::float64(), "[1234, 2.5]"},
      {"1,234", "1,234,567", arrow::int64(), "[1234, 1234567]"},
      {"(1.5)", "\u22122", arrow::float64(), "[-1.5, -2]"},
      {"123 456 789", "987 654 321", arrow::utf8(), R"(["123 456 789", "987 654 321"])"},
      {"NaN", "inf", arrow::float64(), "[NaN, Inf]"},
      {"NA", "DE", arrow::utf8(), R"(["NA", "DE"])"},
      {"\"\"", "", arrow::utf8(), R"(["", null])"},
      {"\" a\"\"b\r\n\"", "\"Hi\" he said", arrow::utf8(), R"([" a\"b\r\n", "\"Hi\" he said"])"},
      {"TRUE", "false", arrow::boolean(), "[true, false]"},
      {"01/02/1970", "31/01/1970", arrow::date32(), "[31, 30]"},
      {"1/2/1970", "1/31/1970", arrow::date32(), "[1, 30]"},
      {"2 Jan 1970", "February 1, 1970", arrow::date32(), "[1, 31]"},
      {"2023-02-29", "2024-02-29", arrow::utf8(), R"(["2023-02-29", "2024-02-29"])"},
      {"1970-01-02", "1970/1/1 12:00:01.5 AM", arrow::timestamp(arrow::TimeUnit::MICRO),
       "[86400000000, 1500000]"},
      {"1970-01-01T05:30:00+05:30", "1969-12-31 23:59:59.999999999Z",
       arrow::timestamp(arrow::TimeUnit::NANO, "UTC"), "[0, -1]"},
      {"00:00:01", "00:01:00.25", arrow::time32(arrow::TimeUnit::MILLI), "[1000, 60250]"},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.first);
    ExpectColumn(*ImportText(fmt::format("x\tv\n{}\t[1]\n{}\t[2]\n", c.first, c.second)), "x",
                 c.type, c.expected);
  }
}

TEST(TextImport, TimesThatOnlyAFilterOrACastAcceptsStayText) {
  for (const std::string time :
       {"13:5:9", "13:05:09.", "13:05:09.1234567890", "13:05+19:00", "13:05+01:30:15"}) {
    const std::string cell = "2024-01-31 " + time;
    ExpectColumn(*ImportText("x,v\n" + cell + ",[1]\n"), "x", arrow::utf8(), "[\"" + cell + "\"]");
  }
}

TEST(TextImport, ReadsWhatStrictJsonParsersRefuse) {
  const auto table = ImportText("{\"s\": \"a\tb\", # a note\n\"n\": 1e400, \"v\": [1,],}\n",
                                {.types = {{"n", "STRING"}}});
  ExpectColumn(*table, "s", arrow::utf8(), R"(["a\tb"])");
  ExpectColumn(*table, "n", arrow::utf8(), R"(["1e400"])");
}

TEST(TextImport, NamesTheLineAndTheCause) {
  const std::pair<std::string, const char*> cases[] = {
      {"id,v\n0,[1 2]\n1,[1 ... 2]\n",
       "line 3 (row 2), column \"v\": \"[1 ... 2]\" was abbreviated"},
      {"id,v\n0,\"[1\n2]\"\n\n1,[1 2 3]\n",
       "line 5 (row 2), column \"v\": the vector has 3 values"},
      {"id,v\n0,[1 nan]\n", "line 2 (row 1), column \"v\": value 2 of the vector is NaN"},
      {"id,v\n0,[1 None]\n", "value 2 of the vector is null"},
      {"id,v\n0,[1 1e300]\n", "\"1e300\" does not fit FLOAT"},
      {"id,v\n0,[1 2]\n1,oops\n", "line 3 (row 2), column \"v\": \"oops\" is not a number"},
      {"d,v\n01/02/2024,[1]\n", "line 2 (row 1), column \"d\": \"01/02/2024\" could have the day"},
      {"d,v\n31/01/2024,[1]\n01/31/2024,[1]\n", "\"01/31/2024\" does not have the day first"},
      {"x;v\n1.234;[1]\n", "line 2 (row 1), column \"x\": \"1.234\" could be 1.234 or 1234"},
      {"x,v\n\"1,234\",[1]\n", "\"1,234\" could be 1234 or 1.234"},
      {"x;v\n1.5;[1]\n1,5;[1]\n", "line 3 (row 2), column \"x\": \"1,5\" does not use"},
      {"x,y,v\n\"1,2\",0.5,[1]\n", "\"1,2\" could be a list"},
      {"id,v\n0,[1],x\n", "line 2: the row has 3 cells, but the header on line 1 has 2"},
      {"id,x,v\n0,a,[1]\n1,b", "line 3: the row has 2 cells"},
      {"id,,v\n0,a,[1]\n", "column 2, which has no name"},
      {"id,v\n0,[1]\n1,\"[2]\n", "line 3: a quote is never closed"},
      {"s,v\n\"a \\\"b\\\"\",[1]\n", "line 2: text follows the closing quote"},
      {"id,id,v\n0,1,[1]\n", "two columns are named \"id\""},
      {"0,a,[1]\n1,b,[2]\n", "has no header"},
      {"id,kg,v\n,kg,\n0,1.5,[1]\n", "line 2: this looks like a row of units"},
      {"id,kg,v\n0,1.5,[1]\nTotal,1.5,\n", "line 3: this looks like a row of totals"},
      {"s,v\na,[1]\n\xCF\xF0\xE8\xE2\xE5\xF2,[1]\n", "line 3: the text is not all UTF-8"},
      {"s,v\né,[1]\n\xE9,[1]\n", "line 3: the text is not all UTF-8"},
      {"a,b\n[1.5],[2.5]\n", "the columns \"a\" and \"b\" could each hold the vectors"},
      {"_score,v\n1,[1]\n", "column \"_score\": that name is reserved"},
      {"id,v\n", "there are no rows"},
      {"", "is empty"},
      {"\n \n", "is empty"},
      {"1,0.5,0.25\n2,0.5,0.25\n3,0.5,0.25\n", "could be an id or part of the vector"},
      {"0,1\n1,0.25\n0.5,0.25\n", "a header of column numbers"},
      {"{\"v\": [1]}\n{\"v\": [1}\n", "line 2: invalid JSON"},
      {"[{\"v\": [1]}", "the end of the file"},
      {"{\"v\": [1], \"v\": [2]}", "the key \"v\" appears twice"},
      {"{\"v\": [1, 2, \"x\"]}", "\"x\" does not fit FLOAT"},
      {"{\"v\": [1, Infinity]}", "value 2 of the vector is infinite"},
      {"{\"s\": \"\\ud800\"}", "half of a character"},
      {"{\"data\": [{\"v\": [1]}]}", "many rows under \"data\""},
      {"{\"v\": " + std::string(100000, '['), "limit of 32 levels"},
      {"PK\3\4", "a zip archive"},
  };
  for (const auto& [file, message] : cases) {
    EXPECT_THAT([&] { ImportText(file); }, Refused(message)) << file.substr(0, 100);
  }
}

TEST(TextImport, OptionsSettleWhatIsAmbiguous) {
  const std::string file = "x;d;a;b\n1.234;01/02/1970;[1.5];[0.1]\n";
  auto table = ImportText(file, {.vector_column = "a", .decimal = ",", .date_order = "dmy"});
  ExpectColumn(*table, "x", arrow::int64(), "[1234]");
  ExpectColumn(*table, "d", arrow::date32(), "[31]");
  ExpectColumn(*table, "b", arrow::list(arrow::float64()), "[[0.1]]");
  table = ImportText(file, {.vector_column = "a,b", .decimal = ".", .date_order = "mdy"});
  ExpectColumn(*table, "x", arrow::float64(), "[1.234]");
  ExpectColumn(*table, "d", arrow::date32(), "[1]");
  ExpectColumn(*table, "b", kVector, "[[0.1]]");
}

TEST(TextImport, ParsesIntoTheTablesTypes) {
  const Schema schema = TableOf({
      {.name = "tiny", .type = {.kind = TypeKind::kTinyInt, .nullable = false}},
      {.name = "code", .type = {.kind = TypeKind::kString}},
      {.name = "price", .type = {.kind = TypeKind::kDecimal, .precision = 5, .scale = 2}},
      {.name = "tags", .type = ListOf(TypeKind::kString)},
      {.name = "v", .type = ListOf(TypeKind::kFloat)},
  });
  const ImportOptions options{.table = &schema, .dimensions = {{"v", 2}}};
  const auto table = ImportText("PRICE;Code;tiny;tags\n19,9;1.50;-128.0;[\"a\"]\n", options);
  ExpectColumn(*table, "tiny", arrow::int8(), "[-128]");
  ExpectColumn(*table, "code", arrow::utf8(), R"(["1.50"])");
  ExpectColumn(*table, "price", arrow::decimal128(5, 2), R"(["19.90"])");
  ExpectColumn(*table, "tags", arrow::list(arrow::utf8()), R"([["a"]])");
  ExpectColumn(*table, "v", kVector, "[null]");
  EXPECT_EQ(ImportText("tiny,v\n", options)->num_rows(), 0);

  const std::pair<const char*, const char*> cases[] = {
      {"tiny\n1\n128\n", "line 3 (row 2), column \"tiny\": \"128\" does not fit TINYINT"},
      {"tiny\n1.5\n", "\"1.5\" does not fit TINYINT"},
      {"tiny,price\n1,19.995\n", "does not fit DECIMAL(5, 2)"},
      {"tiny,price\n1,1000\n", "does not fit DECIMAL(5, 2)"},
      {"tiny,price\n1,1e999999999999\n", "does not fit DECIMAL(5, 2)"},
      {"tiny,code\n,a\n", "TINYINT NOT NULL"},
      {"code\na\n", "\"tiny\" is missing"},
      {"tiny,prise\n1,2\n", "did you mean \"price\""},
      {"tiny,TINY\n1,2\n", "given twice"},
      {"tiny,v\n1,[1 2 3]\n", "has 3 values, but the column's vectors have 2"},
  };
  for (const auto& [file, message] : cases) {
    EXPECT_THAT([&] { ImportText(file, options); }, Refused(message)) << file;
  }
}

TEST(TextImport, KeepsNestedJson) {
  const auto table = ImportText(R"({"m": {"a": 1}, "ids": [1], "zip": "123", "v": [0.5]}
                                   {"m": {"b": ["x"]}, "ids": [2, 3], "zip": NaN, "v": "[1]"})");
  ExpectColumn(*table, "m",
               arrow::struct_({arrow::field("a", arrow::int64()),
                               arrow::field("b", arrow::list(arrow::utf8()))}),
               R"([{"a": 1}, {"b": ["x"]}])");
  ExpectColumn(*table, "ids", arrow::list(arrow::int64()), "[[1], [2, 3]]");
  ExpectColumn(*table, "zip", arrow::utf8(), R"(["123", null])");
  ExpectColumn(*table, "v", kVector, "[[0.5], [1]]");
}

TEST(TextImport, TypesComeFromEveryRowOfEveryFile) {
  constexpr int kRows = 70000;
  std::string first = "x,y,s,v\n";
  for (int i = 1; i < kRows; ++i) first += "1,2,\U0001F600é€,[1]\r\n";
  first += "0.5,2,\U0001F600é€,[1]\n";
  const TempDir dir;
  const std::vector<std::string> paths = {dir.Write("a.csv", first).path(),
                                          dir.Write("b.csv", "V,Y\n[2],A7\n").path()};
  std::int64_t done = 0;
  const Control control{.on_progress = [&](const Progress& progress) { done = progress.done; }};
  Context context(control);
  const Import import = ImportFiles(paths, {}, context);
  EXPECT_EQ(import.dimensions, (Dimensions{{"v", 1}}));
  const auto end = Drain(import)->Slice(kRows - 1);
  ExpectColumn(*end, "x", arrow::float64(), "[0.5, null]");
  ExpectColumn(*end, "y", arrow::utf8(), R"(["2", "A7"])");
  ExpectColumn(*end, "s", arrow::utf8(), "[\"\U0001F600é€\", null]");
  EXPECT_EQ(done, kRows + 1);
  EXPECT_THAT([&] { ImportText(first + "1,2,a,[1 2]\n"); }, Refused("line 70002 (row 70001)"));
}

TEST(TextImport, QueriesComeFromAnyLayout) {
  const TempDir dir;
  Context context;
  for (const char* file :
       {"[1, 2]\n[3, 4.5]\n", "[[1, 2], [3, 4.5]]", "[\n [\n  1,\n  2\n ],\n [3, 4.5]\n]",
        "[[1.  2. ]\n [3.  4.5]]", "# saved\n1.0e+00 2.0e+00\n3 4.5\n", "1,2\r\n3,4.5",
        "{1,2}\n{3,4.5}", "when,q\n01/02/2024,[1 2]\n01/02/2024,[3 4.5]\n",
        "w,v\n[0.5],[1 2]\n[0.5],[3 4.5]\n"}) {
    const QueryVectors queries = ReadQueries(dir.Write("q.txt", file).path(), "v", context);
    EXPECT_THAT(queries.values, ElementsAre(1, 2, 3, 4.5)) << file;
    EXPECT_EQ(queries.dimension, 2) << file;
  }
  EXPECT_THAT([&] { ReadQueries(dir.Write("q.csv", "id,v\n0,[1]\n1,\n").path(), "", context); },
              Refused("line 3 (row 2), column \"v\": the query has no vector"));
}

TEST(TextImport, GarbledFilesAreReadOrRefused) {
  const std::string samples[] = {
      "Title\nid;d;x;s;v\n1;31/01/2024 1:05 PM;1.234,5;\"é\"\"\";[1, 2]\n2;;NA;b;\"[3.\n 4.]\"\n",
      R"([{"a": {"b": [1, null]}, "s": "\ud83d\ude00", "v": [1e0, 2]}, {"v": "{3,4}"}])",
      "[[1, 2],\n [3, 4]]\n"};
  constexpr std::string_view kAlphabet = "\"[]{}(),;.\n\r -e09\\\xC3";
  std::mt19937 random(7);
  for (int round = 0; round < 900; ++round) {
    std::string file = samples[round % 3];
    for (int edit = 0; edit < 3; ++edit) {
      file.replace(random() % file.size(), random() % 3, 1, kAlphabet[random() % kAlphabet.size()]);
    }
    try {
      ImportText(file);
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kInvalidArgument) << file;
      EXPECT_THAT(error.what(), testing::HasSubstr("in.csv")) << file;
    }
  }
}

}  // namespace
}  // namespace lakesift
