#include <arrow/array/builder_binary.h>
#include <arrow/compute/cast.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/writer.h>
#include <fmt/format.h>
#include <parquet/arrow/writer.h>

#include <filesystem>
#include <numeric>

#include "ingest/import_test_support.h"

namespace lakesift {
namespace {

using arrow::TimeUnit;
using Array = std::shared_ptr<arrow::Array>;

const ArrowType kVector = arrow::list(arrow::float32());

std::shared_ptr<arrow::Table> OneColumn(const Array& values) {
  return arrow::Table::Make(arrow::schema({arrow::field("x", values->type())}), {values});
}

std::shared_ptr<arrow::Table> ImportTable(const std::shared_ptr<arrow::Table>& table,
                                          const ImportOptions& options = {}) {
  Context context;
  return Drain(
      ImportStream(std::make_shared<arrow::TableBatchReader>(table), "data", options, context));
}

std::shared_ptr<arrow::Table> AppendTo(const DataType& type, const Array& values) {
  const Schema schema = TableOf({{.name = "X", .type = type}});
  return ImportTable(OneColumn(values), {.table = &schema});
}

std::string AsParquet(const arrow::Table& table) {
  const auto sink = arrow::io::BufferOutputStream::Create().ValueOrDie();
  EXPECT_TRUE(
      parquet::arrow::WriteTable(table, arrow::default_memory_pool(), sink, 2,
                                 parquet::default_writer_properties(),
                                 parquet::ArrowWriterProperties::Builder().store_schema()->build())
          .ok());
  return sink->Finish().ValueOrDie()->ToString();
}

std::string AsIpc(const arrow::Table& table, bool stream) {
  const auto sink = arrow::io::BufferOutputStream::Create().ValueOrDie();
  const auto writer = (stream ? arrow::ipc::MakeStreamWriter(sink, table.schema())
                              : arrow::ipc::MakeFileWriter(sink, table.schema()))
                          .ValueOrDie();
  EXPECT_TRUE(writer->WriteTable(table, 2).ok() && writer->Close().ok());
  return sink->Finish().ValueOrDie()->ToString();
}

std::vector<std::string> InEachFormat(const Array& values) {
  const auto table = OneColumn(values);
  return {AsParquet(*table), AsIpc(*table, false), AsIpc(*table, true)};
}

template <typename T>
std::string BytesOf(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

std::string Npy(std::string_view type, bool by_column, std::string_view shape,
                std::string_view data) {
  const std::string header = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n",
                                         type, by_column ? "True" : "False", shape);
  return std::string("\x93NUMPY\1") + '\0' + static_cast<char>(header.size()) + '\0' + header +
         std::string(data);
}

TEST(ArrowImport, EveryContainerOfVectorsBecomesFloat32) {
  const char* json = "[[1, 2], [3, 4], [5, 6]]";
  for (const ArrowType& type :
       {kVector, arrow::list(arrow::float64()), arrow::large_list(arrow::float32()),
        arrow::list(arrow::float16()), arrow::fixed_size_list(arrow::float64(), 2),
        arrow::list(arrow::int16())}) {
    SCOPED_TRACE(type->ToString());
    const Array values = arrow::compute::Cast(*ArrayOf(kVector, json), type).ValueOrDie();
    ExpectColumn(*ImportTable(OneColumn(values->Slice(1))), "x", kVector, "[[3, 4], [5, 6]]");
    for (const std::string& file : InEachFormat(values)) {
      ExpectColumn(*ImportText(file, {}, "no-extension"), "x", kVector, json);
    }
  }
  ExpectColumn(*AppendTo(ListOf(TypeKind::kFloat), ArrayOf(arrow::utf8(), R"(["[1. 2.]", null])")),
               "X", kVector, "[[1, 2], null]");
}

TEST(ArrowImport, BadVectorsNameFileRowAndColumn) {
  const std::pair<const char*, const char*> cases[] = {
      {"[3]", "the vector has 1 values, but the column's vectors have 2"},
      {"[3, 1e300]", "value 2 of the vector is 1e+300, which does not fit FLOAT"},
      {"[NaN, 3]", "value 1 of the vector is NaN"},
      {"[3, null]", "value 2 of the vector is null"}};
  for (const auto& [vector, reason] : cases) {
    const Array values =
        ArrayOf(arrow::list(arrow::float64()), fmt::format("[[1, 2], [1, 2], null, {}]", vector));
    for (const std::string& file : InEachFormat(values)) {
      EXPECT_THAT([&] { ImportText(file, {}, "in"); },
                  Refused(fmt::format("in, row 4 (index 3), column \"x\": {}", reason)));
    }
  }
}

TEST(ArrowImport, FittingVectorsAreNotCopied) {
  const Array values = ArrayOf(arrow::fixed_size_list(arrow::float32(), 2), "[[1, 2], [3, 4]]");
  const auto table = ImportTable(OneColumn(values));
  EXPECT_EQ(table->column(0)->chunk(0)->data()->child_data[0]->GetValues<float>(1),
            values->data()->child_data[0]->GetValues<float>(1));
}

TEST(ArrowImport, NewTablesKeepEveryValue) {
  const auto row = [](const ArrowType& type) { return arrow::struct_({arrow::field("a", type)}); };
  const struct {
    ArrowType from;
    const char* json;
    ArrowType to;
    const char* expected = json;
  } cases[] = {
      {arrow::uint8(), "[0, 255]", arrow::int16()},
      {arrow::uint32(), "[0, 4294967295]", arrow::int64()},
      {arrow::uint64(), "[18446744073709551615]", arrow::decimal128(20, 0),
       R"(["18446744073709551615"])"},
      {arrow::null(), "[null]", arrow::utf8()},
      {arrow::large_utf8(), R"(["é", null])", arrow::utf8()},
      {arrow::utf8_view(), R"(["a string of more than twelve bytes", null])", arrow::utf8()},
      {arrow::dictionary(arrow::int8(), arrow::utf8()), R"(["a", null, "a"])", arrow::utf8()},
      {arrow::fixed_size_binary(2), R"(["ab"])", arrow::binary()},
      {arrow::decimal256(10, 2), R"(["-1.25"])", arrow::decimal128(10, 2)},
      {arrow::date64(), "[-86400000]", arrow::date32(), "[-1]"},
      {arrow::time64(TimeUnit::NANO), "[2000000]", arrow::time32(TimeUnit::MILLI), "[2]"},
      {arrow::timestamp(TimeUnit::SECOND), "[2]", arrow::timestamp(TimeUnit::MILLI), "[2000]"},
      {arrow::timestamp(TimeUnit::NANO, "Asia/Tokyo"), "[1]",
       arrow::timestamp(TimeUnit::NANO, "UTC")},
      {arrow::large_list(row(arrow::uint8())), R"([[{"a": 1}, null], null, []])",
       arrow::list(row(arrow::int16()))},
      {arrow::map(arrow::large_utf8(), arrow::uint8()), R"([[["k", 1], ["l", null]], null])",
       arrow::map(arrow::utf8(), arrow::int16())},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.from->ToString());
    const Array values = ArrayOf(c.from, c.json);
    ExpectColumn(*ImportTable(OneColumn(values)), "x", c.to, c.expected);
    const auto rest = ImportTable(OneColumn(values->Slice(1)));
    EXPECT_TRUE(rest->column(0)->Equals(arrow::ChunkedArray(ArrayOf(c.to, c.expected)->Slice(1))));
  }
  EXPECT_THAT([] { ImportTable(OneColumn(ArrayOf(arrow::duration(TimeUnit::SECOND), "[1]"))); },
              Refused("column \"x\": Paimon has no type for duration"));
}

TEST(ArrowImport, AppendsNeverChangeAValue) {
  const DataType money{.kind = TypeKind::kDecimal, .precision = 5, .scale = 2};
  const struct {
    ArrowType from;
    const char* json;  // The last of three values does not fit.
    DataType to;
  } cases[] = {
      {arrow::int64(), "[127, null, 128]", {.kind = TypeKind::kTinyInt}},
      {arrow::uint64(), "[0, 1, 9223372036854775808]", {.kind = TypeKind::kBigInt}},
      {arrow::float64(), "[1, -2, 1.5]", {.kind = TypeKind::kInt}},
      {arrow::float64(), "[1, 2, NaN]", {.kind = TypeKind::kBigInt}},
      {arrow::float64(), "[0.1, Inf, 1e300]", {.kind = TypeKind::kFloat}},
      {arrow::int64(), "[1, 33554432, 16777217]", {.kind = TypeKind::kFloat}},
      {arrow::float64(), "[19.99, 0.07, 19.995]", money},
      {arrow::int64(), "[1, -999, 1000]", money},
      {arrow::decimal128(9, 3), R"(["1.250", null, "1.251"])", money},
      {arrow::decimal128(9, 2), R"(["1.25", null, "1000.00"])", money},
      {arrow::timestamp(TimeUnit::SECOND), "[0, 86400, 1]", {.kind = TypeKind::kDate}},
      {arrow::timestamp(TimeUnit::MILLI), "[0, 1000, 1]", {.kind = TypeKind::kTimestamp}},
      {arrow::timestamp(TimeUnit::SECOND),
       "[0, 1, 253402214400]",
       {.kind = TypeKind::kTimestamp, .precision = 9}},
      {arrow::time64(TimeUnit::MICRO), "[0, 1000, 1]", {.kind = TypeKind::kTime}},
      {arrow::utf8(), R"(["éé", "", "abc"])", {.kind = TypeKind::kString, .length = 2}},
      {arrow::utf8(), R"([null, null, "1"])", {.kind = TypeKind::kInt}},
      {arrow::int32(), "[1, 2, null]", {.kind = TypeKind::kInt, .nullable = false}},
      {arrow::list(arrow::int32()), "[[1, 2], [], [3, 128]]", ListOf(TypeKind::kTinyInt)},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.json);
    const Array values = ArrayOf(c.from, c.json);
    EXPECT_EQ(AppendTo(c.to, values->Slice(0, 2))->num_rows(), 2);
    EXPECT_THAT([&] { AppendTo(c.to, values); }, Refused("data, row 3 (index 2), column \"X\""));
  }
}

