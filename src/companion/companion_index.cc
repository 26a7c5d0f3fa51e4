#include "companion/companion_index.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>
#include <vector>

#include "companion/cold_cost.h"
#include "companion/derivation.h"
#include "companion/preload.h"
#include "companion/segment_search.h"
#include "io/thread_pool.h"
#include "ivf/ivf_index.h"
#include "ivf/strategy.h"

namespace lakesift {
namespace {

// Reading all of such an index costs no more than the round trips of a search by codes.
constexpr std::int64_t kSmallIndexBytes = 4 * kRoundTripCostBytes;

// A cached index serves each k up to this, so that a few of them serve all.
std::size_t LargestK(const IndexParams& params) {
  return std::bit_ceil(std::max(params.likely_k(), kUsualK));
}

bool IsLargeK(const IndexParams& params, std::int64_t allowed_rows) {
  return params.likely_k() > kUsualK &&
         static_cast<std::size_t>(allowed_rows) / kAllowedRowsPerResult <= LargestK(params);
}

// Of the bits from `begin` to before `end`.
bool AnyBit(const Buffer<std::uint64_t>& words, std::size_t begin, std::size_t end) {
  for (std::size_t bit = begin; bit < end; bit += 64 - bit % 64) {
    if (const std::uint64_t rest = words[bit / 64] >> (bit % 64); rest != 0)
      return bit + static_cast<std::size_t>(std::countr_zero(rest)) < end;
  }
  return false;
}

// The allowed rows that a segment answers for.
struct AllowedInSegment {
  AllowedInSegment(const SegmentUse& use, const RowSet& allowed) : use(&use) {
    const RowRange span = use.segment->head().span();
    if (use.serves_all_sources && use.source_rows == span.size()) {
      Copy(allowed);
    } else if (allowed.Intersects(span)) {
      Copy(allowed & use.served);
    }
  }

  void Copy(const RowSet& allowed) {
    constexpr std::int64_t kSparseSpanPerRow = 32;
    const SegmentHead& head = use->segment->head();
    const RowRange span = head.span();
    rows = allowed.CountIn(span);
    if (rows == 0) return;
    if (rows * kSparseSpanPerRow <= span.size()) {
      ids = allowed.Ids(span);
    } else if (rows < use->source_rows) {
      bits = Buffer<std::uint64_t>(WordsFor(span.size()));
      allowed.CopyBits(span, bits);
    }
    auto next = ids.begin();
    for (std::size_t i = 0; i < use->shards.size(); ++i) {
      const RowRange range = head.sources[i].range;
      const auto first = next;
      while (next != ids.end() && *next < range.end) ++next;
      if (ids.empty()
              ? bits.empty() || AnyBit(bits, range.begin - span.begin, range.end - span.begin)
              : next != first) {
        ++shards;
        has_compressed = has_compressed || use->shards[i]->compressed;
      }
    }
  }

  SegmentView TakeView(Reuse reuse, Context& context) {
    if (rows == use->source_rows) return SegmentView(use->segment);
    if (!ids.empty()) return {use->segment, ids, context};
    return {use->segment, std::move(bits), rows, reuse != Reuse::kNone, context};
  }

  const SegmentUse* use;
  // Few rows are listed, and more are bits by id. If it is all of them, both may be empty.
  std::vector<RowId> ids;
  Buffer<std::uint64_t> bits;
  std::int64_t rows = 0;
  std::int64_t shards = 0;
  bool has_compressed = false;
};

// For shards whose allowed rows are all being scored.
bool NeedsCodes(const ShardList& list, const VectorIndex::Summary& uncoded) {
  return IsWorthCoding(uncoded.allowed_rows, uncoded.shards, list.dimension) &&
         CodesWouldHelp(list, uncoded.shards, uncoded.most_lists);
}

class CompanionScan final : public IndexScan {
 public:
  CompanionScan(std::unique_ptr<IndexScan> uncoded, SearchedSegments segments,
                const IndexParams& params, StrategyReport report)
      : uncoded_(std::move(uncoded)),
        segments_(std::move(segments)),
        params_(params),
        report_(std::move(report)) {}

  bool is_exhaustive() const override { return false; }
  std::size_t CapacityFor(std::size_t wanted) const override {
    return uncoded_->CapacityFor(wanted);
  }
  std::size_t max_batch() const override { return uncoded_->max_batch(); }
  StrategyReport Describe() const override { return report_; }

