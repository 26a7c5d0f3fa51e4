#include "ivf/calibration.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <random>

#include "base/bits.h"
#include "base/errors.h"
#include "io/thread_pool.h"
#include "ivf/cell_bound.h"
#include "vector/top_k.h"

namespace lakesift {
namespace {

// More would vouch for a higher recall (these do up to 0.996), and take longer to calibrate.
constexpr std::size_t kSamples = 384;
// At this reach a cell's bound is twice its centroid's distance. A lower one would prune no more.
constexpr float kLeastReach = -1;

enum class AllowedCells : std::uint8_t { kAll, kSomeButNotTheNearest, kFarHalf };

struct TrialKind {
  AllowedCells cells = AllowedCells::kAll;
  std::uint32_t one_row_in = 1;
  // The query is midway between two stored vectors, as one from outside the table may be.
  bool between_rows = false;
};

// The random filters differ by this factor. A finer step would fit a filter more closely, and add
// trials.
constexpr std::uint32_t kSelectivityStep = 8;
// kSomeButNotTheNearest allows one cell in this many, as a filter that follows clusters does.
constexpr std::uint32_t kCellsPerAllowedCell = 8;
constexpr std::array<TrialKind, 10> kTrialKinds = {{
    {.one_row_in = 1},
    {.one_row_in = 8},
    {.one_row_in = 64},
    {.one_row_in = 512},
    {.one_row_in = 1, .between_rows = true},
    {.one_row_in = 8, .between_rows = true},
    {.one_row_in = 64, .between_rows = true},
    {.one_row_in = 512, .between_rows = true},
    {.cells = AllowedCells::kSomeButNotTheNearest},
    {.cells = AllowedCells::kFarHalf},
}};

// A trial that allows fewer rows than the filter always counts, since it also stands for a larger
// k. Of those that allow more, only the closest does.
bool MayResemble(const TrialKind& kind, FilterShape shape) {
  if (shape.anticorrelated) return true;
  return kind.cells == AllowedCells::kAll &&
         shape.selectivity * kind.one_row_in * kSelectivityStep > 1;
}

// Deterministic hash sampling: true for about 1 in `n` numbers.
bool IsOneIn(std::uint64_t number, std::uint32_t n) {
  return CacheOwner().With(number).low % n == 0;
}

}  // namespace

class Calibrator {
 public:
  Calibrator(const ShardList& shards, Metric metric, Context& context)
      : cells_(CellSet::OpenAll(shards, context)),
        metric_(metric),
        dimension_(cells_.shards.front().file().dimension()),
        context_(context),
        radii_(cells_.cell_count),
        tops_(kTrialKinds.size() * kSamples) {}

  Calibration Run() {
    Calibration result;
    if (DrawQueries()) {
      // The hit after the k-th gives the limit of a search that has missed one. Two more may be the
      // rows that the query was made from, which do not count.
      for (TopK& top : tops_) top.Reset(Calibration::kDepths.back() + 3);
      for (const CentroidGroup& group : cells_.groups) ScanGroup(group);
      for (std::size_t kind = 0; kind < kTrialKinds.size(); ++kind)
        result.trials_.push_back(ScoreTrial(kind));
    }
    for (const CentroidGroup& group : cells_.groups) {
      const auto first = radii_.begin() + group.first_cell;
      result.radii_.try_emplace(group.id.low, first, first + group.centroids.count);
    }
    return result;
  }

 private:
  // The samples come first, then the midpoints of neighbouring samples.
  static std::size_t QueryOf(std::size_t kind, std::size_t sample) {
    return sample + (kTrialKinds[kind].between_rows ? kSamples : 0);
  }
  static std::size_t PartnerOf(std::size_t sample) { return (sample + 1) % kSamples; }
  std::span<float> Query(std::size_t query) { return {&queries_[query * dimension_], dimension_}; }

