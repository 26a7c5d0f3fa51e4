// Reads and writes the names of types.
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "base/text.h"
#include "types/schema.h"

namespace lakesift {
namespace {

constexpr std::string_view kNotNull = " not null";

struct TypeName {
  std::string_view name;
  TypeKind kind;
  int default_size = 0;  // Its precision or length when none is given.
  bool fixed_length = false;
};

// The first name of each kind is the one that is written.
constexpr TypeName kTypeNames[] = {
    {"BOOLEAN", TypeKind::kBoolean},
    {"TINYINT", TypeKind::kTinyInt},
    {"SMALLINT", TypeKind::kSmallInt},
    {"INT", TypeKind::kInt},
    {"INTEGER", TypeKind::kInt},
    {"BIGINT", TypeKind::kBigInt},
    {"FLOAT", TypeKind::kFloat},
    {"DOUBLE", TypeKind::kDouble},
    {"DECIMAL", TypeKind::kDecimal, 10},
    {"DEC", TypeKind::kDecimal, 10},
    {"NUMERIC", TypeKind::kDecimal, 10},
    {"STRING", TypeKind::kString},
    {"VARCHAR", TypeKind::kString, 1},
    {"CHAR", TypeKind::kString, 1, true},
    {"BYTES", TypeKind::kBinary},
    {"VARBINARY", TypeKind::kBinary, 1},
    {"BINARY", TypeKind::kBinary, 1, true},
    {"DATE", TypeKind::kDate},
    {"TIME", TypeKind::kTime},
    {"TIMESTAMP", TypeKind::kTimestamp, 6},
    {"TIMESTAMP_LTZ", TypeKind::kZonedTimestamp, 6},
    {"ARRAY", TypeKind::kArray},
    {"VECTOR", TypeKind::kVector},
    {"MAP", TypeKind::kMap},
    {"MULTISET", TypeKind::kMultiset},
    {"ROW", TypeKind::kRow},
    {"BLOB", TypeKind::kBlob},
};

// The numbers between the parentheses of "decimal(5, 2)". One that does not parse is -1.
std::vector<std::int64_t> Arguments(std::string_view text) {
  std::vector<std::int64_t> numbers;
  for (std::size_t at = text.find('('); at != std::string_view::npos && text[at] != ')';) {
    const std::size_t end = text.find_first_of(",)", at + 1);
    numbers.push_back(ParseInt64(Trim(text.substr(at + 1, end - at - 1))).value_or(-1));
    at = end;
  }
  return numbers;
}

std::string SizedName(const DataType& type, const char* unbounded, const char* name) {
  if (type.length == 0) return unbounded;
  return fmt::format("{}{}({})", type.fixed_length ? "" : "VAR", name, type.length);
}

}  // namespace

std::string DataType::ToString() const {
  const auto child = [&](std::size_t i) { return children.at(i).type.ToString(); };
  switch (kind) {
    case TypeKind::kDecimal:
      return fmt::format("DECIMAL({}, {})", precision, scale);
    case TypeKind::kString:
      return SizedName(*this, "STRING", "CHAR");
    case TypeKind::kBinary:
      return SizedName(*this, "BYTES", "BINARY");
    case TypeKind::kTime:
      return fmt::format("TIME({})", precision);
    case TypeKind::kTimestamp:
      return fmt::format("TIMESTAMP({})", precision);
    case TypeKind::kZonedTimestamp:
      return fmt::format("TIMESTAMP({}) WITH LOCAL TIME ZONE", precision);
    case TypeKind::kArray:
      return fmt::format("ARRAY<{}>", child(0));
    case TypeKind::kVector:
      return fmt::format("VECTOR<{}, {}>", child(0), length);
    case TypeKind::kMap:
      return fmt::format("MAP<{}, {}>", child(0), child(1));
    case TypeKind::kMultiset:
      return fmt::format("MULTISET<{}>", child(0));
    case TypeKind::kRow: {
      std::vector<std::string> parts;
      parts.reserve(children.size());
      for (const Field& field : children) parts.push_back(field.name + " " + field.type.ToString());
      return fmt::format("ROW<{}>", fmt::join(parts, ", "));
    }
    case TypeKind::kOther:
      return other_name;
    default:
      return std::string(std::ranges::find(kTypeNames, kind, &TypeName::kind)->name);
  }
}

std::optional<DataType> ParseTypeName(std::string_view spelling) {
  DataType type;
  std::string text = AsciiLower(Trim(spelling));
  if (text.ends_with(kNotNull)) {
    type.nullable = false;
    text.resize(text.size() - kNotNull.size());
  }
  const std::string word = text.substr(0, text.find_first_of(" (<"));
  const auto* known = std::ranges::find_if(
      kTypeNames, [&](const TypeName& t) { return EqualsIgnoreCase(t.name, word); });
  if (known == std::end(kTypeNames)) {
    type.other_name = Trim(spelling).substr(0, text.size());
    return type;
  }
  type.kind = known->kind;
  if (!type.is_scalar()) return type;
  if (type.kind == TypeKind::kTimestamp && text.ends_with("with local time zone")) {
    type.kind = TypeKind::kZonedTimestamp;
  }
  const std::vector<std::int64_t> arguments = Arguments(text);
  bool valid = true;
  const auto argument = [&](std::size_t i, std::int64_t fallback, std::int64_t max) {
    const std::int64_t value = i < arguments.size() ? arguments[i] : fallback;
    valid = valid && value >= 0 && value <= max;
    return static_cast<int>(value);
  };
  if (type.kind == TypeKind::kDecimal) {
    type.precision = argument(0, known->default_size, kMaxDecimalDigits);
    type.scale = argument(1, 0, type.precision);
    valid = valid && type.precision > 0;
  } else if (IsBytes(type)) {
    const int length = argument(0, known->default_size, INT32_MAX);
    type.length = length == INT32_MAX ? 0 : length;
    type.fixed_length = known->fixed_length;
  } else if (type.kind >= TypeKind::kTime) {
    type.precision = argument(0, known->default_size, 9);
  }
  return valid ? std::optional(type) : std::nullopt;
}

}  // namespace lakesift
