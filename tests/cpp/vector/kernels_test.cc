#include <cfloat>
#include <cmath>
#include <numeric>
#include <random>

#include "support/simd_targets.h"
#include "support/test_support.h"
#include "vector/block_scorer.h"
#include "vector/byte_codes.h"
#include "vector/distance.h"
#include "vector/selection.h"
#include "vector/top_k.h"

namespace lakesift {
namespace {

constexpr std::array kMetrics = {Metric::kL2, Metric::kInnerProduct, Metric::kCosine};

struct Cloud {
  double centre = 0;
  double spread = 1;
  bool heavy_tails = false;
};

class Vectors {
 public:
  Vectors(Metric metric, Cloud cloud, std::size_t count, std::size_t dimension,
          std::mt19937& random)
      : values_(count * dimension), dimension_(dimension) {
    std::normal_distribution<double> normal;
    for (std::size_t i = 0; i < count; ++i) {
      const double spread = cloud.spread * (cloud.heavy_tails ? std::exp(3 * normal(random)) : 1);
      const std::span vector = std::span(values_).subspan(i * dimension, dimension);
      for (float& value : vector)
        value = static_cast<float>(cloud.centre + spread * normal(random));
      if (i == 5) std::ranges::fill(vector, 0.0F);
      if (i % 7 == 6) std::copy_n(vector.data() - dimension, dimension, vector.begin());
      if (metric == Metric::kCosine) Normalize(vector);
      pointers_.push_back(vector.data());
    }
  }

  VectorRows rows() const { return {values_.data(), dimension_, pointers_.size()}; }
  std::span<const float* const> pointers() const { return pointers_; }

