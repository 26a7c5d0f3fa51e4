#include "table/bucket_merge.h"

#include <arrow/array.h>
#include <arrow/chunked_array.h>
#include <arrow/compute/exec.h>
#include <arrow/compute/row/grouper.h>
#include <arrow/table.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <tuple>

#include "base/errors.h"
#include "base/text.h"
#include "expr/expression.h"
#include "io/thread_pool.h"
#include "table/cast.h"
#include "table/column_reader.h"
#include "table/file_groups.h"
#include "table/key_layout.h"
#include "table/open_column_file.h"
#include "types/arrow_types.h"
#include "types/column_list.h"

namespace lakesift {
namespace {

constexpr const char* kSubject = "merging the rows of a primary-key table";

std::int64_t LevelOf(const DataFile& file) { return file.entry->file.level; }

// The whole of a column, in the type `type`. Null if the file lacks it.
std::shared_ptr<arrow::ChunkedArray> ReadColumn(const DataFile& file, const Field& stored,
                                                const DataType& type, Context& context) {
  const auto column = OpenColumnFile(
      file.format, {file.file, file.rows.size(), stored, FieldsOf(file), {}}, context);
  if (column->is_absent()) return nullptr;
  std::vector<FileRange> chunks = {column->ChunkAt(0)};
  while (chunks.back().end < file.rows.size()) chunks.push_back(column->ChunkAt(chunks.back().end));
  arrow::ArrayVector arrays(chunks.size());
  ParallelFor(chunks.size(), [&](std::size_t i) {
    context.CheckCancelled();
    arrays[i] = CastArray(column->Read(chunks[i], context), stored.type, type, file.file.path());
  });
  return std::make_shared<arrow::ChunkedArray>(std::move(arrays));
}

std::shared_ptr<arrow::ChunkedArray> ReadRequired(const DataFile& file, const Field& stored,
                                                  const DataType& type, Context& context) {
  auto values = ReadColumn(file, stored, type, context);
  if (values == nullptr || (!stored.type.nullable && values->null_count() > 0))
    throw Corrupt("{}: some rows have no \"{}\"", file.file.path(), stored.name);
  return values;
}

// The copy comes first, since old writers leave the column itself NULL in a row that retracts.
std::shared_ptr<arrow::ChunkedArray> ReadKey(const DataFile& file, const Field& key,
                                             Context& context) {
  const Field* stored = file.schema->FindById(key.id);
  if (stored == nullptr)
    throw Corrupt("{}: its schema lacks the key \"{}\"", file.file.path(), key.name);
  auto copy = ReadColumn(file, KeyCopyOf(*stored), key.type, context);
  return copy != nullptr ? copy : ReadRequired(file, *stored, key.type, context);
}

// For each file: the key's columns, then _SEQUENCE_NUMBER and _VALUE_KIND.
std::vector<arrow::ChunkedArrayVector> ReadMergeColumns(std::span<const DataFile* const> files,
                                                        std::span<const Field* const> key,
                                                        Context& context) {
  const std::size_t width = key.size() + 2;
  std::vector<arrow::ChunkedArrayVector> columns(files.size(), arrow::ChunkedArrayVector(width));
  ParallelFor(files.size() * width, [&](std::size_t task) {
    const DataFile& file = *files[task / width];
    const std::size_t i = task % width;
    const Field& system = i == key.size() ? SequenceNumberField() : ValueKindField();
    columns[task / width][i] = i < key.size() ? ReadKey(file, *key[i], context)
                                              : ReadRequired(file, system, system.type, context);
  });
  return columns;
}

// The level above 0 that has the most rows, or else 0.
std::int64_t LargestLevel(std::span<const DataFile* const> files) {
  std::map<std::int64_t, std::int64_t> rows = {{0, 0}};
  for (const DataFile* file : files) {
    if (LevelOf(*file) > 0) rows[LevelOf(*file)] += file->rows.size();
  }
  return std::ranges::max_element(rows, {}, [](const auto& level) { return level.second; })->first;
}

bool IgnoresRetractions(const Schema& schema) {
  for (const char* key : {"ignore-delete", "first-row.ignore-delete", "deduplicate.ignore-delete",
                          "partial-update.ignore-delete"}) {
    if (schema.Option(key)) return schema.BoolOption(key, false);
  }
  return false;
}

// One stored row of a key.
struct Version {
  RowId row;
  std::int64_t sequence_number = 0;
  std::uint32_t key = 0;  // Numbers the bucket's different keys from 0.
  bool retracts = false;
};

// Finds the rows that share a key with another. It relies neither on the files' order nor on the
// key ranges in their manifest entries, which pypaimon takes from a file's first batch alone.
class VersionFinder {
 public:
  VersionFinder(const Schema& schema, std::span<const Field* const> key, const RowSet& masked)
      : masked_(masked),
        skips_retractions_(MergeEngineOf(schema) == "deduplicate" && IgnoresRetractions(schema)) {
    std::vector<arrow::TypeHolder> types;
    for (const Field* field : key) types.emplace_back(ToArrowType(field->type));
    grouper_ = ValueOrThrow(arrow::compute::Grouper::Make(types, &arrow_context_),
                            ErrorKind::kUnsupported, kSubject);
  }

