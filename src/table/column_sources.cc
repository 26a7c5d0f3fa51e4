#include "table/column_sources.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "format/manifest.h"
#include "table/file_groups.h"
#include "types/nested_columns.h"
#include "types/units.h"

namespace lakesift {
namespace {

bool KeepsItsValues(const DataType& stored, const DataType& current) {
  return stored.SameValues(current) ||
         (IsInteger(stored.kind) && IsInteger(current.kind) && stored.kind <= current.kind);
}

template <typename Range, typename Item>
std::size_t PositionIn(const Range& range, const Item& item) {
  return std::ranges::find(range, item) - range.begin();
}

void ReadBounds(const RowStats& stored, std::size_t position, const DataType& type,
                std::string_view path, ColumnStats& stats) {
  Value min = BinaryRow(stored.min_values, path).Get(position, type);
  Value max = BinaryRow(stored.max_values, path).Get(position, type);
  // pypaimon cuts its bounds down to microseconds.
  if (type.kind >= TypeKind::kTimestamp && type.precision > 6) {
    if (auto* nanos = std::get_if<Int128>(&max); nanos != nullptr && *nanos % 1000 == 0)
      *nanos += 999;
  }
  const auto is_nan = [](const Value& bound) {
    return std::holds_alternative<double>(bound) && std::isnan(std::get<double>(bound));
  };
  if (is_nan(min) || is_nan(max) || (!IsNull(max) && Compare(min, max) > 0)) return;
  stats.min = std::move(min);
  stats.max = std::move(max);
}

// Java's statistics of an ORC file are not always those of the values that are read from it.
void DropUntrueOrcStats(const DataType& type, ColumnStats& stats) {
  constexpr Int128 kStartOf1583 = Int128{-12'212'553'600} * kNanosPerSecond;
  // Without a row index it counts no values.
  if (stats.null_count == stats.row_count) stats.null_count.reset();
  // It takes the bounds of CHARs with their padding.
  if (type.kind == TypeKind::kString && type.fixed_length) stats.min = Value();
  if (!IsTimestamp(type.kind)) return;
  // It converts old bounds from the Julian calendar, but not the values.
  for (Value* bound : {&stats.min, &stats.max}) {
    if (!IsNull(*bound) && std::get<Int128>(*bound) < kStartOf1583) *bound = Value();
  }
}

ColumnStats StatsOf(const DataFile& file, const Field& stored, const DataType& current) {
  ColumnStats stats{.row_count = file.rows.size()};
  // Writers make up the null counts of nested columns.
  if (!current.is_scalar() || !KeepsItsValues(stored.type, current)) return stats;
  const DataFileMeta& meta = file.entry->file;
  const auto& names = meta.value_stats_cols;
  const std::size_t count = names ? names->size() : file.columns->whole.size();
  const std::size_t position =
      names ? PositionIn(*names, stored.name) : PositionIn(file.columns->whole, &stored);
  if (position == count) return stats;
  try {
    if (BinaryRow(meta.value_stats.min_values, file.name).size() != count) return stats;
    ReadBounds(meta.value_stats, position, stored.type, file.name, stats);
  } catch (const Error&) {
    return stats;  // Some writers lay bounds out wrongly, and no answer depends on having them.
  }
  if (meta.value_stats.null_counts.size() == count) {
    const std::optional<std::int64_t> nulls = meta.value_stats.null_counts[position];
    const bool has_value = !IsNull(stats.min) || !IsNull(stats.max);
    if (nulls >= 0 && nulls <= stats.row_count - (has_value ? 1 : 0)) stats.null_count = nulls;
  }
  if (file.format == "orc") DropUntrueOrcStats(stored.type, stats);
  return stats;
}

const Field* FindId(const std::vector<const Field*>& fields, int id) {
  // In a table that was never altered, ids are positions.
  if (id >= 0 && id < std::ssize(fields) && fields[id]->id == id) return fields[id];
  const auto found = std::ranges::find(fields, id, &Field::id);
  return found == fields.end() ? nullptr : *found;
}

// The field, or the outermost ROW around it, as the file stores it. Null if it does not.
const Field* StoredField(const DataFile& file, const Field& field) {
  const int id = field.parents.empty() ? field.id : field.parents.front();
  const Field* stored = FindId(file.columns->whole, id);
  if (stored != nullptr || FindId(file.columns->partial, id) == nullptr) return stored;
  throw Unsupported(
      "column \"{}\" cannot be read: {} updates only some of its fields "
      "(data-evolution.nested-field.enabled)",
      field.name, file.name);
}

ColumnSource AllNull(RowRange rows) {
  return {.rows = rows, .stats = {.null_count = rows.size(), .row_count = rows.size()}};
}

// The source of a nested column, in a file that stores its `outermost` ROW. Manifests have no
// statistics of nested fields. One that was added after the file was written is NULL.
ColumnSource NestedSource(RowRange rows, const DataFile& file, const Field& outermost,
                          const Field& field) {
  ColumnSource source{rows, &file, &outermost, {.row_count = file.rows.size()}};
  for (std::size_t depth = 1; depth <= field.parents.size(); ++depth) {
    const Field& row = *source.stored_field;
    if (row.type.kind != TypeKind::kRow) {
      throw Unsupported(R"({}: column "{}" cannot be read, since "{}" was written as {})",
                        file.file.path(), field.name, row.name, row.type.ToString());
    }
    const int id = depth < field.parents.size() ? field.parents[depth] : field.id;
    const auto child = std::ranges::find(row.type.children, id, &Field::id);
    if (child == row.type.children.end()) return AllNull(rows);
    source.stored_parents.push_back(&row);
    source.stored_field = &*child;
  }
  return source;
}

void SetPartitionValue(const Value& value, ColumnSource& source) {
  const std::int64_t rows = source.stats.row_count;
  source.stats = {value, value, IsNull(value) ? rows : 0, rows, true};
}

void AppendSources(const FileGroup& group, const Field& field, std::vector<ColumnSource>& out) {
  const auto first = std::ssize(out);
  std::vector<RowRange> unfilled = {group.rows};
  for (const auto& file : group.files) {
    if (unfilled.empty()) break;
    const Field* stored = StoredField(*file, field);
    if (stored == nullptr) continue;
    std::vector<RowRange> left;
    for (const RowRange gap : unfilled) {
      const RowRange filled = gap.Intersect(file->rows);
      if (filled.empty()) {
        left.push_back(gap);
        continue;
      }
      out.push_back(field.parents.empty() ? ColumnSource{filled, file.get(), stored,
                                                         StatsOf(*file, *stored, field.type)}
                                          : NestedSource(filled, *file, *stored, field));
      if (gap.begin < filled.begin) left.push_back({gap.begin, filled.begin});
      if (filled.end < gap.end) left.push_back({filled.end, gap.end});
    }
    unfilled = std::move(left);
  }
  for (const RowRange gap : unfilled) out.push_back(AllNull(gap));
  std::ranges::sort(out.begin() + first, out.end(), {}, &ColumnSource::rows);
}

}  // namespace

std::vector<ColumnSource> FindColumnSources(std::span<const FileGroup> groups, const Schema& schema,
                                            const Field& field) {
  const std::optional<std::size_t> key = PartitionKeyOf(schema, field);
  std::vector<ColumnSource> sources;
  sources.reserve(groups.size());
  for (const FileGroup& group : groups) {
    const std::size_t first = sources.size();
    AppendSources(group, field, sources);
    if (!key) continue;
    for (ColumnSource& source : std::span(sources).subspan(first))
      SetPartitionValue(group.partition[*key], source);
  }
  return sources;
}

ColumnSource FindColumnSource(const FileGroup& group, const Schema& schema, const Field& field,
                              RowId row) {
  ColumnSource source{.rows = group.rows};
  for (const auto& file : group.files) {
    const Field* stored = StoredField(*file, field);
    if (stored == nullptr) continue;
    if (file->rows.Contains(row)) {
      source.rows = source.rows.Intersect(file->rows);
      source.file = file.get();
      source.stored_field = stored;
      if (!field.parents.empty()) source = NestedSource(source.rows, *file, *stored, field);
      break;
    }
    // A newer file has some of the group's other rows.
    if (file->rows.end <= row) source.rows.begin = std::max(source.rows.begin, file->rows.end);
    if (row < file->rows.begin) source.rows.end = std::min(source.rows.end, file->rows.begin);
  }
  source.stats.row_count = source.rows.size();
  if (const auto key = PartitionKeyOf(schema, field))
    SetPartitionValue(group.partition[*key], source);
  return source;
}

std::int64_t SequenceNumberOf(const ColumnSource& source) {
  LAKESIFT_CHECK(source.stored_parents.empty());
  const std::vector<const Field*>& columns = source.file->columns->whole;
  const auto& sequences = source.file->entry->file.write_cols_sequences;
  if (!sequences || sequences->size() != columns.size()) return source.file->sequence_number;
  return (*sequences)[PositionIn(columns, source.stored_field)];
}

}  // namespace lakesift
