#include "format/parquet/column.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <gtest/gtest.h>
#include <parquet/column_writer.h>
#include <parquet/file_reader.h>
#include <parquet/file_writer.h>
#include <parquet/metadata.h>

#include "support/sample_columns.h"
#include "support/test_support.h"
#include "types/arrow_types.h"

namespace lakesift::sample {
namespace {

using enum TypeKind;
using parquet::Encoding;
using Properties = parquet::WriterProperties::Builder;

class ParquetColumnTest : public testing::Test {
 protected:
  // Reads the column once in chunks and once in pieces.
  void ExpectColumn(const File& file, const Field& field,
                    const std::shared_ptr<arrow::Array>& expected) {
    SCOPED_TRACE(field.type.ToString());
    const ParquetColumn column(file, field, expected->length(), context_);
    for (const auto tile_at : {&ParquetColumn::ChunkAt, &ParquetColumn::PieceAt}) {
      for (FileRange rows; rows.end < expected->length();) {
        rows = (column.*tile_at)(rows.end);
        ASSERT_EQ(Difference(*column.Read(rows, context_),
                             *expected->Slice(rows.begin, rows.end - rows.begin)),
                  "");
      }
    }
    for (std::int64_t row = 0; row < expected->length(); row += 1 + expected->length() / 23) {
      ASSERT_EQ(Difference(*column.Read({row, row + 1}, context_), *expected->Slice(row, 1)), "");
    }
  }

  File Write(const std::shared_ptr<arrow::Array>& array, Properties* properties) {
    return dir_.Write(
        "x.parquet",
        WriteWithArrow(BatchOf({{0, "x", {}}}, {array}), properties,
                       parquet::ArrowWriterProperties::Builder().store_schema()->build()));
  }

