// Coalescing: one cached copy that stands for many small neighbouring parts of a table, such as the
// values of small data files, so that a warm query pays for their rows and not for their number.
//
// A copy holds only parts that queries have used one by one, so a pruned file is never read for it.
// It is cached under its first part, so it goes on serving later snapshots: appended parts are used
// one by one until that has cost about as much as a new copy.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/row_set.h"
#include "io/cache.h"
#include "io/thread_pool.h"

namespace lakesift {

struct SmallPart {
  RowRange rows;
  CacheOwner id;             // Equal only for the same content, in whichever snapshot.
  std::size_t position = 0;  // In the caller's own list.
};

struct CoalescingRule {
  std::int64_t window_rows = 0;  // A run's parts start in one aligned window of row ids.
  std::size_t min_parts = 0;
  // A copy is made after two passes over a run's parts, or this many uses of one if that is fewer.
  std::int64_t uses_per_copy = 0;
};

// Neighbouring parts that share a copy. Immutable, and independent of the snapshot's lifetime.
class PartRun {
 public:
  // `parts` ascend and are disjoint. Those of a window with too few are in no run.
  static std::vector<PartRun> Group(std::span<const SmallPart> parts, const CoalescingRule& rule);

  std::span<const SmallPart> parts() const { return *parts_; }
  // From the first part to the last, with any gaps. Every copy starts at the same row.
  RowRange rows() const { return {parts().front().rows.begin, parts().back().rows.end}; }
  std::size_t bytes() const { return sizeof(PartRun) + parts().size_bytes(); }

  // What the cache has of a run.
  template <Cacheable T>
  struct Copy {
    const PartRun* run = nullptr;
    std::shared_ptr<const T> content;  // May be null.
    RowSet rows;                       // Those of the run's parts for which the content is valid.

    // Records that a query used `count` parts one by one. A copy would not speed up a lone one.
    void NoteSingleUses(std::int64_t count) const { run->AddUses(content ? count : count - 1); }
  };

  template <Cacheable T>
  struct Extension {
    T content;
    RowSet rows;
  };

  // The copies of the runs that hold some of `wanted`. Where a new one is due, extend(copy) is
  // called, on any thread, and returns an Extension with more parts, or nothing.
  template <Cacheable T, typename Extend>
  static std::vector<Copy<T>> CopiesFor(std::span<const PartRun> runs, const RowSet& wanted,
                                        const Extend& extend) {
    std::vector<Copy<T>> copies;
    std::vector<std::size_t> due;
    for (const PartRun& run : RunsIn(runs, wanted.Bounds())) {
      if (!wanted.Intersects(run.rows())) continue;
      const Turn turn = run.TakeTurn();
      if (turn.copy_is_due) due.push_back(copies.size());
      copies.push_back(run.CopyOf<T>(Cache::Global().Find<Stored<T>>(run.KeyOf(turn.version))));
    }
    if (due.empty()) return copies;
    ParallelFor(due.size(), [&](std::size_t i) {
      Copy<T>& copy = copies[due[i]];
      const PartRun& run = *copy.run;
      std::optional<Extension<T>> made = extend(std::as_const(copy));
      run.NoteAttempt(/*had_copy=*/copy.content != nullptr, made.has_value());
      if (!made) return;
      const std::int64_t version = NewVersion();
      copy = run.CopyOf<T>(
          Cache::Global().Insert(run.KeyOf(version), Stored<T>{std::move(*made), run.parts_}));
      run.Publish(version);
    });
    return copies;
  }

 private:
  // Each part's id is hashed with those before it, so that equal ids prove equal prefixes.
  using Parts = std::shared_ptr<const std::vector<SmallPart>>;
  struct State;

  template <typename T>
  struct Stored {
    std::size_t bytes() const {
      return copy.content.bytes() + copy.rows.bytes() + std::span(*parts).size_bytes();
    }

    Extension<T> copy;
    Parts parts;  // Of the run that it was made for.
  };

  struct Turn {
    std::int64_t version = 0;
    bool copy_is_due = false;
  };

  PartRun(Parts parts, std::int64_t uses_per_copy)
      : parts_(std::move(parts)), uses_per_copy_(uses_per_copy) {}

  template <typename T>
  Copy<T> CopyOf(const std::shared_ptr<const Stored<T>>& stored) const {
    if (stored == nullptr) return {this};
    return {this, {stored, &stored->copy.content}, StillValid(stored->copy.rows, *stored->parts)};
  }

  static std::span<const PartRun> RunsIn(std::span<const PartRun> runs, RowRange rows);
  static std::int64_t NewVersion();
  CacheKey KeyOf(std::int64_t version) const { return {parts().front().id, version}; }
  std::shared_ptr<const State> state() const;
  RowSet StillValid(const RowSet& rows, std::span<const SmallPart> made_for) const;
  Turn TakeTurn() const;
  void AddUses(std::int64_t count) const;
  void NoteAttempt(bool had_copy, bool made_one) const;
  void Publish(std::int64_t version) const;

  Parts parts_;
  std::int64_t uses_per_copy_;
};

// Whether copies of this total size are worth their room in the cache.
bool HasRoomForCopies(double bytes);

}  // namespace lakesift
