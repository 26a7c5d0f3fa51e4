#include "companion/preload.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <mutex>
#include <vector>

#include "io/background.h"
#include "io/thread_pool.h"
#include "vector/diskann_file.h"

namespace lakesift {
namespace {

// A process that makes fewer searches is not taken to be serving.
constexpr std::int64_t kQueriesBeforeLocal = 8;
constexpr std::int64_t kQueriesBeforeRemote = 256;
// A batch takes a step for each so many of its queries.
constexpr std::int64_t kQueriesPerStep = 16;
constexpr std::int64_t kLocalStepBytes = 2 * ShardPiece::kBytes;
// Searches load local files of up to this size themselves, in a few dozen steps. Larger ones would
// slow hundreds of searches, and are left to the background, as remote ones are.
constexpr std::int64_t kMostBytesInSearches = 1 << 30;
constexpr std::int64_t kBackgroundStepBytes = 16 * ShardPiece::kBytes;
// Reading one vector takes about as long as reading so many bytes in bulk. Remote files are
// preloaded, and local ones again after an eviction, when single reads have cost as much.
constexpr std::int64_t kLocalReadBytes = 3 << 10;
constexpr std::int64_t kRemoteReadBytes = 64 << 10;

struct Preloading {
  std::atomic<std::int64_t> queries = 0;
  std::atomic<std::int64_t> steps = 0;
  std::atomic<std::int64_t> spent = 0;
  std::atomic<bool> is_done = false;
  std::mutex stepping;  // Only tried, so that no search waits for another.
};

struct CachedPreloading {
  static constexpr bool kProtected = true;

  std::unique_ptr<Preloading> progress = std::make_unique<Preloading>();

  static std::size_t bytes() { return sizeof(Preloading); }
};

// The next reads of what the cache lacks: the segments' lists first, and then the vectors.
class Step {
 public:
  Step(std::int64_t bytes, Context& context) : room_(bytes), context_(context) {}
  Step(const SegmentLayout& layout, std::int64_t bytes, Context& context) : Step(bytes, context) {
    for (const SegmentUse& use : layout.segments) AddLists(*use.segment);
    // A quarter of the cache is left to everything else.
    if (layout.shards->file_bytes + layout.body_bytes > Cache::Global().capacity() / 4 * 3) return;
    for (const SegmentUse& use : layout.segments) {
      for (const ShardEntry* shard : use.shards) {
        if (shard != nullptr && !shard->compressed) AddPieces(*shard, layout.shards->dimension);
      }
    }
  }

  // Returns whether it was the last.
  bool Run() const {
    ParallelFor(reads_.size(), [&](std::size_t i) { reads_[i](); });
    return room_ > 0;
  }

  void AddLists(const Segment& segment) {
    if (segment.UnfetchedIdBytes() > 0)
      reads_.emplace_back([this, &segment] { segment.Slots(context_); });
    const std::shared_ptr<const SegmentBody> body = segment.Body(/*fits_cache=*/true);
    Segment::Pins none;
    std::vector<std::uint32_t> missing;
    for (std::uint32_t list = 0; list < segment.head().lists.size() && room_ > 0; ++list) {
      if (segment.FindList(list, body.get(), none) != nullptr) continue;
      missing.push_back(list);
      room_ -= static_cast<std::int64_t>(segment.ListBytes(list));
    }
    if (missing.empty()) return;
    reads_.emplace_back([this, &segment, body, missing] {
      Segment::Pins pins;
      segment.ReadLists(missing, body.get(), pins, context_);
    });
  }

  void AddPieces(const ShardEntry& shard, std::size_t dimension) {
    const File& file = shard.file;
    for (std::int64_t first = 0; first < file.size() && room_ > 0; first += ShardPiece::kBytes) {
      const std::int64_t number = first / ShardPiece::kBytes;
      if (file.is_remote()) {
        // Its bytes are cached as they are fetched, where every kind of search finds them.
        const ByteRange piece{first, std::min(file.size() - first, ShardPiece::kBytes)};
        if (file.HasFetched(piece)) continue;
        room_ -= piece.size;
        reads_.emplace_back(
            [this, &file, piece] { file.Open(context_).ReadAhead(piece.offset, piece.size); });
        continue;
      }
      if (FindShardPiece(shard, number) != nullptr) continue;
      const std::int64_t size =
          std::min(file.size() - first,
                   ShardPiece::kBytes + static_cast<std::int64_t>(dimension * sizeof(float)));
      constexpr std::int64_t kOpenBytes = 16 << 10;  // What opening a file costs.
      room_ -= size + kOpenBytes;
      reads_.emplace_back([this, &file, first, size, number] {
        Cache::Global().GetOrLoad<ShardPiece>({file.id(), number}, context_, [&] {
          return ShardPiece{file.Open(context_).Read(first, size, "its vectors")};
        });
      });
    }
  }

