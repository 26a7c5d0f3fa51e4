// What the disk cache holds of one remote file.
//
// An entry is a range of the file as it was fetched, named "<offset>-<size>", in a folder for the
// file and the 8 MB in which it starts. It has a CRC-32 for each 16 kB, and then the bytes. Each
// checksum also covers the file's id and the place, so an entry under a wrong name is damaged too.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "base/byte_range.h"
#include "base/byte_reader.h"
#include "io/cache.h"
#include "io/disk_cache.h"

namespace lakesift {

// For one read. No failure of the disk throws: the bytes are then not found, or not kept.
class DiskCacheFile {
 public:
  // `id` is the same in every process, and its high half is NameHash of the file. Nothing if the
  // process has no disk cache.
  static std::optional<DiskCacheFile> Of(const std::optional<CacheOwner>& id);
  // Of the path's last part.
  static std::uint64_t NameHash(std::string_view path);
  static void RemoveNamed(const std::set<std::uint64_t>& name_hashes);

  // Entries that together hold all of the range, or none. For one thread, unlike the others.
  std::vector<ByteRange> Find(ByteRange range);
  // Fills `out` from what Find gave for it. False if an entry is gone or damaged, or there is none.
  bool Read(std::span<const ByteRange> entries, std::int64_t offset,
            std::span<std::uint8_t> out) const;
  void Write(std::int64_t offset, ByteSpan bytes) const;

  // For a file that is only ever read whole, and whose size may not be known.
  std::optional<Buffer<std::uint8_t>> ReadWhole();
  void WriteWhole(ByteSpan bytes) const;

 private:
  DiskCacheFile(std::shared_ptr<const DiskCache> cache, CacheOwner id)
      : cache_(std::move(cache)), id_(id), is_readable_(cache_->IsReadable()) {}

  std::string GroupOf(std::int64_t region) const;
  const std::vector<ByteRange>& EntriesIn(std::int64_t region);
  std::uint32_t Checksum(std::int64_t offset, ByteSpan page) const;
  bool ReadEntry(ByteRange entry, std::int64_t offset, std::span<std::uint8_t> out) const;

  std::shared_ptr<const DiskCache> cache_;
  CacheOwner id_;
  bool is_readable_;
  std::map<std::int64_t, std::vector<ByteRange>> listed_;  // By region.
};

}  // namespace lakesift
