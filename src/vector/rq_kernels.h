// The loops over a vector's components that IVF-RQ needs. Sizes are multiples of kHadamardSize.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lakesift {

inline constexpr std::size_t kHadamardSize = 64;

// The Walsh-Hadamard transform, not scaled, of each run of kHadamardSize values.
void Hadamard(float* values, std::size_t size);

void MultiplyEach(float* values, const float* factors, std::size_t size);

struct ResidualSums {
  float squared_length = 0;
  float centroid_dot = 0;
  float largest_magnitude = 0;
};

ResidualSums SumResidual(const float* residual, const float* centroid, std::size_t size);

// Dot products of a code, whose components are its levels less the middle one.
struct CodeSums {
  float residual_dot = 0;
  float centroid_dot = 0;
  float squared_length = 0;
};

// Sets `levels` to the nearest of 2^bits values that lie 1 / inverse_step apart around zero. A
// level's top bit is set unless the component is negative, whatever the step.
CodeSums QuantizeRq(const float* residual, const float* centroid, std::size_t size,
                    std::size_t bits, float inverse_step, std::uint8_t* levels);

}  // namespace lakesift
