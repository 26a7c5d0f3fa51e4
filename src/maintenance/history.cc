#include "maintenance/history.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/table.h>
#include <arrow/type.h>

#include <map>
#include <string>
#include <vector>

#include "base/text.h"
#include "format/commit_record.h"
#include "format/json.h"
#include "io/thread_pool.h"
#include "maintenance/row_counts.h"
#include "maintenance/snapshot_chain.h"
#include "types/arrow_types.h"

namespace lakesift {
namespace {

struct HistoryRow {
  const SnapshotMeta* meta = nullptr;
  std::optional<std::string> operation;
  RowCounts counts;
  std::vector<std::string> tags;
};

// Recent versions of Java Paimon name some operations too.
std::optional<std::string> OperationOf(const TableFolder& folder, const SnapshotFile& file) {
  if (const auto record = CommitRecord::Of(file.meta)) return record->operation;
  return ReadJson(file.json, folder.SnapshotPath(file.meta.id), [](const Json& root) {
    const Json* name = FindMember(root, "operation");
    const bool has_name = name != nullptr && name->is_string();
    return has_name ? std::optional(AsciiLower(name->get<std::string>())) : std::nullopt;
  });
}

// By the snapshot's delta manifest list, whose name unlike its id is never used again.
std::map<std::string, std::vector<std::string>> TagsBySnapshot(const TableFolder& folder) {
  const std::vector<std::string> names = folder.TagNames();
  std::vector<std::optional<SnapshotFile>> files(names.size());
  ParallelFor(names.size(), [&](std::size_t i) { files[i] = folder.FindTag(names[i]); });
  std::map<std::string, std::vector<std::string>> tags;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (const auto& file = files[i]) tags[file->meta.delta_manifest_list].push_back(names[i]);
  }
  return tags;
}

// A pinned snapshot that has expired may still be held by a tag.
void EndAt(const std::optional<SnapshotMeta>& last, std::vector<SnapshotFile>& snapshots) {
  while (!snapshots.empty() &&
         (!last || snapshots.back().meta.delta_manifest_list != last->delta_manifest_list)) {
    snapshots.pop_back();
  }
  if (last && snapshots.empty()) snapshots.push_back({*last, "{}"});
}

void Check(const arrow::Status& status) { ThrowIfFailed(status, ErrorKind::kInternal, "history"); }

std::shared_ptr<arrow::Table> ToArrow(const std::vector<HistoryRow>& rows) {
  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  const auto add_column = [&](const char* name, auto&& builder, const auto& value_of) {
    for (const HistoryRow& row : rows) {
      const std::optional value = value_of(row);
      Check(value ? builder.Append(*value) : builder.AppendNull());
    }
    Check(builder.Finish(&columns.emplace_back()));
    fields.push_back(arrow::field(name, columns.back()->type()));
  };
  arrow::MemoryPool* pool = arrow::default_memory_pool();
  add_column("id", arrow::Int64Builder(), [](const auto& row) { return row.meta->id; });
  add_column("time", arrow::TimestampBuilder(arrow::timestamp(arrow::TimeUnit::MILLI, "UTC"), pool),
             [](const auto& row) { return row.meta->time_millis; });
  add_column("kind", arrow::StringBuilder(), [](const auto& row) { return row.meta->commit_kind; });
  add_column("operation", arrow::StringBuilder(), [](const auto& row) { return row.operation; });
  add_column("rows_added", arrow::Int64Builder(), [](const auto& row) { return row.counts.added; });
  add_column("rows_deleted", arrow::Int64Builder(),
             [](const auto& row) { return row.counts.deleted; });
  add_column("rows_updated", arrow::Int64Builder(),
             [](const auto& row) { return row.counts.updated; });

  const auto names = std::make_shared<arrow::StringBuilder>();
  arrow::ListBuilder tags(pool, names);
  for (const HistoryRow& row : rows) {
    Check(tags.Append());
    Check(names->AppendValues(row.tags));
  }
  Check(tags.Finish(&columns.emplace_back()));
  fields.push_back(arrow::field("tags", columns.back()->type()));
  return arrow::Table::Make(arrow::schema(fields), columns);
}

}  // namespace

std::shared_ptr<arrow::Table> ReadHistory(const TableFolder& folder, const TableSnapshot* pinned,
                                          Context& context) {
  std::vector<SnapshotFile> snapshots = ReadSnapshotChain(folder, context).snapshots;
  if (snapshots.empty()) folder.LatestSchemaId();  // Throws if the table is gone.
  if (pinned != nullptr) EndAt(pinned->meta(), snapshots);
  const std::map<std::string, std::vector<std::string>> tags = TagsBySnapshot(folder);
  // Manifests do not tell which of a primary-key table's new rows replace others.
  const bool has_counts =
      snapshots.empty() ||
      folder.ReadSchema(snapshots.back().meta.schema_id)->schema->primary_keys.empty();
  std::vector<HistoryRow> rows(snapshots.size());
  ParallelFor(rows.size(), [&](std::size_t i) {
    context.CheckCancelled();
    const SnapshotMeta& meta = snapshots[i].meta;
    rows[i] = {&meta, OperationOf(folder, snapshots[i])};
    if (has_counts)
      rows[i].counts = CountRowChanges(folder, meta, i > 0 ? &snapshots[i - 1].meta : nullptr);
    if (const auto found = tags.find(meta.delta_manifest_list); found != tags.end()) {
      rows[i].tags = found->second;
    }
  });
  return ToArrow(rows);
}

}  // namespace lakesift
