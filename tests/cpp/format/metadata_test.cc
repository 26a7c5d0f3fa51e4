// Rows, partitions, deletion vectors and JSON files.
#include <gtest/gtest.h>

#include "format/binary_row.h"
#include "format/deletion_vector.h"
#include "format/partition.h"
#include "format/schema_json.h"
#include "format/snapshot_json.h"
#include "support/test_support.h"

namespace lakesift {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

std::string SchemaJson(const std::string& type, const std::string& options = "{}") {
  return fmt::format(R"({{"version":3,"id":0,"fields":[{{"id":0,"name":"p","type":{}}}],
      "partitionKeys":["p"],"primaryKeys":[],"options":{},"comment":"kept"}})",
                     type, options);
}

Schema OneColumn(const std::string& type, const std::string& options = "{}") {
  return ParseSchema(SchemaJson('"' + type + '"', options), "schema-0");
}

std::string Hex(std::string_view bytes) {
  std::string hex;
  for (const std::uint8_t byte : AsBytes(bytes)) hex += fmt::format("{:02x}", byte);
  return hex;
}

TEST(BinaryRowTest, HasJavasLayout) {
  const struct {
    const char* type;
    Value value;
    const char* after_header;
  } cases[] = {
      {"BOOLEAN", Int128{1}, "0100000000000000"},
      {"TINYINT", Int128{-2}, "fe00000000000000"},
      {"SMALLINT", Int128{-2}, "feff000000000000"},
      {"DATE", Int128{-2}, "feffffff00000000"},
      {"BIGINT", Int128{-2}, "feffffffffffffff"},
      {"FLOAT", 1.0, "0000803f00000000"},
      {"DOUBLE", 1.0, "000000000000f03f"},
      {"STRING", ""s, "0000000000000080"},
      {"STRING", "1234567"s, "3132333435363787"},
      {"STRING", "123456789"s, "090000001000000031323334353637383900000000000000"},
      {"DECIMAL(18, 2)", Int128{-129}, "7fffffffffffffff"},
      {"DECIMAL(19, 2)", Int128{-129}, "0200000010000000ff7f0000000000000000000000000000"},
      {"DECIMAL(19, 2)", Int128{128}, "020000001000000000800000000000000000000000000000"},
      {"DECIMAL(19, 2)", Int128{0}, "010000001000000000000000000000000000000000000000"},
      {"TIMESTAMP(3)", Int128{-1'000'000}, "ffffffffffffffff"},
      {"TIMESTAMP(9)", Int128{-1}, "3f420f0010000000ffffffffffffffff"},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.type);
    const DataType type = OneColumn(c.type).fields[0].type;
    const std::string row = EncodeBinaryRow({&c.value, 1}, {&type, 1});
    EXPECT_EQ(Hex(row), "000000010000000000000000"s + c.after_header);
    EXPECT_TRUE(BinaryRow(row, "m").Get(0, type) == c.value);
    EXPECT_THAT([&] { BinaryRow(row.substr(0, 19), "m1").Get(0, type); },
                Fails(ErrorKind::kCorrupt, "m1"));
  }
  EXPECT_EQ(EmptyBinaryRow(), std::string(12, '\0'));
}

TEST(BinaryRowTest, NullBitsSpillIntoASecondWord) {
  std::vector<Value> values(57, Int128{9});
  values[0] = values[56] = Value();
  const std::vector<DataType> types(57, {.kind = TypeKind::kInt});
  const std::string bytes = EncodeBinaryRow(values, types);
  EXPECT_EQ(Hex(bytes.substr(4, 16)), "00010000000000000100000000000000");
  for (std::size_t i = 0; i < values.size(); ++i) {
    EXPECT_TRUE(BinaryRow(bytes, "m").Get(i, types[i]) == values[i]);
  }
}

