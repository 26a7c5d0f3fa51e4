#include "api/table_import.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "ingest/column_names.h"
#include "ingest/scalar_text.h"
#include "ingest/table_columns.h"
#include "search/vector_column.h"

namespace lakesift {
namespace {

Import ImportData(const Data& data, ImportOptions options, Context& context) {
  options.vector_column = data.vector_column;
  options.decimal = data.decimal;
  options.date_order = data.date_order;
  options.encoding = data.encoding;
  options.types = data.types;
  if (const auto* files = std::get_if<Files>(&data.source)) {
    return ImportFiles(files->paths, options, context);
  }
  const auto& reader = std::get<std::shared_ptr<arrow::RecordBatchReader>>(data.source);
  if (!reader) throw InvalidArgument("the data's reader is null");
  return ImportStream(reader, "data", options, context);
}

// Past every row id, and past every value of `id` that statistics know of.
std::int64_t NextId(const TableSnapshot& snapshot) {
  std::int64_t next = snapshot.stored_rows().Bounds().end.value;
  const Field* id = ingest::FindName(ingest::kIdColumn, snapshot.schema().fields);
  if (id == nullptr || !IsInteger(id->type.kind)) return next;
  for (const ColumnSource& source : snapshot.SourcesOf(*id)) {
    const Int128* highest = std::get_if<Int128>(&source.stats.max);
    if (highest != nullptr && *highest < kRowIdLimit) {
      next = std::max(next, static_cast<std::int64_t>(*highest) + 1);
    }
  }
  return next;
}

// As far as statistics show. A text column keeps "NA" and the like, which are no values.
bool HasValues(const TableSnapshot& snapshot, const Field& field) {
  const auto is_missing = [](const Value& bound) {
    const auto* text = std::get_if<std::string>(&bound);
    return text != nullptr && ingest::IsMissing(*text);
  };
  return std::ranges::any_of(snapshot.SourcesOf(field), [&](const ColumnSource& source) {
    const ColumnStats& stats = source.stats;
    return stats.null_count.value_or(stats.row_count) < stats.row_count &&
           !(is_missing(stats.min) && is_missing(stats.max));
  });
}

// To read data with the snapshot's columns, and vectors as long as those that it holds.
ImportOptions OptionsFor(const TableSnapshot& snapshot, Context& context) {
  ImportOptions options{.table = &snapshot.schema(), .first_id = NextId(snapshot)};
  options.has_values = [&](const Field& field) { return HasValues(snapshot, field); };
  for (const Field& field : VectorFields(snapshot.schema())) {
    if (const auto dimension = VectorColumn::Of(snapshot, field, context)->dimension) {
      options.dimensions[field.name] = static_cast<std::int64_t>(*dimension);
    }
  }
  return options;
}

}  // namespace

Import ImportForNewTable(const Data& data, Context& context, const std::vector<std::string>& key) {
  return ImportData(data, {.key = key}, context);
}

Import ImportToAdd(const Data& data, const TableStore&, std::shared_ptr<const TableSnapshot>& base,
                   Context& context, const std::vector<std::string>& key) {
  ImportOptions options = OptionsFor(*base, context);
  options.key = key;
  return ImportData(data, std::move(options), context);
}

Import ImportGivenColumns(const Data& data, const TableSnapshot& snapshot, Context& context,
                          const std::vector<std::string>& key) {
  ImportOptions options = OptionsFor(snapshot, context);
  options.columns = ImportedColumns::kGiven;
  options.key = key;
  return ImportData(data, std::move(options), context);
}

Import ImportTextValues(const TextValues& values, const TableSnapshot& snapshot, Context& context) {
  ImportOptions options = OptionsFor(snapshot, context);
  options.columns = ImportedColumns::kGiven;
  return ImportTextRow(values, options, context);
}

}  // namespace lakesift