  // With `only_known_keys`, no later file has a key of this one, so new keys need not be kept.
  void Add(const DataFile& file, const arrow::ChunkedArrayVector& columns, bool only_known_keys,
           Context& context) {
    arrow::FieldVector fields;
    for (const auto& column : columns) fields.push_back(arrow::field("", column->type()));
    RowId first = file.rows.begin;
    arrow::TableBatchReader batches(arrow::Table::Make(arrow::schema(fields), columns));
    for (const auto& read : batches) {
      context.CheckCancelled();
      const auto batch = ValueOrThrow(read, ErrorKind::kInternal, kSubject);
      AddBatch(file, first, *batch, only_known_keys);
      first = first + batch->num_rows();
    }
  }

  std::span<const RowId> retractions() const { return retractions_; }
  std::size_t key_count() const { return grouper_->num_groups(); }

  std::vector<Version> TakeRivals() {
    std::vector<bool> seen(key_count());
    std::vector<bool> repeats(key_count());
    for (const Version& version : versions_) {
      repeats[version.key] = seen[version.key];
      seen[version.key] = true;
    }
    std::erase_if(versions_, [&](const Version& version) { return !repeats[version.key]; });
    return std::move(versions_);
  }

 private:
  void AddBatch(const DataFile& file, RowId first, const arrow::RecordBatch& batch,
                bool only_known_keys) {
    const int key_width = batch.num_columns() - 2;
    const arrow::compute::ExecBatch keys(
        {batch.columns().begin(), batch.columns().begin() + key_width}, batch.num_rows());
    const arrow::compute::ExecSpan span(keys);
    const arrow::UInt32Array numbers(
        ValueOrThrow(only_known_keys ? grouper_->Lookup(span) : grouper_->Consume(span),
                     ErrorKind::kUnsupported, kSubject)
            .array());
    const arrow::Int64Array sequence_numbers(batch.column_data(key_width));
    const arrow::Int8Array kinds(batch.column_data(key_width + 1));
    for (std::int64_t i = 0; i < batch.num_rows(); ++i) {
      // An insert, the row before an update, the row after it, or a delete.
      const std::int8_t kind = kinds.Value(i);
      if (kind < 0 || kind > 3) throw Corrupt("{}: {} is no _VALUE_KIND", file.file.path(), kind);
      const bool retracts = kind == 1 || kind == 3;
      if (retracts) retractions_.push_back(first + i);
      if (numbers.IsNull(i) || (retracts && skips_retractions_) || masked_.Contains(first + i))
        continue;
      versions_.push_back({first + i, sequence_numbers.Value(i), numbers.Value(i), retracts});
    }
  }

  const RowSet& masked_;
  bool skips_retractions_;
  arrow::compute::ExecContext arrow_context_{KernelPool()};
  std::unique_ptr<arrow::compute::Grouper> grouper_;
  std::vector<Version> versions_;
  std::vector<RowId> retractions_;
};

// `sequence.snapshot-ordering`: a commit's rows count as of its snapshot, which its entries name.
void OrderBySnapshot(const TableSnapshot& snapshot, std::span<Version> versions) {
  for (Version& version : versions) {
    const DataFileMeta& file =
        snapshot.GroupsIn({version.row, version.row + 1}).front().anchor->entry->file;
    if (file.file_source == 0) version.sequence_number = file.min_sequence_number;
  }
}

std::vector<const Field*> SequenceFieldsOf(const Schema& schema) {
  std::vector<const Field*> fields;
  for (const std::string& name : ColumnsListedBy(schema, "sequence.field")) {
    const Field* field = schema.FindByName(name);
    if (field == nullptr || !field->type.is_scalar()) {
      throw Unsupported("cannot merge by the sequence.field \"{}\", which is {}", name,
                        field == nullptr ? "no column" : field->type.ToString());
    }
    fields.push_back(field);
  }
  return fields;
}

// The order in which Java Paimon merges a key's rows, of which the last one stays.
class VersionOrder {
 public:
  VersionOrder(const TableSnapshot& snapshot, std::span<const Version> versions, Context& context)
      : versions_(versions),
        descends_(AsciiLower(snapshot.schema().Option("sequence.field.sort-order").value_or("")) ==
                  "descending") {
    const std::vector<const Field*> fields = SequenceFieldsOf(snapshot.schema());
    if (fields.empty()) return;
    std::vector<RowId> rows(versions.size());
    std::ranges::transform(versions, rows.begin(), &Version::row);
    const arrow::ChunkedArrayVector columns = TakeColumns(snapshot, fields, rows, context);
    for (std::size_t i = 0; i < fields.size(); ++i) {
      std::vector<Value>& values = sequence_fields_.emplace_back();
      for (const auto& chunk : columns[i]->chunks()) {
        for (std::int64_t at = 0; at < chunk->length(); ++at)
          values.push_back(ValueAt(*chunk, at, fields[i]->type));
      }
    }
  }

