#include "vector/pq_kernels.h"

#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/simd_targets.h"
#include "vector/compressed_rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vector/pq_kernels.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h, which compiles this file once for each CPU target.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace lakesift::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;

// The rows scored together: by byte permutes, and by plain loads.
constexpr std::size_t kWideGroup = 64;
constexpr std::size_t kNarrowGroup = 4;
static_assert(kWideGroup <= RowPicker::kPadding);

void CombineRowsImpl(const float* start, const float* weights, const float* rows, std::size_t count,
                     std::size_t width, float* out) {
  const Floats d;
  constexpr std::size_t kLanes = hn::MaxLanes(d);
  constexpr std::size_t kTile = 4;
  std::size_t j = 0;
  for (; j + kTile * kLanes <= width; j += kTile * kLanes) {
    hn::Vec<Floats> sums[kTile];
    HWY_UNROLL(16)
    for (std::size_t t = 0; t < kTile; ++t) {
      sums[t] = start == nullptr ? hn::Zero(d) : hn::LoadU(d, start + j + t * kLanes);
    }
    for (std::size_t i = 0; i < count; ++i) {
      const auto weight = hn::Set(d, weights[i]);
      HWY_UNROLL(16)
      for (std::size_t t = 0; t < kTile; ++t) {
        sums[t] = hn::MulAdd(weight, hn::LoadU(d, rows + i * width + j + t * kLanes), sums[t]);
      }
    }
    HWY_UNROLL(16)
    for (std::size_t t = 0; t < kTile; ++t) hn::StoreU(sums[t], d, out + j + t * kLanes);
  }
  for (; j < width; j += kLanes) {
    const std::size_t n = width - j;
    auto sum = start == nullptr ? hn::Zero(d) : hn::LoadN(d, start + j, n);
    for (std::size_t i = 0; i < count; ++i) {
      sum = hn::MulAdd(hn::Set(d, weights[i]), hn::LoadN(d, rows + i * width + j, n), sum);
    }
    hn::StoreN(sum, d, out + j, n);
  }
}

// Gather instructions are no faster than plain loads, so few rows, and CPUs without wide byte
// permutes, use those. Both ways add a row's entries in order, and so give the same bits.
HWY_INLINE void SumNarrowGroup(const float* values, const std::uint8_t* codes,
                               std::size_t row_bytes, const std::uint32_t* rows, float* out) {
  std::array<float, kNarrowGroup> sums{};
  for (std::size_t j = 0; j < row_bytes; ++j, values += kPqCodes) {
    HWY_UNROLL(16)
    for (std::size_t r = 0; r < kNarrowGroup; ++r)
      sums[r] += values[codes[rows[r] * row_bytes + j]];
  }
  std::memcpy(out, sums.data(), sizeof(sums));
}

#if HWY_TARGET <= HWY_AVX3_DL

using Bytes = hn::ScalableTag<std::uint8_t>;

// With fewer rows than this, a wide group costs more than narrow ones.
constexpr std::size_t kFewestWideRows = 24;
constexpr std::size_t kBlockBytes = 16;

Buffer<std::uint8_t> SplitBytesImpl(const Buffer<float>& values) {
  const Bytes d;
  Buffer<std::uint8_t> planes(values.bytes());
  for (std::size_t i = 0; i < values.size(); i += hn::Lanes(d)) {
    hn::Vec<Bytes> v[sizeof(float)];
    hn::LoadInterleaved4(d, reinterpret_cast<const std::uint8_t*>(&values[i]), v[0], v[1], v[2],
                         v[3]);
    std::uint8_t* table = &planes[i / kPqCodes * kPqCodes * sizeof(float)];
    HWY_UNROLL(16)
    for (std::size_t p = 0; p < sizeof(float); ++p) {
      hn::Store(v[p], d, table + p * kPqCodes + i % kPqCodes);
    }
  }
  return planes;
}

// Sets columns[j] to byte j of each of 64 rows, in the order that AddEntries turns into theirs.
HWY_INLINE void LoadColumns(const std::uint8_t* codes, std::size_t row_bytes,
                            const std::uint32_t* rows, hn::Vec<Bytes> (&columns)[kBlockBytes]) {
  const Bytes d;
  const hn::Half<Bytes> half;
  const hn::Full128<std::uint8_t> block;
  HWY_UNROLL(16)
  for (std::size_t i = 0; i < kBlockBytes; ++i) {
    const std::uint32_t* row = rows + i / 4 * 16 + i % 4;
    const auto low = hn::Combine(half, hn::LoadU(block, codes + row[4] * row_bytes),
                                 hn::LoadU(block, codes + row[0] * row_bytes));
    const auto high = hn::Combine(half, hn::LoadU(block, codes + row[12] * row_bytes),
                                  hn::LoadU(block, codes + row[8] * row_bytes));
    columns[i] = hn::Combine(d, high, low);
  }
  // Four perfect shuffles transpose 16 by 16 bytes.
  HWY_UNROLL(16)
  for (int round = 0; round < 4; ++round) {
    hn::Vec<Bytes> shuffled[kBlockBytes];
    HWY_UNROLL(16)
    for (std::size_t i = 0; i < kBlockBytes / 2; ++i) {
      shuffled[2 * i] = hn::InterleaveLower(d, columns[i], columns[i + kBlockBytes / 2]);
      shuffled[2 * i + 1] = hn::InterleaveUpper(d, columns[i], columns[i + kBlockBytes / 2]);
    }
    HWY_UNROLL(16)
    for (std::size_t i = 0; i < kBlockBytes; ++i) columns[i] = shuffled[i];
  }
}

