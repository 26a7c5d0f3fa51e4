// Paimon's serialised rows, in which manifests hold partitions and statistics.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "base/byte_reader.h"
#include "types/schema.h"
#include "types/value.h"

namespace lakesift {

// A view of a serialised row. The bytes and the path must outlive it. Throws kCorrupt, naming the
// path, for a field that lies outside the bytes.
class BinaryRow {
 public:
  BinaryRow(std::string_view bytes, std::string_view path);

  std::size_t size() const { return size_; }
  // `type` is scalar.
  Value Get(std::size_t index, const DataType& type) const;

 private:
  ByteReader body_;
  std::size_t size_ = 0;
};

// Matches Java's encoding byte for byte, since Java compares partitions as bytes. There is one
// value for each type, which must be NULL if the type is not scalar.
std::string EncodeBinaryRow(std::span<const Value> values, std::span<const DataType> types);

// The row without fields.
inline std::string EmptyBinaryRow() { return EncodeBinaryRow({}, {}); }

}  // namespace lakesift
