#include "companion/code_kernels.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "companion/code_kernels.cc"
#include <hwy/foreach_target.h>
// These must follow foreach_target.h, which compiles this file once for each CPU target.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lakesift::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;
using Bytes = hn::CappedTag<std::uint8_t, 64>;
using Words = hn::Repartition<std::uint16_t, Bytes>;

constexpr std::size_t kGroupRows = ListLayout::kGroupRows;

RowTerms EncodeResidualImpl(const float* row, const float* centroid, std::size_t width,
                            std::uint8_t* signs, std::uint8_t* nibbles) {
  const Floats d;
  const hn::RebindToSigned<Floats> di;
  const hn::Rebind<std::uint8_t, Floats> d8;
  auto square = hn::Zero(d);
  auto along = hn::Zero(d);
  auto magnitude = hn::Zero(d);
  auto sign_dot = hn::Zero(d);
  for (std::size_t first = 0; first < width; first += 64) {
    std::uint64_t word = 0;
    for (std::size_t j = 0; j < 64; j += hn::Lanes(d)) {
      const auto centre = hn::LoadU(d, centroid + first + j);
      const auto r = hn::Sub(hn::LoadU(d, row + first + j), centre);
      const auto positive = hn::Gt(r, hn::Zero(d));
      word |= hn::BitsFromMask(d, positive) << j;
      square = hn::MulAdd(r, r, square);
      along = hn::MulAdd(r, centre, along);
      magnitude = hn::Add(magnitude, hn::Abs(r));
      sign_dot = hn::Add(sign_dot, hn::IfThenElse(positive, centre, hn::Neg(centre)));
    }
    std::memcpy(signs + first / 8, &word, sizeof(word));
  }
  RowTerms terms{hn::ReduceSum(d, square), hn::ReduceSum(d, along)};

  // The step that quantises a normal variable to 16 levels with the least error.
  constexpr float kStepInDeviations = 0.3352F;
  constexpr float kLeastStep = 1e-18F;
  const float step = kStepInDeviations * std::sqrt(terms.square / static_cast<float>(width));
  const auto per_step = hn::Set(d, 1 / std::max(step, kLeastStep));
  const auto middle = hn::Set(d, 7.5F);
  auto residual_dot = hn::Zero(d);
  auto nibble_dot = hn::Zero(d);
  const auto quantise = [&](std::size_t j) HWY_ATTR {
    const auto centre = hn::LoadU(d, centroid + j);
    const auto r = hn::Sub(hn::LoadU(d, row + j), centre);
    const auto level =
        hn::NearestInt(hn::Clamp(hn::MulAdd(r, per_step, middle), hn::Zero(d), hn::Set(d, 15)));
    const auto code = hn::Sub(hn::ConvertTo(d, level), middle);
    residual_dot = hn::MulAdd(code, r, residual_dot);
    nibble_dot = hn::MulAdd(code, centre, nibble_dot);
    return level;
  };
  for (std::size_t j = 0; j < width / 2; j += hn::Lanes(di)) {
    const auto low = quantise(j);
    const auto high = quantise(width / 2 + j);
    hn::StoreU(hn::DemoteTo(d8, hn::Or(low, hn::ShiftLeft<4>(high))), d8, nibbles + j);
  }
  const auto factor = [&](float dot) { return dot > 0 ? terms.square / dot : 0; };
  terms.signs = {factor(hn::ReduceSum(d, magnitude)), hn::ReduceSum(d, sign_dot)};
  terms.nibbles = {factor(hn::ReduceSum(d, residual_dot)), hn::ReduceSum(d, nibble_dot)};
  return terms;
}

