#include "format/column_file.h"

#include "base/errors.h"
#include "support/sample_table.h"
#include "table/column_reader.h"
#include "table/open_column_file.h"

namespace lakesift::sample {
namespace {

using enum TypeKind;

// An INT column of 100 rows whose value is ten times the position.
class MemoryColumn : public ColumnFile {
 public:
  bool is_absent() const override { return false; }
  FileRange ChunkAt(std::int64_t /*position*/) const override { return {0, 100}; }
  FileRange PieceAt(std::int64_t position) const override { return ChunkAt(position); }
  double bytes_per_row() const override { return 4; }
  std::size_t bytes() const override { return 0; }

  std::shared_ptr<arrow::Array> Read(FileRange rows, Context& /*context*/) const override {
    reads.push_back(rows);
    std::vector<std::int32_t> values;
    for (std::int64_t position = rows.begin; position < rows.end; ++position) {
      if (position == unreadable) throw Unsupported("position {} cannot be held", position);
      values.push_back(static_cast<std::int32_t>(10 * position));
    }
    return Values<arrow::Int32Builder>(values);
  }

  std::int64_t unreadable = -1;
  mutable std::vector<FileRange> reads;
};

// The file holds rows 1000 to 1099, and its column has since been widened to BIGINT.
class ColumnFileTest : public testing::Test {
 protected:
  static auto BigInts(const std::vector<std::int64_t>& values) {
    return Values<arrow::Int64Builder>(values);
  }

  TempDir dir_;
  Context context_;
  Field stored_{0, "x", {kInt}};
  Field current_{0, "x", {kBigInt}};
  DataFile file_{.file = dir_.Write("data.avro", ""), .rows = {{1000}, {1100}}};
  ColumnSource source_{file_.rows, &file_, &stored_};
  std::shared_ptr<MemoryColumn> column_ = std::make_shared<MemoryColumn>();
  ColumnChunk chunk_{{{1020}, {1024}}, &source_, CacheOwner::Unique(), column_};
};

TEST_F(ColumnFileTest, AnyFormatGetsRowIdsCastsAndCaching) {
  for (int visit = 0; visit < 2; ++visit) {
    EXPECT_EQ(Difference(*ReadChunk(chunk_, current_, context_), *BigInts({200, 210, 220, 230})),
              "");
  }
  EXPECT_THAT(column_->reads, testing::ElementsAre(FileRange{20, 24}));
}

TEST_F(ColumnFileTest, AValueThatCannotBeHeldFailsOnlyItsOwnRow) {
  column_->unreadable = 22;
  const std::vector<RowId> around = {{1020}, {1021}, {1023}};
  EXPECT_EQ(
      Difference(*ReadChunkRows(chunk_, current_, around, context_), *BigInts({200, 210, 230})),
      "");
  const std::vector<RowId> including = {{1020}, {1022}};
  EXPECT_THAT([&] { ReadChunkRows(chunk_, current_, including, context_); },
              Fails(ErrorKind::kUnsupported, "position 22"));
}

TEST_F(ColumnFileTest, AFormatWithoutAnImplementationIsRefusedByName) {
  const StoredColumn column{file_.file, 100, stored_, {}};
  EXPECT_THAT([&] { OpenColumnFile("avro", column, context_); },
              Fails(ErrorKind::kUnsupported, "data.avro: column \"x\" is stored as avro"));
}

}  // namespace
}  // namespace lakesift::sample
