#include "write/commit.h"

#include <chrono>
#include <exception>
#include <new>
#include <optional>

#include "catalog/catalog_table.h"
#include "format/commit_record.h"
#include "format/schema_json.h"
#include "table/expiry.h"
#include "write/catalog_commit.h"
#include "write/conflicts.h"
#include "write/late_commit.h"
#include "write/next_snapshot.h"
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

void UpdateHints(const TableFolder& folder, std::int64_t id) {
  if (folder.catalog() != nullptr) return;  // The snapshot folder is the catalog's.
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

// False if another writer took the id first. `parent` was found to be the newest snapshot after
// `looked_at`. Throws as Publish does.
bool PublishSnapshot(const TableFolder& folder, const std::optional<SnapshotMeta>& parent,
                     const SnapshotMeta& next, std::chrono::steady_clock::time_point looked_at) {
  FileSystem& files = folder.file_system();
  if (parent && !files.is_remote() && !files.Stat(folder.SnapshotPath(parent->id))) return false;
  try {
    if (!Publish(files, folder.SnapshotPath(next.id), SnapshotToJson(next))) return false;
  } catch (const UnknownOutcome&) {
    std::optional<bool> landed;
    TryToPrefetch([&] { landed = IsAncestorOfNewest(folder, next); });
    if (!landed) throw;
    return *landed;
  }
  const bool was_quick = std::chrono::steady_clock::now() - looked_at < kRemoteExpiryGrace;
  if (was_quick && files.is_remote()) return true;
  try {
    return !WithdrawIfLate(folder, parent, next);
  } catch (const UnknownOutcome&) {
    throw;
  } catch (const Error&) {
    return true;  // The store confirmed the commit, and nothing suggests that it was late.
  }
}

// One try of a commit.
class Committer {
 public:
  Committer(const TableStore& store, const TableSnapshot& base, NewFiles& files, Context& context)
      : store_(store),
        base_(base),
        files_(files),
        context_(context),
        metadata_(store.location(), NewFiles::Uploads::kTogether),
        newest_(builds_on_base_ ? nullptr : store.Latest(context)),
        latest_(builds_on_base_ ? base : *newest_) {}

  // False if another writer took the id of the snapshot, or of its schema, first.
  bool Try(const Rebase& rebase) {
    CheckWritable(latest_.schema());
    CheckSameTable(base_, latest_);
    try {
      const std::optional<Changes> changes = rebase(latest_);
      if (!changes) return true;
      Prepare(*changes);
    } catch (const Error& error) {
      const bool base_may_have_expired = builds_on_base_ && error.kind() == ErrorKind::kCorrupt;
      if (!base_may_have_expired && !HasExpiredUnder(error, latest_.folder(), latest_.meta()))
        throw;
      files_.Flush();  // So that the next try builds on the newest.
      return false;
    }
    return Upload() && Land();
  }

  // After a try: the id that it offered, or the newest if it had nothing to offer.
  std::optional<std::int64_t> snapshot_id() const { return next_ ? next_->id : latest_.id(); }

 private:
  bool has_catalog() const { return store_.folder().catalog() != nullptr; }

  void Prepare(const Changes& changes) {
    CheckFilesRemain(store_.location(), files_);
    if (!latest_.id() && latest_.schema().id == 0 && !has_catalog())
      first_schema_ = store_.folder().ReadSchema(0);
    adds_schema_ = TurnsDeletionVectorsOn(latest_.schema(), changes);
    next_ = WriteNextSnapshot(base_, latest_, latest_.schema().id + (adds_schema_ ? 1 : 0), changes,
                              metadata_, context_);
  }

  // False if `latest_` turns out not to be the newest.
  bool Upload() {
    store_.folder().file_system().Overlap({[&] {
                                             if (builds_on_base_) newest_ = store_.Latest(context_);
                                           },
                                           [&] { files_.Flush(); }, [&] { metadata_.Flush(); }});
    return newest_->cache_owner() == latest_.cache_owner();
  }

  bool Land() {
    const TableFolder& folder = store_.folder();
    const SnapshotMeta& next = next_.value();
    context_.CheckCancelledNow();
    if (adds_schema_ &&
        !TryChangeOptions(latest_, {.set = {{"deletion-vectors.enabled", "true"}}}, context_)) {
      return false;
    }
    // A catalog numbers its schemas itself, so the next try builds on the one that it made.
    if (adds_schema_ && has_catalog()) return false;
    try {
      const bool landed = has_catalog()
                              ? CommitToCatalog(latest_, next, context_)
                              : PublishSnapshot(folder, latest_.meta(), next, started_at_);
      if (!landed) return false;
    } catch (const UnknownOutcome&) {
      KeepFiles();
      throw;
    } catch (const std::bad_alloc&) {
      KeepFiles();
      throw;
    }
    KeepFiles();
    if (first_schema_ != nullptr) RestoreSchemaIfUsed(folder, first_schema_->json);
    folder.file_system().Overlap(
        {[&] { UpdateHints(folder, next.id); }, [&] { LoadAhead(store_); }});
    context_.ReportCommit(CommitRecord::Of(next).value().rows);
    return true;
  }

  void KeepFiles() {
    metadata_.Keep();
    files_.Keep();
    store_.NoteWrite();
  }

  const TableStore& store_;
  const TableSnapshot& base_;
  NewFiles& files_;
  Context& context_;
  NewFiles metadata_;
  std::chrono::steady_clock::time_point started_at_ = std::chrono::steady_clock::now();
  // A small append has only just looked at the table. So it builds on what it saw, and looks again
  // while its files go up.
  bool builds_on_base_ = files_.AreAllWaiting();
  std::shared_ptr<const TableSnapshot> newest_;
  const TableSnapshot& latest_;

  std::shared_ptr<const SchemaFile> first_schema_;
  bool adds_schema_ = false;
  std::optional<SnapshotMeta> next_;
};

}  // namespace

