#include "expr/functions.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/compute/api_scalar.h>
#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/bits.h"
#include "base/row_set.h"
#include "expr/casts.h"
#include "expr/evaluate.h"
#include "expr/value_set.h"
#include "types/arrow_types.h"

namespace lakesift {
namespace {

using arrow::Datum;
using enum TypeKind;

Expression RequireText(const Expression& value) {
  if (value.type.kind == kString) return value;
  throw ExpressionError(fmt::format("it needs a string, but has {}", value.TypeName()));
}

DataType CommonType(const Expression& a, const Expression& b) {
  if (IsNumber(a.type) && IsNumber(b.type)) return CommonNumber(a.type, b.type);
  if (IsMoment(a) && IsMoment(b)) {
    if (a.type.kind == kDate && b.type.kind == kDate) return a.type;
    return {.kind = std::max(a.type.kind, b.type.kind),
            .precision = std::max(TickDigits(a.type), TickDigits(b.type))};
  }
  if (!a.is_interval && !b.is_interval) {
    if (IsBytes(a.type) && IsBytes(b.type)) return {std::max(a.type.kind, b.type.kind)};
    if (a.type.kind == b.type.kind && a.type.is_scalar()) return a.type;
    if (a.type.is_list() && a.type.SameValues(b.type)) return a.type;
  }
  throw ExpressionError(
      fmt::format("it cannot choose between {} and {}", a.TypeName(), b.TypeName()));
}

const DataType& ElementType(const DataType& type) { return type.children.front().type; }

// Whether the Values of two scalar types can be compared as they are.
bool HaveOneScale(const DataType& a, const DataType& b) {
  if (IsExactNumber(a) && IsExactNumber(b)) return a.scale == b.scale;
  return a.kind == b.kind || (a.is_floating() && b.is_floating()) ||
         (IsTimestamp(a.kind) && IsTimestamp(b.kind));
}

// Empty for a NULL array.
std::optional<std::vector<Value>> ElementsAt(const arrow::ListArray& lists, std::int64_t row,
                                             const DataType& type) {
  if (lists.IsNull(row)) return std::nullopt;
  std::vector<Value> elements;
  elements.reserve(lists.value_length(row));
  for (std::int64_t i = lists.value_offset(row); i < lists.value_offset(row + 1); ++i) {
    elements.push_back(ValueAt(*lists.values(), i, ElementType(type)));
  }
  return elements;
}

// `sorted` ascends. NULL equals nothing.
bool HoldsValues(std::span<const Value> sorted, std::span<const Value> wanted, bool all) {
  const auto holds = [&](const Value& value) {
    return !IsNull(value) && std::ranges::binary_search(sorted, value, IsBelow);
  };
  return all ? std::ranges::all_of(wanted, holds) : std::ranges::any_of(wanted, holds);
}

// `decide(row, elements)` gives the outcome for an array that is not NULL, or nothing for NULL.
template <typename Decide>
Datum DecideArrays(const Datum& arrays, const DataType& type, const Decide& decide) {
  const arrow::ListArray lists(arrays.array());
  arrow::BooleanBuilder outcomes(KernelPool());
  for (std::int64_t row = 0; row < lists.length(); ++row) {
    std::optional<std::vector<Value>> elements = ElementsAt(lists, row, type);
    std::optional<bool> outcome;
    if (elements) outcome = decide(row, *elements);
    CheckArrow(outcome ? outcomes.Append(*outcome) : outcomes.AppendNull());
  }
  return CheckArrow(outcomes.Finish());
}

// Arrow has no kernel for these two.
Datum HoldsArrays(const std::vector<Datum>& in, const DataType& type, const DataType& wanted_type,
                  bool all) {
  const arrow::ListArray wanted(in[1].array());
  return DecideArrays(in[0], type, [&](std::int64_t row, std::vector<Value>& held) {
    SortDistinct(held);
    const auto values = ElementsAt(wanted, row, wanted_type);
    return values ? std::optional(HoldsValues(held, *values, all)) : std::nullopt;
  });
}

Datum HoldsElements(const std::vector<Datum>& in, const DataType& type,
                    const DataType& wanted_type) {
  const ValueReader wanted(in[1], wanted_type);
  return DecideArrays(in[0], type, [&](std::int64_t row, const std::vector<Value>& held) {
    const Value value = wanted[row];
    const auto is_equal = [&](const Value& element) { return Compare(element, value) == 0; };
    if (IsNull(value) && !held.empty()) return std::optional<bool>();
    return std::optional(std::ranges::any_of(held, is_equal));
  });
}

// The value of each map's first key that passes. Arrow's map_lookup takes no floating-point key,
// and only one spelling of a UUID.
Datum TakeValues(const arrow::MapArray& maps, const ColumnTest& is_wanted) {
  const std::int32_t base = maps.value_offset(0);
  const std::int32_t entries = maps.value_offset(maps.length()) - base;
  std::vector<std::uint64_t> wanted(WordsFor(entries));
  Evaluate(is_wanted, *maps.keys()->Slice(base, entries), wanted);
  arrow::Int32Builder positions(KernelPool());
  for (std::int64_t row = 0; row < maps.length(); ++row) {
    std::int32_t entry = maps.value_offset(row);
    const std::int32_t end = maps.IsValid(row) ? maps.value_offset(row + 1) : entry;
    while (entry < end && !TestBit(wanted.data(), entry - base)) ++entry;
    CheckArrow(entry < end ? positions.Append(entry) : positions.AppendNull());
  }
  return RunArrow("take", {maps.items(), CheckArrow(positions.Finish())});
}

}  // namespace

Expression Lower(const Expression& text) {
  return CallArrow({kString}, "utf8_lower", {RequireText(text)});
}

Expression Upper(const Expression& text) {
  return CallArrow({kString}, "utf8_upper", {RequireText(text)});
}

Expression Length(const Expression& value) {
  if (value.type.is_list()) return CallArrow({kInt}, "list_value_length", {value});
  if (value.type.kind == kBinary) return CallArrow({kInt}, "binary_length", {value});
  return CallArrow({kInt}, "utf8_length", {RequireText(value)});
}

Expression RegexpLike(const Expression& text, std::string_view pattern, std::string_view flags) {
  if (flags.find_first_not_of("imsU") != std::string_view::npos) {
    throw ExpressionError("the flags of a regular expression are i, m, s and U");
  }
  const auto options = std::make_shared<arrow::compute::MatchSubstringOptions>(
      flags.empty() ? std::string(pattern) : fmt::format("(?{}){}", flags, pattern));
  const auto match = [&](const Expression& subject) {
    return CallArrow({kBoolean}, "match_substring_regex", {subject}, options);
  };
  // A bad pattern fails here, and not only once a row reaches it.
  match(Constant(std::string(), {kString}));
  return match(RequireText(text));
}

Expression JsonAt(const Expression& json, std::vector<JsonStep> path, bool as_text) {
  return MapRows({kString}, {RequireText(json)},
                 [path = std::move(path), as_text](std::span<const Value> row) {
                   auto found = ExtractJson(std::get<std::string>(row[0]), path, as_text);
                   return found ? Value(*std::move(found)) : Value();
                 });
}

Expression Coalesce(std::vector<Expression> arguments) {
  Expression common = arguments.front();
  bool from_fraction = false;
  std::optional<SourceType> source_type;
  for (const Expression& argument : arguments) {
    if (&argument != &arguments.front()) common.type = CommonType(common, argument);
    from_fraction = from_fraction || argument.from_fraction;
    if (argument.is_constant()) continue;
    const bool agrees = !source_type || *source_type == argument.source_type;
    source_type = agrees ? argument.source_type : SourceType::kNone;
  }
  if (common.type.is_scalar()) {
    for (Expression& argument : arguments) argument = Cast(argument, common.type);
  }
  Expression result = FirstNotNull(std::move(arguments));
  result.from_fraction = from_fraction;
  result.source_type = source_type.value_or(SourceType::kNone);
  return result;
}

Expression RowField(const Expression& row, std::size_t position) {
  return CallArrow(row.type.children[position].type, "struct_field", {row},
                   std::make_shared<arrow::compute::StructFieldOptions>(
                       std::vector<int>{static_cast<int>(position)}));
}

Expression MapValue(const Expression& map, std::span<const Value> keys) {
  ValueSet points;
  for (const Value& key : keys) points.ranges.push_back(PointRange(key));
  return Call(map.type.children[1].type, {map},
              [is_wanted = ColumnTest{map.type.children[0], std::move(points)}](
                  const std::vector<Datum>& in) {
                return TakeValues(arrow::MapArray(in[0].array()), is_wanted);
              });
}

Expression ArrayHolds(const Expression& array, const Expression& wanted, bool all) {
  const DataType& sought = wanted.type.is_list() ? ElementType(wanted.type) : wanted.type;
  if (wanted.is_interval || !HaveOneScale(ElementType(array.type), sought)) {
    throw ExpressionError(
        fmt::format("cannot look for {} in {}", wanted.TypeName(), array.TypeName()));
  }
  return Call({kBoolean}, {array, wanted},
              [all, type = array.type, wanted_type = wanted.type](const std::vector<Datum>& in) {
                return wanted_type.is_list() ? HoldsArrays(in, type, wanted_type, all)
                                             : HoldsElements(in, type, wanted_type);
              });
}

Expression ArrayWithin(const Expression& array, std::vector<Value> values) {
  return Call({kBoolean}, {array},
              [type = array.type, values = std::move(values)](const std::vector<Datum>& in) {
                return DecideArrays(in[0], type,
                                    [&](std::int64_t, std::span<const Value> elements) {
                                      return HoldsValues(values, elements, /*all=*/true);
                                    });
              });
}

}  // namespace lakesift
