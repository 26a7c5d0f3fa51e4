#include "table/commit.h"

#include <algorithm>
#include <exception>
#include <optional>

#include "base/text.h"
#include "table/conflicts.h"
#include "table/next_manifests.h"
#include "table/publish.h"

namespace lakesift {
namespace {

SnapshotMeta WriteNextSnapshot(const TableSnapshot& base, const TableSnapshot& latest,
                               const Changes& changes, NewFiles& files, Context& context) {
  const SnapshotMeta previous = latest.meta().value_or(SnapshotMeta());
  SnapshotMeta next{
      .id = previous.id + 1,
      .schema_id = latest.schema().id,
      .index_manifest = WriteIndexManifest(base, latest, changes, files, context),
      .commit_user = NewUuid(),
      // Upstream's writers look for conflicts with deletions in snapshots of this kind.
      .commit_kind = changes.deleted_rows.empty() ? "APPEND" : "OVERWRITE",
      // Time travel searches snapshots by time, so it must not run backwards.
      .time_millis = std::max(NowMillis(), previous.time_millis),
      .watermark = previous.watermark};
  if (previous.schema_id == next.schema_id) next.statistics = previous.statistics;
  WriteDataManifests(latest, changes.data_files, next, files, context);
  return next;
}

void UpdateHints(const TableFolder& folder, std::int64_t id) {
  try {
    if (id == 1) folder.file_system().Replace(folder.HintPath("EARLIEST"), "1");
    folder.file_system().Replace(folder.HintPath("LATEST"), std::to_string(id));
  } catch (const std::exception&) {
    return;  // The commit stands, and readers check a hint before they use it.
  }
}

// Nothing if another writer took the snapshot's id first.
std::optional<std::int64_t> TryCommit(const TableStore& store, const TableSnapshot& base,
                                      const Changes& changes, NewFiles& files, Context& context) {
  const std::shared_ptr<const TableSnapshot> latest = store.Latest(context);
  CheckWritable(latest->schema());
  CheckConflicts(base, *latest, changes);
  NewFiles metadata(store.location());
  const SnapshotMeta next = WriteNextSnapshot(base, *latest, changes, metadata, context);
  const auto keep = [&] {
    metadata.Keep();
    files.Keep();
  };
  context.CheckCancelled();
  const TableFolder& folder = store.folder();
  try {
    if (!Publish(folder.file_system(), folder.SnapshotPath(next.id), SnapshotToJson(next))) {
      return std::nullopt;
    }
  } catch (const UnknownOutcome&) {
    keep();
    throw;
  }
  keep();
  UpdateHints(folder, next.id);
  return next.id;
}

}  // namespace

std::int64_t Commit(const TableStore& store, const TableSnapshot& base, const Changes& changes,
                    NewFiles& files, Context& context) {
  for (Backoff backoff;; backoff.Wait(context)) {
    if (const auto id = TryCommit(store, base, changes, files, context)) return *id;
  }
}

}  // namespace lakesift
