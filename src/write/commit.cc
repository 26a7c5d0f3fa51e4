#include "write/commit.h"

#include <algorithm>
#include <exception>
#include <new>
#include <optional>

#include "base/text.h"
#include "format/schema_json.h"
#include "write/conflicts.h"
#include "write/next_manifests.h"
#include "write/publish.h"

namespace lakesift {
namespace {

bool TurnsDeletionVectorsOn(const Schema& schema, const Changes& changes) {
  if (changes.deleted_rows.empty() || schema.BoolOption("deletion-vectors.enabled", false)) {
    return false;
  }
  if (schema.BoolOption("deletion-vectors.modifiable", false)) return true;
  throw InvalidArgument(
      "deleting needs deletion vectors, which this table has off; set its option "
      "deletion-vectors.modifiable to true to let a delete turn them on");
}

SnapshotMeta WriteNextSnapshot(const TableSnapshot& base, const TableSnapshot& latest,
                               std::int64_t schema_id, const Changes& changes, NewFiles& files,
                               Context& context) {
  const SnapshotMeta previous = latest.meta().value_or(SnapshotMeta());
  SnapshotMeta next{
      .id = previous.id + 1,
      .schema_id = schema_id,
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

// Spares the store's next call the round trips for the new snapshot, whose manifests are in memory.
void LoadAhead(const TableStore& store) {
  if (!store.folder().file_system().is_remote()) return;
  try {
    Context uncancellable;
    store.Latest(uncancellable);
  } catch (const std::exception&) {
    return;  // The commit stands.
  }
}

// AbandonTable may remove the first schema just as another writer commits the first snapshot. Both
// call this after their own step, so at least one sees a snapshot without its schema and repairs
// it.
void RestoreSchemaIfUsed(const TableFolder& folder, const std::string& json) {
  try {
    const std::string path = folder.SchemaPath(0);
    if (!folder.file_system().Stat(path) && folder.LatestSnapshotId()) {
      Publish(folder.file_system(), path, json);
    }
  } catch (const std::exception&) {
    return;  // The caller's own outcome is the one to report.
  }
}

// A table that was replaced by a copy of itself keeps its identity, but loses our new files. On an
// object store the copy has another identity, which saves these requests.
void CheckFilesRemain(const Location& table, NewFiles& files) {
  if (table.file_system->is_remote()) return;
  if (const std::optional<std::string> missing = files.FindMissing()) {
    throw Conflict(
        "{} was removed before its commit; the table may have been dropped and made again",
        *missing);
  }
}

// Nothing if another writer took the id of the snapshot, or of its schema, first.
std::optional<std::int64_t> TryCommit(const TableStore& store, const TableSnapshot& base,
                                      const Changes& changes, NewFiles& files, Context& context) {
  // A small append has only just looked at the table. So it builds on what it saw, and looks again
  // while its files go up.
  const bool builds_on_base = files.AreAllWaiting();
  std::shared_ptr<const TableSnapshot> newest = builds_on_base ? nullptr : store.Latest(context);
  const TableSnapshot* const latest = builds_on_base ? &base : newest.get();
  CheckWritable(latest->schema());
  CheckConflicts(base, *latest, changes);
  CheckFilesRemain(store.location(), files);
  const TableFolder& folder = store.folder();
  const auto first_schema =
      latest->id() || latest->schema().id > 0 ? nullptr : folder.ReadSchema(0);
  const bool adds_schema = TurnsDeletionVectorsOn(latest->schema(), changes);
  const std::int64_t schema_id = latest->schema().id + (adds_schema ? 1 : 0);
  NewFiles metadata(store.location(), NewFiles::Uploads::kTogether);
  SnapshotMeta next;
  try {
    next = WriteNextSnapshot(base, *latest, schema_id, changes, metadata, context);
  } catch (const Error& error) {
    if (!builds_on_base || error.kind() != ErrorKind::kCorrupt) throw;
    files.Flush();  // `base` may have expired. The next try builds on the newest.
    return std::nullopt;
  }
  folder.file_system().Overlap({[&] {
                                  if (builds_on_base) newest = store.Latest(context);
                                },
                                [&] { files.Flush(); }, [&] { metadata.Flush(); }});
  if (newest->cache_owner() != latest->cache_owner()) return std::nullopt;
  const auto keep = [&] {
    metadata.Keep();
    files.Keep();
    store.NoteWrite();
  };
  context.CheckCancelledNow();
  if (adds_schema &&
      !TryChangeOptions(*latest, {.set = {{"deletion-vectors.enabled", "true"}}}, context)) {
    return std::nullopt;
  }
  try {
    if (!Publish(folder.file_system(), folder.SnapshotPath(next.id), SnapshotToJson(next))) {
      return std::nullopt;
    }
  } catch (const UnknownOutcome&) {
    keep();
    throw;
  } catch (const std::bad_alloc&) {
    keep();
    throw;
  }
  keep();
  if (first_schema != nullptr) RestoreSchemaIfUsed(folder, first_schema->json);
  folder.file_system().Overlap({[&] { UpdateHints(folder, next.id); }, [&] { LoadAhead(store); }});
  return next.id;
}

}  // namespace

std::int64_t Commit(const TableStore& store, const TableSnapshot& base, const Changes& changes,
                    NewFiles& files, Context& context) {
  for (Backoff backoff;; backoff.Wait(context)) {
    if (const auto id = TryCommit(store, base, changes, files, context)) return *id;
  }
}

void PrepareToCommit(const TableStore& store) {
  const std::string path = store.folder().SnapshotPath(0);
  TryToPrefetch(
      [&] { store.folder().file_system().PrepareToCreateIn(path.substr(0, path.rfind('/'))); });
}

bool TryChangeOptions(const TableSnapshot& latest, const OptionChanges& changes, Context& context) {
  CheckOptionChanges(latest, changes);
  // Before the change, so that a caller who makes warnings errors keeps the table as it is.
  if (Schema{.options = changes.set}.BoolOption("deletion-vectors.enabled", false) &&
      !latest.schema().BoolOption("deletion-vectors.enabled", false)) {
    context.Warn(fmt::format(
        "turning on deletion vectors (deletion-vectors.enabled) for the table at {}: restart any "
        "Flink, Spark or other writer that has it open, or its next compaction brings deleted rows "
        "back",
        latest.location().path));
  }
  const TableFolder& folder = latest.folder();
  const std::int64_t id = latest.schema().id;
  const std::string json = NextSchemaJson(folder.ReadSchema(id)->json, folder.SchemaPath(id),
                                          changes.set, NowMillis(), changes.unset);
  return Publish(folder.file_system(), folder.SchemaPath(id + 1), json);
}

void AbandonTable(const TableFolder& folder, const std::string& json) {
  try {
    if (folder.LatestSnapshotId() || folder.LatestSchemaId() > 0) return;
    folder.file_system().Remove(folder.SchemaPath(0));
  } catch (const Error&) {
    return;  // The failure that led here is the one to report.
  }
  RestoreSchemaIfUsed(folder, json);
}

}  // namespace lakesift
