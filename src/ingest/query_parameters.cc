#include "ingest/query_parameters.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/errors.h"
#include "base/text.h"
#include "ingest/convert.h"
#include "ingest/input_rows.h"
#include "ingest/new_fields.h"
#include "ingest/scalar_text.h"
#include "ingest/table_columns.h"
#include "types/units.h"

namespace lakesift::ingest {
namespace {

using Parameters = std::vector<Parameter>;

template <typename ArrayType>
const ArrayType& As(const arrow::Array& array) {
  return static_cast<const ArrayType&>(array);
}

Timestamp ToTimestamp(std::int64_t ticks, const DataType& type) {
  const std::int64_t per_second = kNanosPerSecond / NanosPerUnit(type);
  const std::int64_t seconds = ticks / per_second - (ticks % per_second < 0 ? 1 : 0);
  const std::int64_t rest = (ticks % per_second + per_second) % per_second;
  return {seconds, static_cast<std::int32_t>(rest * NanosPerUnit(type))};
}

// `Value` is Parameter or ListItem. The array has the ToArrowType of `type`.
template <typename Value>
Value ScalarAt(const arrow::Array& array, std::int64_t row, const DataType& type) {
  if (array.IsNull(row)) return std::monostate();
  switch (type.kind) {
    case TypeKind::kBoolean:
      return As<arrow::BooleanArray>(array).Value(row);
    case TypeKind::kBigInt:
      return As<arrow::Int64Array>(array).Value(row);
    case TypeKind::kDouble:
      return As<arrow::DoubleArray>(array).Value(row);
    case TypeKind::kDecimal:
      return Decimal{As<arrow::Decimal128Array>(array).FormatValue(row)};
    case TypeKind::kString:
      return As<arrow::StringArray>(array).GetString(row);
    case TypeKind::kBinary:
      return Bytes{As<arrow::BinaryArray>(array).GetString(row)};
    case TypeKind::kDate:
      return Date{As<arrow::Date32Array>(array).Value(row)};
    case TypeKind::kTime:
      return Time{std::int64_t{As<arrow::Time32Array>(array).Value(row)} * kNanosPerMilli};
    default:
      return ToTimestamp(As<arrow::TimestampArray>(array).Value(row), type);
  }
}

Parameter ValueAt(const arrow::Array& array, std::int64_t row, const DataType& type) {
  if (!type.is_list() || array.IsNull(row)) return ScalarAt<Parameter>(array, row, type);
  const auto& lists = As<arrow::ListArray>(array);
  ParameterList list;
  for (std::int64_t i = lists.value_offset(row); i < lists.value_offset(row + 1); ++i) {
    list.items.push_back(ScalarAt<ListItem>(*lists.values(), i, type.children[0].type));
  }
  return list;
}

// A type that ScalarAt reads, and that holds the values of `given`.
DataType WidestOfItsKind(const std::shared_ptr<arrow::DataType>& given) {
  DataType type = PaimonType(given);
  if (!type.is_scalar()) {
    throw BadValue("a parameter is a value or a list of values, not {}", type.ToString());
  }
  if (IsInteger(type.kind)) type.kind = TypeKind::kBigInt;
  if (type.is_floating()) type.kind = TypeKind::kDouble;
  return type;
}

bool IsListText(const Parameter& value) {
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr && Trim(*text).starts_with('[');
}

class ParameterReader {
 public:
  ParameterReader(const Input& input, std::size_t position, Context& context)
      : input_(input), position_(position), context_(context) {
    const auto type = StoredType(input.columns[position]->type());
    has_lists_ = IsListType(*type);
    scalar_type_ = has_lists_ ? type->field(0)->type() : type;
  }

  Parameters InOwnType() const {
    const DataType type = WidestOfItsKind(scalar_type_);
    return Read(has_lists_ ? ArrayOf(type) : type);
  }

  // Text has no type of its own, so it gets one that the `?` takes.
  Parameters InTypeTakenBy(const ParameterColumn& column) const {
    const bool looks_like_lists =
        has_lists_ || (IsStringType(*scalar_type_) && std::ranges::any_of(Texts(), IsListText));
    if (looks_like_lists && column.takes(ParameterList())) {
      return Read(ArrayOf(TypeTaken<ListItem>(
          [&](const ListItem& item) { return column.takes(ParameterList{{item}}); })));
    }
    const DataType type = TypeTaken<Parameter>(column.takes);
    return type.kind == TypeKind::kDouble ? ExactNumbers() : Read(type);
  }

 private:
  template <typename Value>
  DataType TypeTaken(const std::function<bool(const Value&)>& takes) const {
    // Dates and floats take some text too, but not this.
    if (takes(std::string("a"))) return {.kind = TypeKind::kString};
    if (takes(std::int64_t{1})) {
      const bool whole = scalar_type_->id() == arrow::Type::INT64;
      return {.kind = whole ? TypeKind::kBigInt : TypeKind::kDouble};
    }
    return takes(true) ? DataType{.kind = TypeKind::kBoolean} : WidestOfItsKind(scalar_type_);
  }

  Parameters Texts() const { return Read({.kind = TypeKind::kString}); }

  // With all the digits of those that a double would round.
  Parameters ExactNumbers() const {
    Parameters numbers = Read({.kind = TypeKind::kDouble});
    const Parameters texts = Texts();
    for (std::size_t i = 0; i < std::min(numbers.size(), texts.size()); ++i) {
      const auto* rounded = std::get_if<double>(&numbers[i]);
      const auto* text = std::get_if<std::string>(&texts[i]);
      if (rounded == nullptr || text == nullptr || !std::isfinite(*rounded)) continue;
      for (const char mark : {'.', ','}) {
        const std::optional<Number> number = ReadNumber(Trim(*text), mark);
        if (!number || ToDouble(number->text) != *rounded) continue;
        numbers[i] = Decimal{number->text};
        break;
      }
    }
    return numbers;
  }

  Parameters Read(const DataType& type) const {
    const Field field{.name = input_.columns[position_]->name(), .type = type};
    Targets targets(input_.columns.size());
    targets[position_] = &field;
    Parameters values;
    InputRows rows(input_, targets);
    while (const auto batch = rows.Next()) {
      context_.CheckCancelled();
      try {
        const ArrayPtr column = ConvertValues(batch->column(static_cast<int>(position_)), type);
        for (std::int64_t i = 0; i < column->length(); ++i) {
          values.push_back(ValueAt(*column, i, type));
        }
      } catch (const BadValue& bad) {
        throw rows.Locate(field.name, bad);
      }
    }
    return values;
  }

  const Input& input_;
  std::size_t position_;
  Context& context_;
  bool has_lists_ = false;
  std::shared_ptr<arrow::DataType> scalar_type_;  // That of the values, or of the lists' items.
};

}  // namespace

std::vector<Parameter> ReadParameters(const Input& input, std::size_t position,
                                      const ParameterColumn& column, Context& context) try {
  const ParameterReader reader(input, position, context);
  return input.is_text && column.takes ? reader.InTypeTakenBy(column) : reader.InOwnType();
} catch (const BadValue& bad) {
  throw InvalidArgument("{}, column \"{}\": {}", input.name, column.name, bad.what());
}

}  // namespace lakesift::ingest