  TempDir dir_;
  Context context_;
  Properties properties_;
};

TEST_F(ParquetColumnTest, ReadsEveryTypeHoweverArrowWritesIt) {
  const std::vector<Field> fields = AllTypes();
  const auto batch = RandomBatch(fields, 1500);
  const parquet::Compression::type codecs[] = {
      parquet::Compression::ZSTD, parquet::Compression::UNCOMPRESSED, parquet::Compression::SNAPPY,
      parquet::Compression::GZIP, parquet::Compression::LZ4};
  for (int variant = 0; variant < 16; ++variant) {
    SCOPED_TRACE(variant);
    Properties properties;
    parquet::ArrowWriterProperties::Builder arrow_properties;
    properties.data_pagesize(300)
        ->write_batch_size(37)
        ->max_row_group_length(700)
        ->dictionary_pagesize_limit(2000);
    properties.compression(codecs[variant % 5])->disable_write_page_index();
    if ((variant & 1) != 0) properties.enable_write_page_index();
    if ((variant & 2) != 0) properties.data_page_version(parquet::ParquetDataPageVersion::V2);
    if ((variant & 4) != 0) properties.disable_dictionary();
    if ((variant & 8) != 0) {
      properties.enable_store_decimal_as_integer()->enable_page_checksum();
      arrow_properties.enable_deprecated_int96_timestamps()->disable_compliant_nested_types();
    }
    const File file =
        dir_.Write("all.parquet", WriteWithArrow(batch, &properties, arrow_properties.build()));
    for (const Field& field : fields) ExpectColumn(file, field, batch->column(field.id));
  }
}

TEST_F(ParquetColumnTest, ReadsTheLessCommonEncodings) {
  const std::pair<DataType, Encoding::type> cases[] = {
      {{kBoolean}, Encoding::RLE},
      {{kInt}, Encoding::DELTA_BINARY_PACKED},
      {{kBigInt}, Encoding::DELTA_BINARY_PACKED},
      {ListOf({kFloat}), Encoding::BYTE_STREAM_SPLIT},
      {{kDouble}, Encoding::BYTE_STREAM_SPLIT},
      {{kString}, Encoding::DELTA_LENGTH_BYTE_ARRAY},
      {{kString}, Encoding::DELTA_BYTE_ARRAY},
      {{kDecimal, true, 30, 3}, Encoding::DELTA_BYTE_ARRAY},
      {{kDecimal, true, 30, 3}, Encoding::BYTE_STREAM_SPLIT}};
  for (const auto& [type, encoding] : cases) {
    const Field field{0, "x", type};
    const auto array = RandomBatch({field}, 3000)->column(0);
    ExpectColumn(
        Write(array, properties_.disable_dictionary()->encoding(encoding)->data_pagesize(500)),
        field, array);
  }
}

TEST_F(ParquetColumnTest, TheTableTypeDecidesOverAStoredArrowSchema) {
  const auto expect = [&](const std::shared_ptr<arrow::Array>& stored, const DataType& type,
                          const std::shared_ptr<arrow::Array>& expected) {
    ExpectColumn(Write(stored, &properties_), {0, "x", type}, expected);
  };
  const auto words = Values<arrow::StringBuilder, std::string>({"bb", "aa", "bb"});
  expect(Values<arrow::LargeStringBuilder, std::string>({"bb", "aa", "bb"}), {kString}, words);
  expect(Ok(arrow::DictionaryArray::FromArrays(Values<arrow::Int8Builder, std::int8_t>({0, 1, 0}),
                                               words->Slice(0, 2))),
         {kString}, words);
  arrow::FixedSizeBinaryBuilder fixed(arrow::fixed_size_binary(2));
  Ok(fixed.AppendValues(reinterpret_cast<const std::uint8_t*>("bbaabb"), 3));
  expect(Ok(fixed.Finish()), {kBinary}, Ok(words->View(arrow::binary())));
  expect(Values<arrow::UInt32Builder, std::uint32_t>({4'000'000'000}), {kBigInt},
         Values<arrow::Int64Builder, std::int64_t>({4'000'000'000}));
  expect(Values<arrow::HalfFloatBuilder, std::uint16_t>({0x3E00}), {kFloat},
         Values<arrow::FloatBuilder, float>({1.5}));
  expect(Ok(Values<arrow::Int64Builder, std::int64_t>({5'999})->View(
             arrow::time64(arrow::TimeUnit::MICRO))),
         {kTime},
         Ok(Values<arrow::Int32Builder, int>({5})->View(arrow::time32(arrow::TimeUnit::MILLI))));
  const auto vectors = std::static_pointer_cast<arrow::ListArray>(RandomVectors(10, 3));
  expect(Ok(arrow::FixedSizeListArray::FromArrays(vectors->values(), 3)), ListOf({kFloat}),
         vectors);
}

TEST_F(ParquetColumnTest, ReadsARepeatedFieldWithoutAListAsAList) {
  using parquet::Repetition;
  using parquet::schema::GroupNode;
  const auto number = [](const char* name, Repetition::type repetition) {
    return parquet::schema::PrimitiveNode::Make(name, repetition, parquet::Type::INT32);
  };
  const auto root = GroupNode::Make(
      "root", Repetition::REQUIRED,
      {number("x", Repetition::REPEATED),
       GroupNode::Make("y", Repetition::REPEATED, {number("a", Repetition::REQUIRED)})});
  const auto sink = *arrow::io::BufferOutputStream::Create();
  const auto writer =
      parquet::ParquetFileWriter::Open(sink, std::static_pointer_cast<GroupNode>(root));
  parquet::RowGroupWriter* row_group = writer->AppendRowGroup();
  const std::int16_t definitions[] = {1, 1, 0, 1};
  const std::int16_t repetitions[] = {0, 1, 0, 0};
  const std::int32_t values[] = {1, 2, 3};
  for (int column = 0; column < 2; ++column) {
    static_cast<parquet::Int32Writer*>(row_group->NextColumn())
        ->WriteBatch(4, definitions, repetitions, values);
  }
  writer->Close();
  const File file = dir_.Write("x.parquet", (*sink->Finish())->ToString());
  const auto numbers = Values<arrow::Int32Builder, std::int32_t>({1, 2, 3});
  const auto offsets = Values<arrow::Int32Builder, std::int32_t>({0, 2, 2, 3});
  const auto expect = [&](const Field& field, const arrow::Array& elements) {
    ExpectColumn(file, field,
                 *arrow::ListArray::FromArrays(ToArrowType(field.type), *offsets, elements));
  };
  expect({0, "x", ListOf({kInt})}, *numbers);
  const DataType row{.kind = kRow, .children = {{2, "a", {kInt}}}};
  expect({1, "y", ListOf(row)}, arrow::StructArray(ToArrowType(row), 3, {numbers}));
}

TEST_F(ParquetColumnTest, RefusesWhatIsNotOfTheTableType) {
  const auto read = [&](const std::shared_ptr<arrow::Array>& stored, const Field& field,
                        std::int64_t rows = 1) {
    return [this, field, rows, file = Write(stored, &properties_)] {
      ParquetColumn(file, field, rows, context_).Read({0, 1}, context_);
    };
  };
  const auto big = Values<arrow::UInt32Builder, std::uint32_t>({4'000'000'000});
  EXPECT_THAT(read(big, {0, "x", {kInt}}),
              Fails(ErrorKind::kCorrupt, "x.parquet: column \"x\" holds a value that is no INT"));
  EXPECT_THAT(read(big, {0, "x", {kString}}), Fails(ErrorKind::kCorrupt, "not stored as STRING"));
  EXPECT_THAT(read(big, {0, "x", ListOf({kInt})}),
              Fails(ErrorKind::kCorrupt, "not stored as ARRAY"));
  EXPECT_THAT(read(big, {0, "y", {kBigInt}}), Fails(ErrorKind::kCorrupt, "no field \"y\""));
  EXPECT_THAT(read(big, {0, "x", {kBigInt}}, 2),
              Fails(ErrorKind::kCorrupt, "has 1 rows, but its manifest says 2"));
  EXPECT_THAT(read(Values<arrow::BinaryBuilder, std::string>({"\xC3"}), {0, "x", {kString}}),
              Fails(ErrorKind::kCorrupt, "not UTF-8"));
}

TEST_F(ParquetColumnTest, ALargeRowGroupIsReadInBoundedChunksFromTheirOwnPages) {
  const auto vectors = RandomVectors(5000, 768);
  const Field field{0, "x", ListOf({kFloat})};
  const File file = Write(
      vectors, properties_.compression(parquet::Compression::ZSTD)->disable_write_page_index());
  const ParquetColumn column(file, field, 5000, context_);
  EXPECT_LT(context_.counters.bytes_read.value(), file.size() / 4);
  for (FileRange rows; rows.end < 5000;) {
    rows = column.ChunkAt(rows.end);
    EXPECT_LE((rows.end - rows.begin) * 768 * 4, 4 << 20);
    Context context;
    column.Read(rows, context);
    EXPECT_LT(context.counters.bytes_read.value(), 6 << 20);
  }
  ExpectColumn(file, field, vectors);
}

TEST_F(ParquetColumnTest, ChunksOfLongRepeatedStringsAreBoundedToo) {
  const auto strings = Values<arrow::StringBuilder>(std::vector(2000, std::string(10'000, 'a')));
  const File file = Write(strings, &properties_);
  EXPECT_LE(ParquetColumn(file, {0, "x", {kString}}, 2000, context_).ChunkAt(0).end, 420);
  ExpectColumn(file, {0, "x", {kString}}, strings);
}

// The counts of values suggest rows of 4 throughout, and the middle pages bear that out.
TEST_F(ParquetColumnTest, RaggedListsDoNotShiftTheRowsOfOtherPages) {
  std::vector<int> offsets = {0, 2};
  for (int offset = 4; offset <= 392; offset += 4) offsets.push_back(offset);
  offsets.push_back(400);
  const auto floats = std::static_pointer_cast<arrow::ListArray>(RandomVectors(100, 4))->values();
  const auto lists =
      Ok(arrow::ListArray::FromArrays(*Values<arrow::Int32Builder>(offsets), *floats));
  ExpectColumn(Write(lists, properties_.disable_dictionary()
                                ->disable_write_page_index()
                                ->data_pagesize(1)
                                ->write_batch_size(8)),
               {0, "x", ListOf({kFloat})}, lists);
}

TEST_F(ParquetColumnTest, ARowMaySpanManyPages) {
  const auto vectors = RandomVectors(7, 100);
  ExpectColumn(
      Write(vectors,
            properties_.disable_write_page_index()->data_pagesize(1)->write_batch_size(30)),
      {0, "x", ListOf({kFloat})}, vectors);
}

TEST_F(ParquetColumnTest, DamageGivesValidArraysOrAnErrorNamingTheFile) {
  const std::vector<Field> all = AllTypes();
  const std::vector<Field> fields = {all[4], all[12], all[21], all[26]};
  const auto batch = RandomBatch(fields, 60);
  std::mt19937_64 random(3);
  int errors = 0;
  for (int variant = 0; variant < 4; ++variant) {
    Properties properties;
    properties.data_pagesize(50)->write_batch_size(20)->disable_write_page_index();
    if ((variant & 1) != 0)
      properties.enable_write_page_index()->compression(parquet::Compression::ZSTD);
    if ((variant & 2) != 0) properties.data_page_version(parquet::ParquetDataPageVersion::V2);
    const std::string whole = WriteWithArrow(batch, &properties);
    for (int attempt = 0; attempt < 500; ++attempt) {
      std::string bytes = whole;
      bytes[random() % bytes.size()] = static_cast<char>(random());
      if (attempt % 20 == 0) bytes.resize(random() % bytes.size());
      const File file = dir_.Write("damaged.parquet", bytes);
      try {
        for (const Field& field : fields) {
          const ParquetColumn column(file, field, 60, context_);
          Ok(column.Read(column.ChunkAt(0), context_)->ValidateFull());
        }
      } catch (const Error& error) {
        ++errors;
        ASSERT_THAT(error.what(), testing::HasSubstr("damaged.parquet"));
      }
    }
  }
  EXPECT_GT(errors, 500);
}

TEST_F(ParquetColumnTest, AWiderColumnDoesNotUseTheCachedDictionaryOfAnother) {
  const std::vector<Field> fields = {{0, "narrow", {kInt}}, {1, "wide", {kBigInt}}};
  const std::string whole =
      WriteWithArrow(BatchOf(fields, {Values<arrow::Int32Builder, std::int32_t>({1, 2, 3, 4}),
                                      Values<arrow::Int64Builder, std::int64_t>({1, 2, 3, 4})}),
                     &properties_);
  // A second footer gives the first column's pages to both.
  const auto metadata = parquet::ReadMetaData(
      std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(whole)));
  const auto first = metadata->RowGroup(0)->ColumnChunk(0);
  const auto footer = parquet::FileMetaDataBuilder::Make(metadata->schema(), properties_.build());
  parquet::RowGroupMetaDataBuilder& row_group = *footer->AppendRowGroup();
  for (std::size_t i = 0; i < fields.size(); ++i) {
    row_group.NextColumnChunk()->Finish(4, first->dictionary_page_offset(), -1,
                                        first->data_page_offset(), first->total_compressed_size(),
                                        first->total_uncompressed_size(), true, false, {}, {});
  }
  row_group.set_num_rows(4);
  row_group.Finish(0);
  const auto tail = Ok(arrow::io::BufferOutputStream::Create());
  parquet::WriteFileMetaData(*footer->Finish(), tail.get());
  const File file = dir_.Write("x.parquet", whole + Ok(tail->Finish())->ToString());

  ExpectColumn(file, fields[0], Values<arrow::Int32Builder, std::int32_t>({1, 2, 3, 4}));
  const ParquetColumn wide(file, fields[1], 4, context_);
  EXPECT_THAT([&] { wide.Read({0, 4}, context_); }, Fails(ErrorKind::kCorrupt, "x.parquet"));
}

TEST_F(ParquetColumnTest, VerifiesPageChecksums) {
  const Field field{0, "x", ListOf({kFloat})};
  std::string bytes = WriteWithArrow(BatchOf({field}, {RandomVectors(100, 8)}),
                                     properties_.disable_dictionary()->enable_page_checksum());
  bytes[2000] ^= 1;
  const ParquetColumn column(dir_.Write("x.parquet", bytes), field, 100, context_);
  EXPECT_THAT([&] { column.Read({0, 1}, context_); }, Fails(ErrorKind::kCorrupt, "checksum"));
}

}  // namespace
}  // namespace lakesift::sample
