// Compressed index files with random contents, and what they mean, worked out in double precision
// from the format's description alone.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "lakesift/metric.h"

namespace lakesift::codec_test {

using Vector = std::vector<double>;

struct ModelShape {
  Metric metric = Metric::kL2;
  std::size_t dimension = 0;
  std::vector<std::size_t> list_sizes;
};

// Ids count up from 0, list by list.
struct ModelIndex {
  std::string name;
  std::string file;
  std::vector<Vector> centroids;  // In the queries' space.
  std::vector<Vector> vectors;    // Decoded, by id.
  // For cosine the query has length 1.
  std::function<Vector(const Vector& query)> distances;
};

struct PqOptions {
  std::size_t subquantizers = 0;
  int bits = 8;
  bool residual = false;
  bool rotated = false;
};

ModelIndex SqModel(const ModelShape& shape);
ModelIndex PqModel(const ModelShape& shape, const PqOptions& options);
ModelIndex RqModel(const ModelShape& shape, int bits);

double Dot(const Vector& a, const Vector& b);
double ExactDistance(Metric metric, const Vector& a, const Vector& b);

}  // namespace lakesift::codec_test