TEST(ArrowImport, InvalidUtf8NamesTheRow) {
  arrow::StringBuilder strings;
  ASSERT_TRUE(strings.AppendValues({"a", "b\xFF"}).ok());
  EXPECT_THAT([&] { ImportTable(OneColumn(strings.Finish().ValueOrDie())); },
              Refused("row 2 (index 1), column \"x\": \"b\\xff\" is not valid UTF-8"));
}

TEST(ArrowImport, DamagedFilesAreReadOrRefused) {
  for (const std::string& file : InEachFormat(ArrayOf(kVector, "[[1, 2], null, [3, 4]]"))) {
    for (std::size_t at = 0; at < file.size(); at += 3) {
      std::string damaged = file;
      damaged[at] = static_cast<char>(damaged[at] ^ 0x15);
      try {
        ImportText(at % 2 == 0 ? damaged : file.substr(0, at), {}, "damaged");
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), testing::HasSubstr("damaged")) << at;
      }
    }
  }
}

TEST(ArrowImport, StartsNoThreads) {
  const auto threads = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  if (!std::filesystem::exists("/proc/self/task")) GTEST_SKIP();
  const auto files = InEachFormat(ArrayOf(kVector, "[[1], [2], [3]]"));
  const auto before = threads();
  for (const std::string& file : files) ImportText(file);
  EXPECT_EQ(threads(), before);
}

