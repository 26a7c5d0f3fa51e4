// The schema in an Avro file's header.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lakesift {

inline constexpr std::string_view kAvroMagic = "Obj\x01";
inline constexpr std::size_t kAvroSyncSize = 16;
inline constexpr std::string_view kAvroChecksumKey = "lakesift.crc32";

// What a header holds under that key: a CRC-32 in decimal. `body` is all that follows the header.
std::string AvroChecksum(std::string_view schema_json, std::string_view codec,
                         std::string_view body);

enum class AvroKind : std::uint8_t {
  kNull,
  kBoolean,
  kInt,
  kLong,
  kFloat,
  kDouble,
  kBytes,
  kString,
  kRecord,
  kEnum,
  kArray,
  kMap,
  kFixed,
  kUnion,
};

// A type with its references to named types expanded.
struct AvroType {
  AvroKind kind = AvroKind::kNull;
  // A record's fields, a union's branches, or the one type of an array's or a map's values.
  std::vector<AvroType> children;
  std::string field_name;  // When it is a record's field.
  std::uint64_t fixed_size = 0;
  std::string attributes;  // Further JSON members, such as logicalType, each after a comma.

  // A schema that stands alone. The names of the types in it start with `name`.
  std::string ToJson(const std::string& name) const;
};

// Throws kCorrupt, naming `path`, also for a type that is recursive or absurdly large.
AvroType ParseAvroSchema(std::string_view json, std::string_view path);

}  // namespace lakesift
