// What a filter knows of one column in one snapshot, and its choice between index and scan.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/row_set.h"
#include "expr/predicate.h"
#include "filter/allow_list.h"
#include "scalar_index/scalar_shard.h"
#include "table/coalescing.h"
#include "table/table_snapshot.h"

namespace lakesift {

struct FreshShard {
  ScalarShard shard;
  RowSet fresh_rows;  // Those that are fresh in all of its files.
  bool all_fresh = false;
};

// A column's shards of one kind, by their positions among all its shards.
struct ShardsOfKind {
  std::vector<PartRun> runs;  // Of small shards.
  RowSet fresh_in_runs;
  std::vector<std::size_t> others;
  bool overlap = false;  // Paimon forbids it. There are then no runs.
};

// Owns all that it holds, so it may outlive the snapshot in the cache.
struct FilterColumn {
  std::vector<FreshShard> shards;  // Bitmaps first.
  std::vector<ShardsOfKind> kinds;
  std::vector<std::string> set_aside;  // "<file name>: <reason>"
  bool is_partition_key = false;
  double files_per_row = 0;
  // Set by the first use of its statistics. Ranking them pays only from the second.
  std::unique_ptr<std::atomic<bool>> pruned = std::make_unique<std::atomic<bool>>(false);
  // Set by the first scan. From then on, estimates assume that the column is cached.
  std::unique_ptr<std::atomic<bool>> scanned = std::make_unique<std::atomic<bool>>(false);

  std::size_t bytes() const;

  // Reads no file. With indexes, throws kCorrupt for an invalid entry of the index manifest.
  static std::shared_ptr<const FilterColumn> Of(const TableSnapshot& snapshot, const Field& field,
                                                bool with_indexes);
};

// "<file name>: <reason>"
std::string SetAsideNote(const File& file, std::string_view reason);

// Less work than this is done before a sleeping thread could join in.
// The estimates are of local reads, and remote ones must not wait for each other.
inline bool RunsSerially(const TableSnapshot& snapshot, double nanos) {
  constexpr double kMinParallelNanos = 50'000;
  return nanos < kMinParallelNanos && !snapshot.location().file_system->is_remote();
}

// One cost by which to compare an index with a scan. Loading is amortised over later queries.
double Weigh(WorkEstimate work);

// To test `candidates` rows that are scattered over `span` rows by reading the column.
WorkEstimate EstimateScan(const FilterColumn& column, const ColumnTest& test,
                          std::int64_t candidates, std::int64_t span);

// Whether to test every row of a chunk rather than only its candidates.
bool ScansDensely(const ColumnTest& test, std::int64_t candidates, std::int64_t span);

struct IndexChoice {
  enum class Way : std::uint8_t { kIndex, kScan };

  static IndexChoice FasterIndex(ScalarIndexKind kind, double cost);

  bool uses_index() const { return way == Way::kIndex; }
  std::string Explain() const;

  Way way;
  ScalarIndexKind kind;
  double cost = 0;          // Of the way chosen.
  std::string_view reason;  // A format: {0} is the kind, and {1} the option that limits its scans.
};

// For `candidates` rows of the shard's range. `index_use` is not kNever.
IndexChoice ChooseIndex(const Schema& schema, const FilterColumn& column, const ScalarShard& shard,
                        const ColumnTest& test, std::int64_t candidates, ScalarIndexUse index_use);

}  // namespace lakesift
