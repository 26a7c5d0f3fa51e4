#include "modify/update.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/errors.h"
#include "base/row_ranges.h"
#include "base/text.h"
#include "format/partition.h"
#include "modify/blob_update.h"
#include "modify/key_set.h"
#include "modify/new_values.h"
#include "table/arrays.h"
#include "table/blob_reader.h"
#include "table/scan.h"
#include "table/updated_rows.h"
#include "types/blob_columns.h"
#include "write/commit.h"
#include "write/file_options.h"
#include "write/group_writer.h"

namespace lakesift {
namespace {

// New values are merged with the old about this much at a time.
constexpr std::int64_t kStepBytes = 8 << 20;

void CheckUpdatable(const Schema& schema, std::span<const Field> fields) {
  CheckWritable(schema);
  CheckPortablePartitions(schema);
  if (fields.empty()) throw InvalidArgument("the update has no column to set");
  for (const Field& field : fields) {
    CheckBlobsSupported(schema, field);
    if (std::ranges::count(schema.partition_keys, field.name) > 0) {
      throw InvalidArgument(
          "cannot update \"{}\", which is a partition key; upsert moves rows to another partition",
          field.name);
    }
  }
}

// The entries of indexes on `fields` in the partitions of `rows`, if the table's option says to
// drop them. Unlike Paimon, lakesift refuses the update only if the option is set to say so.
std::vector<std::string> IndexesToDrop(const TableSnapshot& snapshot, std::span<const Field> fields,
                                       const RowSet& rows) {
  constexpr const char* kOption = "global-index.column-update-action";
  const std::string_view action = Trim(snapshot.schema().Option(kOption).value_or("ignore"));
  if (EqualsIgnoreCase(action, "ignore")) return {};
  std::set<std::string_view> partitions;
  ForEachHolding(snapshot.groups(), rows, [&](const FileGroup& group) {
    partitions.insert(group.anchor->entry->partition);
  });
  std::vector<std::string> names;
  for (const IndexEntry& entry : snapshot.index_entries()) {
    if (!entry.global_index || !partitions.contains(entry.partition)) continue;
    auto ids = entry.global_index->extra_field_ids.value_or(std::vector<std::int64_t>());
    ids.push_back(entry.global_index->field_id);
    const auto field = std::ranges::find_first_of(fields, ids, {}, &Field::id);
    if (field == fields.end()) continue;
    if (!EqualsIgnoreCase(action, "drop_partition_index")) {
      throw InvalidArgument("cannot update \"{}\", which has an index, while option {} is {}",
                            field->name, kOption, action);
    }
    names.push_back(entry.file_name);
  }
  return names;
}

// The values of `old`, which holds `range`, with those of `fresh` in the place of `rows`.
std::shared_ptr<arrow::Array> Overlay(const arrow::Array& old, RowRange range,
                                      std::span<const RowId> rows, const arrow::Array& fresh) {
  std::vector<ArraySlice> slices;
  RowId next = range.begin;
  for (std::int64_t i = 0; i < std::ssize(rows); next = rows[i++] + 1) {
    if (next < rows[i]) slices.push_back({old.data().get(), next - range.begin, rows[i] - next});
    if (i == 0 || next < rows[i]) slices.push_back({fresh.data().get(), i, 0});
    ++slices.back().length;
  }
  if (next < range.end) slices.push_back({old.data().get(), next - range.begin, range.end - next});
  const arrow::ArrayVector merged = Gather(old.type(), slices);
  if (merged.size() > 1) throw Unsupported("the values of a few neighbouring rows exceed 2 GB");
  return merged[0];
}

// Writes the update's files for the snapshot that each try of its commit follows. Those that still
// fit are kept from the try before.
class Updater {
 public:
  // Without `keys`, every row takes the one row of `values`.
  Updater(const NewValues& values, const KeySet* keys, const ChooseRows& choose, NewFiles& files,
          Context& context)
      : values_(values), keys_(keys), chooser_(choose), files_(files), context_(context) {}

  std::optional<Changes> Rebase(const TableSnapshot& latest) {
    FindFields(latest.schema());
    const RowSet& rows = chooser_.On(latest);
    if (rows.empty()) return std::nullopt;
    Changes changes{.removed_indexes = IndexesToDrop(latest, updated_, rows),
                    .operation = Operation::kUpdate,
                    .rows = RowChanges{.updated = rows.size()}};
    WriteGroups(latest, KeepWhatFits(latest, rows), rows);
    for (const auto& [range, written] : written_) {
      std::ranges::copy(written.entries, std::back_inserter(changes.rewritten_files));
      std::ranges::copy(written.removed_files, std::back_inserter(changes.removed_files));
    }
    return changes;
  }