SignTableScale MakeSignTablesImpl(const float* query, std::size_t width, std::uint8_t* tables) {
  const Floats d;
  const hn::RebindToSigned<Floats> di;
  const hn::Rebind<std::uint8_t, Floats> d8;
  const auto reach_of = [&](std::size_t j) {
    return std::abs(query[j]) + std::abs(query[j + 1]) + std::abs(query[j + 2]) +
           std::abs(query[j + 3]);
  };
  float reach = 1e-18F;
  for (std::size_t j = 0; j < width; j += 4) reach = std::max(reach, reach_of(j));
  // Four entries must add up within a byte, and all of a row's within 16 bits.
  const auto levels = static_cast<float>(std::min<std::size_t>(63, UINT16_MAX / (width / 4)));
  const float step = 2 * reach / levels;

  for (std::size_t entry = 0; entry < 16; entry += hn::Lanes(d)) {
    hn::Vec<Floats> signs[4];
    for (int bit = 0; bit < 4; ++bit) {
      const auto set = hn::TestBit(hn::Iota(di, entry), hn::Set(di, 1 << bit));
      signs[bit] =
          hn::IfThenElse(hn::RebindMask(d, set), hn::Set(d, 1 / step), hn::Set(d, -1 / step));
    }
    for (std::size_t j = 0; j < width; j += 4) {
      auto sum = hn::Set(d, levels / 2);
      for (std::size_t bit = 0; bit < 4; ++bit)
        sum = hn::MulAdd(signs[bit], hn::Set(d, query[j + bit]), sum);
      const auto level = hn::Min(hn::NearestInt(sum), hn::Set(di, static_cast<int>(levels)));
      // The tables of low nibbles come first, and then those of high ones.
      hn::StoreU(hn::DemoteTo(d8, level), d8, tables + j % 8 / 4 * 2 * width + j / 8 * 16 + entry);
    }
  }
  return {step, -reach * static_cast<float>(width) / 4};
}

// Adds up a vector's 128-bit blocks, lane by lane.
template <typename Tag>
HWY_INLINE hn::Vec<hn::Full128<hn::TFromD<Tag>>> SumBlocks(Tag /*tag*/, hn::Vec<Tag> sums) {
  if constexpr (Tag().MaxBytes() <= 16) {
    return sums;
  } else {
    const hn::Half<Tag> half;
    return SumBlocks(half, hn::Add(hn::LowerHalf(half, sums), hn::UpperHalf(half, sums)));
  }
}

// Adds up the table entries that each row selects, for adjacent groups, which share the tables'
// loads.
template <std::size_t kGroups>
HWY_INLINE void SumGroups(const std::uint8_t* groups, const std::uint8_t* ahead,
                          const std::uint8_t* tables, std::size_t group_bytes,
                          std::uint16_t* sums) {
  const Bytes d;
  const Words dw;
  const std::size_t code_bytes = group_bytes - ListLayout::kGroupTermBytes;
  const std::uint8_t* codes = groups + ListLayout::kGroupTermBytes;
  const auto low_bits = hn::Set(d, 15);
  // Whole words are summed, and the odd bytes' share is taken out of them at the end.
  hn::Vec<Words> words[kGroups];
  hn::Vec<Words> odd[kGroups];
  for (std::size_t g = 0; g < kGroups; ++g) words[g] = odd[g] = hn::Zero(dw);
  const auto prefetch = [&](std::size_t bytes) {
    for (std::size_t at = 0; at < kGroups * bytes; at += 64) hwy::Prefetch(ahead + at);
    ahead += kGroups * bytes;
  };
  prefetch(ListLayout::kGroupTermBytes);
  constexpr std::size_t kStep = 2 * hn::MaxLanes(d);
  HWY_UNROLL(1)
  for (std::size_t at = 0; at < code_bytes; at += kStep) {
    prefetch(kStep);
    const auto look_up = [&](std::size_t g, std::size_t place) HWY_ATTR {
      const auto code = hn::Load(d, codes + g * group_bytes + place);
      const auto high = hn::BitCast(d, hn::ShiftRight<4>(hn::BitCast(dw, code)));
      return hn::Add(
          hn::TableLookupBytes(hn::Load(d, tables + place), hn::And(code, low_bits)),
          hn::TableLookupBytes(hn::Load(d, tables + code_bytes + place), hn::And(high, low_bits)));
    };
    HWY_UNROLL(2)
    for (std::size_t g = 0; g < kGroups; ++g) {
      const auto entries = hn::BitCast(dw, hn::Add(look_up(g, at), look_up(g, at + kStep / 2)));
      words[g] = hn::Add(words[g], entries);
      odd[g] = hn::Add(odd[g], hn::ShiftRight<8>(entries));
    }
  }
  const hn::Full128<std::uint16_t> d128;
  HWY_UNROLL(2)
  for (std::size_t g = 0; g < kGroups; ++g, sums += kGroupRows) {
    const auto odd_sums = SumBlocks(dw, odd[g]);
    hn::Store(hn::Sub(SumBlocks(dw, words[g]), hn::ShiftLeft<8>(odd_sums)), d128, sums);
    hn::Store(odd_sums, d128, sums + kGroupRows / 2);
  }
}