  // By their positions in `versions`.
  bool IsOlder(std::size_t a, std::size_t b) const {
    for (const std::vector<Value>& values : sequence_fields_) {
      if (const auto order = CompareField(values[a], values[b]); order != 0) return order < 0;
    }
    const auto rank = [](const Version& version) {
      return std::tuple(version.sequence_number, !version.retracts, version.row);
    };
    return rank(versions_[a]) < rank(versions_[b]);
  }

 private:
  // NULL is the oldest in either direction, and -0.0 is below 0.0.
  std::weak_ordering CompareField(const Value& a, const Value& b) const {
    std::weak_ordering order = Compare(a, b);
    if (IsNull(a) || IsNull(b)) return order;
    if (const auto* number = std::get_if<double>(&a);
        number != nullptr && order == 0 && *number == 0)
      order = std::signbit(std::get<double>(b)) <=> std::signbit(*number);
    return descends_ ? 0 <=> order : order;
  }

  std::span<const Version> versions_;
  bool descends_;
  std::vector<std::vector<Value>> sequence_fields_;  // By field, then as `versions_`.
};

// All but the newest row of each key.
RowSet OlderRows(std::span<const Version> versions, const VersionOrder& order,
                 std::size_t key_count) {
  constexpr std::size_t kNone = std::numeric_limits<std::size_t>::max();
  std::vector<std::size_t> newest(key_count, kNone);
  for (std::size_t i = 0; i < versions.size(); ++i) {
    std::size_t& best = newest[versions[i].key];
    if (best == kNone || order.IsOlder(best, i)) best = i;
  }
  std::vector<RowId> older;
  for (std::size_t i = 0; i < versions.size(); ++i) {
    if (newest[versions[i].key] != i) older.push_back(versions[i].row);
  }
  RowSet rows;
  rows.Add(older);
  return rows;
}

Error CannotCombine(const TableSnapshot& snapshot, const Version& version) {
  return Unsupported(
      "cannot read the table at {}, which has merge-engine = {}: a key in {} has several rows, and "
      "lakesift merges them only for deduplicate. Compact the table fully, or open a snapshot that "
      "is compacted",
      snapshot.location().path, MergeEngineOf(snapshot.schema()),
      snapshot.GroupsIn({version.row, version.row + 1}).front().anchor->name);
}

}  // namespace

bool NeedsMerge(const Schema& schema, std::span<const DataFile* const> files) {
  const auto may_retract = [](const DataFile* file) {
    return file->entry->file.delete_row_count != 0;
  };
  if (std::ranges::any_of(files, may_retract)) return true;
  if (files.size() == 1) return false;
  const auto [lowest, highest] =
      std::ranges::minmax(files, {}, [](const DataFile* file) { return LevelOf(*file); });
  return LevelOf(*lowest) == 0 ||
         (LevelOf(*lowest) != LevelOf(*highest) && !LevelsAreDisjoint(schema));
}

RowSet FindMergeLosers(const TableSnapshot& snapshot, std::span<const DataFile* const> files,
                       const RowSet& masked, Context& context) {
  const Schema& schema = snapshot.schema();
  const std::vector<const Field*> key = BucketKeyOf(schema);
  if (key.empty())
    throw Corrupt("{}: its primary key has only partition keys",
                  snapshot.folder().SchemaPath(schema.id));
  VersionFinder finder(schema, key, masked);
  std::vector<arrow::ChunkedArrayVector> columns = ReadMergeColumns(files, key, context);
  // A level above 0 has each key once, so the largest is only looked up in the others.
  const std::int64_t largest = LargestLevel(files);
  for (const bool is_last : {false, true}) {
    for (std::size_t i = 0; i < files.size(); ++i) {
      if (is_last == (largest > 0 && LevelOf(*files[i]) == largest))
        finder.Add(*files[i], std::exchange(columns[i], {}), is_last, context);
    }
  }
  RowSet losers;
  losers.Add(finder.retractions());
  std::vector<Version> rivals = finder.TakeRivals();
  if (rivals.empty()) return losers;
  if (MergeEngineOf(schema) != "deduplicate") throw CannotCombine(snapshot, rivals.front());
  if (schema.BoolOption("sequence.snapshot-ordering", false)) OrderBySnapshot(snapshot, rivals);
  return losers | OlderRows(rivals, VersionOrder(snapshot, rivals, context), finder.key_count());
}

}  // namespace lakesift
