#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/buffer.h"
#include "base/context.h"
#include "io/cache.h"
#include "io/file_system.h"
#include "io/remote_reads.h"

namespace lakesift {

// An opened File, for several reads. Safe to use from many threads.
class FileReader {
 public:
  // Only a remote file has a `remote_id`, under which the cache keeps its bytes, and perhaps a
  // `disk_id` for the disk cache.
  FileReader(std::shared_ptr<const InputStream> stream, std::string path,
             std::optional<CacheOwner> remote_id, Context& context,
             std::optional<CacheOwner> disk_id = std::nullopt)
      : stream_(std::move(stream)),
        path_(std::move(path)),
        remote_id_(remote_id),
        disk_id_(disk_id),
        context_(context) {}

  std::int64_t size() const { return stream_->size(); }
  const std::string& path() const { return path_; }
  bool is_remote() const { return remote_id_.has_value(); }

  // Both throw kCorrupt, before allocating, if the range is not inside the file. They count the
  // read and check for cancellation.
  void ReadInto(std::int64_t offset, std::span<std::uint8_t> out, const char* what) const;
  Buffer<std::uint8_t> Read(std::int64_t offset, std::int64_t size, const char* what) const;

  struct Piece {
    std::int64_t offset = 0;
    std::span<std::uint8_t> out;
  };
  // Fills the pieces. Those that lie close together are coalesced into one request.
  void ReadPieces(std::span<const Piece> pieces, const char* what, Gaps gaps = Gaps::kRead) const;

  // Fetches the ranges, as far as they are inside a remote file, in one round trip. Reads within
  // them then take no request: through any reader while the result lives, or the cache has room.
  // For a local file this reads nothing.
  FileReader ReadAhead(std::span<const ByteRange> ranges) const;
  FileReader ReadAhead(std::int64_t offset, std::int64_t size) const {
    const ByteRange range{offset, size};
    return ReadAhead({&range, 1});
  }
  // Whether this reader can give the range without a read.
  bool Holds(ByteRange range) const { return held_.Contains(range); }
  // A reader that takes the file's bytes from `offset` on to be these.
  FileReader Knowing(std::int64_t offset, std::shared_ptr<const Buffer<std::uint8_t>> bytes) const;

 private:
  void CheckRange(std::int64_t offset, std::int64_t size, const char* what) const;
  HeldBytes FetchRemote(std::vector<ByteRange> ranges, Gaps gaps, bool keeps_large) const;
  void ReadLocalTogether(std::span<const Piece> pieces, const char* what) const;

  std::shared_ptr<const InputStream> stream_;
  std::string path_;
  std::optional<CacheOwner> remote_id_;
  std::optional<CacheOwner> disk_id_;
  Context& context_;
  HeldBytes held_;
};

// A file of a table that never changes: a manifest, a data file or an index. Holds no descriptor.
class File {
 public:
  static constexpr std::int64_t kUnknownSize = FileSystem::kUnknownSize;

  // `size` is what a manifest says. `table_stamp` distinguishes tables that were created at the
  // same path. So does `lasting_stamp`, which is the same in every process; without one, a remote
  // file is not kept in the disk cache.
  File(Location location, std::int64_t size, std::uint64_t table_stamp,
       std::optional<std::uint64_t> lasting_stamp = std::nullopt);

  const std::string& path() const { return location_.path; }
  std::int64_t size() const { return size_; }
  bool is_remote() const { return location_.file_system->is_remote(); }
  const CacheOwner& id() const { return id_; }

  // Throws kCorrupt if the file is missing or has another size than its manifest says. For a remote
  // file it is the first read that finds out.
  FileReader Open(Context& context) const;
  Buffer<std::uint8_t> ReadAll(Context& context) const;
  // Spares the next ReadAll of a remote file, which this process has just written, its request.
  void Remember(std::string content) const;

  // Whether this part of a remote file is in memory, or on its way.
  bool HasFetched(ByteRange range) const { return IsFetched(id_, range); }

  std::size_t bytes() const { return sizeof(File) + path().size(); }

 private:
  std::optional<CacheOwner> DiskId(std::string_view form) const;

  Location location_;
  std::int64_t size_;
  std::optional<std::uint64_t> lasting_stamp_;
  CacheOwner id_;
};

}  // namespace lakesift
