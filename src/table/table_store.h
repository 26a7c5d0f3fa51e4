// Opens a table, and finds and loads its snapshots.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include "base/context.h"
#include "expr/predicate.h"
#include "lakesift/options.h"
#include "table/table_folder.h"
#include "table/table_head.h"
#include "table/table_snapshot.h"

namespace lakesift {

// What a call knows of its needs before it has a snapshot.
struct ReadIntent {
  // If given, the call uses only rows that pass this, so the snapshot may lack other partitions.
  std::function<Predicate(const Schema&)> predicate;
  IndexPrefetch prefetch;
  // Whether its result reads on later. It could not start over then, so `max_staleness` is ignored.
  bool outlives_call = false;
};

// One branch of a table. Safe to share between threads.
class TableStore {
 public:
  using Clock = std::chrono::steady_clock;

  // Uses `options.branch`, `storage`, `catalog` and `max_staleness`. Throws kNotFound if there is
  // no such table or branch, and kUnsupported for a table that lakesift cannot read.
  static std::shared_ptr<TableStore> Open(std::string_view path, const OpenOptions& options);
  static std::shared_ptr<TableStore> Open(Location location, const OpenOptions& options);
  // Checks nothing.
  explicit TableStore(TableFolder folder, std::chrono::milliseconds max_staleness = {})
      : folder_(std::move(folder)), max_staleness_(max_staleness) {}

  const Location& location() const { return folder_.location(); }
  const TableFolder& folder() const { return folder_; }
  std::chrono::milliseconds max_staleness() const { return max_staleness_; }
  // That of the table which stood at the path on opening.
  std::uint64_t FirstIdentity() const;

  // For writers: the newest snapshot under the newest schema, whatever `max_staleness` is. While
  // nothing changes it is the same object, also from another store of the same table. Throws
  // kUnsupported if an option rules out reading the table.
  std::shared_ptr<const TableSnapshot> Latest(Context& context) const;
  // The same, but even if an option rules out reading, so that the option can be changed.
  std::shared_ptr<const TableSnapshot> LatestForOptions(Context& context) const;
  // The one that `options.snapshot`, `tag` or `as_of` names, under its own schema. With
  // none of them, Latest.
  std::shared_ptr<const TableSnapshot> Find(const OpenOptions& options, Context& context) const;
  // Loads a known snapshot, such as one that another process pinned.
  std::shared_ptr<const TableSnapshot> At(const std::optional<SnapshotMeta>& snapshot,
                                          std::int64_t schema_id, Context& context) const;

  // Readers take the steps of Latest one by one.
  struct KnownHead {
    std::shared_ptr<const TableHead> head;  // The last that was found, if any.
    bool is_recent = false;                 // Whether `max_staleness` allows its use as it is.
  };
  KnownHead Known() const;
  // The same object for as long as it is the newest.
  std::shared_ptr<const TableHead> CheckHead() const;
  // If the head's snapshot expires meanwhile, this loads the newest.
  std::shared_ptr<const TableSnapshot> Load(const TableHead& head, const ReadIntent& intent,
                                            Context& context) const;
  // Returns read(head), or read(a newer head) if the snapshot expires under it.
  template <typename Read>
  auto RetryIfExpired(const TableHead& head, const Read& read) const {
    for (std::shared_ptr<const TableHead> newer;;) {
      const TableHead& current = newer != nullptr ? *newer : head;
      try {
        return read(current);
      } catch (const Error& error) {
        newer = HeadAfterExpiry(current, error);
        if (newer == nullptr) throw;
      }
    }
  }

  // Called after a write, so that no reader of this store goes on with an earlier head.
  void NoteWrite() const;

 private:
  std::shared_ptr<const TableHead> FindHead(bool expects_change) const;
  // The newest head if the expiry of `head` explains the error, and else null.
  std::shared_ptr<const TableHead> HeadAfterExpiry(const TableHead& head, const Error& error) const;
  std::shared_ptr<const TableSnapshot> LoadOnce(const TableHead& head, const ReadIntent& intent,
                                                Context& context) const;
  std::shared_ptr<const TableSnapshot> LoadWhole(const TableHead& head,
                                                 const IndexPrefetch& prefetch,
                                                 Context& context) const;

  TableFolder folder_;
  std::chrono::milliseconds max_staleness_;
  // From Open.
  std::optional<HeadGuess> first_guess_;
  std::optional<std::uint64_t> first_identity_;

  // These are under one mutex.
  mutable std::shared_ptr<const TableHead> head_;
  mutable Clock::time_point checked_at_;  // When the look that found `head_` began.
  mutable Clock::time_point written_at_;
  mutable std::shared_ptr<const TableSnapshot> loaded_;  // The last whole one.

  mutable std::atomic<int> partial_cost_{0};
};

}  // namespace lakesift
