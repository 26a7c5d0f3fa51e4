#include "scalar_index/scalar_shard.h"

#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <random>

#include "scalar_index/test_files.h"

namespace lakesift {
namespace {

using enum ScalarIndexKind;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Optional;

using Column = std::vector<std::optional<int>>;

// A few frequent values, many rare ones and NULLs.
Column RandomColumn(std::size_t size, std::mt19937& random) {
  Column column(size);
  for (std::optional<int>& value : column) {
    const auto kind = random() % 10;
    if (kind > 0)
      value = kind < 5 ? static_cast<int>(random() % 3) : static_cast<int>(random() % 700) - 300;
  }
  return column;
}

Rows Matching(const Column& column, const std::function<bool(std::optional<int>)>& passes) {
  Rows rows;
  for (std::uint32_t row = 0; row < column.size(); ++row) {
    if (passes(column[row])) rows.push_back(row);
  }
  return rows;
}

// The values from `low` up to `high`, and the NULLs if it starts at the bottom.
FileSpec SliceOf(const Column& column, FileSpec spec = {}, int low = INT32_MIN,
                 int high = INT32_MAX) {
  std::map<int, Rows> keys;
  for (std::uint32_t row = 0; row < column.size(); ++row) {
    const std::optional<int> value = column[row];
    if (!value && low == INT32_MIN) spec.nulls.push_back(row);
    if (value && *value >= low && *value < high) keys[*value].push_back(row);
  }
  for (const auto& [value, rows] : keys) spec.keys.emplace_back(IntKey(value), rows);
  return spec;
}

struct Variant {
  std::string name;
  ScalarIndexKind kind;
  FileSpec spec;
};

class EveryVariantTest : public testing::TestWithParam<Variant> {};

INSTANTIATE_TEST_SUITE_P(, EveryVariantTest,
                         testing::Values(Variant{"BTree1", kBTree, {}},
                                         Variant{"BTree2", kBTree, {.version = 2}},
                                         Variant{"BTreeZstd", kBTree, {.codec = 1}},
                                         Variant{"BTreeLz4", kBTree, {.version = 2, .codec = 2}},
                                         Variant{"BitmapByValue", kBitmap, {}},
                                         Variant{"BitmapByBytes", kBitmap, {.byte_order = true}},
                                         Variant{"BitmapZstd", kBitmap, {.codec = 1}}),
                         [](const auto& info) { return info.param.name; });

TEST_P(EveryVariantTest, AgreesWithTheColumn) {
  std::mt19937 random(1);
  const Column column = RandomColumn(3000, random);
  const auto& [name, kind, spec] = GetParam();
  // With rows that the index lacks, no answer may be found as a complement.
  for (const std::int64_t unindexed_rows : {0, 1'000'000}) {
    TestIndexes indexes({TypeKind::kInt}, std::ssize(column) + unindexed_rows);
    const ScalarShard shard({indexes.Add(kind, SliceOf(column, spec, INT32_MIN, 1)),
                             indexes.Add(kind, SliceOf(column, spec, 1))});
    for (int round = 0; round < 25; ++round) {
      const int a = round < 3 ? round : static_cast<int>(random() % 800) - 350;
      const int b = a + 1 + static_cast<int>(random() % 500);
      const std::pair<std::string, std::function<bool(std::optional<int>)>> cases[] = {
          {"x = {0}", [&](auto x) { return x == a; }},
          {"x <> {0}", [&](auto x) { return x && x != a; }},
          {"x < {0}", [&](auto x) { return x && x < a; }},
          {"x >= {0} OR x IS NULL", [&](auto x) { return !x || x >= a; }},
          {"x BETWEEN {0} AND {1}", [&](auto x) { return x && x >= a && x <= b; }},
          {"x NOT BETWEEN {0} AND {1}", [&](auto x) { return x && (x < a || x > b); }},
          {"x IN ({0}, {1}, 2)", [&](auto x) { return x == a || x == b || x == 2; }},
          {"x IS NULL", [&](auto x) { return !x; }},
          {"x IS NOT NULL", [&](auto x) { return x.has_value(); }},
      };
      for (const auto& [pattern, passes] : cases) {
        const std::string sql = fmt::format(fmt::runtime(pattern), a, b);
        ASSERT_EQ(indexes.Lookup(shard, sql), Matching(column, passes)) << sql;
      }
    }
    shard.Verify(indexes.context);
  }
}

TEST_P(EveryVariantTest, FindsBothZerosAndNan) {
  FileSpec spec = GetParam().spec;
  spec.keys = {{DoubleKey(-INFINITY), {0}}, {DoubleKey(-1), {1}},       {DoubleKey(-0.0), {2}},
               {DoubleKey(0.0), {3}},       {DoubleKey(INFINITY), {4}}, {DoubleKey(NAN), {5}}};
  TestIndexes indexes({TypeKind::kDouble}, 6);
  const ScalarShard shard({indexes.Add(GetParam().kind, spec)});
  EXPECT_THAT(indexes.Lookup(shard, "x = 0"), ElementsAre(2, 3));
  EXPECT_THAT(indexes.Lookup(shard, "x <= -0.0"), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(indexes.Lookup(shard, "x < 0"), ElementsAre(0, 1));
  EXPECT_THAT(indexes.Lookup(shard, "x > 0"), ElementsAre(4, 5));
  EXPECT_THAT(indexes.Lookup(shard, "x <> 0"), ElementsAre(0, 1, 4, 5));
}

TEST_P(EveryVariantTest, AnswersPatternsAndKeepsEmptyStringsApartFromNull) {
  FileSpec spec = GetParam().spec;
  spec.keys = {{"", {0}}, {"blue", {2}}, {"dark blue", {3, 5}}, {"red", {4}}, {"été", {6}}};
  spec.nulls = {1};
  TestIndexes indexes({TypeKind::kString}, 7);
  const ScalarShard shard({indexes.Add(GetParam().kind, spec)});
  EXPECT_THAT(indexes.Lookup(shard, "x = ''"), ElementsAre(0));
  EXPECT_THAT(indexes.Lookup(shard, "x > 'red'"), ElementsAre(6));
  EXPECT_THAT(indexes.Lookup(shard, "x LIKE '%blue%'"), ElementsAre(2, 3, 5));
  EXPECT_THAT(indexes.Lookup(shard, "x NOT LIKE '%blue'"), ElementsAre(0, 4, 6));
  EXPECT_THAT(indexes.Lookup(shard, "x LIKE '___'"), ElementsAre(4, 6));
}

TEST_P(EveryVariantTest, ReadsAFileOfOnlyNulls) {
  FileSpec spec = GetParam().spec;
  spec.nulls = {0, 2};
  TestIndexes indexes({TypeKind::kInt}, 3);
  const ScalarShard shard({indexes.Add(GetParam().kind, spec)});
  EXPECT_THAT(indexes.Lookup(shard, "x IS NULL"), ElementsAre(0, 2));
  EXPECT_THAT(indexes.Lookup(shard, "x <> 1"), IsEmpty());
}

TEST_P(EveryVariantTest, RequestsDoNotGrowWithKeysAndARepeatReadsNothing) {
  Column column(4000);
  for (int row = 0; row < 4000; ++row) column[row] = row;
  TestIndexes indexes({TypeKind::kInt}, 4001);
  const ScalarShard shard({indexes.Add(GetParam().kind, SliceOf(column, GetParam().spec))});
  const Counters& counters = indexes.context.counters;

  EXPECT_THAT(indexes.Lookup(shard, "x > 4000"), IsEmpty());
  EXPECT_EQ(counters.read_requests.value(), 0);
  EXPECT_EQ(counters.scalar_index_files.value(), 0);

  EXPECT_GT(shard.Estimate(indexes.Test("x >= 500")).load, 0);
  EXPECT_EQ(indexes.Lookup(shard, "x >= 500").size(), 3500);
  EXPECT_LE(counters.read_requests.value(), 4);
  const std::int64_t bytes = counters.bytes_read.value();
  EXPECT_EQ(indexes.Lookup(shard, "x >= 600").size(), 3400);
  EXPECT_EQ(counters.bytes_read.value(), bytes);
  EXPECT_EQ(counters.scalar_index_files.value(), 2);
  EXPECT_EQ(shard.Estimate(indexes.Test("x >= 500")).load, 0);
}

TEST_P(EveryVariantTest, WorksWithoutACache) {
  const std::int64_t capacity = Cache::Global().capacity();
  Cache::Global().SetCapacity(0);
  TestIndexes indexes({TypeKind::kInt}, 5);
  const ScalarShard shard(
      {indexes.Add(GetParam().kind, SliceOf({4, {}, 2, 9, 1}, GetParam().spec))});
  EXPECT_THAT(indexes.Lookup(shard, "x < 3 OR x IS NULL"), ElementsAre(1, 2, 4));
  Cache::Global().SetCapacity(capacity);
}

TEST_P(EveryVariantTest, DamageNeverGivesAWrongAnswer) {
  std::mt19937 random(2);
  const Column column = RandomColumn(14, random);
  const ScalarIndexKind kind = GetParam().kind;
  const FileSpec spec = SliceOf(column, GetParam().spec);
  const std::string good = kind == kBTree ? BTreeBytes(spec) : BitmapBytes(spec);
  const Rows expected = Matching(column, [](auto x) { return !x || x < 2; });
  TestIndexes indexes({TypeKind::kInt}, 100);
  const auto check = [&](const std::string& bytes) {
    const ScalarShard shard({indexes.Add(kind, bytes, MetaBytes(spec), std::ssize(column))});
    try {
      EXPECT_EQ(indexes.Lookup(shard, "x < 2 OR x IS NULL"), expected);
    } catch (const Error& error) {
      if (SetAsideReason(shard.files().front())) return;
      EXPECT_EQ(error.kind(), ErrorKind::kCorrupt);
      EXPECT_THAT(error.what(), HasSubstr(shard.files().front().file.path()));
    }
  };
  for (std::size_t i = 0; i < good.size(); ++i) {
    SCOPED_TRACE(i);
    for (const int flip : {0x03, 0x80}) {
      std::string bytes = good;
      bytes[i] = static_cast<char>(bytes[i] ^ flip);
      check(bytes);
    }
    if (i % 8 == 0) check(good.substr(0, i));
  }
}

TEST_P(EveryVariantTest, RefusesRowsOutsideTheRange) {
  FileSpec spec = GetParam().spec;
  spec.keys = {{IntKey(1), {0, 10}}, {IntKey(5), {1}}};
  TestIndexes indexes({TypeKind::kInt}, 10);
  const ScalarShard shard({indexes.Add(GetParam().kind, spec)});
  EXPECT_THAT([&] { indexes.Lookup(shard, "x = 1"); }, Fails(ErrorKind::kCorrupt, "0-test.index"));
}

TEST_P(EveryVariantTest, SetsAsideWhatItCannotRead) {
  const std::pair<FileSpec, std::string> cases[] = {
      {{.version = 3}, "version 3"}, {{.codec = 3}, "LZO"}, {{.codec = 9}, "codec 9"}};
  for (const auto& [spec, reason] : cases) {
    TestIndexes indexes({TypeKind::kInt}, 3);
    const ScalarShard shard({indexes.Add(GetParam().kind, SliceOf({1, 2, 9}, spec))});
    EXPECT_FALSE(shard.Lookup(indexes.Test("x = 1"), indexes.context));
    EXPECT_THAT(SetAsideReason(shard.files().front()), Optional(HasSubstr(reason)));
  }
}

TEST(ScalarShardTest, ABTreeReadsOnlyTheBlocksOfTheSmallerSide) {
  Column column(60'000);
  for (int row = 0; row < 60'000; ++row) column[row] = row;
  for (const std::string sql : {"x = 7", "x <> 7"}) {
    TestIndexes indexes({TypeKind::kInt}, std::ssize(column));
    const ScalarShard shard({indexes.Add(kBTree, SliceOf(column, {.keys_per_block = 500}))});
    EXPECT_EQ(indexes.Lookup(shard, sql).size(), sql == "x = 7" ? 1 : 59'999);
    EXPECT_LT(indexes.context.counters.bytes_read.value(), shard.file_bytes() / 10);
  }
}

TEST(ScalarShardTest, VerifyFindsMissingRows) {
  const FileSpec spec = SliceOf({1, 2});
  TestIndexes indexes({TypeKind::kInt}, 3);
  const ScalarShard shard({indexes.Add(kBTree, BTreeBytes(spec), MetaBytes(spec), 3)});
  EXPECT_THAT([&] { shard.Verify(indexes.context); }, Fails(ErrorKind::kCorrupt, "has 2 rows"));
}

TEST(ScalarShardTest, MultivalueAnswersOnlyContains) {
  TestIndexes indexes({.kind = TypeKind::kArray, .children = {{1, "element", {TypeKind::kInt}}}},
                      4);
  const ScalarShard shard(
      {indexes.Add(kMultivalue, {.keys = {{IntKey(1), {0, 2}}, {IntKey(7), {2, 3}}}})});
  EXPECT_THAT(indexes.Lookup(shard, "array_contains(x, 7)"), ElementsAre(2, 3));
  EXPECT_THAT(indexes.Lookup(shard, "array_contains(x, 2)"), IsEmpty());
  EXPECT_TRUE(shard.CanAnswer(indexes.Test("array_contains(x, 7)")));
  EXPECT_FALSE(shard.CanAnswer(indexes.Test("NOT array_contains(x, 7)")));
  // A NULL element asks for any element at all, and the index lacks those that are NULL.
  EXPECT_FALSE(shard.CanAnswer({indexes.Test("x IS NULL").field, ContainsTest()}));
  EXPECT_FALSE(shard.CanAnswer(indexes.Test("x IS NULL")));
}

TEST(ScalarIndexFileTest, SetsAsideFromMetadataAlone) {
  EXPECT_THAT([] { TestIndexes({TypeKind::kInt}, 1).Add(kBitmap, "old", "", 1); },
              Fails(ErrorKind::kUnsupported, "obsolete"));
  EXPECT_THAT([] { TestIndexes({TypeKind::kBinary}, 1).Add(kBTree, {}); },
              Fails(ErrorKind::kUnsupported, "does not index"));
  EXPECT_THAT(
      [] { TestIndexes({.kind = TypeKind::kTimestamp, .precision = 9}, 1).Add(kBTree, {}); },
      Fails(ErrorKind::kUnsupported, "nanoseconds"));
}

}  // namespace
}  // namespace lakesift
