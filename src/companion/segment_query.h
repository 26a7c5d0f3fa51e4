// One query, prepared for a segment's codes. It is set anew for each query of a batch.
#pragma once

#include <cstdint>

#include "companion/code_kernels.h"
#include "companion/segment.h"

namespace lakesift {

class SegmentQuery {
 public:
  explicit SegmentQuery(const Segment& segment);

  // Returns false if the vector is too far out for the codes. Nothing else may then be called.
  // With `shares_work` it may use other threads.
  bool Set(const float* vector, bool shares_work);

  // In the segment's space.
  const ListForecast& forecast() const { return forecast_; }
  const float* to_centroids() const { return to_centroids_; }  // Squared, by list.
  const CodeSpace::Query& mapping() const { return mapping_; }
  float ToSpace(float distance) const;

  // Scans a list for the rows whose estimates, less so many `deviations` of their error, are within
  // `limit`. It appends them with those bounds.
  void Scan(std::uint32_t list, SignScan scan, float deviations, float limit,
            std::vector<Candidate>& out) const;

  struct Estimate {
    float distance = 0;
    float deviation = 0;
  };
  // From a row's finer code.
  Estimate EstimateRow(std::uint32_t list, const std::uint8_t* record) const;

 private:
  void MeasureCentroids(bool shares_work);
  // The squared length of the vector whose product with a residual the codes estimate.
  float CodedSquare(std::uint32_t list) const;
  // More than the rounding of floats can add to a distance in the list.
  float Slack(float to_centroid) const { return 1e-6F * to_centroid + slack_; }

  const Segment& segment_;
  std::size_t width_;
  Buffer<float> floats_;  // For the next three.
  float* point_;          // And as much again to work in.
  float* to_centroids_;
  ListForecast forecast_;
  CodeSpace::Query mapping_;
  float slack_ = 0;
  Buffer<std::uint8_t> tables_;
  SignTableScale table_scale_;
  Buffer<std::int8_t> bytes_;
  float byte_step_ = 0;
  float byte_sum_ = 0;
  Buffer<std::int16_t> words_;
};

}  // namespace lakesift
