// Drives the codecs and encoders through whole files.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "compressed_model.h"
#include "support/simd_targets.h"
#include "support/test_support.h"
#include "vector/ivf_encoder.h"
#include "vector/ivf_file.h"

namespace lakesift::codec_test {

inline constexpr std::array kMetrics = {Metric::kL2, Metric::kInnerProduct, Metric::kCosine};

// Seeded vectors around a few centres, which depend on the dimension alone. For cosine their length
// is 1. Every value is a float's.
std::vector<Vector> Clustered(Metric metric, std::size_t count, std::size_t dimension, int seed);
std::vector<float> Flatten(const std::vector<Vector>& vectors);

// An index file, opened afresh.
class OpenedIndex {
 public:
  explicit OpenedIndex(const std::string& content);

  const IvfFile& file() const { return *file_; }

  // By id, for the ids that `allowed` accepts, or without a mask if it is empty.
  std::map<std::size_t, float> Distances(
      const Vector& query, const std::function<bool(std::size_t)>& allowed = {}) const;
  // By id.
  std::map<std::size_t, Vector> Decode() const;

 private:
  TempDir folder_;
  std::shared_ptr<const IvfFile> file_;
};

// An ivf-sq file if `rq_bits` is 0, else an ivf-rq file. Ids count up from 0.
std::string BuildIndex(Metric metric, int rq_bits, const std::vector<Vector>& vectors,
                       const std::vector<float>& centroids);

// Expects a distance for each row of `expected` and no other, equal but for rounding errors
// relative to the largest.
void ExpectSameDistances(const std::map<std::size_t, float>& actual,
                         const std::map<std::size_t, double>& expected);

}  // namespace lakesift::codec_test
