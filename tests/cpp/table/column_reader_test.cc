#include "table/column_reader.h"

#include <gtest/gtest.h>

#include "support/sample_table.h"
#include "support/small_table.h"
#include "table/arrays.h"

namespace lakesift::sample {
namespace {

using enum TypeKind;

std::shared_ptr<const TableSnapshot> Latest(const std::string& path) {
  Context context;
  return TableStore::Open(path, {})->Latest(context);
}

std::shared_ptr<arrow::Array> Pick(const arrow::Array& array, const std::vector<RowId>& rows) {
  arrow::ArrayVector slices = {array.Slice(0, 0)};
  for (const RowId row : rows) slices.push_back(array.Slice(row.value, 1));
  return Ok(arrow::Concatenate(slices));
}

// A line of SQL literals for each row.
std::vector<std::string> Lines(const std::shared_ptr<const TableSnapshot>& snapshot) {
  const auto batch = ScanAll(snapshot);
  std::vector<std::string> lines(batch->num_rows());
  for (int column = 0; const Field& field : snapshot->schema().fields) {
    for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
      lines[row] += (column == 0 ? "" : ", ") +
                    ToSqlLiteral(ValueAt(*batch->column(column), row, field.type), field.type);
    }
    ++column;
  }
  return lines;
}

class ColumnReaderTest : public testing::Test {
 protected:
  ~ColumnReaderTest() override { Cache::Global().SetCapacity(capacity_); }

