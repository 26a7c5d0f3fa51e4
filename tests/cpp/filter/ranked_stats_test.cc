#include "filter/ranked_stats.h"

#include <limits>
#include <random>

#include "support/test_support.h"

namespace lakesift {
namespace {

// Every pair of bounds, in order or not, with every kind of null count.
std::vector<ColumnSource> SourcesWith(const std::vector<Value>& bounds) {
  std::vector<ColumnSource> sources;
  for (const Value& min : bounds) {
    sources.push_back({.stats = {min, min, IsNull(min) ? 9 : 0, 9, /*constant=*/true}});
    for (const Value& max : bounds) {
      for (const std::optional<std::int64_t> nulls : {std::optional<int>(), {0}, {1}, {9}})
        sources.push_back({.stats = {min, max, nulls, 9}});
    }
  }
  std::ranges::shuffle(sources, std::mt19937(1));
  return sources;
}

void ExpectSameVerdicts(TypeKind kind, const std::vector<Value>& bounds,
                        const std::vector<std::string>& tests) {
  const Schema schema{.fields = {{0, "x", {kind}}}};
  const std::vector<ColumnSource> all = SourcesWith(bounds);
  const RankedStats ranked(all);
  constexpr std::size_t kFirst = 3;
  const auto sources = std::span(all).subspan(kFirst);
  for (const std::string& sql : tests) {
    for (const char* prefix : {"", "NOT "}) {
      const Predicate predicate = ParsePredicate(prefix + sql, {}, schema);
      std::vector<Verdict> expected;
      for (const ColumnSource& source : sources)
        expected.push_back(PruneByStats(*predicate.test, source.stats));
      EXPECT_TRUE(ranked.Prune(*predicate.test, sources, kFirst) == expected) << prefix << sql;
    }
  }
}

TEST(RankedStatsTest, AgreesWithPruningEachSource) {
  const std::vector<std::string> numbers = {
      "x < 2",    "x >= 0", "x = 3", "x > 99", "x IN (0, 1, 4, 5, 7)", "x BETWEEN 1 AND 5",
      "x IS NULL"};
  ExpectSameVerdicts(TypeKind::kInt, {{}, Int128{-1}, Int128{0}, Int128{1}, Int128{3}, Int128{6}},
                     numbers);
  ExpectSameVerdicts(TypeKind::kDouble,
                     {{}, -1.0, -0.0, 0.0, 2.0, 3.0, 6.0, std::numeric_limits<double>::quiet_NaN()},
                     numbers);
  ExpectSameVerdicts(TypeKind::kString, {{}, "", "a", "b", "ba", "bz", "c", "cz"},
                     {"x = 'b'", "x > 'b'", "x LIKE 'b%'", "x LIKE 'b%z'", "x LIKE '%z'"});
}

TEST(RankedStatsTest, OneVerdictForAllNeedsEverySourcesBoundsAndNulls) {
  const Schema schema{.fields = {{0, "x", {TypeKind::kInt}}}};
  const auto verdict = [&](const std::string& sql, const ColumnStats& second) {
    const std::vector<ColumnSource> sources = {{.stats = {Int128{1}, Int128{3}, 0, 9}},
                                               {.stats = second}};
    return RankedStats(sources).PruneAll(*ParsePredicate(sql, {}, schema).test);
  };
  EXPECT_EQ(verdict("x < 7", {Int128{2}, Int128{6}, 0, 9}), Verdict::kAllPass);
  EXPECT_EQ(verdict("x > 6", {Int128{2}, Int128{6}, 1, 9}), Verdict::kNonePass);
  EXPECT_EQ(verdict("x < 6", {Int128{2}, Int128{6}, 0, 9}), Verdict::kCannotTell);
  EXPECT_EQ(verdict("x < 7", {Int128{2}, Int128{6}, 1, 9}), Verdict::kCannotTell);
  EXPECT_EQ(verdict("x < 7", {Int128{2}, Int128{6}, std::nullopt, 9}), Verdict::kCannotTell);
  EXPECT_EQ(verdict("x < 7", {Int128{2}, Value(), 0, 9}), Verdict::kCannotTell);
  EXPECT_EQ(verdict("x < 7", {Value(), Value(), 0, 9}), Verdict::kCannotTell);
}

}  // namespace
}  // namespace lakesift
