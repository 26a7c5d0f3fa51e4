#include "expr/keywords.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/ascii.h"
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
    {"array_length", Kind::kArrayLength, 1, 1},
    {"cardinality", Kind::kArrayLength, 1, 1},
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
  std::array<std::string_view, 2> abbreviations;
};

// The abbreviations are those that DataFusion and DuckDB share.
constexpr UnitName kUnits[] = {
    {"year", {.months = 12}, {"y", "yr"}},
    {"month", {.months = 1}, {"mon"}},
    {"week", {.nanos = 7 * kNanosPerDay}, {"w"}},
    {"day", {.nanos = kNanosPerDay}, {"d"}},
    {"hour", {.nanos = 3'600 * kNanosPerSecond}, {"h", "hr"}},
    {"minute", {.nanos = 60 * kNanosPerSecond}, {"m", "min"}},
    {"second", {.nanos = kNanosPerSecond}, {"s", "sec"}},
    {"millisecond", {.nanos = kNanosPerMilli}, {"ms", "msec"}},
    {"microsecond", {.nanos = 1'000}, {"us", "usec"}},
    {"nanosecond", {.nanos = 1}},
};

// A word of one letter has no plural, or `ms` would be minutes.
bool IsWordOrPlural(std::string_view text, std::string_view word) {
  if (word.size() > 1 && text.size() == word.size() + 1 && ToLower(text.back()) == 's') {
    text.remove_suffix(1);
  }
  return !word.empty() && EqualsIgnoreCase(text, word);
}

template <typename Entry, std::size_t kSize>
const Entry* FindByName(const Entry (&entries)[kSize], std::string_view name) {
  const Entry* found = std::ranges::find_if(
      entries, [&](const Entry& entry) { return EqualsIgnoreCase(entry.name, name); });
  return found == entries + kSize ? nullptr : found;
}

}  // namespace

const FunctionSyntax* FindFunction(std::string_view name) { return FindByName(kFunctions, name); }

std::string_view HintForFunction(std::string_view name) {
  if (IsAnyOf(name, {"any", "all", "some"})) {
    return "write x IN (?) for a list, and array_contains(tags, x) for an array";
  }
  if (EqualsIgnoreCase(name, "interval")) return "for a computed length write n * INTERVAL '1 day'";
  return "the functions are starts_with, ends_with, contains, regexp_like, array_contains, "
         "array_has_any, array_has_all, array_length, lower, upper, length, coalesce, abs and now";
}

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
  const auto is_named = [&](std::string_view word) { return IsWordOrPlural(name, word); };
  for (const UnitName& entry : kUnits) {
    if (is_named(entry.name) || std::ranges::any_of(entry.abbreviations, is_named)) {
      return entry.unit;
    }
  }
  return std::nullopt;
}

}  // namespace lakesift
