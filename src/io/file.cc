#include "io/file.h"

#include <algorithm>

#include "base/errors.h"
#include "io/disk_cache_file.h"

namespace lakesift {
namespace {

// Reading over a gap of this size costs about as much as another local read.
constexpr std::int64_t kLocalGap = 4 << 10;
constexpr std::int64_t kLargestLocalRead = 8 << 20;
// A remote file of up to this size is fetched whole by its first read.
constexpr std::int64_t kSmallFileBytes = 64 << 10;

struct WrittenFile {
  std::string content;

  std::size_t bytes() const { return content.size(); }
};

Buffer<std::uint8_t> ToBuffer(std::string_view content) {
  Buffer<std::uint8_t> bytes(content.size());
  std::ranges::copy(content, bytes.begin());
  return bytes;
}

std::int64_t EndOf(const FileReader::Piece& piece) { return piece.offset + std::ssize(piece.out); }

}  // namespace

void FileReader::CheckRange(std::int64_t offset, std::int64_t size, const char* what) const {
  if (offset < 0 || size < 0 || offset > this->size() || size > this->size() - offset) {
    throw Corrupt("{} is damaged: {} takes {} bytes at byte {}, but the file has {}", path_, what,
                  size, offset, this->size());
  }
}

HeldBytes FileReader::FetchRemote(std::vector<ByteRange> ranges, Gaps gaps,
                                  bool keeps_large) const {
  if (!ranges.empty() && size() <= kSmallFileBytes) ranges = {{0, size()}};
  return FetchRanges({*stream_, remote_id_.value(), disk_id_}, std::move(ranges), gaps, keeps_large,
                     context_);
}

void FileReader::ReadInto(std::int64_t offset, std::span<std::uint8_t> out,
                          const char* what) const {
  CheckRange(offset, std::ssize(out), what);
  context_.CheckCancelled();
  const std::int64_t held = held_.CopyPrefix(offset, out);
  offset += held;
  out = out.subspan(held);
  if (out.empty()) return;
  if (is_remote()) {
    const HeldBytes fetched =
        FetchRemote({{offset, std::ssize(out)}}, Gaps::kSkip, /*keeps_large=*/false);
    LAKESIFT_CHECK(fetched.CopyPrefix(offset, out) == std::ssize(out));
    return;
  }
  stream_->ReadAt(offset, out);
  context_.counters.bytes_read += std::ssize(out);
  context_.counters.read_requests += 1;
}

Buffer<std::uint8_t> FileReader::Read(std::int64_t offset, std::int64_t size,
                                      const char* what) const {
  CheckRange(offset, size, what);
  Buffer<std::uint8_t> bytes(size);
  ReadInto(offset, bytes, what);
  return bytes;
}

FileReader FileReader::ReadAhead(std::span<const ByteRange> ranges) const {
  FileReader ahead = *this;
  if (!is_remote()) return ahead;
  std::vector<ByteRange> inside;
  for (const auto [offset, length] : ranges) {
    if (offset >= 0 && offset < size() && length > 0)
      inside.push_back({offset, std::min(length, size() - offset)});
  }
  ahead.held_.Add(FetchRemote(std::move(inside), Gaps::kSkip, /*keeps_large=*/true));
  return ahead;
}

FileReader FileReader::Knowing(std::int64_t offset,
                               std::shared_ptr<const Buffer<std::uint8_t>> bytes) const {
  FileReader knowing = *this;
  const ByteSpan known = *bytes;
  knowing.held_.Add(offset, known, std::move(bytes));
  return knowing;
}

void FileReader::ReadLocalTogether(std::span<const Piece> pieces, const char* what) const {
  const std::int64_t begin = pieces[0].offset;
  if (pieces.size() == 1) return ReadInto(begin, pieces[0].out, what);
  const Buffer<std::uint8_t> bytes = Read(begin, EndOf(pieces.back()) - begin, what);
  for (const Piece& piece : pieces)
    std::copy_n(bytes.data() + (piece.offset - begin), piece.out.size(), piece.out.begin());
}

void FileReader::ReadPieces(std::span<const Piece> pieces, const char* what, Gaps gaps) const {
  for (const Piece& piece : pieces) CheckRange(piece.offset, std::ssize(piece.out), what);
  if (is_remote()) {
    std::vector<ByteRange> ranges;
    for (const Piece& piece : pieces) ranges.push_back({piece.offset, std::ssize(piece.out)});
    const HeldBytes fetched =
        FetchRemote(std::move(ranges), gaps, /*keeps_large=*/gaps == Gaps::kRead);
    for (const Piece& piece : pieces)
      LAKESIFT_CHECK(fetched.CopyPrefix(piece.offset, piece.out) == std::ssize(piece.out));
    return;
  }
  for (std::size_t count = 0; !pieces.empty(); pieces = pieces.subspan(count)) {
    for (count = 1;
         count < pieces.size() && EndOf(pieces[count]) - pieces[0].offset <= kLargestLocalRead;
         ++count) {
      const std::int64_t skipped = pieces[count].offset - EndOf(pieces[count - 1]);
      if (skipped < 0 || skipped > kLocalGap) break;
    }
    ReadLocalTogether(pieces.first(count), what);
  }
}

File::File(Location location, std::int64_t size, std::uint64_t table_stamp,
           std::optional<std::uint64_t> lasting_stamp)
    : location_(std::move(location)),
      size_(size),
      lasting_stamp_(lasting_stamp),
      id_(CacheOwner()
              .With(location_.file_system->service())
              .With(location_.path)
              .With(static_cast<std::uint64_t>(size))
              .With(table_stamp)) {}

std::optional<CacheOwner> File::DiskId(std::string_view form) const {
  if (!lasting_stamp_ || !is_remote()) return std::nullopt;
  const CacheOwner id = CacheOwner()
                            .With(form)
                            .With(location_.file_system->server())
                            .With(location_.path)
                            .With(static_cast<std::uint64_t>(size_))
                            .With(*lasting_stamp_);
  return CacheOwner{DiskCacheFile::NameHash(location_.path), id.low};
}

FileReader File::Open(Context& context) const {
  return {location_.file_system->OpenListed(path(), size_), path(),
          is_remote() ? std::optional(id_) : std::nullopt, context, DiskId("ranges")};
}

Buffer<std::uint8_t> File::ReadAll(Context& context) const {
  if (!is_remote()) {
    const FileReader reader = Open(context);
    return reader.Read(0, reader.size(), "its content");
  }
  context.CheckCancelled();
  if (const auto written = Cache::Global().Find<WrittenFile>({id_})) {
    Cache::Global().Erase<WrittenFile>({id_});
    return ToBuffer(written->content);
  }
  std::optional<DiskCacheFile> disk = DiskCacheFile::Of(DiskId("whole"));
  if (auto kept = disk ? disk->ReadWhole() : std::nullopt) return std::move(*kept);
  // One request, whether or not the size is listed, and no allocation by a size that may be wrong.
  const std::optional<std::string> content = location_.file_system->ReadIfExists(path());
  CheckListedFile(path(), size_, content ? std::optional(std::ssize(*content)) : std::nullopt);
  Buffer<std::uint8_t> bytes = ToBuffer(content.value());
  context.counters.bytes_read += std::ssize(bytes);
  context.counters.read_requests += 1;
  if (disk) disk->WriteWhole(bytes);
  return bytes;
}

void File::Remember(std::string content) const {
  if (is_remote()) Cache::Global().Insert({id_}, WrittenFile{std::move(content)});
}

}  // namespace lakesift
