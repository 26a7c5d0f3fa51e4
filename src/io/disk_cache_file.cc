#include "io/disk_cache_file.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/byte_writer.h"
#include "base/context.h"
#include "base/errors.h"
#include "base/log.h"
#include "base/text.h"
#include "io/descriptor.h"

namespace lakesift {
namespace {

// An entry is at most this long, so it starts in the region of any of its bytes or the one before.
constexpr std::int64_t kRegionBytes = 8 << 20;
// Reading a few bytes verifies this many.
constexpr std::int64_t kPageBytes = 16 << 10;
constexpr std::int64_t kChecksumBytes = sizeof(std::uint32_t);

std::int64_t PagesOf(std::int64_t size) { return (size + kPageBytes - 1) / kPageBytes; }

std::string NameOf(ByteRange entry) { return fmt::format("{}-{}", entry.offset, entry.size); }

std::optional<ByteRange> ParseName(std::string_view name, std::int64_t region) {
  const std::size_t dash = name.find('-');
  if (dash == std::string_view::npos) return std::nullopt;
  const ByteRange entry{ParseInt64(name.substr(0, dash)).value_or(-1),
                        ParseInt64(name.substr(dash + 1)).value_or(0)};
  const bool is_valid = entry.offset >= 0 && entry.offset / kRegionBytes == region &&
                        entry.size > 0 && entry.size <= kRegionBytes;
  return is_valid ? std::optional(entry) : std::nullopt;
}

template <typename T>
bool ReadFully(const Descriptor& file, std::int64_t offset, std::span<T> out) {
  return std::cmp_equal(pread(file.get(), out.data(), out.size_bytes(), offset), out.size_bytes());
}

template <typename T>
bool WriteFully(int descriptor, std::span<const T> values) {
  for (auto left = std::as_bytes(values); !left.empty();) {
    const ssize_t written = write(descriptor, left.data(), left.size());
    if (written <= 0) return false;
    left = left.subspan(written);
  }
  return true;
}

}  // namespace

std::optional<DiskCacheFile> DiskCacheFile::Of(const std::optional<CacheOwner>& id) {
  if (!id) return std::nullopt;
  std::shared_ptr<const DiskCache> cache = DiskCache::Current();
  if (cache->directory().empty()) return std::nullopt;
  return DiskCacheFile(std::move(cache), *id);
}

std::uint64_t DiskCacheFile::NameHash(std::string_view path) {
  return CacheOwner().With(path.substr(path.rfind('/') + 1)).high;
}

void DiskCacheFile::RemoveNamed(const std::set<std::uint64_t>& name_hashes) {
  std::vector<std::string> prefixes;
  for (const std::uint64_t hash : name_hashes) prefixes.push_back(fmt::format("{:016x}", hash));
  DiskCache::Current()->Remove([&](std::string_view group) {
    return std::ranges::any_of(prefixes, [&](const auto& one) { return group.starts_with(one); });
  });
}

std::string DiskCacheFile::GroupOf(std::int64_t region) const {
  return fmt::format("{:016x}{:016x}-{}", id_.high, id_.low, region);
}

const std::vector<ByteRange>& DiskCacheFile::EntriesIn(std::int64_t region) {
  const auto [found, is_new] = listed_.try_emplace(region);
  if (!is_new || !is_readable_ || region < 0) return found->second;
  std::error_code error;
  for (std::filesystem::directory_iterator file(cache_->folder() + "/" + GroupOf(region), error),
       end;
       !error && file != end; file.increment(error)) {
    if (const auto entry = ParseName(file->path().filename().native(), region))
      found->second.push_back(*entry);
  }
  return found->second;
}

std::vector<ByteRange> DiskCacheFile::Find(ByteRange range) {
  std::vector<ByteRange> entries;
  for (std::int64_t at = range.offset; at < range.end(); at = entries.back().end()) {
    ByteRange best{at, 0};
    for (const std::int64_t region : {at / kRegionBytes, at / kRegionBytes - 1}) {
      if (best.end() >= range.end()) break;
      for (const ByteRange entry : EntriesIn(region)) {
        if (entry.offset <= at && entry.end() > best.end()) best = entry;
      }
    }
    if (best.size == 0) return {};
    entries.push_back(best);
  }
  return entries;
}

std::uint32_t DiskCacheFile::Checksum(std::int64_t offset, ByteSpan page) const {
  const std::array<std::uint64_t, 3> place = {id_.high, id_.low,
                                              static_cast<std::uint64_t>(offset)};
  return Crc32(page, Crc32({reinterpret_cast<const std::uint8_t*>(place.data()), sizeof(place)}));
}

bool DiskCacheFile::ReadEntry(ByteRange entry, std::int64_t offset,
                              std::span<std::uint8_t> out) const {
  const std::string path = fmt::format("{}/{}/{}", cache_->folder(),
                                       GroupOf(entry.offset / kRegionBytes), NameOf(entry));
  const Descriptor file(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
  if (!file.is_open()) return false;  // It has just been evicted.
  const std::int64_t first_page = (offset - entry.offset) / kPageBytes;
  const std::int64_t begin = first_page * kPageBytes;
  const std::int64_t end =
      std::min(entry.size, PagesOf(offset + std::ssize(out) - entry.offset) * kPageBytes);
  std::vector<std::uint32_t> checksums(PagesOf(end - begin));
  Buffer<std::uint8_t> bytes(end - begin);
  bool is_sound = ReadFully(file, first_page * kChecksumBytes, std::span(checksums)) &&
                  ReadFully(file, PagesOf(entry.size) * kChecksumBytes + begin,
                            std::span(bytes.data(), bytes.size()));
  for (std::int64_t at = 0; is_sound && at < end - begin; at += kPageBytes) {
    const ByteSpan page = ByteSpan(bytes).subspan(at, std::min(kPageBytes, end - begin - at));
    is_sound = Checksum(entry.offset + begin + at, page) == checksums[at / kPageBytes];
  }
  if (!is_sound) {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
    LogWarning(fmt::format("removed {} from the disk cache: it was damaged", path));
    return false;
  }
  futimens(file.get(), nullptr);  // Eviction goes by this time.
  std::copy_n(bytes.data() + (offset - entry.offset - begin), out.size(), out.begin());
  return true;
}

bool DiskCacheFile::Read(std::span<const ByteRange> entries, std::int64_t offset,
                         std::span<std::uint8_t> out) const {
  for (const ByteRange entry : entries) {
    const std::int64_t size = std::min(std::ssize(out), entry.end() - offset);
    if (!ReadEntry(entry, offset, out.first(size))) break;
    offset += size;
    out = out.subspan(size);
  }
  (out.empty() ? process_counters.disk_cache_hits : process_counters.disk_cache_misses) += 1;
  return out.empty();
}

void DiskCacheFile::Write(std::int64_t offset, ByteSpan bytes) const {
  // A small cache takes large reads in parts, since it refuses what would push out most of it.
  const std::int64_t most = std::clamp(cache_->capacity() / 4, kPageBytes, kRegionBytes);
  while (!bytes.empty()) {
    const ByteRange entry{offset, std::min(std::ssize(bytes), most)};
    std::vector<std::uint32_t> checksums;
    for (std::int64_t at = 0; at < entry.size; at += kPageBytes)
      checksums.push_back(
          Checksum(offset + at, bytes.subspan(at, std::min(kPageBytes, entry.size - at))));
    cache_->Add(GroupOf(offset / kRegionBytes), NameOf(entry),
                std::ssize(checksums) * kChecksumBytes + entry.size, [&](int descriptor) {
                  return WriteFully<std::uint32_t>(descriptor, checksums) &&
                         WriteFully(descriptor, bytes.first(entry.size));
                });
    offset += entry.size;
    bytes = bytes.subspan(entry.size);
  }
}

// Such a file is stored after its size.
std::optional<Buffer<std::uint8_t>> DiskCacheFile::ReadWhole() {
  std::int64_t size = 0;
  const std::span size_bytes(reinterpret_cast<std::uint8_t*>(&size), sizeof(size));
  if (!Read(Find({0, sizeof(size)}), 0, size_bytes) || size <= 0 || size > INT64_MAX / 2)
    return std::nullopt;
  const std::vector<ByteRange> entries = Find({sizeof(size), size});
  if (entries.empty()) return std::nullopt;
  Buffer<std::uint8_t> bytes(size);
  if (!Read(entries, sizeof(size), bytes)) return std::nullopt;
  return bytes;
}

void DiskCacheFile::WriteWhole(ByteSpan bytes) const {
  std::string stored;
  AppendLe(stored, std::int64_t{std::ssize(bytes)});
  stored += AsText(bytes);
  Write(0, AsBytes(stored));
}

}  // namespace lakesift
