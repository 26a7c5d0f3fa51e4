#include "io/remote_reads.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <tuple>
#include <utility>

#include "io/disk_cache_file.h"
#include "io/shared_load.h"
#include "io/thread_pool.h"

namespace lakesift {
namespace {

// Longer reads are split, so that their parts are fetched in parallel.
constexpr std::int64_t kLargestRequest = 8 << 20;
constexpr std::int64_t kLargestSmallRequest = 256 << 10;

// The bytes of one request, from when it is planned.
struct Extent {
  Extent(CacheOwner file, ByteRange range, SharedLoad::Result loaded)
      : file(file), range(range), loaded(std::move(loaded)) {}
  Extent(const Extent&) = delete;
  Extent& operator=(const Extent&) = delete;
  ~Extent();

  CacheKey key() const { return {file, range.offset, range.size}; }

  CacheOwner file;
  ByteRange range;
  SharedLoad::Result loaded;
  pid_t loader = getpid();
  std::atomic<bool> has_failed = false;
  std::atomic<bool> is_filled = false;
  Buffer<std::uint8_t> bytes;
};
using Extents = std::vector<std::shared_ptr<Extent>>;

struct CachedExtent {
  std::shared_ptr<const Extent> extent;

  std::size_t bytes() const {
    constexpr std::size_t kOverhead = 512;  // With its future, and its place in the directory.
    return extent->bytes.bytes() + kOverhead;
  }
};

// An extent that this call has to fill. If it does not, the extent is no longer found.
struct Claim {
  Claim(const CacheOwner& file, ByteRange range)
      : extent(std::make_shared<Extent>(file, range, load.result())) {}
  Claim(Claim&&) = default;
  ~Claim() {
    if (extent != nullptr && !extent->is_filled) extent->has_failed = true;
  }

  SharedLoad load;
  std::shared_ptr<Extent> extent;
  std::vector<ByteRange> on_disk;
};

// Sorts the ranges, and joins those that overlap or touch.
std::vector<ByteRange> Normalised(std::vector<ByteRange> ranges) {
  std::ranges::sort(ranges);
  std::vector<ByteRange> joined;
  for (const ByteRange range : ranges) {
    if (range.size == 0) continue;
    if (joined.empty() || joined.back().end() < range.offset) {
      joined.push_back(range);
    } else {
      joined.back().size = std::max(joined.back().end(), range.end()) - joined.back().offset;
    }
  }
  return joined;
}

// Without `gaps`, no unwanted byte is read.
std::vector<ByteRange> PlanRequests(std::span<const ByteRange> missing, std::optional<Gaps> gaps) {
  std::int64_t widest = 0;
  std::int64_t budget = INT64_MAX;
  if (gaps == Gaps::kRead) widest = kRoundTripCostBytes;
  if (gaps == Gaps::kSkip) {
    widest = kRequestCostBytes;
    budget = kRequestCostBytes;
    for (const ByteRange range : missing) budget += range.size;
  }
  std::vector<ByteRange> requests;
  for (const ByteRange range : missing) {
    if (!requests.empty()) {
      ByteRange& last = requests.back();
      const std::int64_t gap = range.offset - last.end();
      if (gap <= std::min(widest, budget) && range.end() - last.offset <= kLargestRequest) {
        budget -= gap;
        last.size = range.end() - last.offset;
        continue;
      }
    }
    for (std::int64_t at = range.offset; at < range.end(); at += kLargestRequest)
      requests.push_back({at, std::min(kLargestRequest, range.end() - at)});
  }
  return requests;
}

// Finds by position the extents that are under way, cached or held. Those of a file are disjoint.
// No extent may be destroyed under the lock, so the methods hand theirs to the caller.
class Directory {
 public:
  static Directory& Global() {
    static auto* const kInstance = [] {
      const auto unlock = [] { Global().mutex_.unlock(); };
      pthread_atfork([] { Global().mutex_.lock(); }, unlock, unlock);
      return new Directory();
    }();
    return *kInstance;
  }

  // What one call has met. A nested call cannot wait, and so uses only extents that are filled.
  struct Search {
    CacheOwner file;
    bool may_wait = true;
    std::uint64_t name_hash = 0;
    Extents found;
    Extents met;  // Usable or not.
    std::vector<Claim> claims;
  };

  // Returns the parts of `ranges` that no extent has.
  std::vector<ByteRange> Find(std::span<const ByteRange> ranges, Search& search) {
    const std::scoped_lock lock(mutex_);
    return FindLocked(ranges, search);
  }

