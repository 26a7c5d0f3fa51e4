#include "value_text.h"

#include <arrow/array.h>
#include <arrow/scalar.h>
#include <arrow/util/decimal.h>
#include <fmt/format.h>

#include <cmath>

#include "lakesift/printable.h"
#include "terminal.h"

namespace lakesift::cli {
namespace {

template <typename Array>
const Array& As(const arrow::Array& array) {
  return static_cast<const Array&>(array);
}

template <typename Float>
std::string FloatText(Float value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  std::string text = fmt::format("{}", value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

// Arrow would write small values with an exponent.
std::string DecimalText(const arrow::Decimal128Array& array, std::int64_t row) {
  const arrow::Decimal128 value(array.GetValue(row));
  const auto scale =
      static_cast<std::size_t>(static_cast<const arrow::Decimal128Type&>(*array.type()).scale());
  std::string digits = fmt::format(
      "{:0>{}}", arrow::Decimal128(arrow::Decimal128::Abs(value)).ToIntegerString(), scale + 1);
  if (scale > 0) digits.insert(digits.size() - scale, ".");
  return value.IsNegative() ? "-" + digits : digits;
}

std::string HexText(std::string_view bytes) {
  std::string text = "0x";
  for (const char byte : bytes) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

// Appends item(first) to item(end - 1) between the two brackets.
template <typename Item>
void AppendItems(std::string& out, std::string_view brackets, std::int64_t first, std::int64_t end,
                 const Item& item) {
  out += brackets.front();
  for (std::int64_t i = first; i < end; ++i) {
    if (i > first) out += ',';
    item(i);
  }
  out += brackets.back();
}

void AppendMember(std::string& out, std::string_view key, const arrow::Array& values,
                  std::int64_t row) {
  AppendJsonString(out, key);
  out += ':';
  AppendJson(out, values, row);
}

void AppendNested(std::string& out, const arrow::Array& array, std::int64_t row) {
  if (array.type_id() == arrow::Type::STRUCT) {
    const auto& record = As<arrow::StructArray>(array);
    AppendItems(out, "{}", 0, record.num_fields(), [&](std::int64_t i) {
      const int field = static_cast<int>(i);
      AppendMember(out, record.type()->field(field)->name(), *record.field(field), row);
    });
    return;
  }
  const auto& list = As<arrow::ListArray>(array);
  const std::int64_t first = list.value_offset(row);
  const std::int64_t end = first + list.value_length(row);
  if (array.type_id() == arrow::Type::MAP) {
    const auto& map = As<arrow::MapArray>(array);
    AppendItems(out, "{}", first, end, [&](std::int64_t i) {
      AppendMember(out, ValueText(*map.keys(), i), *map.items(), i);
    });
  } else {
    AppendItems(out, "[]", first, end, [&](std::int64_t i) { AppendJson(out, *list.values(), i); });
  }
}

bool IsNested(arrow::Type::type type) {
  return type == arrow::Type::LIST || type == arrow::Type::MAP || type == arrow::Type::STRUCT;
}

}  // namespace

std::string ValueText(const arrow::Array& array, std::int64_t row) {
  if (IsNested(array.type_id())) {
    std::string json;
    AppendNested(json, array, row);
    return json;
  }
  switch (array.type_id()) {
    case arrow::Type::INT32:
      return std::to_string(As<arrow::Int32Array>(array).Value(row));
    case arrow::Type::INT64:
      return std::to_string(As<arrow::Int64Array>(array).Value(row));
    case arrow::Type::FLOAT:
      return FloatText(As<arrow::FloatArray>(array).Value(row));
    case arrow::Type::DOUBLE:
      return FloatText(As<arrow::DoubleArray>(array).Value(row));
    case arrow::Type::DECIMAL128:
      return DecimalText(As<arrow::Decimal128Array>(array), row);
    case arrow::Type::STRING:
      return As<arrow::StringArray>(array).GetString(row);
    case arrow::Type::BINARY:
      return HexText(As<arrow::BinaryArray>(array).GetView(row));
    case arrow::Type::LARGE_BINARY:
      return HexText(As<arrow::LargeBinaryArray>(array).GetView(row));
    default:
      return array.GetScalar(row).ValueOrDie()->ToString();
  }
}

void AppendJson(std::string& out, const arrow::Array& array, std::int64_t row) {
  if (array.IsNull(row)) {
    out += "null";
    return;
  }
  const arrow::Type::type type = array.type_id();
  const std::string text = ValueText(array, row);
  const bool is_number = (arrow::is_numeric(type) || arrow::is_decimal(type)) && text != "NaN" &&
                         !text.ends_with("Infinity");
  if (is_number || IsNested(type) || type == arrow::Type::BOOL) {
    out += text;
  } else {
    AppendJsonString(out, text);
  }
}

void AppendJsonString(std::string& out, std::string_view text) {
  std::string quoted = "\"";
  while (!text.empty()) {
    const Character character = TakeCharacter(text);
    if (character.code_point == '"' || character.code_point == '\\') quoted += '\\';
    quoted += character.code_point < 0 ? "\\ufffd" : character.bytes;
  }
  out += EscapeControls(quoted);  // Its escapes are JSON's.
  out += '"';
}

}  // namespace lakesift::cli