  // False if the index holds no vector.
  bool DrawQueries() {
    std::vector<std::int64_t> ends;
    for (const ShardView& shard : cells_.shards)
      ends.push_back((ends.empty() ? 0 : ends.back()) + shard.file().vector_count());
    if (ends.back() == 0) return false;
    std::mt19937_64 random(kSamples);  // NOLINT(bugprone-random-generator-seed): it must repeat.
    std::array<std::int64_t, kSamples> draws{};
    for (std::int64_t& draw : draws) draw = static_cast<std::int64_t>(random() % ends.back());

    queries_ = Buffer<float>(2 * kSamples * dimension_);
    ParallelFor(kSamples, [&](std::size_t sample) {
      const auto end = std::ranges::upper_bound(ends, draws[sample]);
      const ShardView& shard = cells_.shards[end - ends.begin()];
      auto skip = static_cast<std::size_t>(*end - 1 - draws[sample]);
      std::uint32_t list = 0;
      for (; skip >= shard.file().list_size(list); ++list) skip -= shard.file().list_size(list);
      shard.ForEachBlock(list, [&](ListBlock block) {
        if (skip < block.first || skip >= block.first + block.count) return;
        shard.VisitVectors(
            block,
            [&](BlockVectors& vectors, const BlockRows& rows) {
              std::copy_n(vectors.All().row(skip - block.first), dimension_, Query(sample).begin());
              sources_[sample] = rows.range.At(rows.ids[skip - block.first]);
            },
            floats_fit_cache_, context_);
      });
    });
    for (std::size_t sample = 0; sample < kSamples; ++sample) {
      const std::span<float> between = Query(kSamples + sample);
      std::ranges::transform(Query(sample), Query(PartnerOf(sample)), between.begin(),
                             [](float a, float b) { return a / 2 + b / 2; });
      if (metric_ == Metric::kCosine) Normalize(between);
    }
    return true;
  }

  void ScanGroup(const CentroidGroup& group) {
    const std::size_t lists = group.centroids.count;
    Buffer<float> to_centroids(2 * kSamples * lists);
    std::vector<float> medians(2 * kSamples);
    const std::size_t first_nearest = nearest_cells_.size();
    nearest_cells_.resize(first_nearest + 2 * kSamples);
    ParallelFor(2 * kSamples, [&](std::size_t query) {
      const float* vector = Query(query).data();
      const std::span<float> distances(&to_centroids[query * lists], lists);
      Distances(CentroidMetric(metric_), {&vector, 1}, group.centroids, distances.data());
      nearest_cells_[first_nearest + query] =
          group.first_cell +
          static_cast<std::uint32_t>(std::ranges::min_element(distances) - distances.begin());
      std::vector<float> sorted(distances.begin(), distances.end());
      const auto median = sorted.begin() + static_cast<std::ptrdiff_t>(lists / 2);
      std::ranges::nth_element(sorted, median);
      medians[query] = *median;
    });

    ParallelFor(lists, [&](std::size_t list) {
      const auto cell = group.first_cell + static_cast<std::uint32_t>(list);
      std::array<std::vector<BlockQuery>, kTrialKinds.size()> queries;
      for (std::size_t kind = 0; kind < kTrialKinds.size(); ++kind) {
        const AllowedCells cells = kTrialKinds[kind].cells;
        for (std::size_t sample = 0; sample < kSamples; ++sample) {
          const std::size_t query = QueryOf(kind, sample);
          if (cells == AllowedCells::kFarHalf &&
              to_centroids[query * lists + list] < medians[query])
            continue;
          if (cells == AllowedCells::kSomeButNotTheNearest &&
              (cell == nearest_cells_[first_nearest + query] ||
               !IsOneIn(cell * kSamples + sample, kCellsPerAllowedCell)))
            continue;
          queries[kind].push_back({Query(query).data(), &tops_[kind * kSamples + sample]});
        }
      }
      double squares = 0;
      for (const std::uint32_t number : group.shards) {
        const ShardView& shard = cells_.shards[number];
        shard.ForEachBlock(static_cast<std::uint32_t>(list), [&](ListBlock block) {
          shard.VisitVectors(
              block,
              [&](BlockVectors& vectors, BlockRows rows) {
                rows.origin = cell;
                squares += SumOfSquares(vectors, group.centroids.row(list));
                for (std::size_t kind = 0; kind < kTrialKinds.size(); ++kind)
                  Score(vectors, rows, kTrialKinds[kind], queries[kind]);
              },
              floats_fit_cache_, context_);
        });
      }
      if (const auto rows = static_cast<double>(cells_.RowsOf(cell)); rows > 0)
        radii_[cell] = static_cast<float>(std::sqrt(squares / rows));
    });
  }

  static double SumOfSquares(BlockVectors& vectors, const float* centroid) {
    Buffer<float> squares(vectors.All().count);
    if (!Distances(Metric::kL2, {&centroid, 1}, vectors.All(), squares.data()))
      vectors.ThrowNotFinite();
    return std::accumulate(squares.begin(), squares.end(), 0.0);
  }

  void Score(BlockVectors& vectors, BlockRows rows, const TrialKind& kind,
             std::span<const BlockQuery> queries) {
    std::vector<std::uint64_t> mask;
    if (kind.one_row_in > 1) {
      mask.resize(WordsFor(std::ssize(rows.ids)));
      for (std::size_t i = 0; i < rows.ids.size(); ++i) {
        if (IsOneIn(rows.range.At(rows.ids[i]).value, kind.one_row_in)) SetBit(mask.data(), i);
      }
      rows.mask = mask.data();
      rows.allowed = CountSetBits(mask);
    }
    ScoreBlock(vectors, rows, queries, context_);
  }

