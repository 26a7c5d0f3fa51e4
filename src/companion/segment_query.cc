#include "companion/segment_query.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/scratch.h"
#include "io/thread_pool.h"
#include "vector/selection.h"

namespace lakesift {
namespace {

// The variance of rounding to whole numbers.
constexpr float kRoundingVariance = 1.0F / 12;

// Rounds halves away from zero, in a way that compilers vectorise.
template <typename Integer>
void Quantise(std::span<const float> values, float step, Integer* out) {
  const float inverse = 1 / step;
  for (std::size_t j = 0; j < values.size(); ++j)
    out[j] = static_cast<Integer>(values[j] * inverse + std::copysign(0.5F, values[j]));
}

}  // namespace

SegmentQuery::SegmentQuery(const Segment& segment)
    : segment_(segment),
      width_(segment.space().width()),
      floats_(2 * width_ + 3 * segment.model().size()),
      point_(floats_.data()),
      to_centroids_(point_ + 2 * width_),
      forecast_{to_centroids_ + segment.model().size(), to_centroids_ + 2 * segment.model().size(),
                segment.model().size()},
      tables_(4 * width_),
      bytes_(width_),
      words_(width_) {}

bool SegmentQuery::Set(const float* vector, bool shares_work) {
  mapping_ = segment_.space().MapQuery(vector, point_, point_ + width_);
  if (!mapping_.fits) return false;
  slack_ = 2e-6F * mapping_.square + 5e-7F * std::abs(mapping_.shift) / mapping_.scale;
  table_scale_ = MakeSignTables(point_, width_, tables_.data());

  const std::span<const float> point(point_, width_);
  float largest = 1e-18F;
  for (const float value : point) largest = std::max(largest, std::abs(value));
  byte_step_ = largest / INT8_MAX;
  Quantise(point, byte_step_, bytes_.data());
  std::int32_t sum = 0;
  for (const std::int8_t value : bytes_) sum += value;
  byte_sum_ = static_cast<float>(sum);
  MeasureCentroids(shares_work);
  return true;
}

void SegmentQuery::MeasureCentroids(bool shares_work) {
  // By Cauchy-Schwarz, the second term keeps a dot product within 31 bits.
  const float step =
      std::max(byte_step_ * INT8_MAX / (INT16_MAX - 1),
               std::sqrt(mapping_.square * static_cast<float>(width_)) * INT8_MAX / 0x1p30F);
  Quantise({point_, width_}, step, words_.data());
  // A thread takes at least this many bytes of centroids, which then stay in its core's cache.
  // With fewer, passing the results between cores costs more than it saves.
  constexpr std::size_t kLeastPartBytes = 256 << 10;
  const std::span<const std::int8_t> centroids = segment_.head().centroids;
  const ListModel& model = segment_.model();
  const std::size_t parts =
      shares_work ? std::clamp<std::size_t>(centroids.size() / kLeastPartBytes, 1, ThreadCount())
                  : 1;
  const std::size_t part_lists = PaddedListCount((model.size() + parts - 1) / parts);
  ParallelForEach((model.size() + part_lists - 1) / part_lists, 1, [&](std::size_t part) {
    const std::size_t first = part * part_lists;
    const std::size_t end = std::min(model.size(), first + part_lists);
    const std::size_t first_centroid = model.centroids()[first];
    const std::size_t count = model.centroids()[end - 1] + 1 - first_centroid;
    thread_local Scratch<std::int32_t> scratch;
    std::int32_t* const dots = scratch.Get(count + kListPadding);
    DotCentroids(centroids.subspan(first_centroid * width_, count * width_), words_.data(), width_,
                 dots);
    model.Forecast({mapping_.square, step, dots}, first, end, to_centroids_, forecast_);
  });
  // A distance has twice the error of a dot product, which is the step's over a centroid's length.
  slack_ += 2 * step * std::sqrt(mapping_.square);
}

float SegmentQuery::ToSpace(float distance) const {
  return static_cast<float>(std::clamp<double>((double{distance} - mapping_.shift) / mapping_.scale,
                                               -kNoLimit, kNoLimit));
}

float SegmentQuery::CodedSquare(std::uint32_t list) const {
  const SegmentHead& head = segment_.head();
  return head.metric == Metric::kInnerProduct &&
                 head.IsCodedFromOrigin(head.centroid_scales[head.lists[list].centroid])
             ? mapping_.square
             : to_centroids_[list];
}

void SegmentQuery::Scan(std::uint32_t list, SignScan scan, float deviations, float limit,
                        std::vector<Candidate>& out) const {
  const float to_centroid = to_centroids_[list];
  const float table_variance =
      kRoundingVariance * table_scale_.step * table_scale_.step * static_cast<float>(width_) / 4;
  const float deviation = std::sqrt(kSignError * kSignError * CodedSquare(list) + table_variance);
  const float shared = to_centroid - deviations * Slack(to_centroid);
  scan.tables = tables_.data();
  scan.layout = {width_};
  scan.per_sum = -2 * table_scale_.step;
  scan.offset = -2 * (table_scale_.bias + deviations * deviation);
  scan.limit = std::min(ToSpace(limit) - shared, kNoLimit);
  const std::size_t first = out.size();
  ScanSigns(scan, out);
  for (Candidate& candidate : std::span(out).subspan(first))
    candidate.bound = (candidate.bound + shared) * mapping_.scale + mapping_.shift;
}

SegmentQuery::Estimate SegmentQuery::EstimateRow(std::uint32_t list,
                                                 const std::uint8_t* record) const {
  RowRecord row;
  std::memcpy(&row, record, sizeof(row));
  const auto sum = static_cast<float>(DotNibbles(record + sizeof(row), bytes_.data(), width_));
  const float to_centroid = to_centroids_[list];
  const float distance =
      to_centroid + row.base - 2 * row.factor * byte_step_ * (sum - 7.5F * byte_sum_);
  const float query_variance = kRoundingVariance * byte_step_ * byte_step_ * kNibbleRms *
                               kNibbleRms * static_cast<float>(width_);
  const float deviation =
      2 * row.factor * std::sqrt(kNibbleError * kNibbleError * CodedSquare(list) + query_variance) +
      Slack(to_centroid + std::abs(row.base));
  return {distance * mapping_.scale + mapping_.shift, deviation * mapping_.scale};
}

}  // namespace lakesift
