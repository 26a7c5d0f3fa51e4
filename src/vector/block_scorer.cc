#include "vector/block_scorer.h"

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "base/row_set.h"
#include "base/scratch.h"
#include "vector/selection.h"

namespace lakesift {
namespace {

constexpr std::size_t kQueriesAtOnce = ByteCodes::kMaxQueries;

struct Workspace {
  Scratch<float> distances;
  Scratch<float> rescored;
  Scratch<std::uint32_t> allowed;
  Scratch<std::uint32_t> chosen;
  Scratch<Hit> hits;
};

Workspace& ThreadWorkspace() {
  thread_local Workspace workspace;
  return workspace;
}

std::span<const std::uint32_t> Choose(std::span<const float> values, float limit, std::size_t want,
                                      Workspace& workspace) {
  std::uint32_t* chosen = workspace.chosen.Get(values.size() + kSelectionPadding);
  return {chosen, SelectSmallest(values, limit, want, chosen)};
}

// The positions of the allowed rows, or nothing if all are allowed.
std::span<const std::uint32_t> PickAllowed(const BlockRows& rows, Workspace& workspace) {
  if (rows.allowed == rows.ids.size()) return {};
  std::uint32_t* allowed = workspace.allowed.Get(rows.allowed + kSelectionPadding);
  return {allowed, SelectSetBits({rows.mask, WordsFor(std::ssize(rows.ids))}, allowed)};
}

// distances[i] belongs to row picks[i], or to row i if there are no picks.
void OfferNearest(std::span<const float> distances, std::span<const std::uint32_t> picks,
                  const BlockRows& rows, Collector& collector, Workspace& workspace) {
  const auto chosen = Choose(distances, collector.limit(), collector.capacity(), workspace);
  Hit* hits = workspace.hits.Get(chosen.size());
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    const std::uint32_t row = picks.empty() ? chosen[i] : picks[chosen[i]];
    hits[i] = {rows.range.At(rows.ids[row]), distances[chosen[i]], rows.origin};
  }
  collector.Offer({hits, chosen.size()});
}

// Measures in floats the rows that their lower bounds do not rule out. The best bounds go first,
// which tightens the limit for the others.
void MeasureUnpruned(std::span<float> bounds, BlockVectors& vectors, const BlockRows& rows,
                     const BlockQuery& query, Workspace& workspace) {
  Collector& collector = *query.collector;
  for (const std::size_t want : {collector.capacity(), bounds.size()}) {
    const auto picks = Choose(bounds, collector.limit(), want, workspace);
    if (picks.empty()) return;
    float* distances = workspace.rescored.Get(picks.size());
    Hit* hits = workspace.hits.Get(picks.size());
    for (std::size_t i = 0; i < picks.size(); ++i) {
      hits[i] = {rows.range.At(rows.ids[picks[i]]), 0, rows.origin};
      bounds[picks[i]] = kExcluded;
    }
    vectors.Measure({&query.vector, 1}, picks, distances);
    for (std::size_t i = 0; i < picks.size(); ++i) hits[i].distance = distances[i];
    collector.Offer({hits, picks.size()});
    if (picks.size() < want) return;
  }
}

// Whether to prune by the 8-bit codes of all rows, or to measure just the allowed rows in floats.
// Costs are in bytes read, with other work counted as the bytes that take as long.
bool CodesAreCheaper(std::size_t dimension, const BlockRows& rows, const Collector& collector) {
  constexpr std::size_t kFloatRowOverhead = 64;  // Summing a row's lanes.
  constexpr std::size_t kCodeRowOverhead = 8;    // A row's terms of the bound.
  constexpr std::size_t kQuantiseQueryRows = 16;
  constexpr std::size_t kRescoresPerHit = 2;  // While the collector has no limit to prune by.
  const std::size_t float_row = sizeof(float) * dimension + kFloatRowOverhead;
  const std::size_t rescored =
      collector.limit() == kNoLimit ? std::min(collector.capacity(), rows.allowed) : 0;
  return (rows.ids.size() + kQuantiseQueryRows) * (dimension + kCodeRowOverhead) +
             kRescoresPerHit * rescored * float_row <
         rows.allowed * float_row;
}

}  // namespace

