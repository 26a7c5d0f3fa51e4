#include "vector/rq_rotation.h"

#include <bit>
#include <numeric>
#include <ranges>
#include <utility>

#include "vector/rq_kernels.h"

namespace lakesift {
namespace {

static_assert(RqRotation::kRounds % 2 == 0, "rounds alternate between two arrays");

std::uint64_t NextSplitMix64(std::uint64_t& state) {
  std::uint64_t bits = state += 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

}  // namespace

std::size_t RqRotation::PaddedDimension(std::size_t dimension) {
  return (dimension + kHadamardSize - 1) / kHadamardSize * kHadamardSize;
}

RqRotation::RqRotation(std::size_t dimension, std::uint64_t seed)
    : padded_dimension_(PaddedDimension(dimension)) {
  constexpr float kScale = 1.0F / 8;
  std::uint64_t state = seed ^ std::rotl(std::uint64_t{dimension}, 17);
  for (Round& round : rounds_) {
    round.signs.resize(padded_dimension_);
    std::uint64_t bits = 0;
    for (std::size_t j = 0; j < padded_dimension_; ++j, bits >>= 1) {
      if (j % 8 == 0) bits = NextSplitMix64(state);
      round.signs[j] = (bits & 1) != 0 ? -kScale : kScale;
    }
    round.places.resize(padded_dimension_);
    std::iota(round.places.begin(), round.places.end(), 0);
    for (std::size_t size = padded_dimension_; size > 1; --size) {
      std::swap(round.places[size - 1], round.places[NextSplitMix64(state) % size]);
    }
  }
}

std::size_t RqRotation::bytes() const {
  return kRounds * padded_dimension_ * (sizeof(float) + sizeof(std::uint32_t));
}

void RqRotation::Apply(float* values, float* scratch) const {
  for (const Round& round : rounds_) {
    MultiplyEach(values, round.signs.data(), padded_dimension_);
    Hadamard(values, padded_dimension_);
    for (std::size_t j = 0; j < padded_dimension_; ++j) scratch[round.places[j]] = values[j];
    std::swap(values, scratch);
  }
}

void RqRotation::Undo(float* values, float* scratch) const {
  for (const Round& round : std::views::reverse(rounds_)) {
    for (std::size_t j = 0; j < padded_dimension_; ++j) scratch[j] = values[round.places[j]];
    std::swap(values, scratch);
    Hadamard(values, padded_dimension_);
    MultiplyEach(values, round.signs.data(), padded_dimension_);
  }
}

}  // namespace lakesift
