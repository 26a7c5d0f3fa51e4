#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "base/errors.h"

namespace lakesift {

static_assert(std::endian::native == std::endian::little);

using ByteSpan = std::span<const std::uint8_t>;

inline ByteSpan AsBytes(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}
inline std::string_view AsText(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// zlib's CRC-32, which Paimon uses everywhere. `crc` continues an earlier result.
std::uint32_t Crc32(ByteSpan bytes, std::uint32_t crc = 0);

// A cursor over untrusted bytes. A read past the end throws kCorrupt, naming the file, the offset
// and `what` was being read. The bytes and the path must outlive the reader.
class ByteReader {
 public:
  // `file_offset` is where `bytes` start in the file, for messages.
  ByteReader(ByteSpan bytes, std::string_view path, std::int64_t file_offset = 0)
      : bytes_(bytes), path_(path), file_offset_(file_offset) {}

  std::size_t position() const { return position_; }
  std::size_t remaining() const { return bytes_.size() - position_; }
  bool done() const { return remaining() == 0; }
  ByteSpan rest() const { return bytes_.subspan(position_); }
  std::string_view path() const { return path_; }

  // A negative size converts to a huge one, and so is refused too.
  ByteSpan ReadBytes(std::uint64_t size, const char* what) {
    if (size > remaining()) ThrowShort(size, what);
    const ByteSpan read = bytes_.subspan(position_, size);
    position_ += size;
    return read;
  }

  ByteReader ReadSlice(std::uint64_t size, const char* what) {
    const std::int64_t start = file_offset_ + static_cast<std::int64_t>(position_);
    return {ReadBytes(size, what), path_, start};
  }

  // A reader of `size` bytes at `offset` from the start, wherever this one stands.
  ByteReader SliceAt(std::uint64_t offset, std::uint64_t size, const char* what) const {
    ByteReader copy(bytes_, path_, file_offset_);
    copy.ReadBytes(offset, what);
    return copy.ReadSlice(size, what);
  }

  template <typename T>
  T ReadLe(const char* what) {
    T value;
    std::memcpy(&value, ReadBytes(sizeof(T), what).data(), sizeof(T));
    return value;
  }

  template <typename T>
  T ReadBe(const char* what) {
    auto bytes = ReadLe<std::array<std::uint8_t, sizeof(T)>>(what);
    std::ranges::reverse(bytes);
    return std::bit_cast<T>(bytes);
  }

  // Unsigned LEB128.
  std::uint64_t ReadVarint(const char* what) {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = ReadLe<std::uint8_t>(what);
      value |= static_cast<std::uint64_t>(byte & 0x7F) << shift;
      if (byte < 0x80) return value;
    }
    throw Corrupt("{} is too long a varint", what);
  }

  template <typename... Args>
  [[nodiscard]] Error Corrupt(fmt::format_string<Args...> format, Args&&... args) const {
    return Located(fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  Error Located(std::string_view problem) const;
  [[noreturn]] void ThrowShort(std::uint64_t size, const char* what) const;

  ByteSpan bytes_;
  std::string_view path_;
  std::int64_t file_offset_;
  std::size_t position_ = 0;
};

}  // namespace lakesift
