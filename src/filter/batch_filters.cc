#include "filter/batch_filters.h"

#include <algorithm>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>

#include "base/byte_writer.h"
#include "expr/value_set.h"
#include "types/nested_columns.h"

namespace lakesift {
namespace {

// A longer list of values is tested by itself, which is quicker than uniting so many sets.
constexpr std::size_t kMostListedValues = 256;
// More rows are taken out of the allow-list, since each one skipped lengthens the collector.
constexpr std::int64_t kMostSkippedRows = 64;

// All of a set's values, if they are few.
std::optional<std::vector<Value>> ListValues(const ValueSet& set, const DataType& type) {
  const std::int64_t step = StepOf(type);
  std::vector<Value> values;
  for (const ValueRange& range : set.ranges) {
    if (IsNull(range.low) || IsNull(range.high) || (step == 0 && !IsPoint(range)))
      return std::nullopt;
    values.push_back(range.low);
    while (values.size() <= kMostListedValues && IsBelow(values.back(), range.high))
      values.emplace_back(std::get<Int128>(values.back()) + step);
    if (values.size() > kMostListedValues) return std::nullopt;
  }
  if (set.includes_null) values.emplace_back();
  return values;
}

// What an equality, an inequality or a short list says. Nothing for any other conjunct.
std::optional<ValueChoice> ChoiceOf(const Predicate& conjunct) {
  const auto* set = conjunct.test ? std::get_if<ValueSet>(&conjunct.test->test) : nullptr;
  if (set == nullptr || !conjunct.test->field.type.is_scalar() ||
      set->ranges.size() > kMostListedValues) {
    return std::nullopt;
  }
  const DataType& type = conjunct.test->field.type;
  // Row ids that are allowed need no lookup.
  if (auto values = ListValues(*set, type); values && conjunct.test->field.id != kRowIdFieldId)
    return ValueChoice{*std::move(values)};
  if (auto values = ListValues(Complement(*set, type), type))
    return ValueChoice{*std::move(values), /*negated=*/true};
  return std::nullopt;
}

// Appends bytes that are equal only for conjuncts which pass the same rows. One that is not a list
// of values or ranges is known only by the predicate that it is part of.
void AppendConjunctKey(const Predicate& conjunct, const Predicate* whole, std::string& key) {
  const auto* set = conjunct.test ? std::get_if<ValueSet>(&conjunct.test->test) : nullptr;
  const auto* contains = conjunct.test ? std::get_if<ContainsTest>(&conjunct.test->test) : nullptr;
  if (set == nullptr && contains == nullptr) {
    key += 'c';
    AppendLe(key, whole);
    return;
  }
  key += set != nullptr ? 's' : 'e';
  AppendLe(key, conjunct.test->field.parents.size());
  for (const int id : IdPath(conjunct.test->field)) AppendLe(key, id);
  AppendLe(key, set != nullptr ? set->includes_null : contains->negated);
  AppendLe(key, set != nullptr ? set->ranges.size() : contains->elements.size());
  if (contains != nullptr) {
    for (const Value& element : contains->elements) AppendKey(element, key);
    return;
  }
  for (const ValueRange& range : set->ranges) {
    AppendKey(range.low, key);
    AppendKey(range.high, key);
    AppendLe(key, range.includes_low);
    AppendLe(key, range.includes_high);
  }
}

// The values that the batch's queries name in one column.
struct ColumnValues {
  std::uint32_t NumberOf(const Value& value) {
    const auto [entry, is_new] = numbers.try_emplace(value, values.size());
    if (is_new) values.push_back(value);
    return entry->second;
  }

