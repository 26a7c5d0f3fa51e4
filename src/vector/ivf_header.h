// The parts of their layout that all vindex files have in common.
#pragma once

#include <cstdint>

#include "base/buffer.h"
#include "base/byte_reader.h"
#include "io/file.h"
#include "lakesift/metric.h"

namespace lakesift {

inline constexpr std::int64_t kIvfHeaderBytes = 64;
inline constexpr std::int32_t kMaxStoredDimension = 65536;
inline constexpr std::uint32_t kIvfVersion = 1;
inline constexpr std::uint32_t kFlatFlags = 1;  // Ids are varints.
// In the offset table, a list has its offset (i64), its length and the size of its varints (i32).
inline constexpr std::int64_t kIvfTableEntryBytes = 16;

enum class VindexMagic : std::uint32_t {
  kFlat = 0x4956464C,
  kSq = 0x49565351,
  kPq = 0x49565051,
  kRq = 0x49565251,
  kDiskAnn = 0x4E4E4144,
};

struct VindexHeader {
  static constexpr bool kProtected = true;

  VindexMagic magic = VindexMagic::kFlat;
  bool known_version = false;  // If not, the fields below mean nothing.
  Metric metric = Metric::kL2;
  std::size_t dimension = 0;
  std::uint32_t unknown_flags = 0;  // Of a DiskANN file.

  bool is_searchable() const { return known_version && unknown_flags == 0; }
  static std::size_t bytes() { return 0; }
};

// A list is its ids and its payload. The ids are a base (i64), the varints' size (i32), perhaps
// the size of the payload's codes (i32), and the varints.
struct IvfListLayout {
  std::size_t payload_bytes_per_row = 0;
  bool payload_first = false;
  std::size_t code_bytes_per_row = 0;  // IVF-RQ's codes without their factors; 0 records none.
};

// Reads only the first bytes of any kind of vindex file, through the cache.
VindexHeader ReadVindexHeader(const File& file, Context& context);

std::uint32_t MetricCode(Metric metric);

// These read one field, and throw kCorrupt if it is out of range.
Metric ReadMetric(ByteReader& in);
std::size_t ReadDimension(ByteReader& in);
std::size_t ReadListCount(ByteReader& in);
void ExpectU32(ByteReader& in, std::uint32_t expected, const char* what);
void ExpectZerosToEnd(ByteReader& in);

// Reads `count` floats and moves `offset` past them. Throws kCorrupt, before allocating, if they
// do not fit in the file, and if one is not finite.
Buffer<float> ReadFiniteFloats(const FileReader& file, std::int64_t& offset, std::size_t count,
                               const char* what);

}  // namespace lakesift
