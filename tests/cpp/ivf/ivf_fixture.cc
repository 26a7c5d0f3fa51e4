#include "ivf/ivf_fixture.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "vector/ivf_writer.h"

namespace lakesift {

void IvfTest::AddShard(const std::vector<float>& centroids, const std::vector<float>& vectors) {
  const std::size_t dimension = params_.dimension;
  std::vector<LocalId> ids(vectors.size() / dimension);
  for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = static_cast<LocalId>(i);
  const VectorRows lists{centroids.data(), dimension, centroids.size() / dimension};
  const std::string name = fmt::format("shard-{}", shards_.entries.size());
  const Location location = Locate(folder_.path() + "/" + name);
  const auto out = location.file_system->Create(location.path);
  WriteIvfFile(*MakeFlatEncoder({params_.metric, lists, std::ssize(ids)}), lists,
               {vectors.data(), dimension, ids.size()}, ids, *out, context_);
  out->Close();

  const RowRange range{{shards_.rows}, {shards_.rows + std::ssize(ids)}};
  shards_.dimension = dimension;
  shards_.instance = CacheOwner::Unique();
  shards_.Add({.file = folder_.Write(name, ReadWholeFile(location.path)),
               .kind = "ivf-flat",
               .metric = params_.metric,
               .range = range,
               .served = RowSet(range),
               .serves_whole_range = true});
  vectors_.insert(vectors_.end(), vectors.begin(), vectors.end());
}

void IvfTest::AddLineShard(int lists, int rows, float offset) {
  std::vector<float> centroids;
  std::vector<float> vectors;
  for (int list = 0; list < lists; ++list) {
    const float x = offset + 10 * static_cast<float>(list);
    centroids.insert(centroids.end(), {x, 0});
    for (int row = 0; row < rows; ++row)
      vectors.insert(vectors.end(), {x, static_cast<float>(row) / static_cast<float>(rows)});
  }
  AddShard(centroids, vectors);
}

std::vector<float> IvfTest::AddClusteredShard() {
  constexpr std::size_t kDimension = 16;
  constexpr std::size_t kLists = 100;
  constexpr std::size_t kRows = 200;
  params_.dimension = kDimension;
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): it must repeat.
  std::normal_distribution<float> normal;
  std::vector<float> centroids(kLists * kDimension);
  for (float& value : centroids) value = normal(random);
  const auto draw = [&](std::size_t per_list) {
    std::vector<float> vectors(kLists * per_list * kDimension);
    for (std::size_t i = 0; i < vectors.size(); ++i) {
      const std::size_t list = i / kDimension / per_list;
      vectors[i] = centroids[list * kDimension + i % kDimension] + 0.7F * normal(random);
    }
    return vectors;
  };
  AddShard(centroids, draw(kRows));
  return draw(2);
}

RowSet IvfTest::RowsWhere(const std::function<bool(std::int64_t)>& passes) const {
  std::vector<RowId> ids;
  for (std::int64_t row = 0; row < shards_.rows; ++row) {
    if (passes(row)) ids.push_back({row});
  }
  RowSet rows;
  rows.Add(ids);
  return rows;
}

CellSet IvfTest::Open(const RowSet& allowed, Reuse reuse) {
  return CellSet::Open(shards_, params_, allowed, reuse, context_);
}

std::vector<std::int64_t> IvfTest::TrueNeighbours(const float* query, const RowSet& allowed) const {
  std::vector<std::pair<double, std::int64_t>> all;
  for (const RowId row : allowed.Ids(allowed.Bounds())) {
    const float* vector = &vectors_[row.value * params_.dimension];
    double sum = 0;
    for (std::size_t d = 0, end = params_.dimension; d < end; ++d) {
      const double difference = double{query[d]} - vector[d];
      sum += difference * difference;
    }
    all.emplace_back(sum, row.value);
  }
  const auto count = std::min(std::ssize(all), static_cast<std::ptrdiff_t>(params_.k));
  std::ranges::partial_sort(all, all.begin() + count);
  std::vector<std::int64_t> rows(count);
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = all[i].second;
  return rows;
}

std::vector<std::int64_t> RowsOf(const std::vector<Hit>& hits) {
  std::vector<std::int64_t> rows(hits.size());
  std::ranges::transform(hits, rows.begin(), [](const Hit& hit) { return hit.row.value; });
  return rows;
}

}  // namespace lakesift