 private:
  struct Written {
    CacheOwner inputs;  // As InputsOf gave it.
    RowSet rows;
    std::string folder;
    std::vector<ManifestEntry> entries;
    std::vector<std::string> removed_files;
  };

  void FindFields(const Schema& schema) {
    updated_.clear();
    for (const Field& given : values_.fields()) {
      if (schema.FindById(given.id) == nullptr)
        throw Conflict("column \"{}\" was dropped while it was being updated", given.name);
      updated_.push_back(*schema.FindById(given.id));
    }
    // Other engines misread a vector file that replaces only some columns of another.
    const auto is_dedicated = [&](const Field& field) { return GoesToVectorFiles(schema, field); };
    const bool writes_vector_file = std::ranges::any_of(updated_, is_dedicated);
    stored_.clear();
    blobs_.clear();
    for (const Field& field : schema.fields) {
      if (std::ranges::count(updated_, field.id, &Field::id) > 0 ||
          (writes_vector_file && is_dedicated(field)))
        (IsInBlobFiles(schema, field) ? blobs_ : stored_).push_back(field);
    }
  }

  // All that a group's new files depend on, apart from the choice of rows.
  CacheOwner InputsOf(const TableSnapshot& snapshot, const FileGroup& group) const {
    CacheOwner inputs = CacheOwner().With(snapshot.schema().id);
    for (const auto fields : {std::span(stored_), keys_ ? keys_->fields() : std::span<Field>()}) {
      for (const Field& field : fields) {
        for (const ColumnSource& source : snapshot.SourcesIn(field, group.rows))
          inputs = inputs.With(source.file != nullptr ? source.file->name : "");
      }
    }
    for (const Field& field : blobs_) {
      for (const DataFile* file : BlobFilesOf(group, field)) inputs = inputs.With(file->name);
    }
    return inputs;
  }

  // Returns the groups that have some of `rows` and no files that fit. It does no harm if files
  // have new values for rows that have since been deleted.
  std::vector<const FileGroup*> KeepWhatFits(const TableSnapshot& latest, const RowSet& rows) {
    std::set<RowRange> fitting;
    std::vector<const FileGroup*> lacking;
    ForEachHolding(latest.groups(), rows, [&](const FileGroup& group) {
      const auto found = written_.find(group.rows);
      if (found != written_.end() && found->second.inputs == InputsOf(latest, group) &&
          latest.LiveRows(found->second.rows, context_) == rows.Within(group.rows)) {
        fitting.insert(group.rows);
      } else {
        lacking.push_back(&group);
      }
    });
    std::erase_if(written_, [&](const auto& item) {
      const auto& [range, written] = item;
      if (fitting.contains(range)) return false;
      Discard(written);
      return true;
    });
    return lacking;
  }

  void Discard(const Written& written) {
    for (const ManifestEntry& entry : written.entries)
      files_.Discard(written.folder + "/" + entry.file.file_name);
  }

  void WriteGroups(const TableSnapshot& latest, std::span<const FileGroup* const> groups,
                   const RowSet& rows) {
    std::vector<std::int64_t> bytes;
    std::int64_t total = 0;
    for (const FileGroup* group : groups) {
      bytes.push_back(group->anchor->file.size() + group->rows.size() * values_.bytes_per_row());
      total += group->rows.size();
      written_[group->rows] = {};
    }
    Counter done;
    ForEachRewrite(bytes, [&](std::size_t i) {
      const FileGroup& group = *groups[i];
      written_.at(group.rows) = WriteGroup(latest, group, rows.Within(group.rows), [&](auto count) {
        done += count;
        context_.ReportProgress("updating", done.value(), total);
      });
    });
  }

  Written WriteGroup(const TableSnapshot& latest, const FileGroup& group, RowSet rows,
                     const std::function<void(std::int64_t)>& advance) const {
    Written written{InputsOf(latest, group), std::move(rows),
                    BucketFolder(latest.schema(), group.partition)};
    if (!stored_.empty()) written.entries = WriteColumns(latest, group, written.rows, advance);
    for (const Field& field : blobs_) {
      const auto take = [&](std::span<const RowId> some) {
        return values_.Take(field, MatchesOf(latest, some));
      };
      BlobUpdate update = WriteBlobUpdate(latest, group, field, {written.rows, take, RowsPerStep()},
                                          files_, context_);
      std::ranges::move(update.written, std::back_inserter(written.entries));
      std::ranges::move(update.removed_files, std::back_inserter(written.removed_files));
    }
    if (stored_.empty()) advance(group.rows.size());
    return written;
  }

  std::int64_t RowsPerStep() const { return 1 + kStepBytes / values_.bytes_per_row(); }

