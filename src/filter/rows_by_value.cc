#include "filter/rows_by_value.h"

#include <arrow/array.h>
#include <arrow/chunked_array.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "base/byte_writer.h"
#include "base/errors.h"
#include "expr/value_set.h"
#include "io/thread_pool.h"
#include "table/column_reader.h"
#include "types/arrow_types.h"

namespace lakesift {
namespace {

using ValueNumbers = std::unordered_map<Value, std::uint32_t, ValueHash, ValueEqual>;

// Adds each of `rows`, which ascend, to the set of its value.
void AddByValue(const TableSnapshot& snapshot, const Field& field, std::span<const RowId> rows,
                const ValueNumbers& numbers, std::span<RowSet> sets, Context& context) {
  constexpr std::size_t kSliceRows = 1 << 14;  // What one thread reads at a time.
  std::vector<std::uint32_t> number_of_row(rows.size());
  ParallelFor((rows.size() + kSliceRows - 1) / kSliceRows, [&](std::size_t slice) {
    context.CheckCancelled();
    std::size_t at = slice * kSliceRows;
    const auto values = TakeRows(snapshot, field,
                                 rows.subspan(at, std::min(kSliceRows, rows.size() - at)), context);
    for (const auto& chunk : values->chunks()) {
      for (std::int64_t i = 0; i < chunk->length(); ++i, ++at) {
        const auto found = numbers.find(ValueAt(*chunk, i, field.type));
        if (found == numbers.end()) {
          throw Corrupt("an index or the statistics of column \"{}\" are wrong about row {}",
                        field.name, rows[at].value);
        }
        number_of_row[at] = found->second;
      }
    }
  });
  std::vector<std::vector<RowId>> lists(sets.size());
  for (std::size_t i = 0; i < rows.size(); ++i) lists[number_of_row[i]].push_back(rows[i]);
  constexpr std::size_t kSetsPerStep = 64;
  ParallelForEach(sets.size(), kSetsPerStep, [&](std::size_t i) { sets[i].Add(lists[i]); });
}

}  // namespace

void AppendKey(const Value& value, std::string& key) {
  key += static_cast<char>(value.index());
  if (const auto* integer = std::get_if<Int128>(&value)) AppendLe(key, *integer);
  // Adding zero turns -0.0 into 0.0.
  if (const auto* number = std::get_if<double>(&value))
    AppendLe(key, std::isnan(*number) ? double{NAN} : *number + 0.0);
  if (const auto* text = std::get_if<std::string>(&value)) {
    AppendLe(key, text->size());
    key += *text;
  }
}

std::size_t ValueHash::operator()(const Value& value) const {
  if (const auto* integer = std::get_if<Int128>(&value))
    return static_cast<std::size_t>(*integer ^ *integer >> 64);
  if (const auto* text = std::get_if<std::string>(&value)) return std::hash<std::string>()(*text);
  const auto* number = std::get_if<double>(&value);
  return number == nullptr || std::isnan(*number) ? 0 : std::hash<double>()(*number);
}

Predicate PredicateFor(const Field& field, const ValueChoice& choice) {
  ValueSet set;
  for (const Value& value : choice.values) {
    if (IsNull(value)) {
      set.includes_null = true;
    } else {
      set.ranges.push_back(PointRange(value));
    }
  }
  Normalize(set, field.type);
  if (choice.negated) set = Complement(std::move(set), field.type);
  return {.kind = Predicate::Kind::kTest,
          .test = std::make_shared<const ColumnTest>(field, std::move(set))};
}

std::vector<RowSet> RowsByValue(const TableSnapshot& snapshot, const Field& field,
                                std::span<const Value> values, const RowSet& within,
                                ScalarIndexUse index_use, Context& context, FilterReport* report) {
  context.counters.filter_evaluations += 1;
  RowSet left = EvaluateFilter(snapshot, PredicateFor(field, {{values.begin(), values.end()}}),
                               within, index_use, context, report);
  ValueNumbers numbers(values.size());
  for (const Value& value : values) numbers.emplace(value, numbers.size());

  constexpr std::int64_t kMostRowsAtOnce = 1 << 22;
  std::vector<RowSet> sets(values.size());
  while (!left.empty()) {
    RowRange range = left.Bounds();
    if (left.size() > kMostRowsAtOnce) range.end = range.begin + kMostRowsAtOnce;
    AddByValue(snapshot, field, left.Ids(range), numbers, sets, context);
    left = range == left.Bounds() ? RowSet() : std::move(left) - RowSet(range);
  }
  return sets;
}

}  // namespace lakesift