  Calibration::Trial ScoreTrial(std::size_t kind) {
    Calibration::Trial trial;
    for (std::size_t sample = 0; sample < kSamples; ++sample) {
      std::vector<Hit> hits = tops_[kind * kSamples + sample].TakeSorted();
      std::erase_if(hits, [&](const Hit& hit) {
        return hit.row == sources_[sample] || hit.row == sources_[PartnerOf(sample)];
      });
      if (hits.size() <= Calibration::kDepths.back()) continue;
      ++trial.queries;
      for (std::size_t d = 0; d < Calibration::kDepths.size(); ++d) {
        // A search that lacks one of the k best has a k-th distance of at least the next one's.
        const std::size_t k = Calibration::kDepths[d];
        for (const Hit& hit : std::span(hits).first(k)) {
          trial.needed[d].push_back(
              ReachThatFinds(QueryOf(kind, sample), hit.origin, hits[k].distance));
        }
      }
    }
    for (std::vector<float>& needed : trial.needed) std::ranges::sort(needed, std::greater());
    return trial;
  }

  float ReachThatFinds(std::size_t query, std::uint32_t cell, float limit) {
    const CentroidGroup& group = cells_.GroupOf(cell);
    // A search always visits each group's nearest cell.
    if (cell == nearest_cells_[(&group - cells_.groups.data()) * 2 * kSamples + query])
      return kLeastReach;
    const float* vector = Query(query).data();
    float to_centroid = 0;
    Distances(CentroidMetric(metric_), {&vector, 1},
              {group.centroids.row(cell - group.first_cell), dimension_, 1}, &to_centroid);
    const float reach =
        CellGeometry{metric_, Norm(Query(query))}.LeastReach(to_centroid, radii_[cell], limit);
    return std::isnan(reach) ? kExcluded : std::max(reach, kLeastReach);
  }

  const CellSet cells_;
  const Metric metric_;
  const std::size_t dimension_;
  const bool floats_fit_cache_ = cells_.FitsCache();
  Context& context_;
  Buffer<float> queries_;
  std::array<RowId, kSamples> sources_{};
  std::vector<std::uint32_t> nearest_cells_;  // By group, then by query.
  std::vector<float> radii_;                  // By cell.
  std::vector<TopK> tops_;                    // By kind of trial, then by sample.
};

FilterShape FilterShape::Of(double near_selectivity, double overall_selectivity) {
  // The first round sees only some tens of allowed rows, so a smaller shortfall may be chance.
  const double clearly_fewer = overall_selectivity * 2 / 3;
  return {std::max(near_selectivity, overall_selectivity), near_selectivity < clearly_fewer};
}

Calibration Calibration::Measure(const ShardList& shards, Metric metric, Context& context) {
  return Calibrator(shards, metric, context).Run();
}

std::optional<float> Calibration::ReachFor(std::size_t k, double recall, FilterShape shape) const {
  const auto depth =
      static_cast<std::size_t>(std::ranges::upper_bound(kDepths, k) - kDepths.begin() - 1);
  std::optional<float> reach;
  for (std::size_t kind = 0; kind < trials_.size(); ++kind) {
    const Trial& trial = trials_[kind];
    if (trial.queries < kSamples / 2 || !MayResemble(kTrialKinds[kind], shape)) continue;
    // One query's neighbours tend to be missed together, so the sample's size is that of its
    // queries. A margin of some standard errors covers a lucky sample.
    constexpr double kStandardErrors = 2;
    constexpr double kFewestExpectedMisses = 1.5;  // Below this, seeing none proves nothing.
    const double misses = (1 - recall) * static_cast<double>(trial.queries);
    if (misses < kFewestExpectedMisses) return std::nullopt;
    const double tolerated = std::max(0.0, misses - kStandardErrors * std::sqrt(misses)) *
                             static_cast<double>(kDepths[depth]);
    reach = std::max(reach.value_or(kLeastReach),
                     trial.needed[depth][static_cast<std::size_t>(tolerated)]);
  }
  return reach && std::isfinite(*reach) ? reach : std::nullopt;
}

std::span<const float> Calibration::RadiiOf(const CentroidGroup& group) const {
  const auto found = radii_.find(group.id.low);
  LAKESIFT_CHECK(found != radii_.end());
  return found->second;
}

std::size_t Calibration::bytes() const {
  std::size_t floats = 0;
  for (const auto& [id, radii] : radii_) floats += radii.size();
  for (const Trial& trial : trials_) {
    for (const std::vector<float>& needed : trial.needed) floats += needed.size();
  }
  return floats * sizeof(float);
}

}  // namespace lakesift