void BlockVectors::Measure(std::span<const float* const> queries,
                           std::span<const std::uint32_t> picks, float* out) {
  const bool finite = picks.empty() ? Distances(metric_, queries, All(), out)
                                    : Distances(metric_, queries, All(), picks, out);
  if (!finite) ThrowNotFinite();
}

void BlockVectors::ThrowNotFinite() const {
  FailCheck("every vector is finite", __FILE_NAME__, __LINE__);
}

const ByteCodes* BlockVectors::Codes(bool many_queries) {
  if (codes_ == nullptr) codes_ = FindCodes(many_queries);
  return codes_ != nullptr && codes_->usable ? codes_.get() : nullptr;
}

std::shared_ptr<const ByteCodes> BlockVectors::CachedCodes(const CacheKey& key, bool make) {
  if (!make) return Cache::Global().Find<ByteCodes>(key);
  return Cache::Global().GetOrLoad<ByteCodes>(key,
                                              [&] { return ByteCodes::Encode(metric_, All()); });
}

std::shared_ptr<const ByteCodes> VectorsInMemory::FindCodes(bool many_queries) {
  if (!many_queries) return nullptr;
  return std::make_shared<const ByteCodes>(ByteCodes::Encode(metric(), rows_));
}

void ScoreBlock(BlockVectors& vectors, const BlockRows& rows, std::span<const BlockQuery> queries,
                Context& context) {
  if (rows.allowed == 0 || queries.empty()) return;
  Workspace& workspace = ThreadWorkspace();
  const ByteCodes* codes = CodesAreCheaper(vectors.dimension(), rows, *queries[0].collector)
                               ? vectors.Codes(queries.size() >= kQueriesAtOnce)
                               : nullptr;
  std::span<const std::uint32_t> picks;
  if (codes == nullptr) picks = PickAllowed(rows, workspace);
  const std::size_t stride = codes != nullptr ? codes->padded_count() : rows.allowed;
  float* const values = workspace.distances.Get(std::min(queries.size(), kQueriesAtOnce) * stride);

  for (std::size_t first = 0; first < queries.size(); first += kQueriesAtOnce) {
    context.CheckCancelled();
    const auto some = queries.subspan(first, std::min(kQueriesAtOnce, queries.size() - first));
    std::array<const float*, kQueriesAtOnce> query_vectors{};
    std::ranges::transform(some, query_vectors.begin(), &BlockQuery::vector);
    if (codes == nullptr) {
      vectors.Measure({query_vectors.data(), some.size()}, picks, values);
      for (std::size_t q = 0; q < some.size(); ++q) {
        OfferNearest({values + q * stride, stride}, picks, rows, *some[q].collector, workspace);
      }
    } else {
      std::array<float, kQueriesAtOnce> least{};
      codes->LowerBounds({query_vectors.data(), some.size()}, rows.mask, values, least.data());
      for (std::size_t q = 0; q < some.size(); ++q) {
        if (least[q] > some[q].collector->limit()) continue;
        MeasureUnpruned({values + q * stride, stride}, vectors, rows, some[q], workspace);
      }
    }
  }
}

void OfferAllowed(std::span<float> distances, const BlockRows& rows, Collector& collector) {
  Workspace& workspace = ThreadWorkspace();
  const auto picks = PickAllowed(rows, workspace);
  for (std::size_t i = 0; i < picks.size(); ++i) distances[i] = distances[picks[i]];
  distances = distances.first(rows.allowed);
  if (!AllFinite(distances)) {
    // An estimate that overflowed tells nothing, but its row still counts.
    for (float& distance : distances)
      distance = distance <= kNoLimit ? std::max(distance, -kNoLimit) : kNoLimit;
  }
  OfferNearest(distances, picks, rows, collector, workspace);
}

}  // namespace lakesift
