#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <thread>

#include "base/scratch.h"
#include "lakesift/control.h"

namespace lakesift {

// A total that many threads add to.
class Counter {
 public:
  void operator+=(std::int64_t amount) { value_.fetch_add(amount, std::memory_order_relaxed); }
  std::int64_t value() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::int64_t> value_{0};
};

// What the process has done since it started, for lakesift::Statistics.
struct ProcessCounters {
  Counter queries;
  Counter requests;  // To object stores, retries included.
  Counter retries;
  Counter bytes_downloaded;
  Counter disk_cache_hits;
  Counter disk_cache_misses;
};
inline ProcessCounters process_counters;

// What a call did. Explain reports these, and tests assert on them.
struct Counters {
  Counter bytes_read;  // From storage; a cache hit adds nothing.
  Counter read_requests;
  Counter filter_evaluations;
  Counter filter_rows_checked;  // Rows whose values a filter looked at, once for each test.
  Counter scalar_index_files;   // Searched, whether cached or not.
  Counter shards_searched;
  Counter shards_skipped;
  Counter lists_probed;
  Counter index_rows_scored;
  Counter raw_rows_scored;
  Counter rows_refined;
  Counter rows_fetched;
};

// One call's counters and cancellation, shared by all the threads that work for it.
class Context {
 public:
  Context() = default;
  // `control` must outlive the context, which must be made on the calling thread.
  explicit Context(const Control& control) : control_(&control) {}
  // For work that can be cancelled with this call, but is left out of its counters.
  Context WithOwnCounters() const { return {control_, is_nested_}; }

  // Whether the call was made from a hook of another call, which cannot go on until it returns.
  bool is_nested() const { return is_nested_; }

  // Throws kCancelled once the caller has asked to stop. Call it at least every few milliseconds.
  // It asks the caller only every 10 ms, and not in the first 10.
  void CheckCancelled();
  // Asks at once. For the calling thread, before a step that cannot be undone.
  void CheckCancelledNow();
  // While set, CheckCancelled throws as if the caller had asked to stop. From any thread.
  void SetAbandoned(bool abandoned) { abandoned_ = abandoned; }
  // These four do nothing except on the calling thread.
  void ReportProgress(std::string_view stage, std::int64_t done, std::int64_t total);
  void Inform(std::string_view text) { Notify({Notice::Level::kInfo, text}); }
  void Warn(std::string_view text) { Notify({Notice::Level::kWarning, text}); }
  void ReportCommit(const RowChanges& rows);

  // Records that a column's values were used, from storage or from the cache. Costs nothing
  // unless TrackColumns was called first.
  void NoteColumn(std::string_view name);
  void TrackColumns() { tracks_columns_ = true; }
  // The columns noted since the last call.
  std::set<std::string> TakeColumns();

  Counters counters;

 private:
  Context(const Control* control, bool is_nested) : control_(control), is_nested_(is_nested) {}
  void Notify(const Notice& notice);

  const Control* control_ = nullptr;
  bool is_nested_ = NestedScratch::depth() > 0;
  std::thread::id caller_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point next_poll_;
  std::atomic<bool> cancelled_{false};
  std::atomic<bool> abandoned_{false};
  bool tracks_columns_ = false;
  std::mutex columns_mutex_;
  std::set<std::string> columns_;
};

}  // namespace lakesift
