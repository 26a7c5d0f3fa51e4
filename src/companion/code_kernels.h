// Kernels that make and scan a segment's codes. Widths are multiples of 64.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "companion/segment_head.h"

namespace lakesift {

// With residual r, centroid c and code u, a query p has r.(p - c) near to factor * u.(p - c).
struct CodeTerms {
  float factor = 0;
  float centroid_dot = 0;  // u.c
};

struct RowTerms {
  float square = 0;        // Of r.
  float centroid_dot = 0;  // r.c
  CodeTerms signs;         // u is -1 or 1.
  CodeTerms nibbles;       // u is from -7.5 to 7.5.
};

// The standard deviations of those two estimates, over factor * |p - c|. They follow from the
// residual's components being close to normal, which the rotation sees to.
inline constexpr float kSignError = 0.603F;
inline constexpr float kNibbleError = 0.325F;
inline constexpr float kNibbleRms = 2.97F;  // Of u's components.

// Writes width / 8 bytes of signs and width / 2 of nibbles, for the residual of `row`.
RowTerms EncodeResidual(const float* row, const float* centroid, std::size_t width,
                        std::uint8_t* signs, std::uint8_t* nibbles);

void CopyBetweenGroups(const std::uint8_t* from, std::size_t from_row, std::size_t width,
                       std::uint8_t* to, std::size_t to_row);

// Puts one row in its place in a group.
void PlaceInGroup(const std::uint8_t* signs, std::size_t width, float base, float factor,
                  std::size_t row, std::uint8_t* group);

// Fills 4 * width bytes with tables by which ScanSigns finds u.p, as step * sum + bias.
struct SignTableScale {
  float step = 0;
  float bias = 0;
};
SignTableScale MakeSignTables(const float* query, std::size_t width, std::uint8_t* tables);

// A row that the sign codes do not rule out.
struct Candidate {
  float bound = 0;
  std::uint32_t visit = 0;
  std::uint32_t row = 0;  // In its list.
};

struct SignScan {
  const std::uint8_t* groups = nullptr;
  std::size_t group_count = 0;
  const std::uint8_t* next_groups = nullptr;  // Of the next scan, to prefetch.
  const GroupMask* masks = nullptr;           // One for each group. Null allows all.
  const std::uint8_t* tables = nullptr;
  ListLayout layout;
  // A row's bound is its base + its factor * (per_sum * sum + offset).
  float per_sum = 0;
  float offset = 0;
  float limit = 0;
  std::uint32_t visit = 0;
};

// Appends the allowed rows whose bounds are within the limit.
void ScanSigns(const SignScan& scan, std::vector<Candidate>& out);

// The dot product of the query with a row's nibbles, taken as 0 to 15.
std::int32_t DotNibbles(const std::uint8_t* nibbles, const std::int8_t* query, std::size_t width);

// The dot product of the query with each centroid. None may leave 32 bits.
void DotCentroids(std::span<const std::int8_t> centroids, const std::int16_t* query,
                  std::size_t width, std::int32_t* out);

}  // namespace lakesift