 private:
  std::vector<float> values_;
  std::size_t dimension_;
  std::vector<const float*> pointers_;
};

// Calls check(metric, queries, rows) for many shapes and scales, on every CPU target.
void ForEachCase(const std::function<void(Metric, const Vectors&, const Vectors&)>& check) {
  const std::array<Cloud, 7> clouds = {
      {{}, {1e4, 1}, {1, 1e-6}, {0, 1, true}, {0, 1e-22}, {0, 1e13}, {0, 1e25}}};
  ForEachSimdTarget([&] {
    std::mt19937 random(1);
    for (const Metric metric : kMetrics) {
      for (const std::size_t dimension : {1, 3, 16, 37, 130}) {
        for (const Cloud& cloud : clouds) {
          SCOPED_TRACE(testing::Message() << MetricName(metric) << ", " << dimension
                                          << " dimensions, spread " << cloud.spread);
          check(metric, Vectors(metric, cloud, 7 + dimension % 2, dimension, random),
                Vectors(metric, cloud, 83, dimension, random));
        }
      }
    }
  });
}

std::vector<float> AllDistances(Metric metric, const Vectors& queries, const Vectors& stored) {
  std::vector<float> distances(queries.rows().count * stored.rows().count);
  EXPECT_TRUE(Distances(metric, queries.pointers(), stored.rows(), distances.data()));
  return distances;
}

TEST(DistanceTest, AgreesWithDoublesAndIsTheSameAloneOrBatched) {
  ForEachCase([](Metric metric, const Vectors& queries, const Vectors& stored) {
    const VectorRows rows = stored.rows();
    const std::vector<float> batched = AllDistances(metric, queries, stored);
    for (std::size_t i = 0; i < batched.size(); ++i) {
      const float* query = queries.pointers()[i / rows.count];
      const auto row = static_cast<std::uint32_t>(i % rows.count);
      double expected = metric == Metric::kCosine ? 1 : 0;
      double magnitude = expected;
      for (std::size_t j = 0; j < rows.dimension; ++j) {
        const double a = query[j];
        const double b = rows.row(row)[j];
        const double term = metric == Metric::kL2 ? (a - b) * (a - b) : -a * b;
        expected += term;
        magnitude += std::abs(term);
      }
      ASSERT_NEAR(batched[i], std::clamp<double>(expected, -FLT_MAX, FLT_MAX),
                  1e-5 * std::min<double>(magnitude, FLT_MAX) + 1e-37);
      float alone = 0;
      Distances(metric, {&query, 1}, rows, {&row, 1}, &alone);
      ASSERT_EQ(alone, batched[i]);
    }
    std::vector<std::uint32_t> all(rows.count);
    std::iota(all.begin(), all.end(), 0);
    std::vector<float> picked(rows.count);
    Distances(metric, queries.pointers().first(1), rows, all, picked.data());
    ASSERT_TRUE(std::equal(picked.begin(), picked.end(), batched.begin()));
  });
}

TEST(DistanceTest, ReportsComponentsThatAreNotFinite) {
  const std::array<float, 6> values = {1, 2, 3, NAN, INFINITY, 0};
  const float* query = values.data();
  for (const Metric metric : kMetrics) {
    for (const std::uint32_t row : {0, 1, 2}) {
      float distance = 0;
      EXPECT_EQ(Distances(metric, {&query, 1}, {values.data(), 2, 3}, {&row, 1}, &distance),
                row == 0);
    }
  }
}

TEST(DistanceTest, NormalizesAtAnyScale) {
  for (const float scale : {1e-30F, 1.0F, 1e30F}) {
    std::array<float, 2> vector = {3 * scale, -4 * scale};
    Normalize(vector);
    EXPECT_THAT(vector, testing::ElementsAre(testing::FloatEq(0.6F), testing::FloatEq(-0.8F)));
  }
}

TEST(ByteCodesTest, NoBoundExceedsItsDistance) {
  int usable = 0;
  ForEachCase([&](Metric metric, const Vectors& queries, const Vectors& stored) {
    const ByteCodes codes = ByteCodes::Encode(metric, stored.rows());
    if (!codes.usable) return;
    ++usable;
    const std::vector<float> exact = AllDistances(metric, queries, stored);
    const std::array<std::uint64_t, 2> mask = {0xFFFF0000FFFFFFFE, ~std::uint64_t{0}};
    const std::size_t stride = codes.padded_count();
    std::vector<float> bounds(queries.rows().count * stride);
    std::array<float, ByteCodes::kMaxQueries> least{};
    codes.LowerBounds(queries.pointers(), mask.data(), bounds.data(), least.data());
    for (std::size_t q = 0; q < queries.rows().count; ++q) {
      const std::span own = std::span(bounds).subspan(q * stride, stride);
      ASSERT_EQ(least[q], std::ranges::min(own));
      for (std::size_t i = 0; i < stride; ++i) {
        if (i >= codes.count || i == 0 || i / 16 == 2) {
          ASSERT_EQ(own[i], kExcluded);
        } else {
          ASSERT_LE(own[i], exact[q * codes.count + i]);
        }
      }
    }
  });
  EXPECT_GE(usable, 3 * 5 * 5);
}

TEST(ByteCodesTest, BoundsAreTightEvenFarFromTheOrigin) {
  std::mt19937 random(1);
  const Vectors queries(Metric::kL2, {1e4, 1}, 4, 64, random);
  const Vectors stored(Metric::kL2, {1e4, 1}, 5, 64, random);
  const ByteCodes codes = ByteCodes::Encode(Metric::kL2, stored.rows());
  const std::vector<float> exact = AllDistances(Metric::kL2, queries, stored);
  std::vector<float> bounds(4 * codes.padded_count());
  std::array<float, 4> least{};
  codes.LowerBounds(queries.pointers(), nullptr, bounds.data(), least.data());
  for (std::size_t i = 0; i < exact.size(); ++i)
    EXPECT_GT(bounds[i / 5 * codes.padded_count() + i % 5], 0.97 * exact[i]);
}

TEST(ScoreBlockTest, FindsWhatSortingFindsWithAndWithoutCodes) {
  ForEachCase([](Metric metric, const Vectors& queries, const Vectors& stored) {
    const std::size_t count = stored.rows().count;
    const std::vector<float> exact = AllDistances(metric, queries, stored);
    std::vector<LocalId> ids;
    ids.reserve(count);
    for (std::size_t i = 0; i < count; ++i) ids.push_back(static_cast<LocalId>(2 * i));
    const std::array<std::uint64_t, 2> mask = {~std::uint64_t{9}, (1 << 19) - 1};
    for (const bool with_codes : {false, true}) {
      std::vector<TopK> tops(7);
      std::vector<BlockQuery> probes;
      for (std::size_t q = 0; q < tops.size(); ++q) {
        tops[q].Reset(1 + q * q * q);
        probes.push_back({queries.pointers()[q], &tops[q]});
      }
      const auto codes =
          std::make_shared<const ByteCodes>(ByteCodes::Encode(metric, stored.rows()));
      VectorsInMemory block(metric, stored.rows(), with_codes ? codes : nullptr);
      Context context;
      ScoreBlock(block, {{{100}, {300}}, ids, mask.data(), count - 2}, probes, context);
      for (std::size_t q = 0; q < tops.size(); ++q) {
        std::vector<std::pair<float, std::int64_t>> expected;
        for (std::size_t i = 0; i < count; ++i) {
          if (i != 0 && i != 3) expected.emplace_back(exact[q * count + i], 100 + 2 * i);
        }
        std::ranges::sort(expected);
        expected.resize(std::min(expected.size(), tops[q].k()));
        std::vector<std::pair<float, std::int64_t>> found;
        for (const Hit& hit : tops[q].TakeSorted()) found.emplace_back(hit.distance, hit.row.value);
        ASSERT_EQ(found, expected);
      }
    }
  });
}

TEST(SelectionTest, SelectsTheSmallestWithTheirTies) {
  ForEachSimdTarget([] {
    std::mt19937 random(2);
    for (int trial = 0; trial < 300; ++trial) {
      std::vector<float> values(1 + random() % 700);
      for (float& value : values)
        value = random() % 5 == 0 ? kExcluded : static_cast<float>(random() % 200);
      values.back() = 150;
      const std::size_t want = 1 + random() % 80;
      const float limit = trial % 2 == 0 ? kNoLimit : static_cast<float>(random() % 200);
      std::vector<float> sorted = values;
      std::ranges::sort(sorted);
      const float needed = std::min(limit, sorted[std::min(want, sorted.size()) - 1]);

      std::vector<std::uint32_t> chosen(values.size() + kSelectionPadding);
      chosen.resize(SelectSmallest(values, limit, want, chosen.data()));
      ASSERT_TRUE(std::ranges::is_sorted(chosen));
      for (std::uint32_t i = 0; i < values.size(); ++i) {
        const bool is_chosen = std::ranges::binary_search(chosen, i);
        ASSERT_TRUE(is_chosen ? values[i] <= limit : values[i] > needed);
      }
      ASSERT_EQ(IndexOfSmallest(values), std::ranges::min_element(values) - values.begin());
    }
  });
}

TEST(SelectionTest, GathersAndListsBits) {
  ForEachSimdTarget([] {
    std::mt19937_64 random(3);
    std::vector<std::uint64_t> allowed(40);
    std::ranges::generate(allowed, random);
    for (std::size_t w = 2; w < allowed.size(); ++w)
      allowed[w] &= random() << 20;  // Sparse words too.
    for (const std::uint32_t longest_step : {1, 9}) {
      for (const std::size_t count : {1, 63, 64, 200}) {
        std::vector<LocalId> ids;
        std::vector<std::uint32_t> expected;
        for (std::uint32_t id = 37; ids.size() < count; id += 1 + random() % longest_step) {
          if ((allowed[id / 64] >> (id % 64)) % 2 == 1) expected.push_back(ids.size());
          ids.push_back(static_cast<LocalId>(id));
        }
        std::vector<std::uint64_t> mask((count + 63) / 64, ~std::uint64_t{0});
        GatherBits(allowed.data(), ids, mask.data());
        std::vector<std::uint32_t> found(count + kSelectionPadding);
        found.resize(SelectSetBits(mask, found.data()));
        EXPECT_EQ(found, expected);
        EXPECT_EQ(CountSetBits(mask), expected.size());
      }
    }
  });
}

}  // namespace
}  // namespace lakesift