  std::int64_t capacity_ = Cache::Global().capacity();
  std::mt19937_64 random_{5};
};

TEST_F(ColumnReaderTest, TakesAndScansAnyRowsOfEveryTypeWithAnyCache) {
  const std::vector<Field> fields = AllTypes();
  const auto batch = RandomBatch(fields, 12'000);
  const SampleTable table(fields);
  table.Append({batch->Slice(0, 11'000)});
  table.Append({batch->Slice(11'000)});
  const auto snapshot = table.Latest();
  Context context;
  for (const std::int64_t capacity : {std::int64_t{0}, std::int64_t{200'000}, capacity_}) {
    Cache::Global().SetCapacity(capacity);
    for (const int count : {0, 1, 5, 5, 5, 700}) {
      std::vector<RowId> rows;
      while (std::ssize(rows) < count)
        rows.push_back({static_cast<std::int64_t>(random_() % 12'000)});
      RowSet set;
      set.Add(rows);
      const auto scanned = ReadAll(*ScanRows(snapshot, set, fields, std::nullopt, {}));
      for (const Field& field : fields) {
        SCOPED_TRACE(field.type.ToString());
        const auto taken = TakeRows(*snapshot, field, rows, context);
        ASSERT_EQ(taken->num_chunks(), 1);
        EXPECT_EQ(Difference(*taken->chunk(0), *Pick(*batch->column(field.id), rows)), "");
        EXPECT_EQ(Difference(*scanned->column(field.id),
                             *Pick(*batch->column(field.id), set.Ids(set.Bounds()))),
                  "");
      }
    }
  }
}

TEST_F(ColumnReaderTest, ATakeReadsOnlyItsPagesAndRepeatedTakesEndUpCached) {
  const std::vector<Field> fields = {{0, "id", {kBigInt}}};
  const SampleTable table(fields, {{"file.compression", "none"}});
  table.Append({BatchOf(fields, {Sequence(1'000'000)})});
  const auto snapshot = table.Latest();
  for (int query = 0; query < 40; ++query) {
    std::vector<RowId> rows;
    while (rows.size() < 10) rows.push_back({static_cast<std::int64_t>(random_() % 1'000'000)});
    Context context;
    context.TrackColumns();
    EXPECT_EQ(Difference(*TakeRows(*snapshot, fields[0], rows, context)->chunk(0), *ArrayOf(rows)),
              "");
    EXPECT_THAT(context.TakeColumns(), testing::ElementsAre("id"));
    EXPECT_LE(context.counters.bytes_read.value(), query == 0   ? 400'000
                                                   : query < 20 ? 8'100'000
                                                                : 0);
  }
}

TEST_F(ColumnReaderTest, ChunksAreTheSameWhateverIsWanted) {
  const std::vector<Field> fields = {{0, "v", ListOf({kFloat})}};
  const auto vectors = RandomVectors(20'000, 128);
  const SampleTable table(fields);
  table.Append({BatchOf(fields, {vectors})});
  const auto snapshot = table.Latest();
  Context context;
  const std::vector<ColumnChunk> chunks =
      ChunksOf(*snapshot, fields[0], snapshot->stored_rows(), context);
  ASSERT_EQ(chunks.size(), 3);
  for (const ColumnChunk& chunk : chunks) {
    const auto lists =
        std::static_pointer_cast<arrow::ListArray>(ReadChunk(chunk, fields[0], context));
    EXPECT_EQ(Difference(*lists, *vectors->Slice(chunk.rows.begin.value, chunk.rows.size())), "");
    EXPECT_EQ(lists->values()->length(), 128 * chunk.rows.size());
    const RowId row = chunk.rows.begin + 7;
    const std::vector<ColumnChunk> one =
        ChunksOf(*snapshot, fields[0], RowSet({row, row + 1}), context);
    ASSERT_EQ(one.size(), 1);
    EXPECT_EQ(one[0].rows, chunk.rows);
    EXPECT_EQ(one[0].id, chunk.id);
  }
}

// Rows without fields take no memory, however many there are.
TEST_F(ColumnReaderTest, AGatherThatOverflowsItsOffsetsIsSplit) {
  const arrow::StructArray elements(arrow::struct_(arrow::FieldVector()), 1 << 20, {});
  const auto list =
      Ok(arrow::ListArray::FromArrays(*Values<arrow::Int32Builder, int>({0, 1 << 20}), elements));
  const arrow::ChunkedArray gathered(
      Gather(list->type(), std::vector<ArraySlice>(2049, {list->data().get(), 0, 1})));
  EXPECT_EQ(gathered.num_chunks(), 2);
  EXPECT_EQ(gathered.length(), 2049);
  EXPECT_EQ(Difference(*gathered.Slice(2048)->chunk(0), *list), "");
}

TEST(ScanTest, HonoursALimitRowIdsAndNoFields) {
  const std::vector<Field> fields = {{0, "id", {kBigInt}}};
  const SampleTable table(fields, {{"target-file-size", "4 kb"}, {"file.compression", "none"}});
  ASSERT_GT(table.Append({BatchOf(fields, {Sequence(50'000)})}).size(), 64);
  const auto snapshot = table.Latest();
  const RowSet rows = snapshot->stored_rows() - RowSet({{10}, {2000}});
  for (const std::int64_t limit : {0, 1, 10, 11, 45'000, 48'010, 1'000'000}) {
    std::vector<RowId> expected = rows.Ids(rows.Bounds());
    expected.resize(std::min<std::size_t>(limit, expected.size()));
    const auto batch = ReadAll(*ScanRows(snapshot, rows, {RowIdField(), fields[0]}, limit, {}));
    EXPECT_EQ(Difference(*batch->column(0), *ArrayOf(expected)), "");
    EXPECT_EQ(Difference(*batch->column(1), *ArrayOf(expected)), "");
    std::int64_t count = 0;
    const auto no_fields = ScanRows(snapshot, rows, {}, limit, {});
    while (const auto next = Ok(no_fields->Next())) count += next->num_rows();
    EXPECT_EQ(count, expected.size());
  }
}

TEST(ScanTest, AGapInRowIdsCostsNothing) {
  constexpr std::int64_t kFar = std::int64_t{1} << 60;
  const TempDir dir;
  const SmallTable table = SmallTable::Create(Locate(dir.path() + "/t"), 0);
  table.CommitEntries(
      {FakeEntry("near", Rows(0, 2), 1), FakeEntry("far", Rows(kFar, kFar + 2), 1)});
  const auto snapshot = table.Latest();
  const std::vector<RowId> all = {{0}, {1}, {kFar}, {kFar + 1}};
  for (const std::int64_t limit : {2, 3, 4}) {
    const auto batch =
        ReadAll(*ScanRows(snapshot, snapshot->stored_rows(), {RowIdField()}, limit, {}));
    EXPECT_EQ(Difference(*batch->column(0), *ArrayOf(std::span(all).first(limit))), "");
  }
}

TEST(ScanTest, ItsStatusCarriesCancellationAndDamage) {
  const std::vector<Field> fields = {{0, "id", {kBigInt}}};
  const SampleTable table(fields);
  const std::string name = table.Append({BatchOf(fields, {Sequence(10)})})[0].file.file_name;
  const auto snapshot = table.Latest();
  const auto scan = [&](const Control& control) {
    return [&, control] {
      ThrowIfFailed(ScanRows(snapshot, snapshot->stored_rows(), fields, std::nullopt, control)
                        ->Next()
                        .status(),
                    ErrorKind::kIo, "scan");
    };
  };
  EXPECT_THAT(scan({[] { return true; }}), Fails(ErrorKind::kCancelled, ""));
  std::filesystem::resize_file(table.path() + "/bucket-0/" + name, 20);
  EXPECT_THAT(scan({}), Fails(ErrorKind::kCorrupt, name));
}

TEST(ScanTest, AnotherFormatIsRefusedOnlyWhereItIsNeeded) {
  const std::vector<Field> fields = {{0, "id", {kBigInt}}};
  const SampleTable table(fields);
  std::vector<ManifestEntry> entries = table.Append({BatchOf(fields, {Sequence(10)})});
  entries[0].file.file_name = "data-1.avro";
  Context context;
  const auto store = TableStore::Open(table.path(), {});
  NewFiles files(store->location());
  Commit(*store, *table.Latest(), {entries}, files, context);
  const auto snapshot = table.Latest();
  EXPECT_EQ(TakeRows(*snapshot, fields[0], std::vector<RowId>{{9}}, context)->length(), 1);
  EXPECT_THAT([&] { TakeRows(*snapshot, fields[0], std::vector<RowId>{{10}}, context); },
              Fails(ErrorKind::kUnsupported, "data-1.avro"));
}

TEST(ScanTest, ReadsPypaimonsFilesAsArrowDoes) {
  int compared = 0;
  for (const auto& folder : std::filesystem::directory_iterator(TestTable(""))) {
    if (!folder.is_directory()) continue;
    SCOPED_TRACE(folder.path());
    const auto snapshot = Latest(folder.path());
    Ok(ScanAll(snapshot)->ValidateFull());
    for (const Field& field : snapshot->schema().fields) {
      for (const ColumnSource& source : snapshot->SourcesOf(field)) {
        if (source.file == nullptr || !source.stored_field->type.SameValues(field.type)) continue;
        const auto file = OpenWithArrow(ReadWholeFile(source.file->file.path()));
        const int column = file->parquet_reader()->metadata()->schema()->group_node()->FieldIndex(
            source.stored_field->name);
        const auto expected =
            ReadWithArrow(*file, column)
                ->Slice(source.rows.begin - source.file->rows.begin, source.rows.size());
        const auto actual =
            ReadAll(*ScanRows(snapshot, RowSet(source.rows), {field}, std::nullopt, {}))->column(0);
        // As text, since NaN is not equal to itself and the types of lists may differ.
        const auto text = [](const arrow::Array& array) {
          std::string out;
          Ok(arrow::PrettyPrint(
              array, arrow::PrettyPrintOptions(0, 100'000, 2, "null", true, true, 100'000), &out));
          return out;
        };
        EXPECT_TRUE(actual->Equals(expected) || text(*actual) == text(*expected)) << field.name;
        ++compared;
      }
    }
  }
  EXPECT_GT(compared, 200);
}

TEST(ScanTest, ReadsJavasTablesAsTheirNotesSay) {
  const auto tables = UpstreamSample("java-tables");
  if (!tables) GTEST_SKIP() << "LAKESIFT_UPSTREAM_SAMPLES is not set";
  EXPECT_THAT(Lines(Latest(*tables + "/data_evolution_with_dense_stats")),
              testing::ElementsAre("'Lily', 2, 102, 2.1", "'Alice', 4, 104, 3.1"));
  const std::vector<std::string> indexed = Lines(Latest(*tables + "/append_with_global_index"));
  ASSERT_EQ(indexed.size(), 8);
  EXPECT_EQ(indexed[0], "'Alice', 10, 1, 11.1");
  EXPECT_EQ(indexed[7], "'Alice', 20, NULL, 18.1");
  EXPECT_THAT(Lines(Latest(*tables + "/append_table_alter_table_with_cast_with_data_evolution")),
              testing::ElementsAre("TIMESTAMP '1970-01-05 00:00:00', 0, 1, 100, '2024-11-26 "
                                   "06:38:56.001000001', 0.020, TRUE, NULL",
                                   "TIMESTAMP '1969-11-18 00:00:00', 0, 1, 110, '2024-11-26 "
                                   "06:38:56.011000011', 11.120, TRUE, NULL",
                                   "TIMESTAMP '1971-03-21 00:00:00', 0, 1, 120, '2024-11-26 "
                                   "06:38:56.021000021', 22.220, FALSE, NULL",
                                   "TIMESTAMP '1957-11-01 00:00:00', 0, 1, 130, '2024-11-26 "
                                   "06:38:56.031000031', 333.320, FALSE, NULL",
                                   "TIMESTAMP '2091-09-07 00:00:00', 0, 1, 140, '2024-11-26 "
                                   "06:38:56.041000041', 444.420, TRUE, NULL",
                                   "TIMESTAMP '2024-11-26 06:38:56.054000154', 0, 1, 150, "
                                   "'2024-11-26 15:28:31', 55.002, TRUE, 56",
                                   "TIMESTAMP '2024-11-26 06:38:56.064000164', 0, 1, 160, "
                                   "'2024-11-26 15:28:41', 666.012, FALSE, 66",
                                   "TIMESTAMP '2024-11-26 06:38:56.074000174', 0, 1, 170, "
                                   "'2024-11-26 15:28:51', -77.022, TRUE, 76",
                                   "TIMESTAMP '2024-11-26 06:38:56.084000184', 0, 1, 180, "
                                   "'2024-11-26 15:29:01', 8.032, TRUE, -86",
                                   "TIMESTAMP '2024-11-26 06:38:56.094000194', 0, 1, 190, 'I''m "
                                   "strange', -999.420, FALSE, 96"));
}

}  // namespace
}  // namespace lakesift::sample
