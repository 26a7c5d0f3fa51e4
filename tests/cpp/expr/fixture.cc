#include "expr/fixture.h"

#include <arrow/builder.h>
#include <gtest/gtest.h>

#include "expr/expression_leaf.h"
#include "types/arrow_types.h"

namespace lakesift {
namespace {

using Words = std::vector<std::uint64_t>;

DataType ArrayOf(TypeKind element) {
  return {.kind = TypeKind::kArray, .children = {Field{.name = "element", .type = {element}}}};
}

template <typename Builder>
arrow::Status AppendAs(arrow::ArrayBuilder& builder, auto value) {
  return static_cast<Builder&>(builder).Append(static_cast<typename Builder::value_type>(value));
}

arrow::Status Append(arrow::ArrayBuilder& builder, const DataType& type, const Value& value) {
  if (IsNull(value)) return builder.AppendNull();
  if (const auto* text = std::get_if<std::string>(&value)) {
    return static_cast<arrow::BinaryBuilder&>(builder).Append(*text);
  }
  if (const auto* number = std::get_if<double>(&value)) {
    return type.kind == TypeKind::kFloat ? AppendAs<arrow::FloatBuilder>(builder, *number)
                                         : AppendAs<arrow::DoubleBuilder>(builder, *number);
  }
  const Int128 integer = std::get<Int128>(value);
  switch (type.kind) {
    case TypeKind::kBoolean:
      return AppendAs<arrow::BooleanBuilder>(builder, integer);
    case TypeKind::kTinyInt:
      return AppendAs<arrow::Int8Builder>(builder, integer);
    case TypeKind::kSmallInt:
      return AppendAs<arrow::Int16Builder>(builder, integer);
    case TypeKind::kInt:
      return AppendAs<arrow::Int32Builder>(builder, integer);
    case TypeKind::kBigInt:
      return AppendAs<arrow::Int64Builder>(builder, integer);
    case TypeKind::kDate:
      return AppendAs<arrow::Date32Builder>(builder, integer);
    case TypeKind::kTime:
      return AppendAs<arrow::Time32Builder>(builder, integer);
    case TypeKind::kDecimal:
      return static_cast<arrow::FixedSizeBinaryBuilder&>(builder).Append(
          reinterpret_cast<const std::uint8_t*>(&integer));
    default: {
      const int unit = type.precision <= 3 ? 1'000'000 : (type.precision <= 6 ? 1000 : 1);
      return AppendAs<arrow::TimestampBuilder>(builder, integer / unit);
    }
  }
}

Words Run(const Predicate& predicate, const Columns& columns, std::int64_t rows) {
  const auto size = static_cast<std::size_t>(rows + 63) / 64;
  if (predicate.kind == Predicate::Kind::kTest) {
    const arrow::Array& array = *columns.at(predicate.test->field.name);
    Words words(size, 0x0123'4567'89AB'CDEF);
    Evaluate(*predicate.test, array, words);
    constexpr std::uint64_t kSelection = 0xFFFF'FFFE'F7FF'BFFF;
    Words selected(size, kSelection);
    EvaluateSelected(*predicate.test, array, selected);
    for (std::size_t w = 0; w < size; ++w) EXPECT_EQ(selected[w], words[w] & kSelection);
    if (rows % 64 != 0) {
      EXPECT_EQ(words.back() >> (rows % 64), 0U);
    }
    return words;
  }
  if (predicate.kind == Predicate::Kind::kExpression) {
    RowMask mask = AllRows(rows);
    Narrow(predicate, {rows, [&](const Field& field) { return columns.at(field.name); }}, mask);
    return mask;
  }
  const bool all = predicate.kind == Predicate::Kind::kAnd;
  Words words(size, all ? ~std::uint64_t{0} : 0);
  EXPECT_NE(predicate.children.size(), 1U);
  for (const Predicate& child : predicate.children) {
    EXPECT_NE(child.kind, predicate.kind);
    EXPECT_TRUE(child.test != nullptr || child.expression != nullptr || !child.children.empty());
    const Words more = Run(child, columns, rows);
    for (std::size_t w = 0; w < size; ++w) words[w] = all ? words[w] & more[w] : words[w] | more[w];
  }
  return words;
}

}  // namespace

const Schema& FilterSchema() {
  static const Schema schema = [] {
    const std::vector<std::pair<std::string, DataType>> columns = {
        {"flag", {TypeKind::kBoolean}},
        {"tiny", {TypeKind::kTinyInt}},
        {"small", {TypeKind::kSmallInt}},
        {"x", {TypeKind::kInt}},
        {"id", {TypeKind::kBigInt}},
        {"price", {.kind = TypeKind::kDecimal, .precision = 5, .scale = 2}},
        {"wide", {.kind = TypeKind::kDecimal, .precision = 38, .scale = 0}},
        {"f", {TypeKind::kFloat}},
        {"d", {TypeKind::kDouble}},
        {"s", {TypeKind::kString}},
        {"bin", {TypeKind::kBinary}},
        {"date", {TypeKind::kDate}},
        {"time", {.kind = TypeKind::kTime, .precision = 3}},
        {"ts3", {.kind = TypeKind::kTimestamp, .precision = 3}},
        {"ts6", {.kind = TypeKind::kZonedTimestamp, .precision = 6}},
        {"ts9", {.kind = TypeKind::kTimestamp, .precision = 9}},
        {"tags", ArrayOf(TypeKind::kString)},
        {"sizes", ArrayOf(TypeKind::kTinyInt)},
        {"weights", ArrayOf(TypeKind::kDouble)},
        {"userId", {TypeKind::kString}},
        {"contains", {TypeKind::kString}},
        {"and", {TypeKind::kInt}},
        {"a \"b\"", {TypeKind::kInt}},
        {"größe", {TypeKind::kInt}},
    };
    Schema result;
    for (const auto& [name, type] : columns) {
      result.fields.push_back({static_cast<int>(result.fields.size()), name, type});
    }
    return result;
  }();
  return schema;
}

Predicate Parse(const std::string& sql, const std::vector<Parameter>& params) {
  return ParsePredicate(sql, params, FilterSchema());
}

std::shared_ptr<arrow::Array> MakeColumn(const std::string& name,
                                         const std::vector<Value>& values) {
  const DataType& type = FilterSchema().FindByName(name)->type;
  const auto builder = arrow::MakeBuilder(ToArrowType(type)).ValueOrDie();
  for (const Value& value : values) EXPECT_TRUE(Append(*builder, type, value).ok());
  return builder->Finish().ValueOrDie();
}

std::shared_ptr<arrow::Array> MakeListColumn(
    const std::string& name, const std::vector<std::optional<std::vector<Value>>>& lists) {
  const DataType& type = FilterSchema().FindByName(name)->type;
  const auto builder = arrow::MakeBuilder(ToArrowType(type)).ValueOrDie();
  auto& outer = static_cast<arrow::ListBuilder&>(*builder);
  for (const auto& list : lists) {
    EXPECT_TRUE(outer.Append(list.has_value()).ok());
    if (!list) continue;
    for (const Value& value : *list) {
      EXPECT_TRUE(Append(*outer.value_builder(), type.children.front().type, value).ok());
    }
  }
  return builder->Finish().ValueOrDie();
}

Rows Passing(const Predicate& predicate, const Columns& columns) {
  const std::int64_t rows = columns.begin()->second->length();
  const Words words = Run(predicate, columns, rows);
  Rows passing;
  for (int row = 0; row < rows; ++row) {
    if (((words[row / 64] >> (row % 64)) & 1U) != 0) passing.push_back(row);
  }
  return passing;
}

}  // namespace lakesift