template <std::size_t kGroups>
HWY_INLINE void ScanGroups(const SignScan& scan, std::size_t first, std::vector<Candidate>& out) {
  const hn::CappedTag<float, kGroupRows / 2> d;
  const hn::RebindToSigned<decltype(d)> di;
  const hn::Rebind<std::uint16_t, decltype(d)> d16;
  std::uint64_t allowed = scan.masks != nullptr ? 0 : UINT64_MAX;
  for (std::size_t g = 0; scan.masks != nullptr && g < kGroups; ++g)
    allowed |= std::uint64_t{scan.masks[first + g]} << (g * kGroupRows);
  if (allowed == 0) return;

  constexpr std::size_t kBytesAhead = 4096;
  const std::size_t group_bytes = scan.layout.group_bytes();
  const std::size_t all_bytes = scan.group_count * group_bytes;
  const std::size_t later = first * group_bytes + std::min(kBytesAhead, all_bytes);
  const std::uint8_t* groups = scan.groups + first * group_bytes;
  HWY_ALIGN std::uint16_t sums[kGroups * kGroupRows];
  SumGroups<kGroups>(
      groups, later < all_bytes ? scan.groups + later : scan.next_groups + (later - all_bytes),
      scan.tables, group_bytes, sums);
  HWY_ALIGN float bounds[kGroups * kGroupRows];
  std::uint64_t within = 0;
  HWY_UNROLL(8)
  for (std::size_t row = 0; row < kGroups * kGroupRows; row += hn::Lanes(d)) {
    const float* terms =
        reinterpret_cast<const float*>(groups + row / kGroupRows * group_bytes) + row % kGroupRows;
    const auto sum = hn::ConvertTo(d, hn::PromoteTo(di, hn::Load(d16, sums + row)));
    const auto bound = hn::MulAdd(
        hn::Load(d, terms + kGroupRows),
        hn::MulAdd(sum, hn::Set(d, scan.per_sum), hn::Set(d, scan.offset)), hn::Load(d, terms));
    hn::Store(bound, d, bounds + row);
    within |= hn::BitsFromMask(d, hn::Le(bound, hn::Set(d, scan.limit))) << row;
  }
  for (within &= allowed; within != 0; within &= within - 1) {
    const auto row = static_cast<std::size_t>(std::countr_zero(within));
    out.push_back({bounds[row], scan.visit, static_cast<std::uint32_t>(first * kGroupRows + row)});
  }
}

void ScanSignsImpl(const SignScan& scan, std::vector<Candidate>& out) {
  std::size_t first = 0;
  for (; first + 2 <= scan.group_count; first += 2) ScanGroups<2>(scan, first, out);
  if (first < scan.group_count) ScanGroups<1>(scan, first, out);
}

std::int32_t DotNibblesImpl(const std::uint8_t* nibbles, const std::int8_t* query,
                            std::size_t width) {
  const hn::CappedTag<std::uint8_t, 32> d;
  const hn::RebindToSigned<decltype(d)> d8;
  const hn::Repartition<std::int16_t, decltype(d)> d16;
  const hn::Repartition<std::int32_t, decltype(d)> d32;
  auto sum = hn::Zero(d32);
  for (std::size_t j = 0; j < width / 2; j += hn::Lanes(d)) {
    const auto code = hn::LoadU(d, nibbles + j);
    const auto low =
        hn::SatWidenMulPairwiseAdd(d16, hn::And(code, hn::Set(d, 15)), hn::Load(d8, query + j));
    const auto high = hn::SatWidenMulPairwiseAdd(d16, hn::ShiftRight<4>(code),
                                                 hn::Load(d8, query + width / 2 + j));
    sum = hn::Add(sum, hn::WidenMulPairwiseAdd(d32, hn::Add(low, high), hn::Set(d16, 1)));
  }
  return hn::ReduceSum(d32, sum);
}

