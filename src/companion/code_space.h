// The space in which a segment's rows are coded: centred, scaled and rotated. There every metric is
// a squared distance, plus a term of the row alone. An inner product's query is first scaled to the
// rows' typical length, which keeps the ranking and brings the query near to its best rows.
#pragma once

#include <span>
#include <vector>

#include "companion/segment_head.h"
#include "vector/rq_rotation.h"

namespace lakesift {

class CodeSpace {
 public:
  // Beyond this squared length, sums of products would leave a float's range.
  static constexpr float kLargestSquare = 1e14F;

  // Needs the head's metric, mean, scale and typical norm.
  explicit CodeSpace(const SegmentHead& head);

  std::size_t width() const { return width_; }
  std::size_t bytes() const { return rotation_.bytes() + mean_.size() * sizeof(float); }

  struct Row {
    bool fits = false;  // If not, the row cannot be coded.
    float own_term = 0;
  };
  // `out` and `scratch` have the width.
  Row MapRow(const float* vector, float* out, float* scratch) const;

  // The metric's distance is scale * the distance in this space + shift.
  struct Query {
    bool fits = false;
    float square = 0;
    float scale = 1;
    float shift = 0;
  };
  Query MapQuery(const float* vector, float* out, float* scratch) const;

 private:
  // Returns the result's squared length, which may not be finite.
  float Map(const float* vector, float stretch, float* out, float* scratch) const;

  Metric metric_;
  std::size_t width_;
  std::vector<float> mean_;
  double mean_square_;
  float scale_;
  float typical_norm_;
  RqRotation rotation_;
};

// In double precision, where no square overflows.
double SquaredNorm(std::span<const float> vector);

}  // namespace lakesift