  void Run(std::span<const IndexQuery> queries, ListRanks lists, Context& context) const override {
    uncoded_->Run(queries, lists, context);
    // Enough parts to keep the threads even, each of which sets up a search of its own.
    constexpr std::size_t kPartsPerThread = 16;
    const auto threads = static_cast<std::size_t>(ThreadCount());
    const std::size_t step = 1 + queries.size() / (kPartsPerThread * threads);
    Counter vectors_read;
    ParallelFor((queries.size() + step - 1) / step, [&](std::size_t part) {
      SegmentSearch search(segments_, params_, /*shares_work=*/queries.size() < threads, context);
      for (std::size_t q = part * step; q < std::min(queries.size(), (part + 1) * step); ++q)
        search.Run(queries[q]);
      vectors_read += search.vectors_read();
    });
    PreloadAfterSearch(segments_.layout, std::ssize(queries), vectors_read.value(), context);
  }

 private:
  std::unique_ptr<IndexScan> uncoded_;
  SearchedSegments segments_;
  const IndexParams& params_;
  StrategyReport report_;
};

class CompanionIndex final : public VectorIndex {
 public:
  CompanionIndex(std::shared_ptr<const SegmentLayout> layout,
                 std::unique_ptr<const VectorIndex> uncoded, std::span<AllowedInSegment> allowed,
                 Reuse reuse, Context& context)
      : layout_(std::move(layout)), uncoded_(std::move(uncoded)), summary_(uncoded_->summary()) {
    // Each view may have to fetch its segment's ids.
    std::vector<std::optional<SegmentView>> views(allowed.size());
    ParallelForEach(allowed.size(), layout_->shards->is_remote() ? 1 : allowed.size() + 1,
                    [&](std::size_t i) {
                      if (allowed[i].rows > 0) views[i] = allowed[i].TakeView(reuse, context);
                    });
    for (std::size_t i = 0; i < allowed.size(); ++i) {
      const AllowedInSegment& part = allowed[i];
      if (part.rows == 0) continue;
      uses_.push_back(part.use);
      views_.push_back(std::move(views[i]).value());
      summary_.allowed_rows += part.rows;
      summary_.shards += part.shards;
      codes_give_estimates_ = codes_give_estimates_ || part.has_compressed;
    }
    const Summary& rest = uncoded_->summary();
    summary_.awaits_codes =
        rest.shards > 0 && CodesWouldHelp(*layout_->uncovered, rest.shards, rest.most_lists);
    summary_.skipped_shards = std::ssize(layout_->shards->entries) - summary_.shards;
    summary_.gives_estimates = summary_.gives_estimates || codes_give_estimates_;
  }

  const Summary& summary() const override { return summary_; }

  std::size_t bytes() const override {
    std::size_t total = sizeof(*this) + uncoded_->bytes();
    for (const SegmentView& view : views_) total += sizeof(view) + view.bytes();
    return total;
  }

  std::unique_ptr<IndexScan> PlanScan(const IndexParams& params, std::size_t query_count,
                                      Context& context) const override {
    std::unique_ptr<IndexScan> uncoded = uncoded_->PlanScan(params, query_count, context);
    const ShardList& shards = *layout_->uncovered;
    if (!uncoded->is_exhaustive() || NeedsCodes(shards, uncoded_->summary())) {
      // Of remote shards, a search of few rows reads only those.
      const double share = shards.is_remote() && uncoded->is_exhaustive()
                               ? static_cast<double>(uncoded_->summary().allowed_rows) /
                                     static_cast<double>(shards.rows)
                               : static_cast<double>(uncoded_->summary().shards) /
                                     static_cast<double>(shards.entries.size());
      CountUncodedSearches(layout_->uncovered, static_cast<double>(query_count) * share);
    }
    if (views_.empty()) return uncoded;
    SearchedSegments segments{layout_, uses_, views_, {}, codes_give_estimates_};
    for (const SegmentView& view : views_)
      segments.bodies.push_back(view.segment().Body(CodesFitCache(layout_->body_bytes)));
    return std::make_unique<CompanionScan>(std::move(uncoded), std::move(segments), params,
                                           PredictScan(params));
  }

  StrategyReport PredictScan(const IndexParams& params) const override {
    if (2 * uncoded_->summary().allowed_rows > summary_.allowed_rows || views_.empty())
      return uncoded_->PredictScan(params);
    return {"calibrated",
            fmt::format("scan the codes of the best lists until recall {} is met", params.recall),
            layout_->derived.empty() ? "the table has companion files for its index"
                                     : "codes for the index have been derived in the cache",
            /*needs_many_rows=*/true};
  }