template <std::size_t kRows>
HWY_INLINE void DotRows(const std::int8_t* rows, const std::int16_t* query, std::size_t width,
                        std::int32_t* out) {
  const hn::CappedTag<std::int16_t, 32> d;
  const hn::Rebind<std::int8_t, decltype(d)> d8;
  const hn::Repartition<std::int32_t, decltype(d)> d32;
  hn::Vec<decltype(d32)> sums[kRows];
  hn::Vec<decltype(d32)> others[kRows];
  for (std::size_t r = 0; r < kRows; ++r) sums[r] = others[r] = hn::Zero(d32);
  for (std::size_t first = 0; first < width; first += 64) {
    HWY_UNROLL(4)
    for (std::size_t at = 0; at < 64; at += hn::Lanes(d)) {
      const std::size_t j = first + at;
      const auto part = hn::Load(d, query + j);
      HWY_UNROLL(4)
      for (std::size_t r = 0; r < kRows; ++r) {
        const auto row = hn::PromoteTo(d, hn::LoadU(d8, rows + r * width + j));
        sums[r] = hn::ReorderWidenMulAccumulate(d32, row, part, sums[r], others[r]);
      }
    }
  }
  for (std::size_t r = 0; r < kRows; ++r) sums[r] = hn::RearrangeToOddPlusEven(sums[r], others[r]);
  if constexpr (kRows == 4) {
    // Transposing within blocks adds up the four rows at once.
    const auto pair = [&](auto tag, auto a, auto b) HWY_ATTR {
      return hn::Add(hn::BitCast(d32, hn::InterleaveLower(tag, a, b)),
                     hn::BitCast(d32, hn::InterleaveUpper(tag, a, b)));
    };
    const hn::Repartition<std::int64_t, decltype(d)> d64;
    const auto blocks = pair(d64, hn::BitCast(d64, pair(d32, sums[0], sums[1])),
                             hn::BitCast(d64, pair(d32, sums[2], sums[3])));
    hn::StoreU(SumBlocks(d32, blocks), hn::Full128<std::int32_t>(), out);
  } else {
    for (std::size_t r = 0; r < kRows; ++r) out[r] = hn::ReduceSum(d32, sums[r]);
  }
}

void DotCentroidsImpl(std::span<const std::int8_t> centroids, const std::int16_t* query,
                      std::size_t width, std::int32_t* out) {
  const std::size_t count = centroids.size() / width;
  std::size_t i = 0;
  for (; i + 4 <= count; i += 4) DotRows<4>(&centroids[i * width], query, width, out + i);
  for (; i < count; ++i) DotRows<1>(&centroids[i * width], query, width, out + i);
}

}  // namespace
}  // namespace lakesift::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lakesift {

HWY_EXPORT(EncodeResidualImpl);
HWY_EXPORT(MakeSignTablesImpl);
HWY_EXPORT(ScanSignsImpl);
HWY_EXPORT(DotNibblesImpl);
HWY_EXPORT(DotCentroidsImpl);

RowTerms EncodeResidual(const float* row, const float* centroid, std::size_t width,
                        std::uint8_t* signs, std::uint8_t* nibbles) {
  return HWY_DYNAMIC_DISPATCH(EncodeResidualImpl)(row, centroid, width, signs, nibbles);
}

namespace {

// The first half of a group's rows has the even bytes, which a scan sums apart from the odd ones.
std::size_t FirstCodeByte(std::size_t row) {
  return ListLayout::kGroupTermBytes + row % 8 * 2 + row / 8;
}

}  // namespace

void CopyBetweenGroups(const std::uint8_t* from, std::size_t from_row, std::size_t width,
                       std::uint8_t* to, std::size_t to_row) {
  constexpr std::size_t kRows = ListLayout::kGroupRows;
  for (const std::size_t term : {std::size_t{0}, kRows}) {
    std::memcpy(to + (term + to_row) * sizeof(float), from + (term + from_row) * sizeof(float),
                sizeof(float));
  }
  from += FirstCodeByte(from_row);
  to += FirstCodeByte(to_row);
  for (std::size_t j = 0; j < width / 8; ++j) to[j * kRows] = from[j * kRows];
}

void PlaceInGroup(const std::uint8_t* signs, std::size_t width, float base, float factor,
                  std::size_t row, std::uint8_t* group) {
  constexpr std::size_t kRows = ListLayout::kGroupRows;
  std::memcpy(group + row * sizeof(float), &base, sizeof(float));
  std::memcpy(group + (kRows + row) * sizeof(float), &factor, sizeof(float));
  std::uint8_t* codes = group + FirstCodeByte(row);
  for (std::size_t j = 0; j < width / 8; ++j) codes[j * kRows] = signs[j];
}

SignTableScale MakeSignTables(const float* query, std::size_t width, std::uint8_t* tables) {
  return HWY_DYNAMIC_DISPATCH(MakeSignTablesImpl)(query, width, tables);
}

void ScanSigns(const SignScan& scan, std::vector<Candidate>& out) {
  HWY_DYNAMIC_DISPATCH(ScanSignsImpl)(scan, out);
}

std::int32_t DotNibbles(const std::uint8_t* nibbles, const std::int8_t* query, std::size_t width) {
  return HWY_DYNAMIC_DISPATCH(DotNibblesImpl)(nibbles, query, width);
}

void DotCentroids(std::span<const std::int8_t> centroids, const std::int16_t* query,
                  std::size_t width, std::int32_t* out) {
  HWY_DYNAMIC_DISPATCH(DotCentroidsImpl)(centroids, query, width, out);
}

}  // namespace lakesift
#endif
