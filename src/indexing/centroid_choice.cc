#include "indexing/centroid_choice.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <optional>

#include "io/thread_pool.h"
#include "vector/ivf_file.h"
#include "vector/ivf_header.h"
#include "vector/kmeans.h"
#include "vector/nearest_centroid.h"
#include "vector/reservoir.h"

namespace lakesift {
namespace {

// Of one file, on average. Shorter lists cost more to rank and open than they save in scoring.
constexpr std::int64_t kMinRowsPerList = 64;
// Above this many lists the square root is rounded down, since assigning rows to lists has by then
// become most of a build's time.
constexpr std::size_t kManyLists = 1024;
// Bounds the memory of the training sample.
constexpr std::size_t kMaxSampleBytes = 512 << 20;
// Sampling reads about this much at a time for each thread, so that its memory is reused.
constexpr std::size_t kWindowBytes = 8 << 20;

// An existing index's centroids are reused if they fit the new rows. The test takes this many new
// vectors, and as many indexed ones, read in kFitRuns runs.
constexpr std::size_t kFitSample = 4096;
constexpr std::int64_t kLeastFitSample = 256;  // Of the indexed ones, if the new are fewer.
constexpr std::int64_t kFitRuns = 32;
// The new vectors' mean quantisation error may be this many times that of the indexed ones.
constexpr double kMaxErrorRatio = 1.25;
// Their lists may be this many times as long as evenly filled new ones would be.
constexpr double kMaxListRatio = 3;
// Every file stores all the centroids, so a build of more than kFewShards files reuses them only if
// a file's lists average kMinRowsPerKeptList rows.
constexpr std::size_t kFewShards = 8;
constexpr std::int64_t kMinRowsPerKeptList = 16;

std::size_t ListCount(const IvfOptions& options, std::int64_t vectors, std::size_t shards) {
  const std::size_t lists =
      options.list_count ? *options.list_count
                         : DefaultListCount(options.expected_vectors.value_or(vectors), shards);
  return std::min<std::size_t>(lists, vectors);
}

std::size_t SampleSize(const IvfOptions& options, std::size_t lists, std::int64_t vectors,
                       std::size_t dimension) {
  const auto by_ratio =
      static_cast<std::size_t>(static_cast<double>(vectors) * options.sample_ratio);
  return std::max(lists, std::min({by_ratio, lists * options.sample_per_centroid,
                                   kMaxSampleBytes / sizeof(float) / dimension}));
}

Reservoir Sample(const ColumnVectors& column, const IvfOptions& options,
                 std::span<const RowRange> shards, Context& context) {
  RowSet all;
  for (const RowRange shard : shards) all.Add(shard);
  const std::int64_t total = all.size();
  const std::size_t most_lists = ListCount(options, total, shards.size());
  Reservoir reservoir(SampleSize(options, most_lists, total, column.dimension), column.dimension);
  context.ReportProgress("sampling", 0, total);
  column.ReadInWindows(
      all, ThreadCount() * kWindowBytes,
      [&](const StoredVectors& window, std::int64_t done) {
        reservoir.Add(window.vectors());
        context.ReportProgress("sampling", done, total);
      },
      context);
  return reservoir;
}

double MeanError(const Assignment& assignment) {
  const Buffer<float>& distances = assignment.distances;
  return std::accumulate(distances.begin(), distances.end(), 0.0) /
         static_cast<double>(distances.size());
}

// The chance that two of the vectors are in one list.
double SameListChance(const Assignment& assignment, std::size_t list_count) {
  std::vector<double> sizes(list_count);
  double pairs = 0;
  for (const std::uint32_t list : assignment.lists) pairs += sizes[list]++;
  const auto count = static_cast<double>(assignment.lists.size());
  return count > 1 ? 2 * pairs / (count * (count - 1)) : 0;
}

// About `count` rows, in kFitRuns runs.
StoredVectors ReadRunsOf(const ColumnVectors& column, RowRange range, std::int64_t count,
                         Context& context) {
  RowSet rows;
  for (std::int64_t i = 0; i < kFitRuns; ++i) {
    const RowId first = range.begin + range.size() * i / kFitRuns;
    rows.Add(RowRange{first, first + count / kFitRuns});
  }
  rows &= column.snapshot.stored_rows().Within(range);
  return column.Read(column.snapshot.LiveRows(rows, context), context);
}

// The largest fresh index file of the kind, and the last, whose rows are most like newer ones.
std::vector<const IndexFile*> CentroidDonors(const ColumnVectors& column, IvfKind kind) {
  const IndexFile* largest = nullptr;
  const IndexFile* last = nullptr;
  for (const IndexFile& index : column.snapshot.IndexesOf(column.field)) {
    if (index.kind != IvfKindName(kind) || !index.set_aside_reason.empty()) continue;
    if (largest == nullptr || index.row_count > largest->row_count) largest = &index;
    last = &index;
  }
  if (largest == nullptr) return {};
  return largest == last ? std::vector{largest} : std::vector{largest, last};
}

std::optional<std::vector<float>> KeptCentroids(const ColumnVectors& column,
                                                const IvfOptions& options,
                                                const Reservoir& reservoir, std::size_t shards,
                                                Context& context) {
  const auto new_lists = static_cast<double>(ListCount(options, reservoir.seen(), shards));
  for (const IndexFile* index : CentroidDonors(column, options.kind)) {
    if (!ReadVindexHeader(index->file, context).known_version) continue;
    const auto file = IvfFile::Open(index->file, index->rows.size(), context);
    const VectorRows centroids = file->centroids();
    const auto lists = static_cast<std::int64_t>(centroids.count);
    if (file->metric() != column.metric || file->dimension() != column.dimension ||
        options.list_count.value_or(lists) != lists ||
        (shards > kFewShards &&
         reservoir.seen() / static_cast<std::int64_t>(shards) < lists * kMinRowsPerKeptList)) {
      continue;
    }
    const Assignment of_new = AssignToCentroids(reservoir.First(kFitSample), centroids, context);
    if (SameListChance(of_new, centroids.count) * new_lists > kMaxListRatio) continue;
    const StoredVectors old = ReadRunsOf(
        column, index->rows, std::max(std::ssize(of_new.lists), kLeastFitSample), context);
    if (!old.rows.empty() &&
        MeanError(of_new) <=
            kMaxErrorRatio * MeanError(AssignToCentroids(old.vectors(), centroids, context))) {
      return std::vector(centroids.values, centroids.row(centroids.count));
    }
  }
  return std::nullopt;
}

}  // namespace

std::size_t DefaultListCount(std::int64_t vectors, std::size_t shards) {
  const double root = std::sqrt(static_cast<double>(std::max<std::int64_t>(vectors, 1)));
  std::size_t lists = std::bit_floor(static_cast<std::size_t>(root));
  if (lists < kManyLists && root > 1.5 * static_cast<double>(lists)) lists *= 2;
  const std::size_t most = static_cast<std::size_t>(vectors / kMinRowsPerList) / shards;
  return std::min(lists, std::bit_floor(std::max<std::size_t>(most, 1)));
}

std::vector<float> ChooseCentroids(const ColumnVectors& column, const IvfOptions& options,
                                   std::span<const RowRange> shards, Context& context) {
  if (shards.empty()) return {};
  const Reservoir reservoir = Sample(column, options, shards, context);
  if (reservoir.seen() == 0) return {};
  if (auto kept = KeptCentroids(column, options, reservoir, shards.size(), context)) {
    return std::move(*kept);
  }
  const std::size_t lists = ListCount(options, reservoir.seen(), shards.size());
  return TrainCentroids(
      reservoir.First(SampleSize(options, lists, reservoir.seen(), column.dimension)), lists,
      context);
}

}  // namespace lakesift
