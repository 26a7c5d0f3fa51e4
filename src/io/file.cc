#include "io/file.h"

#include <algorithm>

#include "base/errors.h"
#include "io/thread_pool.h"

namespace lakesift {
namespace {

// The unit in which remote bytes are read ahead and cached. Larger blocks take fewer cache entries,
// but fetch more unwanted bytes.
constexpr std::int64_t kBlockBytes = 64 << 10;
// Longer reads are split, so that their parts are fetched in parallel.
constexpr std::int64_t kLargestRequest = 8 << 20;
// Reading over a gap of this size costs about as much as another request.
constexpr std::int64_t kLocalGap = 4 << 10;
constexpr std::int64_t kRemoteGap = 1 << 20;

std::int64_t EndOf(const FileReader::Piece& piece) { return piece.offset + std::ssize(piece.out); }

}  // namespace

void FileReader::CheckRange(std::int64_t offset, std::int64_t size, const char* what) const {
  if (offset < 0 || size < 0 || offset > this->size() || size > this->size() - offset) {
    throw Corrupt("{} is damaged: {} takes {} bytes at byte {}, but the file has {}", path_, what,
                  size, offset, this->size());
  }
}

void FileReader::Fetch(std::int64_t offset, std::span<std::uint8_t> out) const {
  context_.CheckCancelled();
  if (out.empty()) return;
  stream_->ReadAt(offset, out);
  context_.counters.bytes_read += std::ssize(out);
  context_.counters.read_requests += 1;
}

std::shared_ptr<const FileReader::Block> FileReader::FindBlock(std::int64_t number) const {
  if (!remote_id_) return nullptr;
  if (number >= first_held_ && number - first_held_ < std::ssize(held_)) {
    return held_[number - first_held_];
  }
  return Cache::Global().Find<Block>({*remote_id_, number});
}

void FileReader::ReadInto(std::int64_t offset, std::span<std::uint8_t> out,
                          const char* what) const {
  CheckRange(offset, std::ssize(out), what);
  while (!out.empty()) {
    const auto block = FindBlock(offset / kBlockBytes);
    if (block == nullptr) break;
    const std::int64_t within = offset % kBlockBytes;
    const std::int64_t count = std::min(std::ssize(out), kBlockBytes - within);
    std::copy_n(block->data() + within, count, out.begin());
    offset += count;
    out = out.subspan(count);
  }
  Fetch(offset, out);
}

Buffer<std::uint8_t> FileReader::Read(std::int64_t offset, std::int64_t size,
                                      const char* what) const {
  CheckRange(offset, size, what);
  Buffer<std::uint8_t> bytes(size);
  ReadInto(offset, bytes, what);
  return bytes;
}

FileReader FileReader::ReadAhead(std::int64_t offset, std::int64_t size) const {
  FileReader ahead(stream_, path_, remote_id_, context_);
  if (!remote_id_ || offset < 0 || offset >= this->size() || size <= 0) return ahead;
  const std::int64_t last = (offset + std::min(size, this->size() - offset) - 1) / kBlockBytes;
  ahead.first_held_ = offset / kBlockBytes;
  struct Request {
    std::int64_t first;
    std::int64_t last;
  };
  std::vector<Request> requests;
  for (std::int64_t number = ahead.first_held_; number <= last; ++number) {
    if (ahead.held_.emplace_back(FindBlock(number)) != nullptr) continue;
    if (!requests.empty() && (number - requests.back().first) * kBlockBytes < kLargestRequest) {
      requests.back().last = number;
    } else {
      requests.push_back({number, number});
    }
  }
  ParallelFor(requests.size(), [&](std::size_t i) {
    const std::int64_t begin = requests[i].first * kBlockBytes;
    Buffer<std::uint8_t> bytes(std::min((requests[i].last + 1) * kBlockBytes, this->size()) -
                               begin);
    Fetch(begin, bytes);
    for (std::int64_t at = 0; at < std::ssize(bytes); at += kBlockBytes) {
      Block block(std::min(kBlockBytes, std::ssize(bytes) - at));
      std::copy_n(bytes.data() + at, block.size(), block.data());
      const std::int64_t number = (begin + at) / kBlockBytes;
      ahead.held_[number - ahead.first_held_] =
          Cache::Global().Insert({*remote_id_, number}, std::move(block));
    }
  });
  return ahead;
}

void FileReader::ReadTogether(std::span<const Piece> pieces, const char* what) const {
  const std::int64_t begin = pieces[0].offset;
  const std::int64_t size = EndOf(pieces.back()) - begin;
  if (pieces.size() == 1) {
    ReadInto(begin, pieces[0].out, what);
  } else if (is_remote()) {
    // The gaps between remote pieces can be large, so they are cached too.
    const FileReader ahead = ReadAhead(begin, size);
    for (const Piece& piece : pieces) ahead.ReadInto(piece.offset, piece.out, what);
  } else {
    const Buffer<std::uint8_t> bytes = Read(begin, size, what);
    for (const Piece& piece : pieces) {
      std::copy_n(bytes.data() + (piece.offset - begin), piece.out.size(), piece.out.begin());
    }
  }
}

void FileReader::ReadPieces(std::span<const Piece> pieces, const char* what) const {
  for (const Piece& piece : pieces) CheckRange(piece.offset, std::ssize(piece.out), what);
  const std::int64_t gap = is_remote() ? kRemoteGap : kLocalGap;
  // Room for rounding to blocks.
  const std::int64_t largest = kLargestRequest - 2 * kBlockBytes;
  std::vector<std::span<const Piece>> requests;
  for (; !pieces.empty(); pieces = pieces.subspan(requests.back().size())) {
    std::size_t count = 1;
    for (; count < pieces.size() && EndOf(pieces[count]) - pieces[0].offset <= largest; ++count) {
      const std::int64_t skipped = pieces[count].offset - EndOf(pieces[count - 1]);
      if (skipped < 0 || skipped > gap) break;
    }
    requests.push_back(pieces.first(count));
  }
  // A local read is too short to hand to another thread.
  ParallelForEach(requests.size(), is_remote() ? 1 : requests.size() + 1,
                  [&](std::size_t i) { ReadTogether(requests[i], what); });
}

File::File(Location location, std::int64_t size, std::uint64_t table_stamp)
    : location_(std::move(location)),
      size_(size),
      id_(CacheOwner()
              .With(location_.file_system->service())
              .With(location_.path)
              .With(static_cast<std::uint64_t>(size))
              .With(table_stamp)) {}

FileReader File::Open(Context& context) const {
  return {location_.file_system->OpenListed(path(), size_), path(),
          is_remote() ? std::optional(id_) : std::nullopt, context};
}

Buffer<std::uint8_t> File::ReadAll(Context& context) const {
  if (!is_remote()) {
    const FileReader reader = Open(context);
    return reader.Read(0, reader.size(), "its content");
  }
  // One request, whether or not the size is listed, and no allocation by a size that may be wrong.
  context.CheckCancelled();
  const std::optional<std::string> content = location_.file_system->ReadIfExists(path());
  CheckListedFile(path(), size_, content ? std::optional(std::ssize(*content)) : std::nullopt);
  Buffer<std::uint8_t> bytes(content.value().size());
  std::ranges::copy(content.value(), bytes.begin());
  context.counters.bytes_read += std::ssize(bytes);
  context.counters.read_requests += 1;
  return bytes;
}

}  // namespace lakesift
