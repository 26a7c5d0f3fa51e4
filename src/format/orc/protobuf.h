// Protobuf's wire format, in which ORC keeps its metadata.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/byte_reader.h"
#include "base/byte_writer.h"

namespace lakesift {

struct ProtoField {
  std::uint64_t number = 0;
  bool is_varint = false;
  std::uint64_t varint = 0;
  std::string_view bytes;  // Of a string, a message or packed varints.
};

// Calls `visit` with each field of an untrusted message.
template <typename Visit>
void ForEachProtoField(std::string_view message, std::string_view path, const Visit& visit) {
  enum WireType : std::uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };
  constexpr const char* kWhat = "ORC metadata";
  for (ByteReader in(AsBytes(message), path); !in.done();) {
    const std::uint64_t tag = in.ReadVarint(kWhat);
    const std::uint64_t type = tag & 7;
    ProtoField field{.number = tag >> 3, .is_varint = type == kVarint};
    if (type == kVarint) {
      field.varint = in.ReadVarint(kWhat);
    } else if (type == kBytes) {
      field.bytes = AsText(in.ReadBytes(in.ReadVarint(kWhat), kWhat));
    } else if (type == kFixed64 || type == kFixed32) {
      in.ReadBytes(type == kFixed64 ? 8 : 4, kWhat);
    } else {
      throw Corrupt("{}: its ORC metadata is not protobuf", path);
    }
    visit(field);
  }
}

// Calls `visit` with each value of a repeated integer, packed or not.
template <typename Visit>
void ForEachVarint(const ProtoField& field, std::string_view path, const Visit& visit) {
  if (field.is_varint) visit(field.varint);
  for (ByteReader in(AsBytes(field.bytes), path); !in.done();) visit(in.ReadVarint("ORC metadata"));
}

// The integers of a message, by their field numbers. A missing one is 0.
template <std::size_t kCount>
std::array<std::uint64_t, kCount> ReadProtoIntegers(std::string_view message,
                                                    std::string_view path) {
  std::array<std::uint64_t, kCount> values{};
  ForEachProtoField(message, path, [&](const ProtoField& field) {
    if (field.number < kCount) values[field.number] = field.varint;
  });
  return values;
}

class ProtoWriter {
 public:
  ProtoWriter& Add(std::uint64_t number, std::uint64_t value) {
    AppendVarint(message_, number << 3);
    AppendVarint(message_, value);
    return *this;
  }
  ProtoWriter& Add(std::uint64_t number, std::string_view bytes) {
    AppendVarint(message_, number << 3 | 2);
    AppendVarint(message_, bytes.size());
    message_ += bytes;
    return *this;
  }

  const std::string& message() const { return message_; }

 private:
  std::string message_;
};

inline std::uint64_t ZigZag(std::int64_t value) {
  return static_cast<std::uint64_t>(value) << 1 ^ static_cast<std::uint64_t>(value >> 63);
}
inline std::uint64_t UnZigZag(std::uint64_t value) { return value >> 1 ^ (0 - (value & 1)); }

}  // namespace lakesift
