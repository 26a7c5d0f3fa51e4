#include "scalar_index/index_input.h"

#include <algorithm>
#include <numeric>

#include "io/thread_pool.h"

namespace lakesift {
namespace {

struct ReadShape {
  std::int64_t tail;         // Read with the footer.
  std::int64_t max_gap;      // Unwanted bytes that are worth reading to save a request.
  std::int64_t max_request;  // Also bounds what one thread decodes at a time.
};

// A remote request costs far more than a local read, so it is worth more unwanted bytes.
constexpr ReadShape kLocalReads{.tail = 32 << 10, .max_gap = 16 << 10, .max_request = 1 << 20};
constexpr ReadShape kRemoteReads{.tail = 128 << 10, .max_gap = 256 << 10, .max_request = 16 << 20};

const ReadShape& ShapeFor(const File& file) {
  return file.is_remote() ? kRemoteReads : kLocalReads;
}

struct Request {
  ByteRange region;
  std::span<const std::size_t> members;
};

std::vector<Request> Coalesce(std::span<const ByteRange> regions,
                              std::span<const std::size_t> by_offset, const ReadShape& shape) {
  std::vector<Request> requests;
  for (std::size_t i = 0; i < by_offset.size(); ++i) {
    const ByteRange& next = regions[by_offset[i]];
    Request* last = requests.empty() ? nullptr : &requests.back();
    if (last != nullptr && next.offset - last->region.end() <= shape.max_gap &&
        next.end() - last->region.offset <= shape.max_request) {
      last->region.size = std::max(last->region.size, next.end() - last->region.offset);
      last->members = {last->members.data(), last->members.size() + 1};
    } else {
      requests.push_back({next, by_offset.subspan(i, 1)});
    }
  }
  return requests;
}

}  // namespace

ByteRange TailOf(const File& file) {
  const std::int64_t size = std::clamp<std::int64_t>(file.size(), 0, ShapeFor(file).tail);
  return {file.size() - size, size};
}

const FileReader& IndexInput::Open() {
  if (!reader_) file_size_ = reader_.emplace(index_.file.Open(context_)).size();
  return *reader_;
}

ByteReader IndexInput::ReadFooter(std::int64_t size) {
  const FileReader& reader = Open();
  if (file_size_ < size) {
    throw Corrupt("{}: {} bytes are too few for an index file", reader.path(), file_size_);
  }
  const std::int64_t tail = std::min(file_size_, ShapeFor(index_.file).tail);
  tail_ = reader.Read(file_size_ - tail, tail, "footer");
  return {ByteSpan(tail_.end() - size, tail_.end()), index_.file.path(), file_size_ - size};
}

ByteRange IndexInput::Region(std::uint64_t offset, std::uint64_t size, std::int64_t trailer) const {
  const auto limit = static_cast<std::uint64_t>(file_size_);
  if (offset > limit || size > limit || offset + size + trailer > limit) {
    throw Corrupt("{}: a block of {} bytes at offset {} is outside the file", index_.file.path(),
                  size, offset);
  }
  return {static_cast<std::int64_t>(offset), static_cast<std::int64_t>(size) + trailer};
}

ByteRange IndexInput::ReadHandle(ByteReader& in, std::int64_t trailer) const {
  const std::uint64_t offset = in.ReadVarint("block offset");
  return Region(offset, in.ReadVarint("block size"), trailer);
}

void IndexInput::Read(std::span<const ByteRange> regions, const Visitor& visit) {
  const FileReader& reader = Open();
  std::vector<std::size_t> by_offset(regions.size());
  std::iota(by_offset.begin(), by_offset.end(), 0);
  std::ranges::sort(by_offset, {}, [&](std::size_t i) { return regions[i].offset; });
  const std::vector<Request> requests = Coalesce(regions, by_offset, ShapeFor(index_.file));
  const std::int64_t tail_offset = file_size_ - static_cast<std::int64_t>(tail_.size());

  ParallelFor(requests.size(), [&](std::size_t r) {
    const ByteRange whole = requests[r].region;
    const bool in_tail = whole.offset >= tail_offset;
    Buffer<std::uint8_t> read;
    if (!in_tail) read = reader.Read(whole.offset, whole.size, "index block");
    const Buffer<std::uint8_t>& held = in_tail ? tail_ : read;
    const std::int64_t origin = in_tail ? tail_offset : whole.offset;
    const ByteReader bytes(ByteSpan(held.data(), held.size()), index_.file.path(), origin);
    for (const std::size_t i : requests[r].members) {
      context_.CheckCancelled();
      visit(i, bytes.SliceAt(regions[i].offset - origin, regions[i].size, "index block"));
    }
  });
}

}  // namespace lakesift
