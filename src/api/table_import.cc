#include "api/table_import.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "format/partition.h"
#include "ingest/column_names.h"
#include "ingest/scalar_text.h"
#include "ingest/table_columns.h"
#include "modify/schema_change.h"
#include "search/vector_column.h"
#include "table/expiry.h"
#include "table/read_newest.h"
#include "table/table_rules.h"
#include "types/arrow_types.h"
#include "write/batch_spool.h"
#include "write/commit.h"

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
  options.dimensions = VectorDimensions(snapshot, context);
  return options;
}

std::shared_ptr<arrow::RecordBatch> NextBatch(arrow::RecordBatchReader& batches) {
  return ValueOrThrow(batches.Next(), ErrorKind::kInvalidArgument, "data");
}

bool HasColumn(const Schema& schema, const Field& field) {
  const Field* own = schema.FindById(field.id);
  return own != nullptr && own->type.SameValues(field.type);
}

// Rows that have all been converted to a table's merged columns, and wait for it to get them.
class SpooledRows {
 public:
  SpooledRows(const Import& merged, const Schema& schema) : spool_(merged.batches->schema()) {
    columns_.dimensions = merged.dimensions;
    columns_.source_types = SourceTypes(Schema{.options = merged.table_options});
    std::vector<bool> has_values(merged.fields.size());
    while (const auto batch = NextBatch(*merged.batches)) {
      spool_.Add(*batch);
      for (int i = 0; i < batch->num_columns(); ++i) {
        if (has_values[i] || batch->column(i)->null_count() == batch->num_rows()) continue;
        has_values[i] = true;
        if (merged.fields[i].type.is_vector()) NoteDimension(merged.fields[i], *batch->column(i));
      }
    }
    // Leaving out the rest keeps them from coming back if another writer drops them meanwhile.
    for (int i = 0; i < std::ssize(merged.fields); ++i) {
      if (!has_values[i] && HasColumn(schema, merged.fields[i])) continue;
      positions_.push_back(i);
      columns_.fields.push_back(merged.fields[i]);
    }
  }

  const WantedColumns& columns() const { return columns_; }

  // `schema` is that of the snapshot, or its next.
  Import ImportFor(const Schema& schema, const TableSnapshot& snapshot, Context& context) const {
    const ImportOptions options{.table = &schema,
                                .dimensions = VectorDimensions(snapshot, context),
                                .has_values = [](const Field&) { return true; }};
    return ImportStream(spool_.Read(positions_), "data", options, context);
  }

 private:
  void NoteDimension(const Field& field, const arrow::Array& column) {
    const auto& vectors = static_cast<const arrow::ListArray&>(column);
    std::int64_t row = 0;
    while (vectors.IsNull(row)) ++row;
    columns_.dimensions[field.name] = vectors.value_length(row);
  }

  BatchSpool spool_;
  WantedColumns columns_;
  std::vector<int> positions_;  // Of those in the spool.
};

// Every row is checked before the schema changes, so that a bad one leaves the table as it was.
Import MergeSchema(const Import& merged, const TableStore& store,
                   std::shared_ptr<const TableSnapshot>& base, Context& context) {
  CheckWritable(base->schema());
  CheckPortablePartitions(base->schema());
  const SpooledRows rows(merged, base->schema());
  const auto draft = [&](const TableSnapshot& latest) {
    SchemaDraft next(latest, VectorDimensions(latest, context));
    next.Merge(rows.columns());
    if (latest.schema().id != base->schema().id) {
      // Another writer may have given a column a type that these rows do not fit.
      const Import trial = rows.ImportFor(next.schema(), latest, context);
      while (NextBatch(*trial.batches) != nullptr) context.CheckCancelled();
    }
    return next;
  };
  ChangeSchema(store, draft, context);
  base = store.Latest(context);
  return rows.ImportFor(base->schema(), *base, context);
}

}  // namespace

Dimensions VectorDimensions(const TableSnapshot& snapshot, Context& context) {
  const auto read = [&](const TableSnapshot& source) {
    Dimensions dimensions;
    for (const Field& field : VectorFields(source.schema())) {
      const Field* named = snapshot.schema().FindById(field.id);
      const auto dimension = VectorColumn::Of(source, field, context)->dimension;
      if (named != nullptr && dimension)
        dimensions[named->name] = static_cast<std::int64_t>(*dimension);
    }
    return dimensions;
  };
  try {
    return read(snapshot);
  } catch (const Error& error) {
    if (!HasExpiredUnder(error, snapshot.folder(), snapshot.meta())) throw;
  }
  // A column's vectors are as long in any later snapshot.
  return ReadNewest(TableStore(snapshot.folder()), {}, /*is_repeatable=*/false, context,
                    [&](const auto& newest) { return read(*newest); });
}

Import ImportForNewTable(const Data& data, Context& context, const std::vector<std::string>& key) {
  return ImportData(data, {.key = key}, context);
}

RowsToAdd ImportToAdd(const Data& data, const TableStore& store, Context& context,
                      const std::vector<std::string>& key) {
  RowsToAdd added;
  const auto read = [&] {
    auto& [base, rows] = added;
    base = store.Latest(context);
    ImportOptions options = OptionsFor(*base, context);
    options.key = key;
    if (data.merge_schema) options.columns = ImportedColumns::kMerged;
    rows = ImportData(data, std::move(options), context);
    const auto is_held = [&](const Field& field) { return HasColumn(base->schema(), field); };
    if (!std::ranges::all_of(rows.fields, is_held)) rows = MergeSchema(rows, store, base, context);
  };
  store.folder().file_system().Overlap({read, [&] { PrepareToCommit(store); }});
  return added;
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
