#include "modify/outdated_names.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "format/blob_file.h"
#include "indexing/index_refresh.h"
#include "table/file_groups.h"
#include "table/scan.h"
#include "table/updated_rows.h"
#include "write/commit.h"
#include "write/conflicts.h"
#include "write/group_writer.h"

namespace lakesift {
namespace {

struct GroupRepair {
  const FileGroup* group = nullptr;
  std::vector<Field> fields;
  std::vector<std::string> removed_files;
  std::vector<ManifestEntry> written;
};

bool IsVectorFile(const DataFile& file) { return file.name.find(".vector.") != std::string::npos; }

bool HasOutdatedName(const DataFile& file, const Schema& schema) {
  return std::ranges::any_of(file.columns->whole, [&](const Field* stored) {
    const Field* named = schema.FindByName(stored->name);
    if (named != nullptr) return named->id != stored->id;
    return stored == file.columns->whole.front() || schema.FindById(stored->id) != nullptr;
  });
}

bool HoldsDroppedBlobs(const DataFile& file, const Schema& schema) {
  return file.format == kBlobFormat &&
         std::ranges::none_of(file.columns->whole, [&](const Field* stored) {
           return schema.FindById(stored->id) != nullptr;
         });
}

// For a column that is in a normal file.
bool IsMisread(const FileGroup& group, const Field& field, const DataFile& source) {
  for (const auto& file : group.files) {
    const auto& names = file->entry->file.write_cols;
    const bool is_chosen = names ? std::ranges::count(*names, field.name) > 0
                                 : file->schema->FindById(field.id) != nullptr;
    if (is_chosen && !file->entry->file.is_dedicated()) return file.get() != &source;
  }
  return true;
}

GroupRepair PlanRepair(const TableSnapshot& snapshot, const FileGroup& group) {
  const Schema& schema = snapshot.schema();
  GroupRepair repair{&group};
  if (group.files.size() == 1) return repair;
  const bool replaces_vector_files = std::ranges::any_of(group.files, [&](const auto& file) {
    return IsVectorFile(*file) && HasOutdatedName(*file, schema);
  });
  for (const auto& file : group.files) {
    const bool goes =
        IsVectorFile(*file) ? replaces_vector_files : HoldsDroppedBlobs(*file, schema);
    if (!goes) continue;
    if (file->rows.Intersect(group.rows) != file->rows)
      throw Unsupported("{} has rows of several other files", file->name);
    repair.removed_files.push_back(file->name);
  }
  for (const Field& field : schema.fields) {
    const auto needs_writing = [&](const ColumnSource& source) {
      if (source.file == nullptr) return false;
      if (IsVectorFile(*source.file)) return replaces_vector_files;
      return !source.file->entry->file.is_dedicated() && IsMisread(group, field, *source.file);
    };
    if (std::ranges::any_of(snapshot.SourcesIn(field, group.rows), needs_writing))
      repair.fields.push_back(field);
  }
  return repair;
}

void WriteColumns(const TableSnapshot& base, std::vector<GroupRepair>& repairs, NewFiles& files,
                  Context& context) {
  std::vector<std::int64_t> bytes;
  std::int64_t total = 0;
  for (const GroupRepair& repair : repairs) {
    bytes.push_back(0);
    for (const auto& file : repair.group->files) bytes.back() += file->file.size();
    total += repair.fields.empty() ? 0 : repair.group->rows.size();
  }
  Counter done;
  ForEachRewrite(bytes, [&](std::size_t i) {
    auto& [group, fields, removed_files, written] = repairs[i];
    if (fields.empty()) return;
    GroupWriter writer(base.schema(), fields, group->partition, files);
    const auto write = [&](std::shared_ptr<arrow::RecordBatch> batch) {
      done += batch->num_rows();
      writer.Add(std::move(batch), context);
      context.ReportProgress("rewriting columns", done.value(), total);
    };
    ReadRowsOnce(base, RowSet(group->rows), fields, write, context);
    // No row changes. But that can be told only while the files before this one remain.
    written = removed_files.empty()
                  ? writer.Finish(context, DescribeUpdate(fields, {}, group->rows))
                  : writer.Finish(context);
    for (ManifestEntry& entry : written) entry.file.first_row_id = group->rows.begin.value;
  });
}

}  // namespace

NameRepair WriteNameRepair(const TableSnapshot& snapshot, NewFiles& files, Context& context) {
  std::vector<GroupRepair> repairs;
  try {
    for (const FileGroup& group : snapshot.groups()) {
      GroupRepair repair = PlanRepair(snapshot, group);
      if (!repair.fields.empty() || !repair.removed_files.empty())
        repairs.push_back(std::move(repair));
    }
    WriteColumns(snapshot, repairs, files, context);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnsupported) throw;
    context.Warn(fmt::format(
        "pypaimon 2.1 may misread renamed columns, which lakesift cannot write again for it: {}",
        error.what()));
    return {};
  }
  NameRepair all;
  for (GroupRepair& repair : repairs) {
    all.groups.push_back(repair.group);
    std::ranges::move(repair.written, std::back_inserter(all.written));
    std::ranges::move(repair.removed_files, std::back_inserter(all.removed_files));
  }
  return all;
}

void RewriteOutdatedNames(const TableStore& store, Context& context) {
  RetryOnConflict(store, context, [&](const auto& base) -> std::optional<std::int64_t> {
    NewFiles files(store.location());
    const NameRepair repair = WriteNameRepair(*base, files, context);
    if (repair.groups.empty()) return base->id();
    const auto rebase = [&](const TableSnapshot& latest) {
      CheckNotRolledBack(*base, latest);
      RowSet rows;
      for (const FileGroup* group : repair.groups) {
        if (latest.schema().id != base->schema().id || !HasSameFiles(latest, *group))
          throw Conflict("another commit has changed columns while they were being written again");
        rows.Add(group->rows);
      }
      return Changes{.rewritten_files = repair.written,
                     .removed_files = repair.removed_files,
                     .confirmed_indexes = FreshIndexesOver(latest, rows),
                     .operation = Operation::kCompact};
    };
    return CommitRebased(store, *base, rebase, files, context);
  });
}

}  // namespace lakesift