  // The same, and makes claims for those parts.
  void FindOrClaim(std::span<const ByteRange> ranges, std::optional<Gaps> gaps, Search& search) {
    std::unique_lock lock(mutex_);
    const std::vector<ByteRange> requests = PlanRequests(FindLocked(ranges, search), gaps);
    search.claims.reserve(search.claims.size() + requests.size());
    for (const ByteRange request : requests) {
      const Claim& claim = search.claims.emplace_back(search.file, request);
      // Those in its gaps are superseded.
      extents_.erase(extents_.lower_bound(KeyOf(search.file, request.offset)),
                     extents_.lower_bound(KeyOf(search.file, request.end())));
      extents_.emplace(KeyOf(search.file, request.offset),
                       Listed{request.end(), search.name_hash, claim.extent});
    }
  }

  void Forget(const Extent& extent) {
    const std::scoped_lock lock(mutex_);
    const auto found = extents_.find(KeyOf(extent.file, extent.range.offset));
    if (found != extents_.end() && found->second.extent.expired()) extents_.erase(found);
  }

  void ForgetNamed(const std::set<std::uint64_t>& name_hashes) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(extents_,
                  [&](const auto& one) { return name_hashes.contains(one.second.name_hash); });
  }

 private:
  using Key = std::tuple<std::uint64_t, std::uint64_t, std::int64_t>;
  struct Listed {
    std::int64_t end = 0;
    std::uint64_t name_hash = 0;
    std::weak_ptr<Extent> extent;
  };

  static Key KeyOf(const CacheOwner& file, std::int64_t offset) {
    return {file.high, file.low, offset};
  }

  std::vector<ByteRange> FindLocked(std::span<const ByteRange> ranges, Search& search) {
    std::vector<ByteRange> missing;
    for (const ByteRange range : ranges) {
      auto next = extents_.upper_bound(KeyOf(search.file, range.offset));
      if (next != extents_.begin() && std::prev(next)->first >= KeyOf(search.file, 0) &&
          std::prev(next)->second.end > range.offset) {
        --next;
      }
      std::int64_t at = range.offset;
      while (next != extents_.end() && next->first < KeyOf(search.file, range.end())) {
        search.met.emplace_back();
        std::shared_ptr<Extent>& extent = search.met.back() = next->second.extent.lock();
        // After a fork, nobody fills what the parent had under way.
        if (extent == nullptr || extent->has_failed ||
            (!extent->is_filled && (!search.may_wait || extent->loader != getpid()))) {
          next = extents_.erase(next);
          continue;
        }
        if (at < extent->range.offset) missing.push_back({at, extent->range.offset - at});
        at = extent->range.end();
        if (search.found.empty() || search.found.back() != extent) search.found.push_back(extent);
        ++next;
      }
      if (at < range.end()) missing.push_back({at, range.end() - at});
    }
    return missing;
  }

  std::mutex mutex_;
  std::map<Key, Listed> extents_;
};

Extent::~Extent() { Directory::Global().Forget(*this); }

void Fill(const RemoteFile& file, const std::optional<DiskCacheFile>& disk, Claim& claim,
          bool keeps_large, Context& context) {
  Extent& extent = *claim.extent;
  bool is_from_store = false;
  try {
    context.CheckCancelled();
    extent.bytes = Buffer<std::uint8_t>(extent.range.size);
    is_from_store = !disk || !disk->Read(claim.on_disk, extent.range.offset, extent.bytes);
    if (is_from_store) file.stream.ReadAt(extent.range.offset, extent.bytes);
  } catch (...) {
    extent.has_failed = true;
    claim.load.Fail(std::current_exception());
    throw;
  }
  extent.is_filled = true;
  claim.load.Finish(std::make_shared<bool>());
  if (keeps_large || extent.range.size <= kLargestSmallRequest)
    Cache::Global().Replace(extent.key(), CachedExtent{claim.extent});
  if (!is_from_store) return;
  context.counters.bytes_read += extent.range.size;
  context.counters.read_requests += 1;
  if (disk) disk->Write(extent.range.offset, extent.bytes);
}

// Claims and fills whatever is missing, and adds it to what the search has found.
void FetchMissing(const RemoteFile& file, std::span<const ByteRange> missing, Gaps gaps,
                  bool keeps_large, Directory::Search& search, Context& context) {
  std::optional<DiskCacheFile> disk = DiskCacheFile::Of(file.disk_id);
  if (disk) {
    // These come first and by themselves, since the disk may lack the gaps between them.
    std::vector<ByteRange> on_disk;
    std::ranges::copy_if(missing, std::back_inserter(on_disk),
                         [&](ByteRange range) { return !disk->Find(range).empty(); });
    Directory::Global().FindOrClaim(on_disk, std::nullopt, search);
  }
  Directory::Global().FindOrClaim(missing, gaps, search);
  std::vector<Claim> claims = std::move(search.claims);
  for (Claim& claim : claims) {
    if (disk) claim.on_disk = disk->Find(claim.extent->range);
    search.found.push_back(claim.extent);
  }
  ParallelFor(claims.size(),
              [&](std::size_t i) { Fill(file, disk, claims[i], keeps_large, context); });
}

}  // namespace

