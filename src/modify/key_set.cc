#include "modify/key_set.h"

#include <arrow/array.h>
#include <arrow/chunked_array.h>
#include <arrow/record_batch.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/byte_writer.h"
#include "base/errors.h"
#include "filter/allow_list.h"
#include "table/arrays.h"
#include "table/cast.h"
#include "table/column_reader.h"
#include "types/arrow_types.h"

namespace lakesift {
namespace {

// Up to so many keys are looked up as an IN list, which indexes and statistics can answer. More are
// quicker to find by reading the rows between the least and the greatest.
constexpr std::size_t kMostListedKeys = 1 << 16;
// The keys of about this many of the table's rows are compared at a time.
constexpr std::int64_t kRowsPerStep = 1 << 18;

void AppendKeyPart(std::string& key, const Value& value) {
  key += static_cast<char>(value.index());
  if (const auto* number = std::get_if<Int128>(&value)) {
    AppendLe(key, static_cast<std::uint64_t>(*number));
    const auto narrow = static_cast<std::int64_t>(*number);
    // Most keys then fit a string's own buffer.
    key += static_cast<char>(narrow != *number);
    if (narrow != *number) AppendLe(key, static_cast<std::uint64_t>(*number >> 64));
  } else if (const auto* real = std::get_if<double>(&value)) {
    AppendLe(key, std::isnan(*real) ? std::numeric_limits<double>::quiet_NaN() : *real + 0.0);
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    AppendLe(key, static_cast<std::uint32_t>(text->size()));
    key += *text;
  }
}

Predicate TestOf(const Field& field, std::vector<ValueRange> ranges) {
  return {.kind = Predicate::Kind::kTest,
          .test = std::make_shared<const ColumnTest>(field, ValueSet{std::move(ranges)})};
}

std::vector<ValueRange> PointsOf(std::vector<Value> values) {
  std::ranges::sort(values, [](const Value& a, const Value& b) { return Compare(a, b) < 0; });
  std::vector<ValueRange> points;
  for (const Value& value : values) {
    if (points.empty() || Compare(points.back().low, value) != 0) points.push_back({value, value});
  }
  return points;
}

}  // namespace

KeySet::KeySet(std::vector<Field> fields) : fields_(std::move(fields)), probes_(fields_.size()) {}

void KeySet::Add(const arrow::RecordBatch& batch) {
  arrow::ArrayVector columns;
  for (const Field& field : fields_) {
    // A copy, since the column may share its memory with all the others.
    const ArraySlice all{batch.GetColumnByName(field.name)->data().get(), 0, batch.num_rows()};
    columns.push_back(Gather(ToArrowType(field.type), {&all, 1}).front());
  }
  AddColumns(std::move(columns));
}

void KeySet::AddColumns(arrow::ArrayVector columns) {
  std::vector<Value> values(fields_.size());
  for (std::int64_t row = 0; row < columns[0]->length(); ++row, ++row_count_) {
    std::string key;
    for (std::size_t i = 0; i < fields_.size(); ++i)
      AppendKeyPart(key, values[i] = ValueAt(*columns[i], row, fields_[i].type));
    const auto [first, is_new] = first_rows_.try_emplace(std::move(key), row_count_);
    if (!is_new && !first_repeat_) {
      std::vector<std::string> parts;
      for (std::size_t i = 0; i < fields_.size(); ++i)
        parts.push_back(fields_[i].name + " = " + ToSqlLiteral(values[i], fields_[i].type));
      first_repeat_ = fmt::format("rows {} and {} have the same key, {}", first->second + 1,
                                  row_count_ + 1, fmt::join(parts, " and "));
    }
    for (std::size_t i = 0; is_new && i < fields_.size(); ++i) {
      Probe& probe = probes_[i];
      if (IsNull(probe.least) || Compare(values[i], probe.least) < 0) probe.least = values[i];
      if (Compare(values[i], probe.greatest) > 0) probe.greatest = values[i];
      if (first_rows_.size() <= kMostListedKeys) {
        probe.values.push_back(values[i]);
      } else {
        probe.values = {};
      }
    }
  }
  added_.push_back(std::move(columns));
}

void KeySet::Adapt(const Schema& schema) {
  std::vector<Field> now;
  for (const Field& field : fields_) {
    if (schema.FindById(field.id) == nullptr)
      throw Conflict("the key column \"{}\" was dropped meanwhile", field.name);
    now.push_back(*schema.FindById(field.id));
  }
  const auto same_type = [](const Field& a, const Field& b) { return a.type.SameValues(b.type); };
  if (std::ranges::equal(now, fields_, same_type)) {
    fields_ = std::move(now);
    return;
  }
  KeySet adapted(now);
  for (arrow::ArrayVector columns : added_) {
    for (std::size_t i = 0; i < columns.size(); ++i)
      columns[i] = CastArray(columns[i], fields_[i].type, now[i].type, "the key " + now[i].name);
    adapted.AddColumns(std::move(columns));
  }
  *this = std::move(adapted);
}

RowSet KeySet::Find(const TableSnapshot& snapshot, const RowSet& within, Context& context) const {
  if (first_rows_.empty() || within.empty()) return {};
  const bool is_listed = first_rows_.size() <= kMostListedKeys;
  Predicate all;
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    const Probe& probe = probes_[i];
    all.children.push_back(
        TestOf(fields_[i], is_listed ? PointsOf(probe.values)
                                     : std::vector<ValueRange>{{probe.least, probe.greatest}}));
  }
  RowSet candidates = EvaluateFilter(snapshot, fields_.size() == 1 ? all.children[0] : all, within,
                                     ScalarIndexUse::kWhenCheaper, context);
  if (is_listed && fields_.size() == 1) return candidates;

  RowSet found;
  std::vector<RowId> rows;
  const auto compare = [&] {
    const std::vector<std::int64_t> matches = Match(snapshot, rows, context);
    std::vector<RowId> matched;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (matches[i] != kAbsent) matched.push_back(rows[i]);
    }
    found.Add(matched);
    rows.clear();
  };
  for (const FileGroup& group : snapshot.GroupsIn(candidates.Bounds())) {
    for (RowId first = group.rows.begin; first < group.rows.end; first = first + kRowsPerStep) {
      std::ranges::copy(candidates.Ids(group.rows.Intersect({first, first + kRowsPerStep})),
                        std::back_inserter(rows));
      if (std::ssize(rows) >= kRowsPerStep) compare();
    }
  }
  compare();
  return found;
}

std::vector<std::int64_t> KeySet::Match(const TableSnapshot& snapshot, std::span<const RowId> rows,
                                        Context& context) const {
  if (rows.empty()) return {};
  context.CheckCancelled();
  std::vector<std::string> keys(rows.size());
  for (const Field& field : fields_) {
    auto key = keys.begin();
    const auto column = TakeRows(snapshot, field, rows, context);
    for (const auto& chunk : column->chunks()) {
      for (std::int64_t row = 0; row < chunk->length(); ++row)
        AppendKeyPart(*key++, ValueAt(*chunk, row, field.type));
    }
  }
  std::vector<std::int64_t> matches;
  matches.reserve(keys.size());
  for (const std::string& key : keys) {
    const auto found = first_rows_.find(key);
    matches.push_back(found != first_rows_.end() ? found->second : kAbsent);
  }
  return matches;
}

}  // namespace lakesift
