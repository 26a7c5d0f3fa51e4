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

namespace lakesift {

// An opened File, for several reads. Safe to use from many threads.
class FileReader {
 public:
  // Only a remote file has a `remote_id`, under which the cache keeps what is read ahead.
  FileReader(std::shared_ptr<const InputStream> stream, std::string path,
             std::optional<CacheOwner> remote_id, Context& context)
      : stream_(std::move(stream)),
        path_(std::move(path)),
        remote_id_(remote_id),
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
  // Fills the pieces. Those that ascend and lie close together are coalesced into one request.
  void ReadPieces(std::span<const Piece> pieces, const char* what) const;

  // Fetches the range, as far as it is inside a remote file, in few requests. Reads within it then
  // take none: through the result, and through any reader while the cache has room. For a local
  // file this reads nothing.
  FileReader ReadAhead(std::int64_t offset, std::int64_t size) const;

 private:
  using Block = Buffer<std::uint8_t>;  // An aligned part of a remote file.

  void CheckRange(std::int64_t offset, std::int64_t size, const char* what) const;
  void Fetch(std::int64_t offset, std::span<std::uint8_t> out) const;
  std::shared_ptr<const Block> FindBlock(std::int64_t number) const;
  void ReadTogether(std::span<const Piece> pieces, const char* what) const;

  std::shared_ptr<const InputStream> stream_;
  std::string path_;
  std::optional<CacheOwner> remote_id_;
  Context& context_;
  std::int64_t first_held_ = 0;
  std::vector<std::shared_ptr<const Block>> held_;
};

// A file of a table that never changes: a manifest, a data file or an index. Holds no descriptor.
class File {
 public:
  static constexpr std::int64_t kUnknownSize = FileSystem::kUnknownSize;

  // `size` is what a manifest says. `table_stamp` distinguishes tables that were created at the
  // same path.
  File(Location location, std::int64_t size, std::uint64_t table_stamp);

  const std::string& path() const { return location_.path; }
  std::int64_t size() const { return size_; }
  bool is_remote() const { return location_.file_system->is_remote(); }
  const CacheOwner& id() const { return id_; }

  // Throws kCorrupt if the file is missing or has another size than its manifest says. For a remote
  // file it is the first read that finds out.
  FileReader Open(Context& context) const;
  Buffer<std::uint8_t> ReadAll(Context& context) const;

 private:
  Location location_;
  std::int64_t size_;
  CacheOwner id_;
};

}  // namespace lakesift