 private:
  std::shared_ptr<const SegmentLayout> layout_;
  std::unique_ptr<const VectorIndex> uncoded_;  // The shards without a segment.
  Summary summary_;
  std::vector<const SegmentUse*> uses_;
  std::vector<SegmentView> views_;
  bool codes_give_estimates_ = false;
};

// Why scoring every allowed row exactly costs no more than searching the codes, if so.
std::optional<EveryRowReason> WhyEveryRow(const ShardList& list, const IndexParams& params,
                                          std::int64_t rows, std::int64_t shards, Reuse reuse) {
  if (IsLargeK(params, rows)) return EveryRowReason::kLargeK;
  // That many 8-bit codes, end to end, are scanned in the time of a search by codes.
  constexpr std::int64_t kMostGatheredBytes = 2 << 20;
  if (!list.entries.back().compressed && reuse != Reuse::kNone &&
      rows * static_cast<std::int64_t>(params.dimension + 2 * sizeof(float)) <=
          kMostGatheredBytes &&
      CanGather(rows, list.rows, params.dimension)) {
    return EveryRowReason::kFewRows;
  }
  // Paimon's lists are visited in every shard, and read anew unless they stay in the cache.
  if (!IsWorthCoding(rows, shards, params.dimension) && FloatsFitCache(list.file_bytes))
    return EveryRowReason::kFewRows;
  return std::nullopt;
}

}  // namespace

IndexOpener::IndexOpener(std::shared_ptr<const ShardList> shards, const IndexParams& params,
                         Context& context)
    : shards_(std::move(shards)), params_(params), is_cold_(AreCold(*shards_)) {
  // `nprobe` and unrefined estimates mean what they do in Paimon, so they need its lists.
  if (params.shard_use == ShardUse::kAll && !params.nprobe && !shards_->entries.empty() &&
      !(params.returns_estimates && shards_->entries.back().compressed)) {
    layout_ = SegmentLayout::Of(shards_, context);
  }
}

CacheOwner IndexOpener::id() const {
  CacheOwner id = layout_ != nullptr ? layout_->id.With(LargestK(params_)) : CacheOwner();
  if (shards_->is_remote()) {
    // An index that was opened to read little gives way to a faster one, once the bytes are here.
    const bool has_ids =
        layout_ == nullptr || std::ranges::all_of(layout_->segments, [](const SegmentUse& use) {
          return use.segment->UnfetchedIdBytes() == 0;
        });
    id = id.With(std::uint64_t{is_cold_})
             .With(std::uint64_t{has_ids})
             .With(params_.nprobe.value_or(0));
    id = id.With(std::uint64_t{params_.exact}).With(std::uint64_t{params_.returns_estimates});
  }
  return id.With(static_cast<std::uint64_t>(params_.shard_use))
      .With(static_cast<std::uint64_t>(params_.metric));
}

std::int64_t IndexOpener::ColdCost(const RowSet& allowed) const {
  const bool uses_codes = layout_ != nullptr && !IsLargeK(params_, allowed.size());
  return ColdSearchCost(*shards_, uses_codes ? layout_.get() : nullptr, params_, allowed);
}

std::unique_ptr<const VectorIndex> IndexOpener::Open(const RowSet& allowed, Reuse reuse,
                                                     Context& context) const {
  if (layout_ == nullptr) return OpenIvfIndex(*shards_, params_, allowed, reuse, {}, context);
  std::unique_ptr<const VectorIndex> uncoded =
      OpenIvfIndex(*layout_->uncovered, params_, allowed, reuse, {}, context);
  std::vector<AllowedInSegment> parts;
  std::int64_t rows = uncoded->summary().allowed_rows;
  std::int64_t shards = uncoded->summary().shards;
  for (const SegmentUse& use : layout_->segments) {
    parts.emplace_back(use, allowed);
    rows += parts.back().rows;
    shards += parts.back().shards;
  }
  if (rows > uncoded->summary().allowed_rows) {
    // Finding a few rows in Paimon's lists takes a request for each list.
    const bool lists_cost_more = is_cold_ && shards_->file_bytes > kSmallIndexBytes;
    const auto reason = WhyEveryRow(*shards_, params_, rows, shards, reuse);
    if (reason && (reason == EveryRowReason::kLargeK || !lists_cost_more))
      return OpenIvfIndex(*shards_, params_, allowed, reuse, reason, context);
  }
  return std::make_unique<CompanionIndex>(layout_, std::move(uncoded), parts, reuse, context);
}

}  // namespace lakesift
