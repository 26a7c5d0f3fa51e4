#include "companion/clustering.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <random>
#include <ranges>
#include <span>

#include "base/quantile.h"
#include "io/thread_pool.h"
#include "vector/kmeans.h"

namespace lakesift {
namespace {

// The cells and each cell's centroids have a k-means of their own. Joint rounds mend the borders.
constexpr int kLevelRounds = 2;
constexpr int kJointRounds = 3;
constexpr std::size_t kSamplePerCell = 128;

std::vector<std::uint32_t> FirstPositions(std::size_t count) {
  std::vector<std::uint32_t> positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

std::vector<float> Gather(VectorRows vectors, Members members) {
  std::vector<float> values;
  values.reserve(members.size() * vectors.dimension);
  for (const std::uint32_t member : members)
    values.insert(values.end(), vectors.row(member), vectors.row(member + 1));
  return values;
}

VectorRows RowsOf(std::span<const float> values, std::size_t width) {
  return {values.data(), width, values.size() / width};
}

// Moves each centroid that has members to their mean. Member i is the vector at positions[i].
void MoveToMeans(VectorRows vectors, Members positions, Members nearest,
                 std::span<float> centroids) {
  const std::size_t width = vectors.dimension;
  const ListMembers lists(nearest, centroids.size() / width);
  constexpr std::size_t kListsPerStep = 16;
  ParallelForEach(centroids.size() / width, kListsPerStep, [&](std::size_t list) {
    if (lists[list].empty()) return;
    const std::span mean = centroids.subspan(list * width, width);
    std::ranges::fill(mean, 0.0F);
    const float weight = 1 / static_cast<float>(lists[list].size());
    for (const std::uint32_t member : lists[list]) {
      const float* vector = vectors.row(positions[member]);
      for (std::size_t j = 0; j < width; ++j) mean[j] += weight * vector[j];
    }
  });
}

// K-means over some vectors in random order, which `rows` has coded around `centre`.
std::vector<float> FindCentroids(VectorRows vectors, Members members, const RoughRows& rows,
                                 const float* centre, std::size_t count, Context& context) {
  std::vector<float> centroids = Gather(vectors, members.first(count));
  std::vector<std::uint32_t> nearest(members.size());
  for (int round = 0; round < kLevelRounds; ++round) {
    context.CheckCancelled();
    FindRoughNearest(rows, {RowsOf(centroids, vectors.dimension), FirstPositions(count), centre},
                     nearest.data());
    MoveToMeans(vectors, members, nearest, centroids);
  }
  return centroids;
}

std::vector<float> FindCentroids(VectorRows vectors, Members members, std::size_t count,
                                 Context& context) {
  const std::vector<float> origin(vectors.dimension);
  members = members.first(std::min(members.size(), kSamplePerCell * count));
  return FindCentroids(vectors, members, {vectors, members, origin.data()}, origin.data(), count,
                       context);
}

// Of all centroids, by codes around the origin.
Buffer<std::uint32_t> AssignDirectly(VectorRows vectors, VectorRows centroids, Context& context) {
  const std::vector<float> origin(vectors.dimension);
  const RoughCentroids codes(centroids, FirstPositions(centroids.count), origin.data());
  constexpr std::size_t kRowsAtOnce = 256;
  Buffer<std::uint32_t> nearest(vectors.count);
  ParallelFor((vectors.count + kRowsAtOnce - 1) / kRowsAtOnce, [&](std::size_t part) {
    context.CheckCancelled();
    const std::size_t first = part * kRowsAtOnce;
    const std::size_t count = std::min(kRowsAtOnce, vectors.count - first);
    const RoughRows rows({vectors.row(first), vectors.dimension, count}, FirstPositions(count),
                         origin.data());
    FindRoughNearest(rows, codes, &nearest[first]);
  });
  return nearest;
}

// Those of `added` that several misfits are clearly nearer to than to any of `old`. Most misfits
// are only the fringe of their clusters, and have nothing in common.
std::vector<std::uint32_t> UsefulCentroids(VectorRows misfits, VectorRows old, VectorRows added,
                                           Context& context) {
  constexpr float kMostRatio = 0.85F;  // Of squared distances.
  constexpr std::uint32_t kFewestGaining = 3;
  const Buffer<std::uint32_t> before = AssignDirectly(misfits, old, context);
  const Buffer<std::uint32_t> after = AssignDirectly(misfits, added, context);
  std::vector<std::uint32_t> gaining(added.count);
  std::vector<std::uint32_t> useful;
  for (std::size_t i = 0; i < misfits.count; ++i) {
    const std::array ends = {old.row(before[i]), added.row(after[i])};
    std::array<float, 2> distances{};
    Distances(Metric::kL2, ends, {misfits.row(i), misfits.dimension, 1}, distances.data());
    if (distances[1] < kMostRatio * distances[0] && ++gaining[after[i]] == kFewestGaining)
      useful.push_back(after[i]);
  }
  return useful;
}

// The variance of the cosines between some of a list's residuals. Nothing if they are too few.
std::optional<float> CosineVariance(VectorRows sample, Members members, const float* centroid) {
  constexpr std::size_t kFewest = 4;
  constexpr std::size_t kMost = 16;
  if (members.size() < kFewest) return std::nullopt;
  const std::size_t width = sample.dimension;
  std::vector<float> residuals = Gather(sample, members.first(std::min(kMost, members.size())));
  const VectorRows rows = RowsOf(residuals, width);
  double pairs = 0;
  double sum = 0;
  double squares = 0;
  for (std::size_t i = 0; i < rows.count; ++i) {
    const std::span residual(&residuals[i * width], width);
    for (std::size_t j = 0; j < width; ++j) residual[j] -= centroid[j];
    Normalize(residual);
    const float* const row = residual.data();
    std::array<float, kMost> negated{};
    Distances(Metric::kInnerProduct, {&row, 1}, {rows.values, width, i}, negated.data());
    for (const float cosine : std::span(negated).first(i)) {
      pairs += 1;
      sum += cosine;
      squares += cosine * cosine;
    }
  }
  return static_cast<float>(squares / pairs - sum * sum / (pairs * pairs));
}

// One figure for all lists: that of each alone is too noisy to help.
float MedianConcentration(VectorRows sample, const ListMembers& members, VectorRows centroids) {
  constexpr std::size_t kMostLists = 512;
  const float least = 1 / static_cast<float>(sample.dimension);
  std::vector<float> found;
  for (std::size_t list = 0; list < centroids.count; list += 1 + centroids.count / kMostLists) {
    if (const auto variance = CosineVariance(sample, members[list], centroids.row(list)))
      found.push_back(*variance);
  }
  if (found.empty()) return least;
  return std::max(Quantile(found, 0.5), least);
}

}  // namespace

Clustering::Clustering(VectorRows sample, std::size_t count, Context& context)
    : width_(sample.dimension) {
  const std::vector<std::uint32_t> all = FirstPositions(sample.count);
  cells_ = FindCentroids(sample, all, static_cast<std::size_t>(std::sqrt(count)), context);
  const Sorted sorted = SortIntoCells(sample, context);
  std::vector<std::vector<float>> parts(cells().count);
  ParallelFor(parts.size(), [&](std::size_t cell) {
    const Members members = sorted.members[cell];
    if (members.empty()) return;
    const std::size_t share = (members.size() * count + sample.count / 2) / sample.count;
    parts[cell] = FindCentroids(sample, members, sorted.rows[cell], cells().row(cell),
                                std::clamp<std::size_t>(share, 1, members.size()), context);
  });
  for (const auto& part : parts) values_.insert(values_.end(), part.begin(), part.end());

  const std::size_t reach = MeasureReach(sample, sorted, context);
  Buffer<std::uint32_t> nearest;
  for (int round = 0; round < kJointRounds; ++round) {
    SetChoices(reach);
    nearest = Assign(sorted, context);
    if (round + 1 < kJointRounds) {
      UpdateCentroids(sample, nearest, /*balance=*/true, values_, context);
    } else {
      MoveToMeans(sample, all, nearest, values_);
    }
  }
  Quantise();
  SetChoices(MeasureReach(sample, sorted, context));
  const ListMembers members(nearest, scales_.size());
  concentration_ = MedianConcentration(sample, members, centroids());
  FindMisfitDistances(sample, members);
}

Clustering::Clustering(std::size_t width)
    : width_(width), concentration_(1 / static_cast<float>(width)) {
  AddOrigin();
}

Clustering::Clustering(const SegmentHead& donor)
    : width_(donor.layout().width),
      scales_(donor.centroid_scales.begin(), donor.centroid_scales.end() - 1),
      bytes_(donor.centroids.begin(), donor.centroids.end() - static_cast<std::ptrdiff_t>(width_)),
      misfit_distances_(scales_.size()),
      concentration_(donor.concentration) {
  for (std::size_t i = 0; i < bytes_.size(); ++i)
    values_.push_back(scales_[i / width_] * static_cast<float>(bytes_[i]));
  // By the mean square of each centroid's inner list, which comes first.
  constexpr float kMisfitRatio = 2;
  for (const ListEntry& list : std::views::reverse(donor.lists)) {
    if (list.centroid >= scales_.size()) continue;
    misfit_distances_[list.centroid] = std::max(1e-12F, kMisfitRatio * list.stats.mean_square());
  }
}

bool Clustering::Suits(VectorRows vectors, Context& context) const {
  constexpr std::size_t kRowsPerMisfit = 5;
  // To the misfits' distance. The donor's own rows have 0.5.
  constexpr float kMostMedianRatio = 0.65F;
  const Buffer<std::uint32_t> nearest = Assign(vectors, context);
  std::vector<float> ratios(vectors.count);
  for (std::size_t i = 0; i < vectors.count; ++i) {
    const float* const row = vectors.row(i);
    Distances(Metric::kL2, {&row, 1}, centroids(), {&nearest[i], 1}, &ratios[i]);
    ratios[i] /= misfit_distances_[nearest[i]];
  }
  return Quantile(ratios, 0.5) <= kMostMedianRatio &&
         Quantile(ratios, 1 - 1.0 / kRowsPerMisfit) <= 1;
}

void Clustering::AddOrigin() {
  values_.resize(values_.size() + width_);
  Quantise();
}

Clustering::Sorted Clustering::SortIntoCells(VectorRows vectors, Context& context) const {
  Sorted sorted{{AssignDirectly(vectors, cells(), context), cells().count},
                std::vector<RoughRows>(cells().count),
                vectors.count};
  ParallelFor(cells().count, [&](std::size_t cell) {
    sorted.rows[cell] = RoughRows(vectors, sorted.members[cell], cells().row(cell));
  });
  return sorted;
}

std::vector<std::uint32_t> Clustering::CentroidsAround(std::size_t cell, std::size_t count) const {
  const float* const centre = cells().row(cell);
  std::vector<float> distances(centroids().count);
  Distances(Metric::kL2, {&centre, 1}, centroids(), distances.data());
  std::vector<std::uint32_t> order = FirstPositions(distances.size());
  std::ranges::sort(order, {}, [&](std::uint32_t i) { return std::pair(distances[i], i); });
  order.resize(std::min(count, order.size()));
  return order;
}

// How many of the centroids around a cell's centre hold nearly every row's nearest. They are few
// where the data have clusters, and most where they have none.
std::size_t Clustering::MeasureReach(VectorRows sample, const Sorted& sorted,
                                     Context& context) const {
  constexpr std::size_t kRowsPerTried = 32;
  constexpr double kShareHeld = 0.98;
  std::vector<std::vector<std::uint32_t>> ranks(cells().count);
  ParallelFor(cells().count, [&](std::size_t cell) {
    context.CheckCancelled();
    const Members members = sorted.members[cell];
    ranks[cell].resize((members.size() + kRowsPerTried - 1) / kRowsPerTried);
    // The last rows, since the first were the centroids' seeds.
    FindRoughNearest({sample, members.last(ranks[cell].size()), cells().row(cell)},
                     {centroids(), CentroidsAround(cell, SIZE_MAX), cells().row(cell)},
                     ranks[cell].data());
  });
  std::vector<std::uint32_t> all;
  for (const auto& some : ranks) all.insert(all.end(), some.begin(), some.end());
  const std::size_t held = Quantile(std::move(all), kShareHeld);
  return held + held / 8 + RoughCentroids::kGroupSize;
}

void Clustering::SetChoices(std::size_t reach) {
  choices_.resize(cells().count);
  ParallelFor(cells().count,
              [&](std::size_t cell) { choices_[cell] = CentroidsAround(cell, reach); });
}

Buffer<std::uint32_t> Clustering::Assign(const Sorted& sorted, Context& context) const {
  Buffer<std::uint32_t> assigned(sorted.count);
  ParallelFor(cells().count, [&](std::size_t cell) {
    context.CheckCancelled();
    const Members members = sorted.members[cell];
    if (members.empty()) return;
    std::vector<std::uint32_t> nearest(members.size());
    FindRoughNearest(sorted.rows[cell], {centroids(), choices_[cell], cells().row(cell)},
                     nearest.data());
    for (std::size_t i = 0; i < members.size(); ++i)
      assigned[members[i]] = choices_[cell][nearest[i]];
  });
  return assigned;
}

Buffer<std::uint32_t> Clustering::Assign(VectorRows vectors, Context& context) const {
  if (cells_.empty()) return AssignDirectly(vectors, centroids(), context);
  return Assign(SortIntoCells(vectors, context), context);
}

void Clustering::Quantise() {
  for (std::size_t first = bytes_.size(); first < values_.size(); first += width_) {
    const std::span centroid(&values_[first], width_);
    float largest = 1e-18F;
    for (const float value : centroid) largest = std::max(largest, std::abs(value));
    const float scale = scales_.emplace_back(largest / INT8_MAX);
    for (float& value : centroid) {
      bytes_.push_back(static_cast<std::int8_t>(std::lrint(value / scale)));
      value = scale * static_cast<float>(bytes_.back());
    }
  }
}

void Clustering::FindMisfitDistances(VectorRows sample, const ListMembers& members) {
  constexpr float kLeastRatio = 1.6F;  // To the median of the list's squared distances.
  // And this many times the ratio that only a tail of the sample exceeds.
  constexpr double kTail = 0.05;
  constexpr float kBeyondTail = 1.25F;
  constexpr std::size_t kMostMeasured = 32;
  std::vector<std::vector<float>> distances(scales_.size());
  std::vector<float> medians;  // One for each measured vector.
  for (std::size_t list = 0; list < scales_.size(); ++list) {
    const Members some = members[list].first(std::min(kMostMeasured, members[list].size()));
    distances[list].resize(some.size());
    const float* const centroid = centroids().row(list);
    if (!some.empty()) Distances(Metric::kL2, {&centroid, 1}, sample, some, distances[list].data());
    misfit_distances_.push_back(
        std::max(some.empty() ? 0 : Quantile(distances[list], 0.5), 1e-12F));
    medians.resize(medians.size() + some.size(), misfit_distances_.back());
  }
  // The loosest lists may be where the misfits have gathered, so they are held to the others'
  // measure.
  const float loosest = Quantile(std::move(medians), 1 - 2 * kTail);
  std::vector<float> ratios;
  for (std::size_t list = 0; list < scales_.size(); ++list) {
    misfit_distances_[list] = std::min(misfit_distances_[list], loosest);
    for (const float distance : distances[list])
      ratios.push_back(distance / misfit_distances_[list]);
  }
  const float ratio = std::max(kLeastRatio, kBeyondTail * Quantile(ratios, 1 - kTail));
  for (float& distance : misfit_distances_) distance *= ratio;
}

Buffer<std::uint32_t> Clustering::AddCentroidsFor(VectorRows misfits, Context& context) {
  if (is_origin_alone()) return {};
  constexpr std::size_t kMisfitsPerCentroid = 6;
  const std::size_t count = std::min(misfits.count / kMisfitsPerCentroid, scales_.size() / 4);
  if (count > 0) {
    std::vector<std::uint32_t> order = FirstPositions(misfits.count);
    // NOLINTNEXTLINE(cert-msc32-c,cert-msc51-cpp): builds must repeat.
    std::ranges::shuffle(order, std::mt19937_64());
    const std::vector<float> found = FindCentroids(misfits, order, count, context);
    const std::vector<float> added =
        Gather(RowsOf(found, width_),
               UsefulCentroids(misfits, centroids(), RowsOf(found, width_), context));
    values_.insert(values_.end(), added.begin(), added.end());
    Quantise();
  }
  Buffer<std::uint32_t> nearest = AssignDirectly(misfits, centroids(), context);

  // Every search scans the strays, so they are kept to what costs little beside the centroids.
  constexpr std::size_t kStraysPerCentroid = 1;
  // To the misfits' distance. Nearer ones are only a fringe.
  constexpr float kLeastStrayRatio = 1.3F;
  const float usual = Quantile(misfit_distances_, 0.5);
  std::vector<std::pair<float, std::size_t>> strays;
  for (std::size_t i = 0; i < misfits.count; ++i) {
    const float* const row = misfits.row(i);
    float distance = 0;
    Distances(Metric::kL2, {&row, 1}, centroids(), {&nearest[i], 1}, &distance);
    const float ratio =
        distance / (nearest[i] < misfit_distances_.size() ? misfit_distances_[nearest[i]] : usual);
    if (ratio > kLeastStrayRatio) strays.emplace_back(-ratio, i);
  }
  std::ranges::sort(strays);
  strays.resize(std::min(strays.size(), kStraysPerCentroid * scales_.size()));
  for (const auto& stray : strays)
    nearest[stray.second] = static_cast<std::uint32_t>(scales_.size());
  AddOrigin();
  return nearest;
}

}  // namespace lakesift
