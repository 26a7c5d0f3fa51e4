// The cached form of IVF-SQ and IVF-RQ lists, and its scan. Both store a small integer, a level,
// for each component, and their estimates are linear in the levels.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lakesift {

// Float arrays that kernels read whole are padded with zeros to a multiple of the widest vector.
inline constexpr std::size_t kMaxFloatLanes = 16;
inline constexpr std::size_t PadToLanes(std::size_t size) {
  return (size + kMaxFloatLanes - 1) / kMaxFloatLanes * kMaxFloatLanes;
}

struct RowFactors {
  float add = 0;
  float scale = 0;
};

// A list is each row's levels, and then each row's factors. A byte has 8 / width fields, low bits
// first, and field f of a row's byte j is the level of component f * row_bytes + j.
struct LevelLayout {
  std::size_t width = 8;  // 1, 2, 4 or 8 bits.
  std::size_t row_bytes = 0;

  std::size_t fields() const { return 8 / width; }
  std::size_t factors_offset(std::size_t count) const {
    return (count * row_bytes + sizeof(RowFactors) - 1) / sizeof(RowFactors) * sizeof(RowFactors);
  }
  std::size_t list_bytes(std::size_t count) const {
    return factors_offset(count) + count * sizeof(RowFactors);
  }
  RowFactors* factors(std::uint8_t* list, std::size_t count) const {
    return reinterpret_cast<RowFactors*>(list + factors_offset(count));
  }
  const RowFactors* factors(const std::uint8_t* list, std::size_t count) const {
    return reinterpret_cast<const RowFactors*>(list + factors_offset(count));
  }
};

// A row's estimate is outer + add + scale * (inner + the sum of weight * level).
struct LevelQuery {
  // For each field, PadToLanes(row_bytes) weights. Those of field f are divided by 2^(f * width),
  // which saves shifting the levels down.
  const float* weights = nullptr;
  float inner = 0;
  float outer = 0;
};

// As IvfCodec::Estimate. `list` must be a Buffer's, since a row is read in whole vectors.
void ScanLevels(const LevelLayout& layout, const LevelQuery& query, const std::uint8_t* list,
                std::size_t count, const std::uint64_t* mask, float* out);

}  // namespace lakesift
