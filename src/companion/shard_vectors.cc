#include "companion/shard_vectors.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <tuple>
#include <vector>

#include "base/errors.h"
#include "companion/preload.h"
#include "io/thread_pool.h"
#include "vector/ivf_file.h"

namespace lakesift {
namespace {

// Some rows of one list. A compressed list is never cut.
struct Piece {
  const IvfFile* file = nullptr;
  RowRange range;
  std::uint32_t list = 0;
  std::size_t first = 0;
  std::size_t count = 0;
  std::size_t position = 0;  // In its batch.
};

class BatchReader {
 public:
  BatchReader(std::size_t dimension, const BatchVisitor& visit, Context& context)
      : dimension_(dimension),
        batch_rows_(1 + kVectorBatchBytes / sizeof(float) / RqRotation::PaddedDimension(dimension)),
        visit_(visit),
        context_(context) {}

  void Add(const IvfFile& file, RowRange range) {
    constexpr std::size_t kPiecesPerBatch = 32;  // At the least, so that all threads have some.
    const std::size_t most = file.codec() != nullptr ? SIZE_MAX : 1 + batch_rows_ / kPiecesPerBatch;
    for (std::uint32_t list = 0; list < file.list_count(); ++list) {
      for (std::size_t first = 0; first < file.list_size(list);) {
        const std::size_t count = std::min(most, file.list_size(list) - first);
        pieces_.push_back({&file, range, list, first, count, count_});
        first += count;
        count_ += count;
        if (count_ >= batch_rows_) Flush();
      }
    }
  }

  void Flush() {
    if (count_ == 0) return;
    if (values_.size() < count_ * dimension_) values_ = Buffer<float>(2 * count_ * dimension_);
    rows_.resize(count_);
    offsets_.resize(count_);
    ReadAhead();
    ParallelFor(pieces_.size(), [&](std::size_t i) { Read(pieces_[i]); });
    visit_({{values_.data(), dimension_, count_}, rows_, offsets_});
    pieces_.clear();
    count_ = 0;
  }

 private:
  // Remote lists that lie end to end then take a few large requests, if the cache has room.
  void ReadAhead() const {
    std::vector<std::pair<const Piece*, const Piece*>> runs;
    for (const Piece& piece : pieces_) {
      if (!piece.file->file().is_remote() || piece.file->codec() != nullptr) continue;
      if (runs.empty() || runs.back().first->file != piece.file) runs.emplace_back(&piece, &piece);
      runs.back().second = &piece;
    }
    ParallelFor(runs.size(), [&](std::size_t i) {
      const auto [first, last] = runs[i];
      const std::int64_t begin = first->file->VectorOffset(first->list, first->first);
      const std::int64_t end = last->file->VectorOffset(last->list, last->first + last->count);
      if (end - begin <= Cache::Global().capacity() / 2)
        first->file->file().Open(context_).ReadAhead(begin, end - begin);
    });
  }

  void Read(const Piece& piece) {
    const IvfFile& file = *piece.file;
    const auto ids = file.Ids(piece.list, context_);
    for (std::size_t i = 0; i < piece.count; ++i) {
      rows_[piece.position + i] = piece.range.At(ids->ids[piece.first + i]);
      offsets_[piece.position + i] = file.VectorOffset(piece.list, piece.first + i);
    }
    const std::span out(&values_[piece.position * dimension_], piece.count * dimension_);
    if (file.codec() == nullptr) {
      file.ReadVectors(piece.list, piece.first, out, context_);
    } else {
      file.codec()->Decode({piece.list, piece.count, file.Codes(piece.list, context_)->data()},
                           out.data());
    }
    if (!AllFinite(out)) throw file.NotFinite(piece.list);
    if (file.codec() == nullptr || file.metric() != Metric::kCosine) return;
    for (std::size_t i = 0; i < piece.count; ++i)
      Normalize(out.subspan(i * dimension_, dimension_));
  }

