// Layout of a file: version (u8), then for each vector
//   size (u32be) | body of `size` bytes: magic (u32be), Roaring | CRC-32 of the body (u32be).
#include "format/deletion_vector.h"

#include <cstdint>
#include <utility>

#include "base/byte_writer.h"

namespace lakesift {
namespace {

constexpr char kFileVersion = 1;
constexpr std::uint32_t kMagic32 = 0x5E43F2D0;
constexpr std::uint32_t kMagic64 = 0xD1D33964;
// The size and the checksum. A manifest's length includes them for 64-bit vectors only.
constexpr std::int64_t kFrameBytes = 8;

}  // namespace

RowSet ReadDeletionVector(const FileReader& file, const DeletionVectorMeta& meta, RowRange rows) {
  if (meta.offset < 1 || meta.length < 0 || meta.offset + meta.length > file.size()) {
    throw Corrupt("{}: the deletion vector of {} lies outside the file", file.path(),
                  meta.data_file_name);
  }
  const Buffer<std::uint8_t> bytes =
      file.Read(meta.offset, std::min(meta.length + kFrameBytes, file.size() - meta.offset),
                "a deletion vector");
  ByteReader in(bytes, file.path(), meta.offset);
  const std::int64_t size = in.ReadBe<std::uint32_t>("a deletion vector's size");
  ByteReader body = in.ReadSlice(size, "a deletion vector");
  if (in.ReadBe<std::uint32_t>("a deletion vector's checksum") != Crc32(body.rest())) {
    throw body.Corrupt("checksum mismatch in a deletion vector");
  }
  const auto magic = body.ReadBe<std::uint32_t>("a deletion vector's magic");
  if (magic != kMagic32 && magic != kMagic64) throw body.Corrupt("not a deletion vector");
  RowSet deleted =
      magic == kMagic32 ? RowSet::ReadRoaring32(body, rows) : RowSet::ReadRoaring64(body, rows);
  if (meta.length != (magic == kMagic32 ? size : size + kFrameBytes) ||
      meta.cardinality.value_or(deleted.size()) != deleted.size()) {
    throw Corrupt("{}: the deletion vector of {} is not the one that the index manifest describes",
                  file.path(), meta.data_file_name);
  }
  return deleted;
}

void AppendDeletionVector(std::string& file, const RowSet& deleted, RowRange rows, bool bitmap64,
                          DeletionVectorMeta& meta) {
  std::string body;
  AppendBe(body, bitmap64 ? kMagic64 : kMagic32);
  if (bitmap64) {
    deleted.AppendRoaring64(body, rows.begin);
  } else if (std::in_range<std::int32_t>(rows.size())) {
    deleted.AppendRoaring32(body, rows.begin);
  } else {
    throw Unsupported("{} has so many rows that deleting needs deletion-vectors.bitmap64",
                      meta.data_file_name);
  }
  if (file.empty()) file += kFileVersion;
  meta.offset = std::ssize(file);
  meta.length = std::ssize(body) + (bitmap64 ? kFrameBytes : 0);
  meta.cardinality = deleted.size();
  AppendBe(file, static_cast<std::uint32_t>(body.size()));
  file += body;
  AppendBe(file, Crc32(AsBytes(body)));
}

}  // namespace lakesift
