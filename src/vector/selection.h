// Kernels that choose rows: by their distances, and by a filter's bits.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "base/ids.h"

namespace lakesift {

// Stands for the distance of a row that must not be chosen. Real distances are finite.
inline constexpr float kExcluded = std::numeric_limits<float>::infinity();
inline constexpr float kNoLimit = std::numeric_limits<float>::max();

// Extra places that an output of indices needs, as kernels store whole vectors.
inline constexpr std::size_t kSelectionPadding = 64;

// Writes the ascending indices of the `want` smallest values that are at most `limit`, with all
// that tie with them and perhaps some of the next. Returns how many.
std::size_t SelectSmallest(std::span<const float> values, float limit, std::size_t want,
                           std::uint32_t* out);

// The first of the smallest values, which are finite.
std::size_t IndexOfSmallest(std::span<const float> values);

// Writes the ascending indices of the set bits. Returns how many.
std::size_t SelectSetBits(std::span<const std::uint64_t> words, std::uint32_t* out);

std::size_t CountSetBits(std::span<const std::uint64_t> words);

// Sets bit i of `mask` to bit ids[i] of `allowed`, and the rest of its last word to zero.
void GatherBits(const std::uint64_t* allowed, std::span<const LocalId> ids, std::uint64_t* mask);

}  // namespace lakesift
