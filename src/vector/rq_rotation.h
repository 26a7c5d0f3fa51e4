// The pseudo-random rotation of IVF-RQ, which spreads a vector's length evenly over its components.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace lakesift {

// Immutable and safe to share between threads.
class RqRotation {
 public:
  static constexpr std::uint32_t kRounds = 4;

  // Vectors are padded with zeros to this length, a multiple of 64.
  static std::size_t PaddedDimension(std::size_t dimension);

  RqRotation(std::size_t dimension, std::uint64_t seed);

  std::size_t bytes() const;

  // Both work in place. `values` and `scratch` have the padded dimension.
  void Apply(float* values, float* scratch) const;
  void Undo(float* values, float* scratch) const;

 private:
  // A round flips signs, applies a Hadamard transform, and moves each component to its place.
  struct Round {
    std::vector<float> signs;  // Times the factor that makes the transform keep lengths.
    std::vector<std::uint32_t> places;
  };

  std::size_t padded_dimension_;
  std::array<Round, kRounds> rounds_;
};

}  // namespace lakesift
