#include "expr/keywords.h"

#include <algorithm>
#include <string>

#include "base/text.h"
#include "types/units.h"

namespace lakesift {
namespace {

using Kind = SyntaxNode::Kind;

// DataFusion's names, with its aliases.
constexpr FunctionSyntax kFunctions[] = {
    {"starts_with", Kind::kStartsWith, 2, 2},
    {"ends_with", Kind::kEndsWith, 2, 2},
    {"contains", Kind::kContains, 2, 2},
    {"array_contains", Kind::kArrayContains, 2, 2},
    {"array_has", Kind::kArrayContains, 2, 2},
    {"list_contains", Kind::kArrayContains, 2, 2},
    {"list_has", Kind::kArrayContains, 2, 2},
    {"array_has_any", Kind::kArrayHasAny, 2, 2},
    {"list_has_any", Kind::kArrayHasAny, 2, 2},
    {"arrays_overlap", Kind::kArrayHasAny, 2, 2},
    {"array_has_all", Kind::kArrayHasAll, 2, 2},
    {"list_has_all", Kind::kArrayHasAll, 2, 2},
    {"make_array", Kind::kList, 0, kMaxListValues},
    {"lower", Kind::kLower, 1, 1},
    {"upper", Kind::kUpper, 1, 1},
    {"length", Kind::kLength, 1, 1},
    {"char_length", Kind::kLength, 1, 1},
    {"character_length", Kind::kLength, 1, 1},
    {"abs", Kind::kAbs, 1, 1},
    {"coalesce", Kind::kCoalesce, 1, kMaxListValues},
    {"ifnull", Kind::kCoalesce, 2, 2},
    {"nvl", Kind::kCoalesce, 2, 2},
    {"regexp_like", Kind::kRegexpLike, 2, 3},
    {"now", Kind::kNow, 0, 0},
    {"current_timestamp", Kind::kNow, 0, 0},
    {"current_date", Kind::kCurrentDate, 0, 0},
    {"today", Kind::kCurrentDate, 0, 0},
};

struct TypeAlias {
  std::string_view name;
  std::string_view paimon_name;
};

// DataFusion's spellings that Paimon lacks, or reads otherwise.
constexpr TypeAlias kTypeAliases[] = {
    {"bool", "boolean"},
    {"int2", "smallint"},
    {"int4", "int"},
    {"int8", "bigint"},
    {"real", "float"},
    {"float4", "float"},
    {"float8", "double"},
    {"decimal", "decimal(38, 10)"},
    {"numeric", "decimal(38, 10)"},
    {"text", "string"},
    {"bytea", "bytes"},
    {"timestamptz", "timestamp_ltz"},
};

struct UnitName {
  std::string_view name;
  IntervalUnit unit;
};

constexpr UnitName kUnits[] = {
    {"year", {.months = 12}},
    {"month", {.months = 1}},
    {"mon", {.months = 1}},
    {"week", {.nanos = 7 * kNanosPerDay}},
    {"day", {.nanos = kNanosPerDay}},
    {"hour", {.nanos = 3'600 * kNanosPerSecond}},
    {"minute", {.nanos = 60 * kNanosPerSecond}},
    {"min", {.nanos = 60 * kNanosPerSecond}},
    {"second", {.nanos = kNanosPerSecond}},
    {"sec", {.nanos = kNanosPerSecond}},
    {"millisecond", {.nanos = kNanosPerMilli}},
    {"microsecond", {.nanos = 1'000}},
    {"nanosecond", {.nanos = 1}},
};

template <typename Entry, std::size_t kSize>
const Entry* FindByName(const Entry (&entries)[kSize], std::string_view name) {
  const Entry* found = std::ranges::find_if(
      entries, [&](const Entry& entry) { return EqualsIgnoreCase(entry.name, name); });
  return found == entries + kSize ? nullptr : found;
}

}  // namespace

const FunctionSyntax* FindFunction(std::string_view name) { return FindByName(kFunctions, name); }

std::optional<DataType> ParseCastType(std::string_view spelling) {
  const TypeAlias* alias = FindByName(kTypeAliases, spelling);
  std::optional<DataType> type = ParseTypeName(alias != nullptr ? alias->paimon_name : spelling);
  if (!type || !type->is_scalar()) return std::nullopt;
  type->length = 0;
  type->fixed_length = false;
  const bool has_precision = spelling.find('(') != std::string_view::npos;
  if (type->kind == TypeKind::kTime) {
    if (has_precision && type->precision != 3) return std::nullopt;
    type->precision = 3;
  } else if (IsTimestamp(type->kind)) {
    if (type->precision == 0 || type->precision % 3 != 0) return std::nullopt;
    if (!has_precision) type->precision = 0;
    if (AsciiLower(spelling).ends_with("with time zone")) type->kind = TypeKind::kZonedTimestamp;
  }
  return type;
}

std::optional<IntervalUnit> FindIntervalUnit(std::string_view name) {
  if (name.ends_with('s') || name.ends_with('S')) name.remove_suffix(1);
  const UnitName* found = FindByName(kUnits, name);
  return found == nullptr ? std::nullopt : std::optional(found->unit);
}

}  // namespace lakesift