 private:
  std::int64_t room_;
  Context& context_;
  std::vector<std::function<void()>> reads_;
};

// Bounds the steps, since a cache that is contended may evict as fast as they load.
std::int64_t MostSteps(std::int64_t bytes, std::int64_t step_bytes) {
  return 2 * bytes / step_bytes + 8;
}

std::int64_t MostSteps(const SegmentLayout& layout, std::int64_t step_bytes) {
  return MostSteps(layout.shards->file_bytes + layout.body_bytes, step_bytes);
}

// `fill` adds to each step what is still missing of so many bytes.
void RunSteps(std::int64_t bytes, Context& context, const std::function<void(Step&)>& fill) {
  for (auto left = MostSteps(bytes, kBackgroundStepBytes); left > 0; --left) {
    Step step(kBackgroundStepBytes, context);
    fill(step);
    if (step.Run()) return;
  }
}

void PreloadInBackground(const std::shared_ptr<const SegmentLayout>& layout,
                         const std::shared_ptr<const CachedPreloading>& cached) {
  TryInBackground([layout, cached](Context& context) {
    Preloading& progress = *cached->progress;
    // Set first, so that a failure is not repeated after every search.
    progress.spent = 0;
    progress.is_done = true;
    for (auto left = MostSteps(*layout, kBackgroundStepBytes); left > 0; --left) {
      if (Step(*layout, kBackgroundStepBytes, context).Run()) break;
    }
    progress.spent = 0;
  });
}

}  // namespace

std::shared_ptr<const ShardPiece> FindShardPiece(const ShardEntry& shard, std::int64_t number) {
  return Cache::Global().Find<ShardPiece>({shard.file.id(), number});
}

bool AreCold(const ShardList& shards) {
  if (!shards.is_remote()) return false;
  constexpr std::size_t kSampledShards = 8;
  constexpr std::int64_t kSampledBytes = 1 << 20;
  for (std::size_t i = 0; i < shards.entries.size();
       i += 1 + shards.entries.size() / kSampledShards) {
    const File& file = shards.entries[i].file;
    // The middle of a DiskANN file is never read.
    const ByteRange sample =
        IsDiskAnn(shards.entries[i])
            ? ByteRange{kDiskAnnCodebookOffset, 1}
            : ByteRange{file.size() / 2, std::min(kSampledBytes, file.size() / 2)};
    if (!file.HasFetched(sample)) return true;
  }
  return false;
}

void PreloadCodes(const Segment& segment, Context& context) {
  segment.Slots(context);
  RunSteps(static_cast<std::int64_t>(segment.body_bytes()), context,
           [&](Step& step) { step.AddLists(segment); });
}

void PreloadVectors(const ShardEntry& shard, std::size_t dimension, Context& context) {
  RunSteps(shard.file.size(), context, [&](Step& step) { step.AddPieces(shard, dimension); });
}

void PreloadAfterSearch(const std::shared_ptr<const SegmentLayout>& layout, std::int64_t queries,
                        std::int64_t vectors, Context& context) {
  const ShardList& shards = *layout->shards;
  if (!CodesFitCache(layout->body_bytes)) return;
  const auto cached =
      Cache::Global().GetOrLoad<CachedPreloading>({shards.id}, [] { return CachedPreloading(); });
  Preloading& progress = *cached->progress;
  const bool remote = shards.is_remote();
  const bool is_due =
      vectors > 0 && (progress.spent += vectors * (remote ? kRemoteReadBytes : kLocalReadBytes)) >=
                         shards.file_bytes;
  if (remote) {
    if ((progress.queries += queries) >= kQueriesBeforeRemote && is_due)
      PreloadInBackground(layout, cached);
    return;
  }
  if (progress.is_done) {
    if (!is_due) return;
    progress.is_done = false;
    progress.steps = 0;
  }
  if (progress.queries.fetch_add(queries) < kQueriesBeforeLocal) return;
  if (shards.file_bytes + layout->body_bytes > kMostBytesInSearches)
    return PreloadInBackground(layout, cached);
  const std::unique_lock lock(progress.stepping, std::try_to_lock);
  if (!lock) return;
  progress.spent = 0;
  Context uncounted = context.WithOwnCounters();  // Explain reports only the search's reads.
  try {
    progress.is_done =
        Step(*layout, kLocalStepBytes * (1 + queries / kQueriesPerStep), uncounted).Run() ||
        ++progress.steps >= MostSteps(*layout, kLocalStepBytes);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kCancelled) throw;
    // The search has its answer. One that needs those bytes will report it.
    progress.is_done = true;
  }
}

}  // namespace lakesift