  const Field* field = nullptr;
  std::vector<Value> values;
  std::unordered_map<Value, std::uint32_t, ValueHash, ValueEqual> numbers;
};

// A ValueChoice, by the numbers of its column and values.
struct Lookup {
  std::size_t column = 0;
  std::vector<std::uint32_t> values;
  bool negated = false;
};

// One filter's conjuncts.
struct SortedConjuncts {
  std::vector<Lookup> lookups;
  std::vector<Predicate> tests;
  std::string tests_key;
};

class ConjunctSorter {
 public:
  // Without `looks_up`, every conjunct is a test.
  ConjunctSorter(const Field* group_field, bool looks_up)
      : group_field_(group_field), looks_up_(looks_up) {}

  SortedConjuncts Sort(const QueryFilter& filter) {
    SortedConjuncts sorted;
    const auto add_test = [&](const Predicate& conjunct, const Predicate* whole) {
      sorted.tests.push_back(conjunct);
      AppendConjunctKey(conjunct, whole, sorted.tests_key);
    };
    const auto add = [&](const Predicate& whole) {
      for (const Predicate& conjunct : ConjunctsOf(whole)) {
        if (const auto choice = looks_up_ ? ChoiceOf(conjunct) : std::nullopt) {
          sorted.lookups.push_back(LookupOf(conjunct.test->field, *choice));
        } else {
          add_test(conjunct, &whole);
        }
      }
    };
    if (filter.condition != nullptr) {
      add(filter.condition->comparisons);
      add(*filter.condition->others);
    }
    if (filter.groups == nullptr) return sorted;
    if (looks_up_ && filter.groups->values.size() <= kMostListedValues) {
      sorted.lookups.push_back(LookupOf(*group_field_, *filter.groups));
    } else {
      add_test(PredicateFor(*group_field_, *filter.groups), nullptr);
    }
    return sorted;
  }

  std::span<const ColumnValues> columns() const { return columns_; }

 private:
  Lookup LookupOf(const Field& field, const ValueChoice& choice) {
    auto column = std::ranges::find_if(
        columns_, [&](const ColumnValues& known) { return IsSameColumn(*known.field, field); });
    if (column == columns_.end()) column = columns_.insert(column, {&field});
    Lookup lookup{static_cast<std::size_t>(column - columns_.begin()), {}, choice.negated};
    for (const Value& value : choice.values) lookup.values.push_back(column->NumberOf(value));
    return lookup;
  }