TEST(MatrixImport, ReadsEveryLayout) {
  using std::string_view_literals::operator""sv;
  const std::string two = BytesOf<std::int32_t>({2});
  const std::pair<const char*, std::string> files[] = {
      {"a.npy", Npy("<f4", false, "(3, 2)", BytesOf<float>({1, 2, 3, 4, 5, 6}))},
      {"a.npy", Npy("<f8", true, "(3, 2)", BytesOf<double>({1, 3, 5, 2, 4, 6}))},
      {"a.bin", Npy("|u1", false, "(3, 1, 2)", "\1\2\3\4\5\6")},
      {"a.npy", Npy(">f2", false, "(3, 2)", "\x3C\0\x40\0\x42\0\x44\0\x45\0\x46\0"sv)},
      {"A.FVECS",
       two + BytesOf<float>({1, 2}) + two + BytesOf<float>({3, 4}) + two + BytesOf<float>({5, 6})},
      {"a.json", "[[1, 2], [3, 4], [5, 6]]"}};
  for (const auto& [name, file] : files) {
    const auto table = ImportText(file, {.first_id = 7}, name);
    ExpectColumn(*table, "id", arrow::int64(), "[7, 8, 9]");
    ExpectColumn(*table, "embedding", kVector, "[[1, 2], [3, 4], [5, 6]]");
  }
  const Schema schema =
      TableOf({{.name = "v", .type = ListOf(TypeKind::kFloat)},
               {.name = "ID", .type = {.kind = TypeKind::kInt, .nullable = false}}});
  const auto table = ImportText(Npy("|i1", false, "(2,)", "\1\xFF"), {.table = &schema});
  ExpectColumn(*table, "v", kVector, "[[1, -1]]");
  ExpectColumn(*table, "ID", arrow::int32(), "[0]");
}

