#include "types/type_name.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "base/text.h"

namespace lakesift {
namespace {

constexpr std::string_view kNotNull = " not null";

struct TypeName {
  std::string_view name;
  TypeKind kind;
  int default_size = 0;  // Its precision or length when none is given.
  bool fixed_length = false;
};

constexpr TypeName kTypeNames[] = {
    {"boolean", TypeKind::kBoolean},
    {"tinyint", TypeKind::kTinyInt},
    {"smallint", TypeKind::kSmallInt},
    {"int", TypeKind::kInt},
    {"integer", TypeKind::kInt},
    {"bigint", TypeKind::kBigInt},
    {"float", TypeKind::kFloat},
    {"double", TypeKind::kDouble},
    {"decimal", TypeKind::kDecimal, 10},
    {"dec", TypeKind::kDecimal, 10},
    {"numeric", TypeKind::kDecimal, 10},
    {"string", TypeKind::kString},
    {"varchar", TypeKind::kString, 1},
    {"char", TypeKind::kString, 1, true},
    {"bytes", TypeKind::kBinary},
    {"varbinary", TypeKind::kBinary, 1},
    {"binary", TypeKind::kBinary, 1, true},
    {"date", TypeKind::kDate},
    {"time", TypeKind::kTime},
    {"timestamp", TypeKind::kTimestamp, 6},
    {"timestamp_ltz", TypeKind::kZonedTimestamp, 6},
    {"array", TypeKind::kArray},
    {"vector", TypeKind::kVector},
    {"map", TypeKind::kMap},
    {"multiset", TypeKind::kMultiset},
    {"row", TypeKind::kRow},
    {"blob", TypeKind::kBlob},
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

}  // namespace

std::optional<DataType> ParseTypeName(std::string_view spelling) {
  DataType type;
  std::string text = AsciiLower(Trim(spelling));
  if (text.ends_with(kNotNull)) {
    type.nullable = false;
    text.resize(text.size() - kNotNull.size());
  }
  const std::string word = text.substr(0, text.find_first_of(" (<"));
  const auto* known = std::ranges::find(kTypeNames, word, &TypeName::name);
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
    type.precision = argument(0, known->default_size, 38);
    type.scale = argument(1, 0, type.precision);
    valid = valid && type.precision > 0;
  } else if (type.kind == TypeKind::kString || type.kind == TypeKind::kBinary) {
    const int length = argument(0, known->default_size, INT32_MAX);
    type.length = length == INT32_MAX ? 0 : length;
    type.fixed_length = known->fixed_length;
  } else if (type.kind >= TypeKind::kTime) {
    type.precision = argument(0, known->default_size, 9);
  }
  return valid ? std::optional(type) : std::nullopt;
}

}  // namespace lakesift
