// Reads ranges of a remote file: from memory, from a request that another thread has under way,
// from the disk cache, and only then from the store, in requests that all go out together.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/byte_range.h"
#include "base/byte_reader.h"
#include "base/context.h"
#include "io/cache.h"
#include "io/file_system.h"

namespace lakesift {

// A request that goes out beside others costs about as much as carrying this many more bytes.
inline constexpr std::int64_t kRequestCostBytes = 16 << 10;
// And one that a search has to wait for, this many.
inline constexpr std::int64_t kRoundTripCostBytes = 1 << 20;

// What to do about the unwanted bytes between ranges.
enum class Gaps : std::uint8_t {
  kRead,  // Up to a megabyte each, for a caller that is likely to want them later.
  kSkip,  // Unless they cost less than a request, and at most double the bytes.
};

// Some bytes of one file, which stay in memory while this does.
class HeldBytes {
 public:
  void Add(std::int64_t offset, ByteSpan bytes, const std::shared_ptr<const void>& owner);
  void Add(const HeldBytes& other);
  bool Contains(ByteRange range) const;
  // Copies as much of the start of `out` as is held, and returns how much that is.
  std::int64_t CopyPrefix(std::int64_t offset, std::span<std::uint8_t> out) const;

 private:
  struct Part {
    std::int64_t offset = 0;
    ByteSpan bytes;
    std::shared_ptr<const void> owner;

    std::int64_t end() const { return offset + std::ssize(bytes); }
  };

  std::vector<Part> parts_;  // Ascending and disjoint.
};

struct RemoteFile {
  const InputStream& stream;
  CacheOwner id;
  std::optional<CacheOwner> disk_id;  // Without one, the disk cache is not used.
};

// The ranges lie inside the file, in any order. The cache keeps the bytes of small requests, and
// with `keeps_large` of all. Without it, the caller is expected to cache what it decodes from them.
HeldBytes FetchRanges(const RemoteFile& file, std::vector<ByteRange> ranges, Gaps gaps,
                      bool keeps_large, Context& context);

// Whether FetchRanges would find all of the range without a new read.
bool IsFetched(const CacheOwner& file, ByteRange range);

// For the message of an error about damaged files. What is cached of those, in memory and on disk,
// is dropped, so that they are read again once they have been mended.
void ForgetFilesNamedIn(std::string_view message);

}  // namespace lakesift