TEST(PartitionTest, SpellsFoldersAsEachWriterDoes) {
  const Int128 noon = Int128{1'767'268'800} * 1'000'000'000;
  const struct {
    const char* type;
    Value value;
    std::string java, java_cast, python;
  } cases[] = {
      {"INT", Int128{-5}, "-5", "-5", "-5"},
      {"STRING", Value(), "__DEFAULT_PARTITION__", "__DEFAULT_PARTITION__",
       "__DEFAULT_PARTITION__"},
      {"STRING", " \u3000"s, "__DEFAULT_PARTITION__", "__DEFAULT_PARTITION__",
       "__DEFAULT_PARTITION__"},
      {"STRING", "\u00A0"s, "\u00A0", "\u00A0", "__DEFAULT_PARTITION__"},
      {"STRING", "a/b é:\n"s, "a%2Fb é%3A%0A", "a%2Fb é%3A%0A", "a/b é:\n"},
      {"STRING", "x/../.."s, "x%2F..%2F..", "x%2F..%2F..", "x%2F..%2F.."},
      {"BOOLEAN", Int128{1}, "true", "true", "True"},
      {"DATE", Int128{18263}, "18263", "2020-01-02", "2020-01-02"},
      {"DECIMAL(5, 2)", Int128{-5}, "-0.05", "-0.05", "-0.05"},
      {"TIME(3)", Int128{3'723'500}, "3723500", "01%3A02%3A03.5", "01:02:03.500000"},
      {"TIMESTAMP(3)", noon, "2026-01-01T12%3A00", "2026-01-01 12%3A00%3A00.000",
       "2026-01-01 12:00:00"},
      {"TIMESTAMP(6)", Int128{-500'000'000}, "1969-12-31T23%3A59%3A59.500",
       "1969-12-31 23%3A59%3A59.500000", "1969-12-31 23:59:59.500000"},
      {"DOUBLE", 2.0, "2.0", "2.0", "2.0"},
      {"DOUBLE", -1.5e10, "-1.5E10", "-1.5E10", "-15000000000.0"},
      {"DOUBLE", 0.0002, "2.0E-4", "2.0E-4", "0.0002"},
  };
  for (const auto& c : cases) {
    const auto folder = [](const std::string& text) { return "p=" + text + "/bucket-0"; };
    const std::vector<std::string> all = BucketFolderSpellings(OneColumn(c.type), {&c.value, 1}, 0);
    EXPECT_EQ(all.front(), folder(c.java));
    EXPECT_EQ(all.back(), folder(c.python));
    EXPECT_EQ(
        BucketFolder(OneColumn(c.type, R"({"partition.legacy-name":"false"})"), {&c.value, 1}),
        folder(c.java_cast));
  }
  const Value one = Int128{1};
  EXPECT_EQ(BucketFolder(OneColumn("INT", R"({"data-file.path-directory":"d"})"), {&one, 1}),
            "d/p=1/bucket-0");
  EXPECT_THAT(
      [&] { BucketFolder(OneColumn("INT", R"({"data-file.path-directory":"../d"})"), {&one, 1}); },
      Fails(ErrorKind::kUnsupported, "outside"));
}

TEST(PartitionTest, SpellsFarYearsAsJavaTimeDoes) {
  const auto folder = [](std::int64_t seconds) {
    const Value value = Int128{seconds} * 1'000'000'000;
    return BucketFolder(OneColumn("TIMESTAMP(3)"), {&value, 1});
  };
  EXPECT_EQ(folder(253'402'300'740), "p=9999-12-31T23%3A59/bucket-0");
  EXPECT_EQ(folder(253'402'300'800), "p=+10000-01-01T00%3A00/bucket-0");
  EXPECT_EQ(folder(-62'167'219'200), "p=0000-01-01T00%3A00/bucket-0");
  EXPECT_EQ(folder(-62'198'755'200), "p=-0001-01-01T00%3A00/bucket-0");
}

TEST(SchemaJsonTest, ReadsAndWritesEveryType) {
  const std::pair<std::string, std::string> cases[] = {
      {R"x("VARCHAR(2147483647)")x", "STRING"},
      {R"x("CHAR(3) NOT NULL")x", "CHAR(3)"},
      {R"x("VARBINARY(9)")x", "VARBINARY(9)"},
      {R"x("DECIMAL(5,2)")x", "DECIMAL(5, 2)"},
      {R"x("TIMESTAMP")x", "TIMESTAMP(6)"},
      {R"x("TIMESTAMP_LTZ(3)")x", "TIMESTAMP(3) WITH LOCAL TIME ZONE"},
      {R"x("TIMESTAMP(9) WITH LOCAL TIME ZONE NOT NULL")x", "TIMESTAMP(9) WITH LOCAL TIME ZONE"},
      {R"x("GEOMETRY(OGC:CRS84)")x", "GEOMETRY(OGC:CRS84)"},
      {R"({"type":"VECTOR NOT NULL","element":"FLOAT","length":3})", "VECTOR<FLOAT, 3>"},
      {R"({"type":"MAP<STRING, INT>","key":"STRING","value":{"type":"ARRAY","element":"INT"}})",
       "MAP<STRING, ARRAY<INT>>"},
      {R"({"type":"ROW","fields":[{"id":4,"name":"a","type":"DATE"}]})", "ROW<a DATE>"}};
  for (const auto& [json, expected] : cases) {
    const Schema read = ParseSchema(SchemaJson(json), "s");
    for (const Schema& schema : {read, ParseSchema(SchemaToJson(read, 0), "s")}) {
      EXPECT_EQ(schema.fields[0].type.ToString(), expected);
      EXPECT_EQ(schema.fields[0].type.nullable, json.find("NOT NULL") == std::string::npos);
    }
  }
  for (const char* bad : {R"x("DECIMAL(39, 2)")x", R"x("DECIMAL(5, 6)")x", R"("TIME(")", "7",
                          R"({"type":"ARRAY"})", R"("ROW")", "{"}) {
    EXPECT_THAT([&] { ParseSchema(SchemaJson(bad), "schema-9"); },
                Fails(ErrorKind::kCorrupt, "schema-9"));
  }
}

TEST(SchemaJsonTest, TheNextSchemaKeepsWhatItDoesNotKnow) {
  const std::string next =
      NextSchemaJson(SchemaJson(R"("INT")", R"({"a":"1"})"), "s", {{"b", "2"}}, 5);
  EXPECT_THAT(next, testing::HasSubstr(R"("comment": "kept")"));
  EXPECT_EQ(ParseSchema(next, "s").id, 1);
  EXPECT_THAT(ParseSchema(next, "s").options,
              ElementsAre(testing::Pair("a", "1"), testing::Pair("b", "2")));
}

TEST(SnapshotJsonTest, KeepsIntegersExactAndRefusesDamage) {
  const auto parse = [](const std::string& more) {
    return ParseSnapshot(R"({"id":1,"schemaId":0,"baseManifestList":"b","deltaManifestList":"d",
                             "timeMillis":1,)" +
                             more + "}",
                         "snapshot-1");
  };
  EXPECT_EQ(parse(R"("nextRowId":9007199254740993,"later":[])").next_row_id, 9007199254740993);
  EXPECT_FALSE(parse(R"("indexManifest":null)").index_manifest);
  for (const char* bad : {R"("nextRowId":1.5)", R"("nextRowId":-1)", R"("indexManifest":"../x")",
                          R"("indexManifest":3)", R"("indexManifesu":"index-manifest-1")", ""}) {
    EXPECT_THAT([&] { parse(bad); }, Fails(ErrorKind::kCorrupt, "snapshot-1"));
  }
}

constexpr RowRange kRows{RowId{100}, RowId{110}};

RowSet Read(const std::string& bytes, const DeletionVectorMeta& meta, RowRange rows = kRows) {
  const TempDir dir;
  Context context;
  return ReadDeletionVector(dir.Write("the-file", bytes).Open(context), meta, rows);
}

TEST(DeletionVectorTest, AgreesWithJavasFiles) {
  for (const bool bitmap64 : {false, true}) {
    const auto path =
        UpstreamSample(bitmap64 ? "deletion-vectors/dvindex-64" : "deletion-vectors/dvindex-32");
    if (!path) GTEST_SKIP();
    const RowSet sets[] = {RowSet({RowId{102}, RowId{104}}), RowSet({RowId{101}, RowId{102}})};
    const std::string java = ReadWholeFile(*path);
    std::string ours;
    for (const RowSet& set : sets) {
      DeletionVectorMeta meta;
      AppendDeletionVector(ours, set, kRows, bitmap64, meta);
      EXPECT_EQ(Read(java, meta), set);
    }
    EXPECT_EQ(Hex(ours), Hex(java));
  }
}

TEST(DeletionVectorTest, RefusesDamageAndMismatch) {
  for (const bool bitmap64 : {false, true}) {
    const RowSet deleted({RowId{105}, RowId{110}});
    std::string file;
    DeletionVectorMeta meta;
    AppendDeletionVector(file, deleted, kRows, bitmap64, meta);
    EXPECT_EQ(Read(file, meta), deleted);
    const auto corrupt = Fails(ErrorKind::kCorrupt, "the-file");
    for (std::size_t i = 1; i < file.size(); ++i) {
      std::string garbled = file;
      garbled[i] ^= 1;
      EXPECT_THAT([&] { Read(garbled, meta); }, corrupt);
      EXPECT_THAT([&] { Read(file.substr(0, i), meta); }, corrupt);
    }
    EXPECT_THAT([&] { Read(file, meta, {RowId{100}, RowId{109}}); }, corrupt);
    EXPECT_THAT([&] { Read(file, {.offset = 1, .length = meta.length, .cardinality = 4}); },
                corrupt);
    EXPECT_THAT([&] { Read(file, {.offset = 1, .length = meta.length - 1}); }, corrupt);
  }
}

}  // namespace
}  // namespace lakesift