std::optional<std::int64_t> CommitRebased(const TableStore& store, const TableSnapshot& base,
                                          const Rebase& rebase, NewFiles& files, Context& context) {
  constexpr int kMostRefusals = 30;
  const CatalogTable* catalog = store.folder().catalog();
  std::optional<std::int64_t> refused_id;
  int refusals = 0;
  for (Backoff backoff;; backoff.Wait(context)) {
    Committer committer(store, base, files, context);
    if (committer.Try(rebase)) return committer.snapshot_id();
    // A rival's commit would have moved the id on.
    refusals = committer.snapshot_id() == refused_id ? refusals + 1 : 1;
    refused_id = committer.snapshot_id();
    if (catalog != nullptr && refusals == kMostRefusals) {
      throw Conflict(
          "the catalog refused snapshot {} of {} {} times, though it shows no other commit; a "
          "write by the table's path may have taken that id",
          refused_id.value_or(0), catalog->name().ToString(), refusals);
    }
  }
}

std::int64_t Commit(const TableStore& store, const TableSnapshot& base, const Changes& changes,
                    NewFiles& files, Context& context) {
  const auto check = [&](const TableSnapshot& latest) {
    CheckConflicts(base, latest, changes, context);
    return changes;
  };
  return CommitRebased(store, base, check, files, context).value();
}

std::shared_ptr<const TableSnapshot> Stage(const TableSnapshot& latest, const Changes& changes,
                                           NewFiles& scratch, Context& context) {
  const auto schema = latest.folder().ReadSchema(latest.schema().id);
  // Its row ids may change before the commit, so no other snapshot may find what it has cached.
  auto staged = std::make_shared<const TableSnapshot>(
      latest.folder().Unshared().UnderSchema(schema),
      WriteNextSnapshot(latest, latest, latest.schema().id, changes, scratch, context),
      schema->schema, CacheOwner::Unique(), context);
  // Read now, since other writers soon replace these files, and expiry then removes them.
  staged->DeletedRows(staged->stored_rows(), context);
  return staged;
}

std::optional<std::int64_t> RetryOnConflict(const TableStore& store, Context& context,
                                            const WriteAttempt& attempt) {
  // Each does the write's work again, so there are far fewer than tries of a commit.
  constexpr int kMaxAttempts = 100;
  Backoff backoff;
  for (int attempts = 1;; ++attempts) {
    const std::shared_ptr<const TableSnapshot> base = store.Latest(context);
    try {
      return attempt(base);
    } catch (const Disagreement&) {
      throw;
    } catch (const Error& error) {
      const bool lost_race = error.kind() == ErrorKind::kConflict ||
                             HasExpiredUnder(error, base->folder(), base->meta());
      if (!lost_race || attempts == kMaxAttempts) throw;
      const std::shared_ptr<const TableSnapshot> latest = store.Latest(context);
      if (latest->cache_owner() == base->cache_owner() ||
          latest->folder().identity() != base->folder().identity()) {
        throw;
      }
    }
    backoff.Wait(context);
  }
}

void PrepareToCommit(const TableStore& store) {
  if (store.folder().catalog() != nullptr) return;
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
  if (folder.catalog() != nullptr) {
    ChangeOptionsInCatalog(folder, changes);
    return true;
  }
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