// Looks up each of the floats' four bytes, and puts the floats together again.
HWY_INLINE void AddEntries(const std::uint8_t* planes, hn::Vec<Bytes> codes,
                           hn::Vec<Floats> (&sums)[4]) {
  const Bytes d;
  const hn::Repartition<std::uint16_t, Bytes> d16;
  const auto is_high = hn::TestBit(codes, hn::Set(d, 128));
  const auto places = hn::IndicesFromVec(d, hn::And(codes, hn::Set(d, 127)));
  hn::Vec<Bytes> bytes[sizeof(float)];
  HWY_UNROLL(16)
  for (std::size_t p = 0; p < sizeof(float); ++p, planes += kPqCodes) {
    bytes[p] = hn::IfThenElse(
        is_high,
        hn::TwoTablesLookupLanes(d, hn::Load(d, planes + 128), hn::Load(d, planes + 192), places),
        hn::TwoTablesLookupLanes(d, hn::Load(d, planes), hn::Load(d, planes + 64), places));
  }
  const hn::Vec<decltype(d16)> low[] = {hn::ZipLower(d16, bytes[0], bytes[1]),
                                        hn::ZipUpper(d16, bytes[0], bytes[1])};
  const hn::Vec<decltype(d16)> high[] = {hn::ZipLower(d16, bytes[2], bytes[3]),
                                         hn::ZipUpper(d16, bytes[2], bytes[3])};
  HWY_UNROLL(16)
  for (std::size_t i = 0; i < 2; ++i) {
    const auto first = hn::BitCast(Floats(), hn::InterleaveLower(d16, low[i], high[i]));
    const auto second = hn::BitCast(Floats(), hn::InterleaveUpper(d16, low[i], high[i]));
    sums[2 * i] = hn::Add(sums[2 * i], first);
    sums[2 * i + 1] = hn::Add(sums[2 * i + 1], second);
  }
}

// Sums as many of `size` rows as are worth it, 64 at a time, and returns how many.
std::size_t SumWideGroups(const std::uint8_t* planes, const std::uint8_t* codes,
                          std::size_t row_bytes, const std::uint32_t* rows, std::size_t size,
                          float* out) {
  const Floats d;
  std::size_t done = 0;
  for (; planes != nullptr && done + kFewestWideRows <= size; done += kWideGroup) {
    hn::Vec<Floats> sums[] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
    for (std::size_t first = 0; first < row_bytes; first += kBlockBytes) {
      hn::Vec<Bytes> columns[kBlockBytes];
      LoadColumns(codes + first, row_bytes, rows + done, columns);
      for (std::size_t j = 0; j < HWY_MIN(kBlockBytes, row_bytes - first); ++j) {
        AddEntries(planes + (first + j) * kPqCodes * sizeof(float), columns[j], sums);
      }
    }
    HWY_UNROLL(16)
    for (std::size_t i = 0; i < 4; ++i) hn::StoreU(sums[i], d, out + done + i * hn::Lanes(d));
  }
  return done;
}

#else

Buffer<std::uint8_t> SplitBytesImpl(const Buffer<float>& /*values*/) { return {}; }

std::size_t SumWideGroups(const std::uint8_t* /*planes*/, const std::uint8_t* /*codes*/,
                          std::size_t /*row_bytes*/, const std::uint32_t* /*rows*/,
                          std::size_t /*size*/, float* /*out*/) {
  return 0;
}

#endif

void ScanImpl(const Buffer<float>& values, const std::uint8_t* planes, const std::uint8_t* codes,
              std::size_t count, const std::uint64_t* mask, float outer, const float* row_terms,
              float* out) {
  const std::size_t row_bytes = values.size() / kPqCodes;
  RowPicker picker(mask, count, codes, row_bytes);
  std::array<float, RowPicker::kCapacity> sums;
  while (const std::size_t size = picker.Next()) {
    const std::uint32_t* rows = picker.rows();
    for (std::size_t i = SumWideGroups(planes, codes, row_bytes, rows, size, sums.data()); i < size;
         i += kNarrowGroup) {
      SumNarrowGroup(values.data(), codes, row_bytes, rows + i, &sums[i]);
    }
    for (std::size_t i = 0; i < size; ++i) {
      const float estimate =
          outer + (row_terms == nullptr ? sums[i] : sums[i] + row_terms[rows[i]]);
      out[rows[i]] = std::isnan(estimate) ? std::numeric_limits<float>::infinity() : estimate;
    }
  }
}

}  // namespace
}  // namespace lakesift::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lakesift {

HWY_EXPORT(CombineRowsImpl);
HWY_EXPORT(SplitBytesImpl);
HWY_EXPORT(ScanImpl);

void CombineRows(const float* start, const float* weights, const float* rows, std::size_t count,
                 std::size_t width, float* out) {
  HWY_DYNAMIC_DISPATCH(CombineRowsImpl)(start, weights, rows, count, width, out);
}

PqTable::PqTable(Buffer<float> values)
    : values_(std::move(values)), planes_(HWY_DYNAMIC_DISPATCH(SplitBytesImpl)(values_)) {}

void PqTable::Scan(const std::uint8_t* codes, std::size_t count, const std::uint64_t* mask,
                   float outer, const float* row_terms, float* out) const {
  HWY_DYNAMIC_DISPATCH(ScanImpl)(values_, planes_.data(), codes, count, mask, outer, row_terms,
                                 out);
}

}  // namespace lakesift
#endif
