#include "base/row_set.h"

#include <random>
#include <set>

#include "base/byte_writer.h"
#include "support/test_support.h"

namespace lakesift {
namespace {

using Model = std::set<std::int64_t>;

// Ranges, scattered ids and dense bits around `origin`, so that every kind of container occurs.
std::pair<RowSet, Model> RandomSet(std::mt19937_64& random, std::int64_t origin) {
  RowSet rows;
  Model model;
  for (int step = 0; step < 4; ++step) {
    const RowId begin{origin + static_cast<std::int64_t>(random() % 140'000)};
    const RowRange range{begin, begin + static_cast<std::int64_t>(random() % 12'000)};
    const std::uint64_t one_in = std::array<std::uint64_t, 3>{1, 2, 300}[random() % 3];
    std::vector<RowId> ids;
    std::vector<std::uint64_t> words(WordsFor(range.size()), ~std::uint64_t{0});
    for (std::int64_t i = 0; i < range.size(); ++i) {
      if (random() % one_in == 0) {
        ids.push_back(begin + i);
        model.insert(begin.value + i);
      } else {
        words[i / 64] &= ~(std::uint64_t{1} << (i % 64));
      }
    }
    if (random() % 2 == 0) {
      rows.AddBits(range, words);
    } else if (one_in == 1) {
      rows.Add(range);
    } else {
      std::ranges::shuffle(ids, random);
      rows.Add(ids);
    }
  }
  return {rows, model};
}

Model ModelOf(const RowSet& rows) {
  Model model;
  for (const RowRange range : rows.Ranges()) {
    for (std::int64_t id = range.begin.value; id < range.end.value; ++id)
      model.insert(model.end(), id);
  }
  return model;
}

class RowSetTest : public testing::TestWithParam<std::int64_t> {};
INSTANTIATE_TEST_SUITE_P(Origins, RowSetTest,
                         testing::Values(0, 12'345, (std::int64_t{3} << 32) - 70'001));

TEST_P(RowSetTest, AnswersAsAnOrderedSetDoes) {
  std::mt19937_64 random(GetParam());
  for (int trial = 0; trial < 8; ++trial) {
    const auto [rows, model] = RandomSet(random, GetParam());
    ASSERT_EQ(ModelOf(rows), model);
    EXPECT_EQ(rows.size(), std::ssize(model));
    EXPECT_EQ(rows.Bounds(), (RowRange{{*model.begin()}, {*model.rbegin() + 1}}));

    const RowId begin{GetParam() + static_cast<std::int64_t>(random() % 100'000)};
    const RowRange range{begin, begin + static_cast<std::int64_t>(random() % 90'000)};
    std::vector<RowId> ids;
    std::vector<std::uint64_t> expected(WordsFor(range.size()));
    for (const std::int64_t id : model) {
      if (!range.Contains({id})) continue;
      ids.push_back({id});
      expected[(id - begin.value) / 64] |= std::uint64_t{1} << ((id - begin.value) % 64);
    }
    std::vector<std::uint64_t> words(expected.size(), 0x55);
    rows.CopyBits(range, words);
    EXPECT_EQ(words, expected);
    EXPECT_EQ(rows.Ids(range), ids);
    EXPECT_EQ(rows.CountIn(range), std::ssize(ids));
    EXPECT_EQ(rows.Intersects(range), !ids.empty());
    EXPECT_EQ(rows.Contains(begin), model.contains(begin.value));
  }
}

TEST_P(RowSetTest, CombinesAsSetsDo) {
  std::mt19937_64 random(GetParam());
  const auto [a, model_a] = RandomSet(random, GetParam());
  const auto [b, model_b] = RandomSet(random, GetParam());
  Model both;
  Model either;
  Model only_a;
  std::ranges::set_intersection(model_a, model_b, std::inserter(both, both.end()));
  std::ranges::set_union(model_a, model_b, std::inserter(either, either.end()));
  std::ranges::set_difference(model_a, model_b, std::inserter(only_a, only_a.end()));
  EXPECT_EQ(ModelOf(a & b), both);
  EXPECT_EQ(ModelOf(RowSet(a) &= b), both);
  EXPECT_EQ(ModelOf(a | b), either);
  const RowId middle{GetParam() + 70'000};
  RowSet moved = a.Within({{0}, middle});
  moved |= RowSet(b);
  moved |= a.Within({middle, a.Bounds().end});
  EXPECT_EQ(ModelOf(moved), either);
  EXPECT_EQ(ModelOf(a - b), only_a);
  EXPECT_TRUE((a - (a | b)).empty());
}

TEST_P(RowSetTest, IsStoredAsOffsetsFromAnOrigin) {
  std::mt19937_64 random(GetParam());
  const auto [rows, model] = RandomSet(random, GetParam());
  const RowRange range{{GetParam()}, rows.Bounds().end};
  std::string bytes;
  rows.AppendRoaring32(bytes, range.begin);
  rows.AppendRoaring64(bytes, range.begin);
  ByteReader in(AsBytes(bytes), "sets");
  EXPECT_EQ(ModelOf(RowSet::ReadRoaring32(in, range)), model);
  EXPECT_EQ(ModelOf(RowSet::ReadRoaring64(in, range)), model);
  EXPECT_TRUE(in.done());
}

// CRoaring must count each container's bits and choose its form, or reading it back would fail.
TEST(RowSetBitsTest, DenseBitsOfAnyCountMakeValidContainers) {
  constexpr std::int64_t kContainer = 1 << 16;
  const std::vector<std::int64_t> counts = {0, 1, 4096, 0, 4097, kContainer - 1, kContainer, 0};
  const RowRange range{{0}, {kContainer * std::ssize(counts)}};
  std::vector<std::uint64_t> words(WordsFor(range.size()));
  Model model;
  for (std::int64_t first = 0; const std::int64_t count : counts) {
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t id = first + i * 7 % kContainer;
      words[id / 64] |= std::uint64_t{1} << (id % 64);
      model.insert(id);
    }
    first += kContainer;
  }
  RowSet rows;
  rows.AddBits(range, words);
  EXPECT_EQ(rows.size(), std::ssize(model));
  std::string bytes;
  rows.AppendRoaring32(bytes, range.begin);
  ByteReader in(AsBytes(bytes), "set");
  const RowSet with_runs = RowSet::ReadRoaring32(in, range);
  EXPECT_EQ(ModelOf(with_runs), model);

  // Windows both much narrower than the set and not, which start and end inside containers.
  for (const std::size_t size : {3, 1500, 5000}) {
    for (std::size_t first = 0; first + size <= words.size(); first += 511) {
      const RowId begin{64 * static_cast<std::int64_t>(first)};
      for (const RowSet* set : {&std::as_const(rows), &with_runs}) {
        std::vector<std::uint64_t> copied(size, 0x55);
        set->CopyBits({begin, begin + 64 * std::ssize(copied)}, copied);
        EXPECT_TRUE(std::ranges::equal(copied, std::span(words).subspan(first, size))) << first;
      }
    }
  }
}

// The portable format: no runs, one container, its key and size less one, its offset, its values.
std::string PortableArray(std::uint16_t first, std::uint16_t second) {
  std::string bytes;
  for (const std::uint32_t word : {12346, 1, 1 << 16, 16}) AppendLe(bytes, word);
  AppendLe(bytes, first);
  AppendLe(bytes, second);
  return bytes;
}

TEST(RowSetReadTest, RefusesWhatIsMalformedOrOutOfRange) {
  const auto read = [](const std::string& bytes, std::int64_t rows) {
    ByteReader in(AsBytes(bytes), "some-file");
    return ModelOf(RowSet::ReadRoaring32(in, {{100}, {100 + rows}}));
  };
  EXPECT_EQ(read(PortableArray(2, 7), 8), (Model{102, 107}));
  EXPECT_THAT([&] { read(PortableArray(2, 7), 7); }, Fails(ErrorKind::kCorrupt, "row 7 of only 7"));
  EXPECT_THAT([&] { read(PortableArray(7, 2), 8); }, Fails(ErrorKind::kCorrupt, "some-file"));
  for (std::size_t size = 0; size < 20; ++size) {
    EXPECT_THAT([&] { read(PortableArray(2, 7).substr(0, size), 8); },
                Fails(ErrorKind::kCorrupt, "some-file"));
  }
}

}  // namespace
}  // namespace lakesift
