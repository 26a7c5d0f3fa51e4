#include "io/file.h"

#include <algorithm>

#include "base/errors.h"

namespace lakesift {

void FileReader::CheckRange(std::int64_t offset, std::int64_t size, const char* what) const {
  if (offset < 0 || size < 0 || offset > this->size() || size > this->size() - offset) {
    throw Corrupt("{} is damaged: {} takes {} bytes at byte {}, but the file has {}", path_, what,
                  size, offset, this->size());
  }
}

void FileReader::ReadInto(std::int64_t offset, std::span<std::uint8_t> out,
                          const char* what) const {
  const auto size = static_cast<std::int64_t>(out.size());
  CheckRange(offset, size, what);
  context_.CheckCancelled();
  if (size == 0) return;
  stream_->ReadAt(offset, out);
  context_.counters.bytes_read += size;
  context_.counters.read_requests += 1;
}

Buffer<std::uint8_t> FileReader::Read(std::int64_t offset, std::int64_t size,
                                      const char* what) const {
  CheckRange(offset, size, what);
  Buffer<std::uint8_t> bytes(size);
  ReadInto(offset, bytes, what);
  return bytes;
}

void FileReader::ReadPieces(std::span<const Piece> pieces, const char* what) const {
  // Reading over a gap of this size costs about as much as another request.
  constexpr std::int64_t kGap = 4096;
  constexpr std::int64_t kLargestRequest = 8 << 20;
  for (const Piece& piece : pieces) CheckRange(piece.offset, std::ssize(piece.out), what);
  while (!pieces.empty()) {
    const std::int64_t begin = pieces[0].offset;
    std::int64_t end = begin + std::ssize(pieces[0].out);
    std::size_t count = 1;
    for (; count < pieces.size() && end - begin < kLargestRequest; ++count) {
      if (pieces[count].offset < end || pieces[count].offset > end + kGap) break;
      end = pieces[count].offset + std::ssize(pieces[count].out);
    }
    if (count == 1) {
      ReadInto(begin, pieces[0].out, what);
    } else {
      const Buffer<std::uint8_t> bytes = Read(begin, end - begin, what);
      for (const Piece& piece : pieces.first(count)) {
        std::copy_n(bytes.data() + (piece.offset - begin), piece.out.size(), piece.out.begin());
      }
    }
    pieces = pieces.subspan(count);
  }
}

File::File(Location location, std::int64_t size, std::uint64_t table_stamp)
    : location_(std::move(location)),
      size_(size),
      id_(CacheOwner()
              .With(location_.path)
              .With(static_cast<std::uint64_t>(size))
              .With(table_stamp)) {}

FileReader File::Open(Context& context) const {
  std::unique_ptr<InputStream> stream;
  try {
    stream = location_.file_system->Open(path());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound) throw;
    throw Corrupt("{} is missing, though the table's metadata lists it", path());
  }
  if (size_ != kUnknownSize && stream->size() != size_) {
    throw Corrupt("{} is damaged: it has {} bytes, but the table's metadata says {}", path(),
                  stream->size(), size_);
  }
  return {std::move(stream), path(), context};
}

Buffer<std::uint8_t> File::ReadAll(Context& context) const {
  const FileReader reader = Open(context);
  return reader.Read(0, reader.size(), "its content");
}

}  // namespace lakesift
