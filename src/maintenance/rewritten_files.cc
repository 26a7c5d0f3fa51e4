#include "maintenance/rewritten_files.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "format/blob_file.h"
#include "format/partition.h"
#include "table/column_sources.h"
#include "table/scan.h"
#include "types/blob_columns.h"
#include "write/conflicts.h"
#include "write/group_writer.h"
#include "write/next_manifests.h"

namespace lakesift {
namespace {

// As in Paimon, a merged file has the lowest and highest sequence numbers of those that it
// replaces. One for each column keeps the indexes of columns that were never updated provably
// fresh. Blob files are left out of this: pypaimon gives some a number above any snapshot's id,
// which would hide later updates. A merged one has the id of `base`.
void InheritSequenceNumbers(const TableSnapshot& base, DataFileMeta& file) {
  const RowId first{file.first_row_id.value()};
  const RowRange rows{first, first + file.row_count};
  file.file_source = 1;
  if (file.file_name.ends_with(kBlobFormat)) {
    file.min_sequence_number = file.max_sequence_number = base.id().value();
    return;
  }
  file.min_sequence_number = INT64_MAX;
  for (const FileGroup& group : base.GroupsIn(rows)) {
    for (const auto& old : group.files) {
      if (old->format == kBlobFormat) continue;
      const DataFileMeta& meta = old->entry->file;
      file.min_sequence_number = std::min(file.min_sequence_number, meta.min_sequence_number);
      file.max_sequence_number = std::max(file.max_sequence_number, meta.max_sequence_number);
    }
  }
  std::vector<std::int64_t>& sequences = file.write_cols_sequences.emplace();
  for (const Field& field : base.schema().fields) {
    if (file.write_cols && std::ranges::count(*file.write_cols, field.name) == 0) continue;
    std::int64_t& newest = sequences.emplace_back(file.min_sequence_number);
    for (const ColumnSource& source : base.SourcesIn(field, rows)) {
      if (source.file != nullptr) newest = std::max(newest, SequenceNumberOf(source));
    }
  }
}

}  // namespace

RewrittenFiles::RewrittenFiles(const TableSnapshot& base, std::vector<Rewrite> rewrites,
                               NewFiles& files, Context& context)
    : rewrites_(std::move(rewrites)), entries_(rewrites_.size()) {
  std::vector<std::int64_t> bytes;
  std::int64_t total = 0;
  for (const Rewrite& rewrite : rewrites_) {
    bytes.push_back(rewrite.bytes);
    total += rewrite.rows.size();
    for (const FileGroup* group : rewrite.groups)
      (rewrite.renumbers ? renumbered_rows_ : merged_rows_).Add(group->rows);
  }
  dropped_rows_ = base.DeletedRows(renumbered_rows_, context);
  if (total > 0) context.ReportProgress("compacting", 0, total);
  Counter done;
  ForEachRewrite(bytes, [&](std::size_t i) {
    const Rewrite& rewrite = rewrites_[i];
    const Schema& schema = base.schema();
    const std::vector<Value>& partition = rewrite.groups[0]->partition;
    std::vector<Field> fields = schema.fields;
    std::erase_if(fields, [&](const Field& field) {
      return rewrite.keeps_blobs && IsInBlobFiles(schema, field);
    });
    // A blob file that stays must lie within one new file, so those are then not cut.
    GroupWriter writer = rewrite.keeps_blobs ? GroupWriter(schema, fields, partition, files)
                                             : GroupWriter(schema, partition, files);
    const auto write = [&](std::shared_ptr<arrow::RecordBatch> batch) {
      done += batch->num_rows();
      writer.Add(std::move(batch), context);
      context.ReportProgress("compacting", done.value(), total);
    };
    ReadRowsOnce(base, rewrite.rows, fields, write, context);
    entries_[i] = writer.Finish(context);
    if (rewrite.renumbers) return;
    AssignRowIds(entries_[i], rewrite.groups[0]->rows.begin.value);
    for (ManifestEntry& entry : entries_[i]) InheritSequenceNumbers(base, entry.file);
  });
  if (total > 0) context.ReportProgress("compacting", total, total);
}

RowSet RewrittenFiles::ChangedIn(const TableSnapshot& latest) const {
  RowSet changed;
  for (const Rewrite& rewrite : rewrites_) {
    for (const FileGroup* group : rewrite.groups) {
      if (!HasSameFiles(latest, *group)) changed.Add(group->rows);
    }
  }
  return changed;
}

// Indexes are built before these ids are certain, so no shard may span both old and new ones. Where
// they would meet in one partition an id is left out, which ends a shard now and in later builds.
RowId RewrittenFiles::FirstNewRow(const TableSnapshot& latest) const {
  const RowId next = NextRowId(latest);
  const auto first = std::ranges::find_if(
      rewrites_, [](const Rewrite& rewrite) { return rewrite.renumbers && !rewrite.rows.empty(); });
  if (first == rewrites_.end()) return next;
  const FileGroup& last = latest.groups().back();
  const bool would_meet = last.rows.end == next && !renumbered_rows_.Intersects(last.rows) &&
                          ComparePartitions(last.partition, first->groups[0]->partition) == 0;
  return next + (would_meet ? 1 : 0);
}

Changes RewrittenFiles::ApplyTo(const TableSnapshot& latest, Context& context) const {
  const RowSet deleted = latest.DeletedRows(renumbered_rows_, context);
  if (!(dropped_rows_ - deleted).empty())
    throw Conflict("another commit has restored rows that the compaction left out");
  Changes changes;
  RowId next = FirstNewRow(latest);
  for (std::size_t i = 0; i < rewrites_.size(); ++i) {
    const Rewrite& rewrite = rewrites_[i];
    for (const FileGroup* group : rewrite.groups) {
      for (const auto& file : group->files) {
        if (rewrite.Replaces(*file)) changes.removed_files.push_back(file->name);
      }
    }
    std::vector<ManifestEntry> entries = entries_[i];
    if (!rewrite.renumbers) {
      std::ranges::move(entries, std::back_inserter(changes.placed_files));
      continue;
    }
    RowId old = rewrite.groups[0]->rows.begin;
    RowId renumbered = next;
    for (const RowRange range : (deleted & rewrite.rows).Ranges()) {
      renumbered =
          renumbered + rewrite.rows.CountIn({std::exchange(old, range.begin), range.begin});
      changes.deleted_rows.Add(RowRange{renumbered, renumbered + range.size()});
    }
    next = {AssignRowIds(entries, next.value)};
    std::ranges::move(entries, std::back_inserter(changes.rewritten_files));
  }
  return changes;
}

}  // namespace lakesift