TEST(MatrixImport, RefusesDamage) {
  const std::string one = BytesOf<std::int32_t>({1}) + BytesOf<float>({1});
  const std::tuple<const char*, std::string, const char*> cases[] = {
      {"a.npy", Npy("<f4", false, "(9223372036854775807, 2)", "1234"), "is cut short"},
      {"a.npy", Npy("|u1", false, "(1, 2)", "1234"), "is too long"},
      {"a.npy", Npy("|O", false, "(1,)", ""), "not floats or integers"},
      {"a.npy", Npy("|u1", false, "(2, 2, 2)", "12345678"), "reshape it"},
      {"a.npy", "id,v\n", "valid .npy header"},
      {"a.fvecs", one + BytesOf<std::int32_t>({2, 0, 0}),
       "row 2 (index 1), column \"embedding\": the vector has 2"},
      {"a.fvecs", one + one.substr(0, 6), "ends in the middle"},
      {"a.fvecs", BytesOf<std::int32_t>({-1}), "the limits are 1 and 65,536"}};
  for (const auto& [name, file, message] : cases) {
    EXPECT_THAT([&] { ImportText(file, {}, name); }, Refused(message));
  }
}

TEST(MatrixImport, StreamsInBatchesAndCanBeCancelled) {
  constexpr int kRows = 70000;
  std::vector<float> values(2 * std::size_t{kRows});
  std::iota(values.begin(), values.end(), 0.0F);
  const std::string file = Npy("<f4", true, "(70000, 2)", BytesOf(values));
  const auto table = ImportText(file);
  EXPECT_GT(table->column(0)->num_chunks(), 1);
  ExpectColumn(*table->Slice(kRows - 1), "id", arrow::int64(), "[69999]");
  ExpectColumn(*table->Slice(kRows - 1), "embedding", kVector, "[[69999, 139999]]");

  values[kRows - 100] = std::numeric_limits<float>::infinity();
  EXPECT_THAT([&] { ImportText(Npy("<f4", true, "(70000, 2)", BytesOf(values))); },
              Refused("row 69901 (index 69900)"));

  const TempDir dir;
  const std::vector<std::string> paths = {dir.Write("a.npy", file).path()};
  const Control control{.should_stop = [] { return true; }};
  Context context(control);
  EXPECT_THAT([&] { Drain(ImportFiles(paths, {}, context)); }, Fails(ErrorKind::kCancelled, ""));
}

}  // namespace
}  // namespace lakesift
