// What a search needs of a vector index, whatever its kind.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/row_set.h"
#include "io/file.h"
#include "lakesift/metric.h"
#include "vector/block_scorer.h"
#include "vector/collector.h"
#include "vector/ivf_summary.h"

namespace lakesift {

// One index file, as metadata and its header describe it.
struct ShardEntry {
  File file;
  std::string kind;
  Metric metric = Metric::kL2;
  bool compressed = false;
  RowRange range;
  RowSet served;  // The rows that it answers for: fresh in it, and served by no earlier shard.
  bool serves_whole_range = false;
  std::optional<IvfHeadSummary> summary;
};

inline bool IsDiskAnn(const ShardEntry& shard) { return shard.kind == "diskann"; }

// All the shards of one column.
struct ShardList {
  void Add(ShardEntry shard);
  std::size_t bytes() const;
  bool is_remote() const { return !entries.empty() && entries.front().file.is_remote(); }

  std::vector<ShardEntry> entries;  // IVF-FLAT first, then by row.
  std::vector<File> companions;     // They may also describe shards that are not here.
  std::size_t dimension = 0;
  CacheOwner id;                               // The same in every snapshot that has these shards.
  CacheOwner instance = CacheOwner::Unique();  // Of this list, with the rows that it serves.
  RowSet served;                               // By any of them.
  std::int64_t rows = 0;
  std::int64_t file_bytes = 0;
};

// Which of a column's shards a search may use. The rows of the others are scored raw.
enum class ShardUse : std::uint8_t { kNone, kFlat, kAll };

inline constexpr std::size_t kUsualK = 16;

// The options of a search that concern the index.
struct IndexParams {
  bool Uses(const ShardEntry& shard) const {
    return shard_use != ShardUse::kNone && shard.metric == metric &&
           (!shard.compressed || shard_use == ShardUse::kAll);
  }
  // The k to choose a strategy by. Within a radius it is only a bound, and few rows are likely.
  std::size_t likely_k() const { return radius == kNoLimit ? k : std::min(k, kUsualK); }

  Metric metric = Metric::kL2;
  std::size_t dimension = 0;
  std::size_t k = 0;
  ShardUse shard_use = ShardUse::kAll;
  bool exact = false;
  std::optional<std::size_t> nprobe;
  bool returns_estimates = false;  // Those of compressed shards are not refined.
  double recall = 1;
  float radius = kNoLimit;  // No row that is farther is wanted.
};

// How often one allow-list will be searched, and so how much preparation it repays.
enum class Reuse : std::uint8_t { kNone, kLargeBatch, kLaterCalls };

// Starts to fetch what the result needs of some rows, from remote storage. It throws only
// kCancelled.
using RowPrefetch = std::function<void(std::span<const RowId>)>;

struct IndexQuery {
  const float* vector = nullptr;  // Normalised, for cosine.
  Collector* exact = nullptr;
  Collector* estimates = nullptr;  // For compressed shards, whose distances need refining.
  // If given, it may be run for the likely best rows, while an index waits to measure them.
  const RowPrefetch* prefetch = nullptr;
  std::span<const RowId> excluded;  // The rows that its collectors skip, ascending.
};

// The queries, with their collectors of exact distances.
std::vector<BlockQuery> ExactQueries(std::span<const IndexQuery> queries);

// With `nprobe`, the lists to probe in each shard, by their rank from the nearest.
struct ListRanks {
  std::size_t begin = 0;
  std::size_t end = 0;
};

// A strategy in explain's words.
struct StrategyReport {
  std::string name;  // Empty, as `action` is, if every allowed row is scored.
  std::string action;
  std::string reason;
  bool needs_many_rows = false;  // It gives way to scoring every allowed row if those are few.
};

// One call's search of a VectorIndex, with its strategy chosen.
class IndexScan {
 public:
  virtual ~IndexScan() = default;

  // Whether it scores every allowed row. If not, the collectors' limits tell it when to stop.
  virtual bool is_exhaustive() const = 0;
  // The capacity that a collector needs for the scan to find the best `wanted` rows.
  virtual std::size_t CapacityFor(std::size_t wanted) const = 0;
  // The most queries to give Run at once, which bounds its memory.
  virtual std::size_t max_batch() const = 0;
  virtual StrategyReport Describe() const = 0;

  // Offers allowed rows to the queries' collectors, which may hold hits from elsewhere already.
  virtual void Run(std::span<const IndexQuery> queries, ListRanks lists,
                   Context& context) const = 0;
};

// All of a column's shards under one allow-list. It is one object so that the lists of different
// shards are ranked together. Immutable, and shared by all queries and threads.
class VectorIndex {
 public:
  struct Summary {
    std::int64_t allowed_rows = 0;
    std::int64_t shards = 0;  // Those that hold an allowed row.
    std::int64_t skipped_shards = 0;
    std::size_t most_lists = 0;  // Of any one shard: a greater `nprobe` finds nothing more.
    bool gives_estimates = false;
    bool awaits_codes =
        false;  // Some of its shards will be searched otherwise once they have some.
  };

  virtual ~VectorIndex() = default;

  virtual const Summary& summary() const = 0;
  virtual std::size_t bytes() const = 0;

  // Chooses the strategy and loads what it needs. This object and `params` must outlive the result.
  virtual std::unique_ptr<IndexScan> PlanScan(const IndexParams& params, std::size_t query_count,
                                              Context& context) const = 0;
  // What PlanScan would choose now. It reads nothing, and has no effect on later choices.
  virtual StrategyReport PredictScan(const IndexParams& params) const = 0;
};

}  // namespace lakesift
