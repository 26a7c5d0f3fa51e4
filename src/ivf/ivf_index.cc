#include "ivf/ivf_index.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "ivf/gathered_rows.h"
#include "ivf/probing.h"

namespace lakesift {
namespace {

class IvfScan final : public IndexScan {
 public:
  // `gathered` is null unless the strategy is kGathered.
  IvfScan(const CellSet& cells, const IndexParams& params, Strategy strategy,
          std::shared_ptr<const GatheredRows> gathered)
      : cells_(cells), params_(params), strategy_(strategy), gathered_(std::move(gathered)) {}

  bool is_exhaustive() const override { return strategy_.is_exhaustive(); }

  std::size_t CapacityFor(std::size_t wanted) const override {
    return strategy_.kind == Strategy::Kind::kDoubling ? DoublingDepth(wanted, strategy_.recall)
                                                       : wanted;
  }

  // A larger batch shares more of each block that is read. But each query needs a float for every
  // cell, and a codec's lookup tables for every compressed shard.
  std::size_t max_batch() const override {
    constexpr std::size_t kMemoryBudget = 64 << 20;
    constexpr std::size_t kCodecTableBytes = 64 << 10;
    constexpr std::size_t kMostQueries = 4096;
    const std::size_t per_query =
        1 + sizeof(float) * cells_.cell_count +
        kCodecTableBytes * static_cast<std::size_t>(cells_.compressed_shards);
    return std::clamp<std::size_t>(kMemoryBudget / per_query, 1, kMostQueries);
  }

  StrategyReport Describe() const override { return lakesift::Describe(strategy_, params_); }

  void Run(std::span<const IndexQuery> queries, ListRanks lists, Context& context) const override {
    if (cells_.shards.empty()) return;
    if (gathered_ != nullptr) {
      gathered_->Scan(queries, context);
    } else if (strategy_.kind == Strategy::Kind::kEveryList) {
      CellScan(cells_, queries, context).VisitAll();
    } else if (strategy_.kind == Strategy::Kind::kFixedProbes) {
      ProbeByRank(cells_, lists, queries, context);
    } else {
      ProbeByDoubling(cells_, params_.k, strategy_.recall, queries, context);
    }
  }

 private:
  const CellSet& cells_;
  const IndexParams& params_;
  Strategy strategy_;
  std::shared_ptr<const GatheredRows> gathered_;
};

class IvfIndex final : public VectorIndex {
 public:
  IvfIndex(CellSet cells, std::optional<EveryRowReason> every_row)
      : cells_(std::move(cells)),
        every_row_(every_row),
        summary_{.allowed_rows = cells_.allowed_rows,
                 .shards = std::ssize(cells_.shards),
                 .skipped_shards = cells_.skipped_shards,
                 .gives_estimates = cells_.compressed_shards > 0} {
    if (cells_.reuse == Reuse::kLaterCalls) id_ = lease_.emplace().Bind(id_);
    for (const CentroidGroup& group : cells_.groups)
      summary_.most_lists = std::max(summary_.most_lists, group.centroids.count);
  }

  const Summary& summary() const override { return summary_; }
  std::size_t bytes() const override { return sizeof(*this) + cells_.bytes(); }

  std::unique_ptr<IndexScan> PlanScan(const IndexParams& params, std::size_t /*query_count*/,
                                      Context& context) const override {
    const Strategy strategy = ChooseStrategy(params, cells_, every_row_);
    auto gathered = strategy.kind == Strategy::Kind::kGathered ? Gather(context) : nullptr;
    return std::make_unique<IvfScan>(cells_, params, strategy, std::move(gathered));
  }

  StrategyReport PredictScan(const IndexParams& params) const override {
    return Describe(ChooseStrategy(params, cells_, every_row_), params);
  }

 private:
  std::shared_ptr<const GatheredRows> Gather(Context& context) const {
    if (cells_.reuse != Reuse::kLaterCalls)
      return std::make_shared<const GatheredRows>(cells_, context);
    return Cache::Global().GetOrLoad<GatheredRows>({id_}, context,
                                                   [&] { return GatheredRows(cells_, context); });
  }

  CellSet cells_;
  std::optional<EveryRowReason> every_row_;
  Summary summary_;
  // Only for one that later calls will use. Ending a lease takes the cache's one shared lock.
  std::optional<CacheLease> lease_;
  CacheOwner id_ = CacheOwner::Unique();
};

}  // namespace

std::unique_ptr<const VectorIndex> OpenIvfIndex(const ShardList& shards, const IndexParams& params,
                                                const RowSet& allowed, Reuse reuse,
                                                std::optional<EveryRowReason> every_row,
                                                Context& context) {
  return std::make_unique<IvfIndex>(CellSet::Open(shards, params, allowed, reuse, context),
                                    every_row);
}

}  // namespace lakesift
