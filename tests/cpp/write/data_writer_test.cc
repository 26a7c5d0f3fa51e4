#include "write/data_writer.h"

#include <gtest/gtest.h>

#include "format/binary_row.h"
#include "support/sample_table.h"

namespace lakesift::sample {
namespace {

using enum TypeKind;
using testing::ElementsAre;

int CountParquetFiles(const std::string& folder) {
  int count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    count += entry.path().extension() == ".parquet" ? 1 : 0;
  }
  return count;
}

// "column: min, max, nulls" for each column with statistics.
std::vector<std::string> StatsOf(const std::vector<Field>& fields,
                                 const arrow::ArrayVector& columns, const OptionMap& options) {
  const SampleTable table(fields, options);
  const DataFileMeta file = table.Append({BatchOf(fields, columns)}).at(0).file;
  std::vector<std::string> lines;
  for (const std::string& name : *file.value_stats_cols) {
    const DataType& type = std::ranges::find(fields, name, &Field::name)->type;
    const auto bound = [&](const std::string& row) {
      return ToSqlLiteral(BinaryRow(row, "").Get(lines.size(), type), type);
    };
    lines.push_back(fmt::format("{}: {}, {}, {}", name, bound(file.value_stats.min_values),
                                bound(file.value_stats.max_values),
                                file.value_stats.null_counts.at(lines.size()).value_or(-1)));
  }
  return lines;
}

TEST(DataWriterTest, StatisticsFollowTheTablesModes) {
  const std::vector<Field> fields = {{0, "s", {kString}},   {1, "b", {kBinary}},
                                     {2, "nan", {kDouble}}, {3, "zero", {kFloat}},
                                     {4, "none", {kInt}},   {5, "v", ListOf({kFloat})}};
  const arrow::ArrayVector columns = {
      Values<arrow::StringBuilder, std::string>({"äpfel", "éÿz"}),
      Values<arrow::BinaryBuilder, std::string>({"a", "\xFF\xFF\xFF"}),
      Values<arrow::DoubleBuilder, double>({2.5, std::nan("")}),
      Values<arrow::FloatBuilder, float>({0, 0}),
      Ok(arrow::MakeArrayOfNull(arrow::int32(), 2)),
      RandomVectors(2, 2)};
  EXPECT_THAT(StatsOf(fields, columns, {}),
              ElementsAre("s: 'äpfel', 'éÿz', 0", "b: X'61', X'FFFFFF', 0", "nan: NULL, NULL, 0",
                          "zero: -0, 0, 0", "none: NULL, NULL, 2"));
  EXPECT_THAT(StatsOf(fields, columns,
                      {{"metadata.stats-mode", "Truncate(2)"},
                       {"metadata.stats-keep-first-n-columns", "2"}}),
              ElementsAre("s: 'äp', 'ê', 0", "b: NULL, NULL, 0"));
  EXPECT_THAT(StatsOf(fields, columns,
                      {{"metadata.stats-mode", "none"}, {"fields.s.stats-mode", "counts"}}),
              ElementsAre("s: NULL, NULL, 0"));
  EXPECT_THAT([&] { StatsOf(fields, columns, {{"metadata.stats-mode", "truncate(0)"}}); },
              Fails(ErrorKind::kInvalidArgument, "metadata.stats-mode"));
}

TEST(DataWriterTest, NormalAndVectorFilesRollTogether) {
  DataType vector = ListOf({kFloat});
  vector.kind = kVector;
  vector.length = 16;
  const std::vector<Field> fields = {{0, "v", vector}, {1, "id", {kBigInt}}};
  const SampleTable table(fields, {{"vector.file.format", "parquet"},
                                   {"file.compression", "none"},
                                   {"target-file-size", "30 kb"},
                                   {"vector.target-file-size", "100 kb"}});
  const auto batch = BatchOf(fields, {RandomVectors(10'000, 16), Sequence(10'000)});
  const std::vector<ManifestEntry> entries =
      table.Append({batch->Slice(0, 3), batch->Slice(3, 0), batch->Slice(3)});
  EXPECT_THAT(entries.size(), testing::AnyOf(10, 12, 14));  // 640 KB of vectors, in pairs of files.
  for (std::size_t i = 0; i < entries.size(); i += 2) {
    const DataFileMeta& normal = entries[i].file;
    const DataFileMeta& vectors = entries[i + 1].file;
    EXPECT_THAT(normal.write_cols, testing::Optional(ElementsAre("id")));
    EXPECT_THAT(vectors.write_cols, testing::Optional(ElementsAre("v")));
    EXPECT_THAT(vectors.file_name, testing::EndsWith(".vector.parquet"));
    EXPECT_EQ(vectors.row_count, normal.row_count);
    EXPECT_LT(vectors.file_size, 130'000);
  }
  EXPECT_TRUE(ScanAll(table.Latest())->Equals(*batch));
}

// Partition 0 is large enough to be written as it comes, while the others must wait.
TEST(DataWriterTest, ScatteredPartitionsGetOneFileEachInTheOrderOfTheirRows) {
  constexpr int kRows = 3000;
  constexpr int kRepeats = 25;
  const std::vector<Field> fields = {
      {0, "key", {kBigInt}}, {1, "id", {kBigInt}}, {2, "v", ListOf({kFloat})}};
  const auto key_of = [](std::int64_t id) { return id % 2 == 0 ? 0 : id % 301; };
  const auto vectors = RandomVectors(kRows, 512);
  const auto ids = Sequence(std::int64_t{kRows} * kRepeats);
  arrow::RecordBatchVector batches;
  std::vector<std::int64_t> expected;
  while (batches.size() < kRepeats) {
    std::vector<std::int64_t> keys;
    while (keys.size() < kRows) keys.push_back(key_of(expected.emplace_back(expected.size())));
    batches.push_back(BatchOf(fields, {Values<arrow::Int64Builder>(keys),
                                       ids->Slice(std::ssize(expected) - kRows, kRows), vectors}));
  }
  const SampleTable table(fields, {{"file.compression", "none"}}, {"key"});
  EXPECT_EQ(table.Append(batches).size(), 301);

  const auto read = ScanAll(table.Latest());
  std::ranges::stable_sort(expected, {}, key_of);
  ASSERT_EQ(Difference(*read->column(1), *Values<arrow::Int64Builder>(expected)), "");
  for (std::int64_t row = 0; row < read->num_rows(); row += 37) {
    ASSERT_EQ(static_cast<const arrow::Int64Array&>(*read->column(0)).Value(row),
              key_of(expected[row]));
    ASSERT_TRUE(read->column(2)->RangeEquals(row, row + 1, expected[row] % kRows, vectors));
  }
}

TEST(DataWriterTest, NoPartitionValueOrOptionLeadsOutOfTheTable) {
  const std::vector<Field> fields = {{0, "key", {kString}}, {1, "id", {kBigInt}}};
  const auto keys = Ok(arrow::Concatenate(
      {Ok(arrow::MakeArrayOfNull(arrow::utf8(), 1)),
       Values<arrow::StringBuilder, std::string>({"", "..", "/../../x", std::string("a\0b", 3)})}));
  const auto batch = BatchOf(fields, {keys, Sequence(5)});
  const SampleTable table(fields, {}, {"key"});
  table.Append({batch});
  EXPECT_EQ(CountParquetFiles(table.path()), 5);
  EXPECT_TRUE(ScanAll(table.Latest())->Equals(*batch));
  for (const char* option : {"data-file.prefix", "data-file.path-directory"}) {
    EXPECT_THROW(SampleTable(fields, {{option, "../x"}}).Append({batch}), Error) << option;
  }
}

TEST(DataWriterTest, FailureAndCancellationLeaveNoFile) {
  const std::vector<Field> fields = {{0, "id", {kBigInt, false}}};
  const SampleTable table(fields, {{"target-file-size", "1 kb"}});
  const auto good = BatchOf(fields, {Sequence(1000)});
  const auto bad = BatchOf(fields, {Ok(arrow::MakeArrayOfNull(arrow::int64(), 1))});
  EXPECT_THAT(([&] { table.Append({good, bad}); }),
              Fails(ErrorKind::kInvalidArgument, "cannot hold NULL"));
  EXPECT_EQ(CountParquetFiles(table.path()), 0);

  const Control control{[&] { return CountParquetFiles(table.path()) > 0; }};
  EXPECT_THAT([&] { table.Append(arrow::RecordBatchVector(100, good), control); },
              Fails(ErrorKind::kCancelled, ""));
  EXPECT_EQ(CountParquetFiles(table.path()), 0);
}

}  // namespace
}  // namespace lakesift::sample
