#include "compressed_support.h"

#include <cmath>
#include <random>

#include "base/bits.h"
#include "vector/ivf_writer.h"

namespace lakesift::codec_test {

std::vector<Vector> Clustered(Metric metric, std::size_t count, std::size_t dimension, int seed) {
  std::mt19937 random(dimension);
  std::normal_distribution<double> normal;
  std::vector<Vector> centres(6, Vector(dimension));
  for (Vector& centre : centres) std::ranges::generate(centre, [&] { return 1 + normal(random); });
  random.seed(seed);
  std::vector<Vector> vectors;
  for (std::size_t i = 0; i < count; ++i) {
    Vector& vector = vectors.emplace_back(centres[random() % centres.size()]);
    for (std::size_t j = 0; j < dimension; ++j)
      vector[j] += normal(random) * (j % 4 == 0 ? 1 : 0.3);
    const double length = metric == Metric::kCosine ? std::sqrt(Dot(vector, vector)) : 1;
    for (double& value : vector) value = static_cast<float>(value / length);
  }
  return vectors;
}

std::vector<float> Flatten(const std::vector<Vector>& vectors) {
  std::vector<float> values;
  for (const Vector& vector : vectors) values.insert(values.end(), vector.begin(), vector.end());
  return values;
}

OpenedIndex::OpenedIndex(const std::string& content) {
  Context context;
  file_ = IvfFile::Open(folder_.Write("vectors.index", content), /*range_size=*/1 << 20, context);
}

std::map<std::size_t, float> OpenedIndex::Distances(
    const Vector& query, const std::function<bool(std::size_t)>& allowed) const {
  Context context;
  const std::vector<float> values = Flatten({query});
  const IvfCodec* codec = file_->codec();
  const auto prepared = codec != nullptr ? codec->Prepare(values) : nullptr;
  std::map<std::size_t, float> distances;
  for (std::uint32_t list = 0; list < file_->list_count(); ++list) {
    const std::size_t count = file_->list_size(list);
    if (count == 0) continue;
    const auto ids = file_->Ids(list, context);
    const auto id = [&](std::size_t row) { return static_cast<std::size_t>(ids->ids[row]); };
    std::vector<std::uint64_t> mask((count + 63) / 64);
    for (std::size_t row = 0; row < count; ++row) {
      if (!allowed || allowed(id(row))) SetBit(mask.data(), row);
    }
    std::vector<float> out(mask.size() * 64, NAN);
    if (codec != nullptr) {
      const auto codes = file_->Codes(list, context);
      codec->Estimate(*prepared, {list, count, codes->data()}, allowed ? mask.data() : nullptr,
                      out.data());
    } else {
      const float* start = values.data();
      const Buffer<float> vectors = file_->ReadVectors(list, 0, count, context);
      lakesift::Distances(file_->metric(), {&start, 1}, {vectors.data(), values.size(), count},
                          out.data());
    }
    ForEachSetBit(mask, [&](std::size_t row) { distances[id(row)] = out[row]; });
  }
  return distances;
}

std::map<std::size_t, Vector> OpenedIndex::Decode() const {
  Context context;
  const std::size_t dimension = file_->dimension();
  std::map<std::size_t, Vector> vectors;
  for (std::uint32_t list = 0; list < file_->list_count(); ++list) {
    const std::size_t count = file_->list_size(list);
    if (count == 0) continue;
    const auto ids = file_->Ids(list, context);
    const auto codes = file_->Codes(list, context);
    std::vector<float> values(count * dimension);
    file_->codec()->Decode({list, count, codes->data()}, values.data());
    for (std::size_t row = 0; row < count; ++row) {
      const float* start = &values[row * dimension];
      vectors[static_cast<std::size_t>(ids->ids[row])].assign(start, start + dimension);
    }
  }
  return vectors;
}

std::string BuildIndex(Metric metric, int rq_bits, const std::vector<Vector>& vectors,
                       const std::vector<float>& centroids) {
  const std::size_t dimension = vectors[0].size();
  const IvfShape shape{.metric = metric,
                       .centroids = {centroids.data(), dimension, centroids.size() / dimension},
                       .vector_count = std::ssize(vectors)};
  const auto encoder = rq_bits == 0 ? MakeSqEncoder(shape) : MakeRqEncoder(shape, rq_bits);
  std::vector<LocalId> ids;
  for (std::uint32_t id = 0; id < vectors.size(); ++id) ids.push_back(LocalId{id});
  const std::vector<float> values = Flatten(vectors);
  const TempDir folder;
  const Location location = Locate(folder.path() + "/built.index");
  const auto out = location.file_system->Create(location.path);
  Context context;
  WriteIvfFile(*encoder, shape.centroids, {values.data(), dimension, vectors.size()}, ids, *out,
               context);
  out->Close();
  return ReadWholeFile(location.path);
}

void ExpectSameDistances(const std::map<std::size_t, float>& actual,
                         const std::map<std::size_t, double>& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  ASSERT_FALSE(expected.empty());
  double largest = 1;
  for (const auto& [id, distance] : expected) largest = std::max(largest, std::abs(distance));
  for (const auto& [id, distance] : expected) {
    ASSERT_NEAR(actual.at(id), distance, 5e-6 * largest) << "id " << id;
  }
}

}  // namespace lakesift::codec_test
