#include "format/parquet/writer.h"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <parquet/page_index.h>
#include <parquet/statistics.h>

#include "format/parquet/column.h"
#include "support/sample_columns.h"
#include "support/test_support.h"

namespace lakesift::sample {
namespace {

using enum TypeKind;

// Each part is a row group.
std::string Write(const std::vector<Field>& fields, const std::vector<BatchSlices>& parts,
                  const std::string& compression = "zstd") {
  const TempDir dir;
  const Location file = Locate(dir.path() + "/x.parquet");
  std::vector<int> columns(fields.size());
  std::iota(columns.begin(), columns.end(), 0);
  ParquetWriter writer(file.file_system->Create(file.path), file.path, fields, columns,
                       ParquetCodec::Of({.options = {{"file.compression", compression}}}));
  Context context;
  for (const BatchSlices& part : parts) writer.AddRowGroup(part, context);
  writer.Close();
  std::string bytes = ReadWholeFile(file.path);
  EXPECT_EQ(writer.size(), bytes.size());
  return bytes;
}

std::string WriteColumn(const DataType& type, const std::shared_ptr<arrow::Array>& array) {
  const auto batch = BatchOf({{0, "x", {}}}, {array});
  return Write({{0, "x", type}}, {{{batch.get(), 0, array->length()}}});
}

// Arrow's reader gives nested fields the file's nullability, and INT96 no zone.
std::shared_ptr<arrow::ArrayData> Retyped(const arrow::ArrayData& array,
                                          const std::shared_ptr<arrow::DataType>& type) {
  const auto copy = array.Copy();
  EXPECT_EQ(array.type->id(), type->id());
  copy->type = type;
  for (int i = 0; i < type->num_fields(); ++i)
    copy->child_data[i] = Retyped(*array.child_data[i], type->field(i)->type());
  return copy;
}

TEST(ParquetWriterTest, BothReadersReadEveryTypeBack) {
  const std::vector<Field> fields = AllTypes();
  const auto batch = RandomBatch(fields, 9003)->Slice(3);
  const TempDir dir;
  Context context;
  for (const char* compression : {"zstd", "none", "snappy", "LZ4", "gzip"}) {
    const std::string bytes =
        Write(fields, {{{batch.get(), 0, 1}}, {{batch.get(), 1, 10}, {batch.get(), 11, 8989}}},
              compression);
    const auto oracle = OpenWithArrow(bytes);
    const File file = dir.Write("x.parquet", bytes);
    for (const Field& field : fields) {
      SCOPED_TRACE(field.type.ToString() + compression);
      const auto expected = batch->column(field.id);
      EXPECT_EQ(Difference(*arrow::MakeArray(Retyped(*ReadWithArrow(*oracle, field.id)->data(),
                                                     expected->type())),
                           *expected),
                "");
      const ParquetColumn column(file, field, 9000, context);
      EXPECT_EQ(Difference(*column.Read({1, 9000}, context), *expected->Slice(1)), "");
    }
  }
}

TEST(ParquetWriterTest, NumbersAndTypesFieldsAsJavaDoes) {
  const std::vector<Field> fields = {
      {3, "v", ListOf({kFloat})},
      {4, "m", MapOf({kString, false}, {kTimestamp, true, 9})},
      {5, "r", RowOf({{6, "l", ListOf(ListOf({kDecimal, true, 9, 2}))}})}};
  const auto batch = RandomBatch(fields, 5);
  const auto file = OpenWithArrow(Write(fields, {{{batch.get(), 0, 5}}}));
  const auto metadata = file->parquet_reader()->metadata();
  EXPECT_EQ(metadata->key_value_metadata(), nullptr);
  std::vector<std::string> leaves;
  for (int i = 0; i < metadata->num_columns(); ++i) {
    const parquet::ColumnDescriptor& leaf = *metadata->schema()->Column(i);
    leaves.push_back(fmt::format("{} {} {} {}", metadata->schema()->GetColumnRoot(i)->field_id(),
                                 leaf.path()->ToDotString(), leaf.schema_node()->field_id(),
                                 parquet::TypeToString(leaf.physical_type())));
  }
  EXPECT_THAT(leaves, testing::ElementsAre("3 v.list.element 536873984 FLOAT",
                                           "4 m.key_value.key 536866814 BYTE_ARRAY",
                                           "4 m.key_value.value 536875008 INT96",
                                           "5 r.l.list.element.list.element 536877057 INT32"));
}

TEST(ParquetWriterTest, StatisticsAreThoseThatArrowComputes) {
  std::vector<Field> fields = AllTypes();
  std::erase_if(fields,
                [](const Field& f) { return !f.type.is_scalar() || f.type.precision == 9; });
  const auto batch = RandomBatch(fields, 9000);
  const auto ours = OpenWithArrow(Write(fields, {{{batch.get(), 0, 9000}}}));
  const auto theirs = OpenWithArrow(WriteWithArrow(
      batch, parquet::WriterProperties::Builder().enable_store_decimal_as_integer()));
  const auto page_index = ours->parquet_reader()->GetPageIndexReader()->RowGroup(0);
  for (int i = 0; i < batch->num_columns(); ++i) {
    SCOPED_TRACE(fields[i].type.ToString());
    const auto describe = [&](parquet::arrow::FileReader& file) {
      const auto statistics =
          file.parquet_reader()->metadata()->RowGroup(0)->ColumnChunk(i)->statistics();
      return std::tuple(statistics->EncodeMin(), statistics->EncodeMax(), statistics->null_count());
    };
    EXPECT_EQ(describe(*ours), describe(*theirs));
    ASSERT_NE(page_index->GetColumnIndex(i), nullptr);
    const std::vector<std::int64_t> nulls = page_index->GetColumnIndex(i)->null_counts();
    EXPECT_EQ(std::reduce(nulls.begin(), nulls.end()), batch->column(i)->null_count());
    EXPECT_EQ(nulls.size(), page_index->GetOffsetIndex(i)->page_locations().size());
  }
}

TEST(ParquetWriterTest, NanLeavesNoBounds) {
  const auto file = OpenWithArrow(
      WriteColumn({kDouble}, Values<arrow::DoubleBuilder, double>({2.5, std::nan(""), 3})));
  EXPECT_FALSE(
      file->parquet_reader()->metadata()->RowGroup(0)->ColumnChunk(0)->statistics()->HasMinMax());
}

TEST(ParquetWriterTest, APageMayHoldOnlyNulls) {
  const auto nulls = Ok(arrow::MakeArrayOfNull(arrow::utf8(), 20'000));
  const auto strings = Ok(
      arrow::Concatenate({nulls, Values<arrow::StringBuilder>(std::vector<std::string>(9, "a"))}));
  for (const auto& array : {nulls, strings}) {
    EXPECT_EQ(Difference(*ReadWithArrow(*OpenWithArrow(WriteColumn({kString}, array)), 0), *array),
              "");
  }
}

TEST(ParquetWriterTest, OneVectorCostsOneSmallPage) {
  const TempDir dir;
  const auto vectors = RandomVectors(5000, 128);
  Context opening;
  const ParquetColumn column(dir.Write("x.parquet", WriteColumn(ListOf({kFloat}), vectors)),
                             {0, "x", ListOf({kFloat})}, 5000, opening);
  Context reading;
  EXPECT_EQ(Difference(*column.Read({4321, 4322}, reading), *vectors->Slice(4321, 1)), "");
  EXPECT_EQ(reading.counters.read_requests.value(), 1);
  EXPECT_LT(reading.counters.bytes_read.value(), 34'000);
}

TEST(ParquetWriterTest, RefusesANullInARequiredColumnAndAnUnknownCodec) {
  EXPECT_THAT([] { WriteColumn({kInt, false}, Ok(arrow::MakeArrayOfNull(arrow::int32(), 1))); },
              Fails(ErrorKind::kInvalidArgument, "\"x\" cannot hold NULL"));
  EXPECT_THAT([] { Write({{0, "x", {kInt}}}, {}, "lzo"); },
              Fails(ErrorKind::kUnsupported, "file.compression"));
}

}  // namespace
}  // namespace lakesift::sample
