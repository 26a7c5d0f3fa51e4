#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

#include "companion/code_kernels.h"
#include "companion/list_model.h"
#include "companion/rough_nearest.h"
#include "support/simd_targets.h"
#include "vector/selection.h"

namespace lakesift {
namespace {

constexpr std::size_t kGroupRows = ListLayout::kGroupRows;

class CodeKernelsTest : public testing::TestWithParam<std::size_t> {
 protected:
  std::vector<float> Normal(std::size_t rows) {
    std::vector<float> values(rows * width_);
    for (float& value : values) value = normal_(random_);
    return values;
  }

  double Dot(const float* a, const float* b) const {
    return std::inner_product(a, a + width_, b, 0.0);
  }

  const std::size_t width_ = GetParam();

 private:
  std::mt19937 random_{3};  // NOLINT(bugprone-random-generator-seed): it must repeat.
  std::normal_distribution<float> normal_;
};

INSTANTIATE_TEST_SUITE_P(Widths, CodeKernelsTest, testing::Values(64, 192, 4224));

TEST_P(CodeKernelsTest, ASignScanSumsTheQueryByEachAllowedRowsSigns) {
  constexpr std::size_t kRows = 2 * kGroupRows;
  const std::vector<float> rows = Normal(kRows);
  const std::vector<float> query = Normal(1);
  const std::vector<float> origin(width_);
  const ListLayout layout{width_};
  ForEachSimdTarget([&] {
    Buffer<std::uint8_t> groups(layout.RecordsAt(kRows));
    std::vector<std::uint8_t> signs(width_ / 8);
    std::vector<std::uint8_t> nibbles(width_ / 2);
    for (std::size_t i = 0; i < kRows; ++i) {
      EncodeResidual(&rows[i * width_], origin.data(), width_, signs.data(), nibbles.data());
      PlaceInGroup(signs.data(), width_, /*base=*/5, /*factor=*/2, i % kGroupRows,
                   &groups[i / kGroupRows * layout.group_bytes()]);
    }
    Buffer<std::uint8_t> tables(4 * width_);
    const SignTableScale scale = MakeSignTables(query.data(), width_, tables.data());
    const std::array<std::uint16_t, 2> masks = {0xFFFF, 0x8101};
    std::vector<Candidate> found;
    SignScan scan{groups.data(), 2,          groups.data(), masks.data(), tables.data(),
                  layout,        scale.step, scale.bias,    kNoLimit};
    ScanSigns(scan, found);
    ASSERT_EQ(found.size(), kGroupRows + 3);
    EXPECT_EQ(found[kGroupRows + 1].row, 24);
    for (const Candidate& candidate : found) {
      double sum = 0;
      for (std::size_t j = 0; j < width_; ++j)
        sum += rows[candidate.row * width_ + j] > 0 ? query[j] : -query[j];
      // Five standard deviations of the tables' rounding.
      EXPECT_NEAR((candidate.bound - 5) / 2, sum, 5 * scale.step * std::sqrt(width_ / 48.0));
    }

    std::ranges::sort(found, {}, &Candidate::bound);
    scan.limit = found[4].bound;
    std::vector<Candidate> within;
    ScanSigns(scan, within);
    EXPECT_EQ(within.size(),
              std::ranges::upper_bound(found, scan.limit, {}, &Candidate::bound) - found.begin());
  });
}

TEST_P(CodeKernelsTest, EstimatesErrAsMuchAsTheConstantsSay) {
  constexpr std::size_t kRows = 400;
  const std::vector<float> rows = Normal(kRows);
  const std::vector<float> origin(width_);
  Buffer<std::int8_t> bytes(width_);
  std::vector<float> query = Normal(1);
  for (std::size_t j = 0; j < width_; ++j) {
    query[j] = std::clamp(std::round(40 * query[j]), -127.0F, 127.0F);
    bytes[j] = static_cast<std::int8_t>(query[j]);
  }
  const double norm = std::sqrt(Dot(query.data(), query.data()));
  ForEachSimdTarget([&] {
    std::vector<std::uint8_t> signs(width_ / 8);
    std::vector<std::uint8_t> nibbles(width_ / 2);
    double sign_squares = 0;
    double nibble_squares = 0;
    for (std::size_t i = 0; i < kRows; ++i) {
      const float* row = &rows[i * width_];
      const RowTerms terms =
          EncodeResidual(row, origin.data(), width_, signs.data(), nibbles.data());
      double by_signs = 0;
      for (std::size_t j = 0; j < width_; ++j)
        by_signs += (signs[j / 8] >> (j % 8) & 1) != 0 ? query[j] : -query[j];
      const double by_nibbles = DotNibbles(nibbles.data(), bytes.data(), width_) -
                                7.5 * std::accumulate(query.begin(), query.end(), 0.0);
      const double exact = Dot(row, query.data());
      sign_squares += std::pow((by_signs - exact / terms.signs.factor) / norm, 2) / kRows;
      nibble_squares += std::pow((by_nibbles - exact / terms.nibbles.factor) / norm, 2) / kRows;
    }
    EXPECT_NEAR(std::sqrt(sign_squares), kSignError, 0.12 * kSignError);
    EXPECT_NEAR(std::sqrt(nibble_squares), kNibbleError, 0.12 * kNibbleError);
  });
}

TEST_P(CodeKernelsTest, CentroidProductsAreExact) {
  constexpr std::size_t kCentroids = 7;
  std::vector<std::int8_t> centroids;
  for (const float value : Normal(kCentroids))
    centroids.push_back(static_cast<std::int8_t>(std::clamp(50 * value, -127.0F, 127.0F)));
  Buffer<std::int16_t> query(width_);
  std::ranges::transform(Normal(1), query.begin(),
                         [](float value) { return static_cast<std::int16_t>(3000 * value); });
  ForEachSimdTarget([&] {
    std::array<std::int32_t, kCentroids> dots{};
    DotCentroids(centroids, query.data(), width_, dots.data());
    for (std::size_t i = 0; i < kCentroids; ++i)
      EXPECT_EQ(dots[i],
                std::inner_product(query.begin(), query.end(), &centroids[i * width_], 0L));
  });
}

TEST(ListModelTest, EachListIsMeasuredFromItsOwnCentroid) {
  // Centroid c is c along the first axis, and has from one to three lists.
  constexpr std::uint32_t kCentroids = 40;
  SegmentHead head{.dimension = 64};
  head.centroid_scales.assign(kCentroids, 1);
  head.centroids.resize(kCentroids * head.dimension);
  constexpr std::int32_t kQuery = 50;  // Along the same axis.
  std::vector<std::int32_t> dots(kCentroids + kListPadding);
  for (std::uint32_t c = 0; c < kCentroids; ++c) {
    head.centroids[c * head.dimension] = static_cast<std::int8_t>(c);
    head.lists.resize(head.lists.size() + 1 + c % 3, {.centroid = c});
    dots[c] = kQuery * static_cast<std::int32_t>(c);
  }
  const ListModel model(head);
  const std::size_t size = model.size();
  ForEachSimdTarget([&] {
    Buffer<float> out(3 * size);
    for (const auto& [first, end] : {std::pair(0UL, kListPadding), std::pair(kListPadding, size)}) {
      model.Forecast(
          {.square = kQuery * kQuery, .step = 1, .dots = &dots[model.centroids()[first]]}, first,
          end, out.data(), {&out[size], &out[2 * size], size});
    }
    for (std::size_t i = 0; i < head.lists.size(); ++i)
      EXPECT_EQ(out[i], std::pow(kQuery - static_cast<double>(head.lists[i].centroid), 2)) << i;
  });
}

TEST_P(CodeKernelsTest, TheRoughNearestIsWithinAFewPercentOfTheNearest) {
  constexpr std::size_t kRows = 37;
  constexpr std::size_t kCentroids = 45;
  const std::vector<float> rows = Normal(kRows);
  const std::vector<float> centroids = Normal(kCentroids);
  const std::vector<float> centre = Normal(1);
  std::vector<std::uint32_t> all(kCentroids);
  std::iota(all.begin(), all.end(), 0);
  const auto distance = [&](std::size_t row, std::size_t centroid) {
    const float* a = &rows[row * width_];
    const float* b = &centroids[centroid * width_];
    return Dot(a, a) + Dot(b, b) - 2 * Dot(a, b);
  };
  ForEachSimdTarget([&] {
    std::vector<std::uint32_t> nearest(kRows);
    FindRoughNearest({{rows.data(), width_, kRows}, Members(all).first(kRows), centre.data()},
                     {{centroids.data(), width_, kCentroids}, all, centre.data()}, nearest.data());
    std::size_t exact = 0;
    for (std::size_t row = 0; row < kRows; ++row) {
      const std::uint32_t best = std::ranges::min(
          all, {}, [&](std::uint32_t centroid) { return distance(row, centroid); });
      EXPECT_LE(distance(row, nearest[row]), 1.03 * distance(row, best));
      exact += nearest[row] == best ? 1 : 0;
    }
    EXPECT_GE(exact, kRows * 3 / 4);
  });
}

TEST(ListModelTest, ExpectedRowsFollowTheNormalTailUpToTheirCap) {
  Buffer<float> scores(16);
  Buffer<float> rows(16);
  Buffer<float> expected(16);
  for (std::size_t i = 0; i < scores.size(); ++i) scores[i] = static_cast<float>(i) - 8;
  std::ranges::fill(rows, 100.0F);
  ForEachSimdTarget([&] {
    ExpectRows(scores, rows.data(), /*spread=*/2, /*most=*/90, expected.data());
    for (std::size_t i = 0; i < scores.size(); ++i) {
      const double exact = std::min(90.0, 50 * std::erfc(scores[i] / 2 / std::numbers::sqrt2));
      EXPECT_NEAR(expected[i], exact, 0.12 * exact) << scores[i];
    }
  });
}

}  // namespace
}  // namespace lakesift