void HeldBytes::Add(std::int64_t offset, ByteSpan bytes, const std::shared_ptr<const void>& owner) {
  // What is held already stays, and the new bytes fill in around it.
  const std::int64_t end = offset + std::ssize(bytes);
  auto next = std::ranges::upper_bound(parts_, offset, {}, &Part::end);
  for (std::int64_t at = offset; at < end; at = (next++)->end()) {
    const std::int64_t stop = next == parts_.end() ? end : std::min(end, next->offset);
    if (at < stop) next = parts_.insert(next, {at, bytes.subspan(at - offset, stop - at), owner});
  }
}

void HeldBytes::Add(const HeldBytes& other) {
  for (const Part& part : other.parts_) Add(part.offset, part.bytes, part.owner);
}

bool HeldBytes::Contains(ByteRange range) const {
  std::int64_t at = range.offset;
  for (auto part = std::ranges::upper_bound(parts_, at, {}, &Part::end);
       at < range.end() && part != parts_.end() && part->offset <= at; ++part) {
    at = part->end();
  }
  return at >= range.end();
}

std::int64_t HeldBytes::CopyPrefix(std::int64_t offset, std::span<std::uint8_t> out) const {
  std::int64_t copied = 0;
  for (auto part = std::ranges::upper_bound(parts_, offset, {}, &Part::end);
       copied < std::ssize(out) && part != parts_.end() && part->offset <= offset + copied;
       ++part) {
    const ByteSpan bytes = part->bytes.subspan(offset + copied - part->offset);
    const std::int64_t count = std::min(std::ssize(bytes), std::ssize(out) - copied);
    std::copy_n(bytes.begin(), count, out.begin() + copied);
    copied += count;
  }
  return copied;
}

HeldBytes FetchRanges(const RemoteFile& file, std::vector<ByteRange> ranges, Gaps gaps,
                      bool keeps_large, Context& context) {
  ranges = Normalised(std::move(ranges));
  HeldBytes held;
  // Another thread may abandon a request that this one waits for. The next pass then claims it.
  for (bool is_complete = false; !is_complete;) {
    Directory::Search search{file.id, !context.is_nested(),
                             file.disk_id.value_or(CacheOwner()).high};
    const std::vector<ByteRange> missing = Directory::Global().Find(ranges, search);
    for (const auto& extent : search.found) Cache::Global().Find<CachedExtent>(extent->key());
    if (!missing.empty()) FetchMissing(file, missing, gaps, keeps_large, search, context);
    is_complete = true;
    std::ranges::sort(search.found, {}, &Extent::range);
    for (const auto& extent : search.found) {
      if (extent->is_filled || SharedLoad::Await(extent->loaded, context) != nullptr) {
        held.Add(extent->range.offset, extent->bytes, extent);
      } else {
        is_complete = false;
      }
    }
  }
  return held;
}

void ForgetFilesNamedIn(std::string_view message) {
  std::set<std::uint64_t> name_hashes;
  if (message.find("://") == std::string_view::npos) return;
  while (!message.empty()) {
    const std::string_view word = message.substr(0, message.find_first_of(" :,;"));
    name_hashes.insert(DiskCacheFile::NameHash(word));
    message.remove_prefix(std::min(word.size() + 1, message.size()));
  }
  Directory::Global().ForgetNamed(name_hashes);
  DiskCacheFile::RemoveNamed(name_hashes);
}

bool IsFetched(const CacheOwner& file, ByteRange range) {
  Directory::Search search{file};
  return Directory::Global().Find({&range, 1}, search).empty();
}

}  // namespace lakesift
