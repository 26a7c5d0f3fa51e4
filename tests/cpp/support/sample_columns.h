// Columns of every type with seeded values, and Arrow's own Parquet reader and writer as an oracle.
#pragma once

#include <arrow/api.h>
#include <arrow/io/memory.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>

#include <cmath>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "types/arrow_types.h"
#include "types/schema.h"

namespace lakesift::sample {

inline void Ok(const arrow::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <typename T>
T Ok(arrow::Result<T> result) {
  Ok(result.status());
  return std::move(result).ValueUnsafe();
}

inline DataType ListOf(DataType element) {
  return {.kind = TypeKind::kArray, .children = {{0, "element", std::move(element)}}};
}
inline DataType MapOf(DataType key, DataType value) {
  return {.kind = TypeKind::kMap,
          .children = {{0, "key", std::move(key)}, {0, "value", std::move(value)}}};
}
inline DataType RowOf(std::vector<Field> fields) {
  return {.kind = TypeKind::kRow, .children = std::move(fields)};
}

inline std::vector<Field> AllTypes() {
  using enum TypeKind;
  const DataType row = RowOf({{100, "a", {kInt, false}}, {101, "b", ListOf({kString})}});
  const std::vector<DataType> types = {
      {kBoolean},
      {kTinyInt},
      {kSmallInt},
      {kInt},
      {kBigInt},
      {kBigInt, false},
      {kFloat},
      {kDouble},
      {kDecimal, true, 5, 2},
      {kDecimal, true, 18, 0},
      {kDecimal, true, 25, 10},
      {kDecimal, true, 38, 1},
      {kString},
      {kBinary},
      {kDate},
      {kTime, true, 3},
      {kTimestamp, true, 3},
      {kTimestamp, true, 6},
      {kTimestamp, true, 9},
      {kZonedTimestamp, true, 6},
      {kZonedTimestamp, true, 9},
      ListOf({kFloat}),
      ListOf({kBoolean, false}),
      ListOf(ListOf({kString})),
      row,
      ListOf(RowOf({{102, "x", {kDouble}}, {103, "y", RowOf({{104, "z", {kDate}}})}})),
      MapOf({kString, false}, ListOf({kSmallInt}))};
  std::vector<Field> fields;
  for (const DataType& type : types) {
    const int id = static_cast<int>(fields.size());
    fields.push_back({id, "c" + std::to_string(id), type});
  }
  return fields;
}

inline void AppendRandom(const DataType& type, std::mt19937_64& random, arrow::ArrayBuilder& out) {
  const auto number = static_cast<std::int64_t>(random());
  const std::uint64_t small = random() % 5;
  if (type.nullable && random() % 6 == 0) return Ok(out.AppendNull());
  switch (type.kind) {
    case TypeKind::kBoolean:
      return Ok(static_cast<arrow::BooleanBuilder&>(out).Append(number > 0));
    case TypeKind::kTinyInt:
      return Ok(static_cast<arrow::Int8Builder&>(out).Append(static_cast<std::int8_t>(number)));
    case TypeKind::kSmallInt:
      return Ok(static_cast<arrow::Int16Builder&>(out).Append(static_cast<std::int16_t>(number)));
    case TypeKind::kInt:
      return Ok(static_cast<arrow::Int32Builder&>(out).Append(static_cast<std::int32_t>(number)));
    case TypeKind::kBigInt:
      return Ok(static_cast<arrow::Int64Builder&>(out).Append(number));
    case TypeKind::kFloat:
      return Ok(
          static_cast<arrow::FloatBuilder&>(out).Append(static_cast<float>(number % 9999) / 8));
    case TypeKind::kDouble:
      return Ok(static_cast<arrow::DoubleBuilder&>(out).Append(static_cast<double>(number) / 3));
    case TypeKind::kDate:
      return Ok(static_cast<arrow::Date32Builder&>(out).Append(static_cast<int>(number % 50'000)));
    case TypeKind::kTime:
      return Ok(
          static_cast<arrow::Time32Builder&>(out).Append(static_cast<int>(random() % 86'400'000)));
    case TypeKind::kDecimal: {
      const arrow::Decimal128 wide(number, random());
      return Ok(static_cast<arrow::Decimal128Builder&>(out).Append(
          wide % arrow::Decimal128::GetScaleMultiplier(type.precision)));
    }
    case TypeKind::kString:
    case TypeKind::kBinary:
      return Ok(static_cast<arrow::BinaryBuilder&>(out).Append(
          small == 0 ? "" : "é" + std::to_string(number % 200)));
    case TypeKind::kArray: {
      auto& lists = static_cast<arrow::ListBuilder&>(out);
      Ok(lists.Append());
      for (std::uint64_t i = 0; i < small; ++i)
        AppendRandom(type.children[0].type, random, *lists.value_builder());
      return;
    }
    case TypeKind::kMap: {
      auto& maps = static_cast<arrow::MapBuilder&>(out);
      Ok(maps.Append());
      for (std::uint64_t i = 0; i < small; ++i) {
        AppendRandom(type.children[0].type, random, *maps.key_builder());
        AppendRandom(type.children[1].type, random, *maps.item_builder());
      }
      return;
    }
    case TypeKind::kRow:
      Ok(static_cast<arrow::StructBuilder&>(out).Append());
      for (int i = 0; i < out.num_children(); ++i)
        AppendRandom(type.children[i].type, random, *out.child(i));
      return;
    default: {  // A timestamp within a century of 1970.
      const auto units = static_cast<std::int64_t>(3e9 * std::pow(10, type.precision));
      return Ok(static_cast<arrow::TimestampBuilder&>(out).Append(number % units));
    }
  }
}

inline std::shared_ptr<arrow::RecordBatch> BatchOf(const std::vector<Field>& fields,
                                                   const arrow::ArrayVector& columns) {
  arrow::FieldVector arrow_fields;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    arrow_fields.push_back(
        arrow::field(fields[i].name, columns[i]->type(), fields[i].type.nullable));
  }
  return arrow::RecordBatch::Make(arrow::schema(arrow_fields), columns[0]->length(), columns);
}

inline std::shared_ptr<arrow::RecordBatch> RandomBatch(const std::vector<Field>& fields, int rows,
                                                       std::uint64_t seed = 1) {
  std::mt19937_64 random(seed);
  arrow::ArrayVector columns;
  for (const Field& field : fields) {
    const auto builder = Ok(arrow::MakeBuilder(ToArrowType(field.type)));
    for (int row = 0; row < rows; ++row) AppendRandom(field.type, random, *builder);
    columns.push_back(Ok(builder->Finish()));
  }
  return BatchOf(fields, columns);
}

template <typename Builder, typename T>
std::shared_ptr<arrow::Array> Values(const std::vector<T>& values, Builder builder = Builder()) {
  Ok(builder.AppendValues(values));
  return Ok(builder.Finish());
}

// Vectors of floats that do not compress.
inline std::shared_ptr<arrow::Array> RandomVectors(int rows, int dimension) {
  std::minstd_rand random(rows);
  std::vector<float> values(static_cast<std::size_t>(rows) * dimension);
  for (float& value : values) value = static_cast<float>(random());
  std::vector<std::int32_t> offsets;
  for (int row = 0; row <= rows; ++row) offsets.push_back(row * dimension);
  return Ok(arrow::ListArray::FromArrays(*Values<arrow::Int32Builder>(offsets),
                                         *Values<arrow::FloatBuilder>(values)));
}

inline std::string WriteWithArrow(
    const std::shared_ptr<arrow::RecordBatch>& batch,
    parquet::WriterProperties::Builder* properties,
    const std::shared_ptr<parquet::ArrowWriterProperties>& arrow_properties =
        parquet::default_arrow_writer_properties()) {
  const auto sink = Ok(arrow::io::BufferOutputStream::Create());
  Ok(parquet::arrow::WriteTable(*Ok(arrow::Table::FromRecordBatches({batch})),
                                arrow::default_memory_pool(), sink, batch->num_rows(),
                                properties->build(), arrow_properties));
  return Ok(sink->Finish())->ToString();
}

inline std::unique_ptr<parquet::arrow::FileReader> OpenWithArrow(std::string bytes) {
  parquet::ReaderProperties properties;
  properties.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties without_threads(false);
  without_threads.set_pre_buffer(false);
  parquet::arrow::FileReaderBuilder builder;
  Ok(builder.Open(
      std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(std::move(bytes))),
      properties));
  return Ok(builder.properties(without_threads)->Build());
}

inline std::shared_ptr<arrow::Array> ReadWithArrow(parquet::arrow::FileReader& file, int column) {
  std::shared_ptr<arrow::ChunkedArray> chunks;
  Ok(file.ReadColumn(column, &chunks));
  return Ok(arrow::Concatenate(chunks->chunks()));
}

// Empty if the arrays are valid and equal.
inline std::string Difference(const arrow::Array& actual, const arrow::Array& expected) {
  Ok(actual.ValidateFull());
  return actual.Equals(expected) ? "" : "differs: " + expected.Diff(actual).substr(0, 500);
}

}  // namespace lakesift::sample
