#include "compressed_model.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <random>

namespace lakesift::codec_test {
namespace {

using Matrix = std::vector<Vector>;

template <typename... T>
void Put(std::string& out, T... values) {
  (out.append(reinterpret_cast<const char*>(&values), sizeof(values)), ...);
}

void PutFloats(std::string& out, const Matrix& rows) {
  for (const Vector& row : rows) {
    for (const double value : row) Put(out, static_cast<float>(value));
  }
}

int Int(std::size_t value) { return static_cast<int>(value); }

int MetricNumber(Metric metric) {
  return metric == Metric::kL2 ? 0 : metric == Metric::kInnerProduct ? 1 : 2;
}

std::size_t Total(const ModelShape& shape) {
  return std::reduce(shape.list_sizes.begin(), shape.list_sizes.end());
}

// Every value is a float's.
Matrix RandomMatrix(std::mt19937& random, std::size_t rows, std::size_t columns, float low,
                    float high) {
  std::uniform_real_distribution<float> uniform(low, high);
  Matrix matrix(rows, Vector(columns));
  for (Vector& row : matrix) std::ranges::generate(row, [&] { return uniform(random); });
  return matrix;
}

// a + scale * b
Vector Plus(Vector a, double scale, const Vector& b) {
  for (std::size_t j = 0; j < a.size(); ++j) a[j] += scale * b[j];
  return a;
}

// Appends the offset table and the lists. With `code_bytes` a list records the size of its codes.
void PutLists(std::string& file, const ModelShape& shape, const std::vector<std::string>& payloads,
              bool payload_first, std::size_t code_bytes = 0) {
  const std::size_t start = file.size() + 16 * payloads.size();
  std::string lists;
  std::size_t first_id = 0;
  for (std::size_t list = 0; list < payloads.size(); ++list) {
    const std::size_t count = shape.list_sizes[list];
    Put(file, std::uint64_t{start + lists.size()}, Int(count), Int(count));
    if (count == 0) continue;
    std::string ids;
    Put(ids, std::uint64_t{first_id}, Int(count));
    if (code_bytes != 0) Put(ids, Int(count * code_bytes));
    ids += '\0' + std::string(count - 1, '\1');
    lists += payload_first ? payloads[list] + ids : ids + payloads[list];
    first_id += count;
  }
  file += lists;
}

// Where item `item` of a row is, in a list stored in blocks of 32 rows that have `items` each.
std::size_t Blocked(std::size_t count, std::size_t items, std::size_t row, std::size_t item) {
  const std::size_t first = row / 32 * 32;
  return first * items + item * std::min<std::size_t>(32, count - first) + row % 32;
}

// A product of three reflections: orthogonal, and unlike one reflection not its own transpose.
Matrix RandomRotation(std::mt19937& random, std::size_t dimension) {
  Matrix rotation(dimension, Vector(dimension));
  for (std::size_t i = 0; i < dimension; ++i) rotation[i][i] = 1;
  for (const Vector& normal : RandomMatrix(random, 3, dimension, -1, 1)) {
    for (Vector& row : rotation)
      row = Plus(row, -2 * Dot(row, normal) / Dot(normal, normal), normal);
  }
  return rotation;
}

Vector TimesTranspose(const Matrix& matrix, const Vector& vector) {
  Vector product(matrix[0].size());
  for (std::size_t i = 0; i < matrix.size(); ++i) product = Plus(product, vector[i], matrix[i]);
  return product;
}

// Row j is where IVF-RQ's rotation takes the j-th unit vector.
Matrix RqRotationRows(std::size_t dimension, std::size_t padded, std::uint64_t seed) {
  std::uint64_t state = seed ^ (std::uint64_t{dimension} << 17);
  const auto draw = [&] {
    state += 0x9E3779B97F4A7C15;
    std::uint64_t z = state;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
  };
  Matrix rows(dimension, Vector(padded));
  for (std::size_t j = 0; j < dimension; ++j) rows[j][j] = 1;
  for (int round = 0; round < 4; ++round) {
    std::vector<std::uint64_t> signs(padded / 8);
    std::ranges::generate(signs, draw);
    std::vector<std::size_t> places(padded);
    std::iota(places.begin(), places.end(), 0);
    for (std::size_t i = padded - 1; i > 0; --i) std::swap(places[i], places[draw() % (i + 1)]);
    for (Vector& row : rows) {
      Vector next(padded);
      for (std::size_t from = 0; from < padded; ++from) {
        const double value = row[from] / ((signs[from / 8] >> from % 8 & 1) != 0 ? -8 : 8);
        for (std::size_t to = from / 64 * 64; to < from / 64 * 64 + 64; ++to) {
          next[places[to]] += __builtin_parityll(from & to & 63) != 0 ? -value : value;
        }
      }
      row = next;
    }
  }
  return rows;
}

// The distance that IVF-PQ and IVF-RQ estimate: cosine assumes that both lengths are 1.
double UnitDistance(Metric metric, const Vector& a, const Vector& b) {
  return metric == Metric::kCosine ? ExactDistance(Metric::kL2, a, b) / 2
                                   : ExactDistance(metric, a, b);
}

void MeasureBy(ModelIndex& index, Metric metric, decltype(&ExactDistance) distance) {
  index.distances = [metric, distance, vectors = index.vectors](const Vector& query) {
    Vector distances;
    for (const Vector& vector : vectors) distances.push_back(distance(metric, query, vector));
    return distances;
  };
}

}  // namespace

double Dot(const Vector& a, const Vector& b) {
  const double* x = a.data();
  const double* y = b.data();
  double sum = 0;
  for (std::size_t j = 0, size = a.size(); j < size; ++j) sum += x[j] * y[j];
  return sum;
}

double ExactDistance(Metric metric, const Vector& a, const Vector& b) {
  if (metric == Metric::kInnerProduct) return -Dot(a, b);
  if (metric == Metric::kL2) return Dot(a, a) + Dot(b, b) - 2 * Dot(a, b);
  const double lengths = std::sqrt(Dot(a, a) * Dot(b, b));
  return lengths == 0 ? 1 : 1 - Dot(a, b) / lengths;
}

ModelIndex SqModel(const ModelShape& shape) {
  std::mt19937 random(1);
  const std::size_t d = shape.dimension;
  const std::size_t lists = shape.list_sizes.size();
  ModelIndex index{.name = fmt::format("sq {} d={}", MetricName(shape.metric), d),
                   .centroids = RandomMatrix(random, lists, d, 1, 2)};
  Put(index.file, 0x49565351, 1, Int(d), Int(lists), MetricNumber(shape.metric),
      std::uint64_t{Total(shape)}, 8, 3, -1.0F, 1.0F);
  index.file.resize(64);
  PutFloats(index.file, {Vector(d, -1), Vector(d, 1)});
  std::vector<std::string> payloads;
  for (std::size_t list = 0; list < lists; ++list) {
    const Vector low = RandomMatrix(random, 1, d, -0.5, 0)[0];
    Vector high = RandomMatrix(random, 1, d, 0, 1)[0];
    if (list % 2 == 1) high[d / 2] = low[d / 2];
    PutFloats(index.file, {low, high});
    const std::size_t count = shape.list_sizes[list];
    std::string& payload = payloads.emplace_back(count * d, '\0');
    for (std::size_t row = 0; row < count; ++row) {
      Vector& vector = index.vectors.emplace_back(index.centroids[list]);
      for (std::size_t j = 0; j < d; ++j) {
        const auto code = static_cast<std::uint8_t>(random());
        payload[Blocked(count, d, row, j)] = static_cast<char>(code);
        vector[j] += low[j] + code * (high[j] - low[j]) / 255;
      }
    }
  }
  PutFloats(index.file, index.centroids);
  PutLists(index.file, shape, payloads, /*payload_first=*/true);
  MeasureBy(index, shape.metric, ExactDistance);
  return index;
}

ModelIndex PqModel(const ModelShape& shape, const PqOptions& options) {
  std::mt19937 random(2);
  const std::size_t d = shape.dimension;
  const std::size_t m = options.subquantizers;
  const std::size_t codes = std::size_t{1} << options.bits;
  const std::size_t lists = shape.list_sizes.size();
  ModelIndex index{.name = fmt::format("pq {} d={} m={} bits={} residual={} opq={}",
                                       MetricName(shape.metric), d, m, options.bits,
                                       options.residual, options.rotated)};
  Put(index.file, 0x49565051, 1, Int(d), Int(lists), Int(m), Int(codes), Int(d / m),
      MetricNumber(shape.metric), std::uint64_t{Total(shape)},
      12 + (options.residual ? 2 : 0) + (options.rotated ? 1 : 0));
  index.file.resize(64);
  const Matrix rotation = options.rotated ? RandomRotation(random, d) : Matrix();
  const auto unrotate = [&](const Vector& vector) {
    return options.rotated ? TimesTranspose(rotation, vector) : vector;
  };
  const Matrix centroids = RandomMatrix(random, lists, d, 0, 1);
  const Matrix codebook = RandomMatrix(random, m * codes, d / m, -1, 1);
  for (const Matrix* section : {&rotation, &centroids, &codebook}) PutFloats(index.file, *section);
  std::vector<std::string> payloads;
  for (std::size_t list = 0; list < lists; ++list) {
    index.centroids.push_back(unrotate(centroids[list]));
    const std::size_t count = shape.list_sizes[list];
    std::string& payload = payloads.emplace_back(count * m * options.bits / 8, '\0');
    for (std::size_t row = 0; row < count; ++row) {
      Vector vector;
      for (std::size_t sub = 0; sub < m; ++sub) {
        const std::size_t code = random() % codes;
        const std::size_t bit = sub * options.bits;
        char& byte = payload[bit / 8 * count + row];
        byte = static_cast<char>(byte | code << bit % 8);
        const Vector& entry = codebook[sub * codes + code];
        vector.insert(vector.end(), entry.begin(), entry.end());
      }
      index.vectors.push_back(unrotate(Plus(vector, options.residual ? 1 : 0, centroids[list])));
    }
  }
  PutLists(index.file, shape, payloads, /*payload_first=*/false);
  MeasureBy(index, shape.metric, UnitDistance);
  return index;
}

ModelIndex RqModel(const ModelShape& shape, int bits) {
  constexpr std::uint64_t kSeed = 0xFEEDFACE12345678;
  std::mt19937 random(3);
  const std::size_t d = shape.dimension;
  const std::size_t padded = (d + 63) / 64 * 64;
  const std::size_t code_bytes = bits * padded / 8;
  const std::size_t fields = bits == 1 ? 2 : 5;
  const std::size_t lists = shape.list_sizes.size();
  const double weight = shape.metric == Metric::kL2 ? 2 : 1;
  ModelIndex index{.name = fmt::format("rq {} d={} bits={}", MetricName(shape.metric), d, bits),
                   .centroids = RandomMatrix(random, lists, d, 0, 1)};
  Put(index.file, 0x49565251, 1, Int(d), Int(padded), Int(lists), MetricNumber(shape.metric), 7,
      bits, std::uint64_t{Total(shape)}, kSeed, 4, Int(padded / 8), 2, 3);
  PutFloats(index.file, index.centroids);

  struct Row {
    Vector centroid;
    Vector code;  // Rotated back.
    double add;
    double scale;
  };
  std::vector<Row> rows;
  const Matrix rotation = RqRotationRows(d, padded, kSeed);
  std::vector<std::string> payloads;
  for (std::size_t list = 0; list < lists; ++list) {
    const std::size_t count = shape.list_sizes[list];
    std::string& payload = payloads.emplace_back(count * code_bytes, '\0');
    Vector factors = RandomMatrix(random, 1, count * fields, 0.5, 1)[0];
    for (std::size_t row = 0; row < count; ++row) {
      Vector code(padded);
      for (std::size_t j = 0; j < padded; ++j) {
        const auto level = static_cast<int>(random() % (1U << bits));
        code[j] = level - ((1 << bits) - 1) / 2.0;
        for (int plane = 0; plane < bits; ++plane) {
          char& byte = payload[Blocked(count, code_bytes, row, (plane * padded + j) / 8)];
          byte = static_cast<char>(byte | (level >> (bits - 1 - plane) & 1) << j % 8);
        }
      }
      double& scale = factors[Blocked(count, fields, row, fields - 1)];
      scale /= -(1 << bits);
      Vector back;
      for (const Vector& image : rotation) back.push_back(Dot(image, code));
      rows.push_back(
          {index.centroids[list], back, factors[Blocked(count, fields, row, fields - 2)], scale});
      index.vectors.push_back(Plus(index.centroids[list], -scale / weight, back));
    }
    PutFloats(payload, {factors});
  }
  PutLists(index.file, shape, payloads, /*payload_first=*/false, code_bytes);
  index.distances = [rows, metric = shape.metric](const Vector& query) {
    Vector distances;
    for (const Row& row : rows) {
      distances.push_back(row.add + UnitDistance(metric, query, row.centroid) +
                          row.scale * Dot(query, row.code));
    }
    return distances;
  };
  return index;
}

}  // namespace lakesift::codec_test