  std::vector<ManifestEntry> WriteColumns(const TableSnapshot& latest, const FileGroup& group,
                                          const RowSet& rows,
                                          const std::function<void(std::int64_t)>& advance) const {
    GroupWriter writer(latest.schema(), stored_, group.partition, files_);
    const std::int64_t step = RowsPerStep();
    RowId next = group.rows.begin;
    const auto write = [&](const std::shared_ptr<arrow::RecordBatch>& batch) {
      for (std::int64_t offset = 0; offset < batch->num_rows(); offset += step) {
        const auto old = batch->Slice(offset, step);
        const RowRange range{next, next + old->num_rows()};
        writer.Add(WithNewValues(latest, old, range, rows.Ids(range)), context_);
        advance(range.size());
        next = range.end;
      }
    };
    ReadRowsOnce(latest, RowSet(group.rows), stored_, write, context_);
    std::vector<ManifestEntry> entries =
        writer.Finish(context_, DescribeUpdate(updated_, rows, group.rows));
    for (ManifestEntry& entry : entries) entry.file.first_row_id = group.rows.begin.value;
    return entries;
  }

  // For each row, the one of `values_` that it takes.
  std::vector<std::int64_t> MatchesOf(const TableSnapshot& latest,
                                      std::span<const RowId> rows) const {
    std::vector<std::int64_t> matches = keys_ != nullptr ? keys_->Match(latest, rows, context_)
                                                         : std::vector<std::int64_t>(rows.size());
    // The rows were found through statistics or an index, which may disagree with the column.
    if (const auto absent = std::ranges::find(matches, KeySet::kAbsent); absent != matches.end()) {
      throw Corrupt("{}: row {} does not have the key that it was found by; run check",
                    latest.location().path, rows[absent - matches.begin()].value);
    }
    return matches;
  }

  std::shared_ptr<arrow::RecordBatch> WithNewValues(const TableSnapshot& latest,
                                                    const std::shared_ptr<arrow::RecordBatch>& old,
                                                    RowRange range,
                                                    std::span<const RowId> rows) const {
    if (rows.empty()) return old;
    const std::vector<std::int64_t> matches = MatchesOf(latest, rows);
    arrow::ArrayVector columns = old->columns();
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (const auto fresh = values_.Take(stored_[i], matches))
        columns[i] = Overlay(*columns[i], range, rows, *fresh);
    }
    return arrow::RecordBatch::Make(old->schema(), old->num_rows(), std::move(columns));
  }

  const NewValues& values_;
  const KeySet* keys_;
  RowChooser chooser_;
  NewFiles& files_;
  Context& context_;
  std::vector<Field> updated_;
  std::vector<Field> stored_;  // The columns of the new Parquet files, in the schema's order.
  std::vector<Field> blobs_;   // Those of the new blob files.
  std::map<RowRange, Written> written_;
};

std::optional<std::int64_t> CommitUpdate(const TableStore& store, const TableSnapshot& base,
                                         const NewValues& values, const KeySet* keys,
                                         const ChooseRows& choose, Context& context) {
  NewFiles files(store.location());
  Updater updater(values, keys, choose, files, context);
  const auto rebase = [&](const TableSnapshot& latest) { return updater.Rebase(latest); };
  return CommitRebased(store, base, rebase, files, context);
}

}  // namespace

std::optional<std::int64_t> UpdateRows(const TableStore& store, const TableSnapshot& base,
                                       std::vector<Field> fields, arrow::RecordBatchReader& values,
                                       const ChooseRows& choose, Context& context) {
  CheckUpdatable(base.schema(), fields);
  const NewValues row(std::move(fields), values, [](const auto&) {}, context);
  if (row.row_count() != 1) {
    throw InvalidArgument(
        "an update by a filter takes one row of values, not {}; give a key instead",
        row.row_count());
  }
  return CommitUpdate(store, base, row, nullptr, choose, context);
}

std::optional<std::int64_t> UpdateByKey(const TableStore& store, const TableSnapshot& base,
                                        std::vector<Field> fields, arrow::RecordBatchReader& data,
                                        const std::vector<Field>& key, Context& context) {
  std::erase_if(fields, [&](const Field& field) {
    return std::ranges::count(key, field.id, &Field::id) > 0;
  });
  if (fields.empty()) throw InvalidArgument("the data has no column to set, only its key");
  CheckUpdatable(base.schema(), fields);
  KeySet keys(key);
  const auto collect_keys = [&](const arrow::RecordBatch& batch) {
    keys.Add(batch);
    if (const std::optional<std::string>& repeat = keys.first_repeat())
      throw InvalidArgument("a key may not repeat in an update, but the data's {}", *repeat);
  };
  const NewValues values(std::move(fields), data, collect_keys, context);
  const auto choose = [&](const TableSnapshot& snapshot, const RowSet& within) {
    keys.Adapt(snapshot.schema());
    return keys.Find(snapshot, within, context);
  };
  return CommitUpdate(store, base, values, &keys, choose, context);
}

}  // namespace lakesift
