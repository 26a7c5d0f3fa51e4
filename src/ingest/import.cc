#include "ingest/import.h"

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <set>

#include "base/errors.h"
#include "ingest/column_names.h"
#include "ingest/convert.h"
#include "ingest/input_rows.h"
#include "ingest/key_columns.h"
#include "ingest/numbered_columns.h"
#include "ingest/source_files.h"
#include "ingest/table_columns.h"
#include "types/arrow_types.h"

namespace lakesift {
namespace ingest {
namespace {

using Batch = std::shared_ptr<arrow::RecordBatch>;
using Inputs = std::vector<Input>;

// Reads inputs one after another, and gives their rows a table's columns and types.
class ImportReader final : public arrow::RecordBatchReader {
 public:
  ImportReader(Inputs inputs, TableColumns table, const ImportOptions& options, Context& context)
      : inputs_(std::move(inputs)),
        table_(std::move(table)),
        id_field_(FindName(kIdColumn, table_.fields)),
        first_id_(options.first_id),
        context_(context) {
    arrow::FieldVector columns;
    for (const Field& field : table_.fields) {
      columns.push_back(ToArrowField(field));
      if (!field.type.is_vector()) continue;
      const auto given = table_.dimensions.find(field.name);
      const bool known = field.type.kind != TypeKind::kVector && given != table_.dimensions.end();
      dimensions_[field.name] = known ? given->second : field.type.length;
    }
    schema_ = arrow::schema(columns);
    if (!options.key.empty()) {
      for (const Field& field : ResolveKey({.fields = table_.fields}, options.key)) {
        key_.insert(field.name);
      }
    }
    for (const Input& input : inputs_) {
      targets_.push_back(Match(input, options.vector_column));
      total_rows_ += input.rows.value_or(0);
    }
    if (!std::ranges::all_of(inputs_, [](const auto& input) { return input.rows.has_value(); })) {
      total_rows_ = 0;
    }
    first_batch_ = Next();
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  arrow::Status ReadNext(Batch* batch) override {
    ARROW_RETURN_NOT_OK(failure_);
    try {
      *batch = first_batch_ != nullptr ? std::exchange(first_batch_, nullptr) : Next();
      context_.ReportProgress("importing", rows_read_, total_rows_);
    } catch (const Error& error) {
      failure_ = ToStatus(error);
    } catch (const std::bad_alloc&) {
      failure_ = arrow::Status::OutOfMemory("out of memory while importing");
    }
    return failure_;
  }

  // As far as the rows read so far show.
  Dimensions dimensions() const {
    Dimensions known = dimensions_;
    std::erase_if(known, [](const auto& column) { return column.second <= 0; });
    return known;
  }

  // A vector column without values gets its dimension from a table option. The option of an index
  // kind applies only if there is one vector column, so with several each needs its own.
  std::map<std::string, std::string> DimensionOptions() const {
    std::map<std::string, std::string> options;
    if (dimensions_.size() < 2) return options;
    for (const auto& [name, dimension] : dimensions_) {
      if (dimension == 0 || has_vectors_.contains(name)) continue;
      if (name.find_first_of(".,") != std::string::npos) continue;  // Paimon splits a key there.
      options[fmt::format("fields.{}.dimension", name)] = std::to_string(dimension);
    }
    return options;
  }

 private:
  Targets Match(const Input& input, std::string_view vector_column) const {
    try {
      if (input.columns.empty() && input.rows != 0) throw BadValue("there are no columns");
      Targets targets = MatchColumns(input, table_.fields, vector_column);
      for (const Field& field : table_.fields) {
        if (key_.contains(field.name) && !input.columns.empty() &&
            std::ranges::count(targets, &field) == 0) {
          throw MissingKey(field);
        }
        if (field.type.nullable || input.rows == 0 || (input.bare_vectors && &field == id_field_)) {
          continue;
        }
        if (std::ranges::count(targets, &field) == 0) {
          throw BadValue("the column \"{}\" is missing, and it is NOT NULL", field.name);
        }
      }
      return targets;
    } catch (const BadValue& bad) {
      throw InvalidArgument("{}: {}", input.name, bad.what());
    }
  }

  Batch Next() {
    for (; current_ < inputs_.size(); ++current_, rows_.reset()) {
      context_.CheckCancelledNow();
      if (!rows_) rows_.emplace(inputs_[current_], targets_[current_]);
      if (const Batch batch = rows_->Next()) return Conform(*batch, *rows_);
    }
    return nullptr;
  }

  Batch Conform(const arrow::RecordBatch& batch, const InputRows& rows) {
    arrow::ArrayVector columns;
    for (const Field& field : table_.fields) {
      const ArrayPtr values = ValuesFor(field, batch);
      try {
        columns.push_back(Convert(values, field));
        if (columns.back()->null_count() > 0 && key_.contains(field.name)) {
          throw BadValue("a key cannot be NULL").At(FirstNull(*columns.back()));
        }
      } catch (const BadValue& bad) {
        throw rows.Locate(field.name, bad);
      }
    }
    rows_read_ += batch.num_rows();
    return arrow::RecordBatch::Make(schema_, batch.num_rows(), std::move(columns));
  }

  ArrayPtr Convert(const ArrayPtr& values, const Field& field) {
    if (field.type.is_vector()) {
      if (values->null_count() < values->length()) has_vectors_.insert(field.name);
      return ConvertVectors(values, field.type, dimensions_[field.name], LargeIntegers::kRefuse);
    }
    if (table_.source_types.Of(field) == SourceType::kUuid) return ConvertUuids(values, field.type);
    return table_.declared.contains(field.name) ? ConvertAsDeclared(values, field.type)
                                                : ConvertValues(values, field.type);
  }

  ArrayPtr ValuesFor(const Field& field, const arrow::RecordBatch& batch) const {
    const Targets& targets = targets_[current_];
    const auto found = std::ranges::find(targets, &field);
    if (found != targets.end()) return batch.column(static_cast<int>(found - targets.begin()));
    if (!inputs_[current_].bare_vectors || &field != id_field_) {
      return std::make_shared<arrow::NullArray>(batch.num_rows());
    }
    if (first_id_ > INT64_MAX - rows_read_ - batch.num_rows()) {
      throw InvalidArgument("{}: the ids do not fit BIGINT", inputs_[current_].name);
    }
    std::vector<std::int64_t> ids(batch.num_rows());
    std::iota(ids.begin(), ids.end(), first_id_ + rows_read_);
    return std::make_shared<arrow::Int64Array>(batch.num_rows(),
                                               arrow::Buffer::FromVector(std::move(ids)));
  }

  Inputs inputs_;
  TableColumns table_;
  const Field* id_field_;
  std::int64_t first_id_;
  Context& context_;
  std::shared_ptr<arrow::Schema> schema_;
  std::set<std::string> key_;
  std::vector<Targets> targets_;       // For each input.
  Dimensions dimensions_;              // Of every vector column; 0 until it is known.
  std::set<std::string> has_vectors_;  // The columns that had one in the rows read so far.
  std::int64_t total_rows_ = 0;

  std::size_t current_ = 0;
  std::optional<InputRows> rows_;
  std::int64_t rows_read_ = 0;
  Batch first_batch_;  // Read early, to learn the dimensions.
  arrow::Status failure_;
};

TableColumns ChooseColumns(const Inputs& inputs, const ImportOptions& options, Context& context) {
  if (options.table == nullptr) return NewColumns(inputs, options, context);
  return options.columns == ImportedColumns::kMerged ? MergedColumns(inputs, options, context)
                                                     : ExistingColumns(inputs, options, context);
}

Import Start(Inputs inputs, const ImportOptions& options, Context& context) {
  const TableColumns table = ChooseColumns(inputs, options, context);
  const auto reader = std::make_shared<ImportReader>(std::move(inputs), table, options, context);
  Import import{.fields = table.fields,
                .dimensions = reader->dimensions(),
                .table_options = reader->DimensionOptions(),
                .batches = reader};
  if (std::string text = table.source_types.ToString(); !text.empty()) {
    import.table_options[kSourceTypesOption] = std::move(text);
  }
  return import;
}

}  // namespace
}  // namespace ingest

Import ImportFiles(std::span<const std::string> paths, const ImportOptions& options,
                   Context& context) {
  if (paths.empty()) throw InvalidArgument("there are no files to import");
  const std::vector<ingest::SourceFile> files = ingest::FindSourceFiles(paths, context);
  ingest::Inputs inputs;
  for (const auto& file : files) {
    context.CheckCancelled();
    inputs.push_back(ingest::OpenInput(file.path, options, context));
  }
  ingest::AddFolderKeys(files, options.table, inputs, context);
  return ingest::Start(std::move(inputs), options, context);
}

Import ImportStream(std::shared_ptr<arrow::RecordBatchReader> data, std::string_view source,
                    const ImportOptions& options, Context& context) {
  ingest::Input input = ingest::WrapReader(std::move(data), source);
  return ingest::Start({ingest::JoinNumberedColumns(std::move(input), options, context)}, options,
                       context);
}

Import ImportTextRow(const TextValues& values, const ImportOptions& options, Context& context) {
  return ingest::Start({ingest::WrapTextValues(values)}, options, context);
}

}  // namespace lakesift