  const Field* group_field_;
  bool looks_up_;
  std::vector<ColumnValues> columns_;
};

// Turns a query's lookups into sets of its cohort, and into rows that it skips.
void ResolveLookups(const SortedConjuncts& conjuncts,
                    std::span<const std::vector<RowSet>> rows_by_value,
                    BatchFilters::Cohort& cohort, std::vector<RowId>& skipped) {
  for (const Lookup& lookup : conjuncts.lookups) {
    if (!lookup.negated) cohort.required.emplace_back();
    for (const std::uint32_t value : lookup.values) {
      const RowSet& rows = rows_by_value[lookup.column][value];
      if (rows.empty()) continue;
      if (!lookup.negated) {
        cohort.required.back().push_back(&rows);
      } else if (std::ssize(skipped) + rows.size() <= kMostSkippedRows) {
        for (const RowId row : rows.Ids(rows.Bounds())) skipped.push_back(row);
      } else {
        cohort.refused.push_back(&rows);
      }
    }
  }
  std::ranges::sort(skipped);
}

std::string KeyOf(const BatchFilters::Cohort& cohort, const std::string& tests_key) {
  std::string key;
  const auto append = [&](std::span<const RowSet* const> sets) {
    AppendLe(key, sets.size());
    for (const RowSet* rows : sets) AppendLe(key, rows);
  };
  AppendLe(key, cohort.required.size());
  std::ranges::for_each(cohort.required, append);
  append(cohort.refused);
  return key + tests_key;
}

RowSet Union(std::span<const RowSet* const> sets) {
  RowSet all;
  for (const RowSet* rows : sets) all |= *rows;
  return all;
}

}  // namespace

BatchFilters::BatchFilters(const TableSnapshot& snapshot, std::span<const QueryFilter> filters,
                           const Field* group_field, const RowSet& shared,
                           const Predicate& shared_expressions, ScalarIndexUse index_use,
                           Context& context, FilterReport* lookups_report)
    : snapshot_(snapshot),
      shared_(shared),
      index_use_(index_use),
      context_(context),
      skipped_(filters.size()) {
  // Telling a lookup's rows apart means reading their values, which one filter has no need of.
  const bool differ = std::ranges::any_of(filters, [&](const QueryFilter& filter) {
    return filter.condition != filters[0].condition || filter.groups != filters[0].groups;
  });
  ConjunctSorter sorter(group_field, /*looks_up=*/differ);
  std::vector<SortedConjuncts> conjuncts;
  conjuncts.reserve(filters.size());
  for (const QueryFilter& filter : differ ? filters : filters.first(filters.empty() ? 0 : 1)) {
    context.CheckCancelled();
    conjuncts.push_back(sorter.Sort(filter));
  }

  for (const ColumnValues& column : sorter.columns()) {
    FilterReport report;
    rows_by_value_.push_back(RowsByValue(snapshot, *column.field, column.values, shared, index_use,
                                         context, lookups_report != nullptr ? &report : nullptr));
    if (lookups_report != nullptr) MergeFilterReport(report, *lookups_report);
  }

  std::unordered_map<std::string, std::size_t> numbers;
  for (std::size_t q = 0; q < filters.size(); ++q) {
    const SortedConjuncts& own = conjuncts[differ ? q : 0];
    Cohort cohort;
    skipped_[q].assign(filters[q].excluded.begin(), filters[q].excluded.end());
    ResolveLookups(own, rows_by_value_, cohort, skipped_[q]);
    const auto [number, is_new] = numbers.try_emplace(KeyOf(cohort, own.tests_key), numbers.size());
    if (is_new) cohorts_.emplace_back(std::move(cohort)).tests = own.tests;
    cohorts_[number->second].queries.push_back(q);
  }

  const auto expressions = ConjunctsOf(shared_expressions);
  if (expressions.empty()) return;
  if (cohorts_.size() == 1) {
    cohorts_[0].tests.insert(cohorts_[0].tests.begin(), expressions.begin(), expressions.end());
    return;
  }
  RowSet candidates;
  for (const Cohort& cohort : cohorts_) candidates |= RowsByLookups(cohort);
  context.counters.filter_evaluations += 1;
  passing_expressions_ =
      EvaluateFilter(snapshot, shared_expressions, candidates, index_use, context);
  for (Cohort& cohort : cohorts_) cohort.required.push_back({&passing_expressions_});
}

RowSet BatchFilters::RowsByLookups(const Cohort& cohort) const {
  RowSet rows = cohort.required.empty() ? shared_ : Union(cohort.required[0]);
  for (std::size_t i = 1; i < cohort.required.size(); ++i) rows &= Union(cohort.required[i]);
  for (const RowSet* refused : cohort.refused) rows -= *refused;
  // An expression may fail on the very rows that an inequality is there to keep from it.
  std::vector<RowId> skipped_by_all = skipped_[cohort.queries.front()];
  for (const std::size_t q : cohort.queries) {
    std::erase_if(skipped_by_all,
                  [&](RowId row) { return !std::ranges::binary_search(skipped_[q], row); });
  }
  RowSet skipped;
  skipped.Add(skipped_by_all);
  return std::move(rows) - skipped;
}

RowSet BatchFilters::AllowedRows(const Cohort& cohort, FilterReport* report) const {
  RowSet rows = RowsByLookups(cohort);
  if (cohort.tests.empty()) return rows;
  context_.counters.filter_evaluations += 1;
  return EvaluateFilter(snapshot_, AllOf(cohort.tests), rows, index_use_, context_, report);
}

}  // namespace lakesift