  std::size_t dimension_;
  std::size_t batch_rows_;
  const BatchVisitor& visit_;
  Context& context_;
  std::vector<Piece> pieces_;
  std::size_t count_ = 0;
  Buffer<float> values_;
  std::vector<RowId> rows_;
  std::vector<std::int64_t> offsets_;
};

}  // namespace

void ReadShardVectors(std::span<const ShardEntry> shards, Metric metric, std::size_t dimension,
                      const BatchVisitor& visit, Context& context) {
  std::vector<std::shared_ptr<const IvfFile>> files(shards.size());
  ParallelFor(shards.size(), [&](std::size_t i) {
    files[i] = IvfFile::Open(shards[i].file, shards[i].range.size(), context, shards[i].summary);
    if (files[i]->metric() != metric || files[i]->dimension() != dimension) {
      throw Corrupt("{} has another metric or dimension than its column's other index files",
                    shards[i].file.path());
    }
  });
  BatchReader reader(dimension, visit, context);
  for (std::size_t i = 0; i < shards.size(); ++i) reader.Add(*files[i], shards[i].range);
  reader.Flush();
}

const FileReader& VectorMeasurer::ReaderOf(const ShardEntry& shard) {
  constexpr std::size_t kMostOpen = 4;
  if (const auto found = readers_.find(&shard); found != readers_.end()) return found->second;
  if (readers_.size() == kMostOpen) readers_.clear();
  return readers_.emplace(&shard, shard.file.Open(context_)).first->second;
}

// The places are of one shard, and ascend.
void VectorMeasurer::MeasureRun(std::span<const VectorPlace> places, const FileReader& reader,
                                std::span<const float> query, Collector& collector,
                                Workspace& workspace) const {
  float* const values = workspace.values.Get(places.size() * (query.size() + 1));
  workspace.pieces.clear();
  for (std::size_t i = 0; i < places.size(); ++i) {
    workspace.pieces.push_back(
        {places[i].offset,
         {reinterpret_cast<std::uint8_t*>(values + i * query.size()), query.size_bytes()}});
  }
  reader.ReadPieces(workspace.pieces, "a vector", Gaps::kSkip);
  Offer(places, values, query, collector, workspace);
}

std::span<VectorPlace> VectorMeasurer::MeasurePreloaded(std::span<VectorPlace> places,
                                                        std::span<const float> query,
                                                        Collector& collector) {
  // All of a batch are asked for before any is copied, so that the waits for memory overlap.
  constexpr std::size_t kRowsAtOnce = 32;
  constexpr std::size_t kPrefetchedBytes = 512;  // The hardware follows a longer row by itself.
  std::array<std::shared_ptr<const ShardPiece>, kRowsAtOnce> pieces;
  std::array<VectorPlace, kRowsAtOnce> found;
  std::array<ByteSpan, kRowsAtOnce> stored;
  std::size_t left = 0;
  for (std::size_t next = 0; next < places.size();) {
    std::size_t count = 0;
    for (; next < places.size() && count < kRowsAtOnce; ++next) {
      const VectorPlace place = places[next];
      const std::int64_t number = place.offset / ShardPiece::kBytes;
      pieces[count] = FindShardPiece(*place.shard, number);
      if (pieces[count] == nullptr) {
        places[left++] = place;
        continue;
      }
      const std::int64_t start = number * ShardPiece::kBytes;
      stored[count] = ByteReader(pieces[count]->content, place.shard->file.path(), start)
                          .SliceAt(place.offset - start, query.size_bytes(), "a vector")
                          .rest();
      for (std::size_t at = 0; at <= std::min(kPrefetchedBytes, query.size_bytes()); at += 64)
        hwy::Prefetch(stored[count].data() + at);
      found[count++] = place;
    }
    if (count == 0) break;
    float* const values = workspace_.values.Get(count * (query.size() + 1));
    for (std::size_t i = 0; i < count; ++i)
      std::memcpy(values + i * query.size(), stored[i].data(), stored[i].size());
    Offer({found.data(), count}, values, query, collector, workspace_);
  }
  return places.first(left);
}

// `values` has the places' vectors, and then room for their distances.
void VectorMeasurer::Offer(std::span<const VectorPlace> places, float* values,
                           std::span<const float> query, Collector& collector,
                           Workspace& workspace) const {
  float* const distances = values + places.size() * query.size();
  const float* const vector = query.data();
  if (!Distances(metric_, {&vector, 1}, {values, query.size(), places.size()}, distances)) {
    const float* bad = std::find_if(distances, distances + places.size(),
                                    [](float one) { return std::isnan(one); });
    throw Corrupt("{} is damaged: a vector is not finite",
                  places[bad - distances].shard->file.path());
  }
  workspace.hits.clear();
  for (std::size_t i = 0; i < places.size(); ++i)
    workspace.hits.push_back({places[i].row, distances[i]});
  collector.Offer(workspace.hits);
}

void VectorMeasurer::Measure(std::span<VectorPlace> places, std::span<const float> query,
                             Collector& collector) {
  std::ranges::sort(places, {},
                    [](const VectorPlace& place) { return std::tie(place.shard, place.offset); });
  const bool remote = !places.empty() && places.front().shard->file.is_remote();
  if (!remote) places = MeasurePreloaded(places, query, collector);
  if (places.empty()) return;
  const auto unfetched = std::ranges::count_if(places, [&](const VectorPlace& place) {
    return !remote || !place.shard->file.HasFetched({place.offset, 1});
  });
  vectors_read_ += unfetched;
  constexpr std::size_t kRunBytes = 256 << 10;  // A run is read by one thread.
  const std::size_t threads = shares_work_ ? static_cast<std::size_t>(ThreadCount()) : 1;
  // One shard's rows are shared out only if no other's are there to share, since each run opens it.
  constexpr std::size_t kFewestRunRows = 5;
  const bool cuts = !remote && places.front().shard == places.back().shard;
  const std::size_t run_rows =
      std::min(1 + kRunBytes / query.size_bytes(),
               cuts ? std::max(kFewestRunRows, (places.size() + threads - 1) / threads) : SIZE_MAX);
  runs_.clear();
  for (std::size_t first = 0, i = 1; i <= places.size(); ++i) {
    if (i < places.size() && places[i].shard == places[first].shard && i - first < run_rows)
      continue;
    runs_.emplace_back(places.subspan(first, i - first));
    first = i;
  }
  if (runs_.size() == 1 || (remote ? unfetched == 0 : threads == 1)) {
    for (const auto run : runs_)
      MeasureRun(run, ReaderOf(*run.front().shard), query, collector, workspace_);
    return;
  }
  ParallelFor(runs_.size(), [&](std::size_t i) {
    Workspace workspace;
    MeasureRun(runs_[i], runs_[i].front().shard->file.Open(context_), query, collector, workspace);
  });
}

}  // namespace lakesift
