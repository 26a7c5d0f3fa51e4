#include "companion/calibration.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <vector>

#include "base/bits.h"
#include "base/quantile.h"
#include "base/row_set.h"
#include "companion/code_scan.h"
#include "io/thread_pool.h"
#include "vector/selection.h"

namespace lakesift {
namespace {

constexpr std::size_t kQueriesOfEachKind = 128;
constexpr std::size_t kNeighbours = 10;
// The shares of missed neighbours that so many queries can measure.
constexpr std::array kMissLevels = {0.1, 0.04, 0.015};
constexpr float kUnmeasuredCaution = 2;
// Queries may differ from both kinds, so forecasts that look too wary are trusted only a little
// more.
constexpr float kLeastCaution = 0.92F;
constexpr float kMostCaution = 8;

enum class QueryKind : std::uint8_t {
  kOwn,
  kScrambled,  // As far from the mean, with components on either side of it at random.
  kFar,
  kDetail,  // As far from the mean, in the direction that sets a vector apart from a similar one.
};

// What `vector` differs by from the nearest other one of some in the sample.
std::vector<float> DetailOf(const float* vector, VectorRows sample) {
  constexpr std::size_t kMostCompared = 4096;
  sample.count = std::min(sample.count, kMostCompared);
  std::vector<float> distances(sample.count);
  Distances(Metric::kL2, {&vector, 1}, sample, distances.data());
  std::ranges::replace(distances, 0.0F, kExcluded);
  const float* const nearest = sample.row(std::ranges::min_element(distances) - distances.begin());
  std::vector<float> detail(sample.dimension);
  for (std::size_t j = 0; j < detail.size(); ++j) detail[j] = vector[j] - nearest[j];
  return detail;
}

std::vector<float> MakeQuery(const SegmentHead& head, QueryKind kind, VectorRows sample,
                             std::size_t number) {
  std::vector<float> query(sample.row(number), sample.row(number + 1));
  if (kind != QueryKind::kOwn) {
    for (std::size_t j = 0; j < query.size(); ++j) query[j] -= head.mean[j];
    float factor = kind == QueryKind::kFar ? Cautions::kFarther : 1;
    if (kind == QueryKind::kDetail) {
      factor = Norm(query);
      query = DetailOf(sample.row(number), sample);
      Normalize(query);
    }
    std::mt19937_64 random(number);
    for (std::size_t j = 0; j < query.size(); ++j) {
      const bool flips = kind == QueryKind::kScrambled && random() % 2 == 0;
      query[j] = head.mean[j] + (flips ? -factor : factor) * query[j];
    }
  }
  if (head.metric == Metric::kCosine && AllFinite(query)) Normalize(query);
  return query;
}

// The share behind each of the query's neighbours. A vector of the segment is not its own.
std::vector<float> SharesOf(const SegmentView& view, const float* vector, bool is_own,
                            Context& context) {
  SegmentQuery query(view.segment());
  if (!query.Set(vector, /*shares_work=*/false)) return {};
  const std::shared_ptr<const SegmentBody> body = view.segment().Body(/*fits_cache=*/true);
  constexpr float kDeviations = 3;
  CodeScan scan({&view, 1}, {&body, 1}, {&query, 1}, kDeviations, /*shares_work=*/false, context);
  StoppingRule rule({&view, 1}, {&query, 1}, /*misses=*/1, /*growth=*/0);
  const std::size_t depth = kNeighbours + (is_own ? 1 : 0);
  scan.Start({depth, depth}, {});
  rule.Start();
  std::vector<ListRef> lists;
  constexpr std::size_t kGrowth = 16;
  for (std::size_t rows = depth; rule.TakeNearest(rows, lists), !lists.empty(); rows *= kGrowth)
    scan.Visit(lists, nullptr);

  const float limit = scan.limit();
  const std::span<Finalist> best = scan.Finish();
  if (best.size() < depth) return {};
  std::ranges::stable_sort(best, {}, &Finalist::distance);
  for (const Finalist& row : best.first(depth).last(kNeighbours)) lists.push_back(row.list);
  rule.Start();
  return rule.SharesBehind(limit, depth, lists);
}

// Of at least one query, which has at least one share.
double CautionFor(std::span<const std::vector<float>> queries) {
  constexpr float kLeastShare = 1e-30F;
  std::vector<float> shares;
  for (const auto& some : queries) shares.insert(shares.end(), some.begin(), some.end());
  double sum = 0;
  for (const double level : kMissLevels)
    sum += std::log(std::max(Quantile(shares, level), kLeastShare)) / std::log(ToleranceFor(level));
  return sum / kMissLevels.size();
}

// Of CautionFor, by the bootstrap. It is large where a few queries have most of the misses.
double StandardError(std::span<const std::vector<float>> queries) {
  constexpr int kResamples = 32;
  const double caution = CautionFor(queries);
  std::mt19937_64 random(queries.size());
  std::vector<std::vector<float>> drawn(queries.size());
  double squares = 0;
  for (int i = 0; i < kResamples; ++i) {
    for (auto& shares : drawn) shares = queries[random() % queries.size()];
    squares += std::pow(CautionFor(drawn) - caution, 2);
  }
  return std::sqrt(squares / kResamples);
}

float MeasureCaution(const SegmentView& view, VectorRows sample, QueryKind kind, Context& context) {
  std::vector<std::vector<float>> found(std::min(kQueriesOfEachKind, sample.count));
  ParallelFor(found.size(), [&](std::size_t q) {
    const std::vector<float> query = MakeQuery(view.segment().head(), kind, sample, q);
    found[q] = SharesOf(view, query.data(), kind == QueryKind::kOwn, context);
  });
  for (auto& shares : found) std::erase_if(shares, [](float share) { return std::isnan(share); });
  std::erase_if(found, [](const auto& shares) { return shares.empty(); });
  if (found.empty()) return kUnmeasuredCaution;
  // The margin is the measurement's standard error, and any beyond the usual counts twice.
  constexpr double kUsualError = 0.05;
  const double margin = kUsualError + 2 * std::max(0.0, StandardError(found) - kUsualError);
  return static_cast<float>(
      std::clamp<double>(CautionFor(found) + margin, kLeastCaution, kMostCaution));
}

SegmentView KeepOneIn(std::size_t rows, const std::shared_ptr<const Segment>& segment,
                      Context& context) {
  const auto span = static_cast<std::size_t>(segment->head().span().size());
  Buffer<std::uint64_t> bits(WordsFor(segment->head().span().size()));
  std::ranges::fill(bits, 0);
  std::mt19937_64 random(rows);
  for (std::size_t first = 0; first + rows <= span; first += rows)
    SetBit(bits.data(), first + random() % rows);
  return {segment, std::move(bits), static_cast<std::int64_t>(span / rows), /*reused=*/true,
          context};
}

}  // namespace

Cautions Calibrate(const std::shared_ptr<const Segment>& segment, VectorRows sample,
                   Context& context) {
  Cautions cautions;
  if (segment->first_stray_list() == 0) return cautions;  // Every search scans all of it.
  auto& by_filter = cautions.by_filter;
  const SegmentHead& head = segment->head();
  const SegmentView all(segment);
  // Scrambled vectors only stand in for foreign ones, so what they need is taken with more margin.
  constexpr float kForeignMargin = 0.08F;
  const float scrambled = MeasureCaution(all, sample, QueryKind::kScrambled, context);
  const float foreign = scrambled > kLeastCaution ? scrambled + kForeignMargin : scrambled;
  by_filter[0] = std::max(foreign, MeasureCaution(all, sample, QueryKind::kOwn, context));
  cautions.unusual = std::max(MeasureCaution(all, sample, QueryKind::kDetail, context),
                              MeasureCaution(all, sample, QueryKind::kFar, context));
  std::size_t one_in = 1;
  for (std::size_t i = 1; i < by_filter.size(); ++i) {
    constexpr std::size_t kFewestAllowed = 128;  // Fewer are all scored.
    one_in *= Cautions::kSparser;
    by_filter[i] = by_filter[i - 1];
    if (static_cast<std::size_t>(head.rows) / one_in < kFewestAllowed) continue;
    const SegmentView filtered = KeepOneIn(one_in, segment, context);
    by_filter[i] = std::max(foreign, MeasureCaution(filtered, sample, QueryKind::kOwn, context));
  }
  return cautions;
}

}  // namespace lakesift
