#include "companion/companion_index.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "companion/derivation.h"
#include "companion/shard_vectors.h"
#include "io/thread_pool.h"
#include "ivf/ivf_fixture.h"
#include "support/simd_targets.h"
#include "vector/top_k.h"

namespace lakesift {
namespace {

using testing::ElementsAre;

class CompanionTest : public IvfTest {
 protected:
  void TearDown() override {
    Cache::Global().SetCapacity(capacity_);
    SetThreadCount(threads_);
  }

  std::string EncodeCompanion(std::span<const ShardEntry> shards) {
    SegmentHead head{.metric = params_.metric, .dimension = params_.dimension};
    for (const ShardEntry& shard : shards) head.sources.push_back(SourceFor(shard));
    const auto source = [&](const BatchVisitor& visit) {
      ReadShardVectors(shards, params_.metric, params_.dimension, visit, context_);
    };
    const Location file = Locate(fmt::format("{}/written-{}", folder_.path(), ++written_));
    const auto out = file.file_system->Create(file.path);
    BuildSegment(std::move(head), source, context_).WriteTo(*out, context_);
    out->Close();
    return ReadWholeFile(file.path);
  }

  void UseCompanion(const std::string& bytes) {
    shards_.companions = {folder_.Write("companion", bytes)};
    shards_.instance = CacheOwner::Unique();
  }

  struct Answer {
    std::vector<std::int64_t> rows;
    std::int64_t scored = 0;
    std::string strategy;
  };

  Answer Search(const float* vector, const RowSet& allowed, Reuse reuse = Reuse::kNone) {
    Context counted;
    const auto index = IndexOpener(std::make_shared<const ShardList>(shards_), params_, counted)
                           .Open(allowed, reuse, counted);
    EXPECT_EQ(index->summary().allowed_rows, (allowed & shards_.served).size());
    const auto scan = index->PlanScan(params_, 1, counted);
    TopK exact;
    TopK estimates;
    exact.Reset(scan->CapacityFor(params_.k));
    const IndexQuery query{vector, &exact, &estimates};
    scan->Run({&query, 1}, {}, counted);
    std::vector<std::int64_t> rows = RowsOf(exact.TakeSorted());
    rows.resize(std::min(rows.size(), params_.k));
    for (const std::int64_t row : rows) EXPECT_TRUE(allowed.Contains({row}));
    return {rows, counted.counters.index_rows_scored.value(), scan->Describe().name};
  }

  RowSet All() const { return RowSet(RowRange{{0}, {shards_.rows}}); }

 private:
  int written_ = 0;
  std::int64_t capacity_ = Cache::Global().capacity();
  int threads_ = ThreadCount();
};

TEST_F(CompanionTest, ItMeetsItsRecallAndPrunesUnderEachKindOfMask) {
  const std::vector<float> queries = AddClusteredShard();
  UseCompanion(EncodeCompanion(shards_.entries));
  for (const RowSet& allowed : {All(), RowsWhere([](std::int64_t row) { return row % 2 == 0; }),
                                RowsWhere([](std::int64_t row) { return row % 50 != 0; }),
                                RowsWhere([](std::int64_t row) { return row % 4 == 0; }),
                                RowsWhere([](std::int64_t row) { return row < 9000; })}) {
    SCOPED_TRACE(allowed.size());
    std::vector<std::pair<const float*, std::vector<std::int64_t>>> truths;
    for (std::size_t at = 0; at < queries.size(); at += 4 * params_.dimension)
      truths.emplace_back(&queries[at], TrueNeighbours(&queries[at], allowed));
    ForEachSimdTarget([&] {
      std::int64_t found = 0;
      std::int64_t scored = 0;
      for (const auto& [query, truth] : truths) {
        const Answer answer = Search(query, allowed);
        ASSERT_EQ(answer.strategy, "calibrated");
        for (const std::int64_t row : truth) found += std::ranges::count(answer.rows, row);
        scored += answer.scored;
      }
      EXPECT_GE(found, params_.recall * static_cast<double>(params_.k * truths.size()));
      EXPECT_LT(scored, allowed.size() * std::ssize(truths) / 4);
    });
  }
}

TEST_F(CompanionTest, NeitherThreadsNorTheCacheChangeTheFileOrAnAnswer) {
  const std::vector<float> queries = AddClusteredShard();
  SetThreadCount(1);
  const std::string bytes = EncodeCompanion(shards_.entries);
  UseCompanion(bytes);
  const Answer first = Search(queries.data(), All());
  SetThreadCount(4);
  EXPECT_TRUE(EncodeCompanion(shards_.entries) == bytes);
  for (const std::int64_t capacity : {1 << 20, 0}) {
    Cache::Global().SetCapacity(capacity);
    const Answer again = Search(queries.data(), All());
    EXPECT_EQ(again.rows, first.rows);
    EXPECT_EQ(again.scored, first.scored);
  }
}

TEST_F(CompanionTest, RowsOfAShardThatIsGoneOrStaleAreNotFound) {
  for (const float offset : {0.0F, 1.0F, 2.0F}) AddLineShard(100, 100, offset);
  UseCompanion(EncodeCompanion(shards_.entries));
  const RowSet all = All();
  std::vector<ShardEntry> entries = std::exchange(shards_.entries, {});
  shards_.served = {};
  entries[2].served -= RowSet(RowRange{{20'000}, {20'003}});
  entries[2].serves_whole_range = false;
  shards_.Add(entries[0]);
  shards_.Add(entries[2]);
  params_.k = 2;
  const std::array<float, 2> query = {1.2F, -1};
  const Answer answer = Search(query.data(), all);
  EXPECT_EQ(answer.strategy, "calibrated");
  EXPECT_THAT(answer.rows, ElementsAre(20'003, 20'004));
}

TEST_F(CompanionTest, AShardWithoutACompanionIsSearchedBesideThoseWithOne) {
  AddLineShard(100, 100);
  UseCompanion(EncodeCompanion(shards_.entries));
  AddLineShard(2, 3, /*offset=*/0.01F);
  const std::array<float, 2> query = {0.004F, 0};
  EXPECT_EQ(Search(query.data(), All()).rows, TrueNeighbours(query.data(), All()));
}

TEST_F(CompanionTest, VectorsTooLargeForTheCodesAreStillMeasured) {
  AddLineShard(100, 100);
  AddShard({0, 0}, {3e12F, 0, -3e12F, 0, 0, 3e12F});
  UseCompanion(EncodeCompanion(shards_.entries));
  params_.k = 1;
  const std::array<float, 2> vast = {-2e12F, 0};
  EXPECT_THAT(Search(vast.data(), All()).rows, ElementsAre(10'001));
  params_.k = 10;
  const std::array<float, 2> usual = {500, 0.503F};
  EXPECT_EQ(Search(usual.data(), All()).rows, TrueNeighbours(usual.data(), All()));
}

TEST_F(CompanionTest, AnyChangedByteGivesTheSameAnswerOrAnErrorThatNamesTheFile) {
  AddLineShard(4, 30);
  Cache::Global().SetCapacity(0);  // Else so few rows would be scored without the codes.
  const std::string sound = EncodeCompanion(shards_.entries);
  const RowSet allowed = RowsWhere([](std::int64_t row) { return row % 3 != 0; });
  const std::array<float, 2> query = {14, 0.31F};
  std::size_t errors = 0;
  for (std::size_t at = 0; at < sound.size(); at += at < 600 ? 1 : 37) {
    std::string damaged = sound;
    damaged[at] ^= 0x40;
    UseCompanion(damaged);
    try {
      EXPECT_EQ(Search(query.data(), allowed).rows, TrueNeighbours(query.data(), allowed)) << at;
    } catch (const Error& error) {
      ++errors;
      EXPECT_EQ(error.kind(), ErrorKind::kCorrupt);
      EXPECT_THAT(error.what(), testing::HasSubstr(shards_.companions[0].path()));
    }
  }
  EXPECT_GE(errors, 600);
  UseCompanion(sound.substr(0, sound.size() - 64));
  EXPECT_THAT([&] { Search(query.data(), allowed); }, Fails(ErrorKind::kCorrupt, "companion"));
}

TEST_F(CompanionTest, ACompanionOfALaterVersionIsSetAside) {
  const std::vector<float> queries = AddClusteredShard();
  std::string bytes = EncodeCompanion(shards_.entries);
  bytes[8] = 2;
  const std::uint32_t crc = Crc32(AsBytes(bytes).first(36));
  bytes.replace(36, 4, reinterpret_cast<const char*>(&crc), 4);
  UseCompanion(bytes);
  EXPECT_EQ(Search(queries.data(), All()).strategy, "doubling");
}

TEST_F(CompanionTest, SearchesHaveCodesDerivedOnceAndAgainAfterAnEviction) {
  const std::vector<float> queries = AddClusteredShard();
  for (int round = 0; round < 2; ++round) {
    Cache::Global().Clear();
    const std::uint64_t before = DerivationCount();
    EXPECT_EQ(Search(queries.data(), All()).strategy, "doubling");
    for (int tries = 0; tries < 6000 && DerivationCount() == before; ++tries) {
      Search(queries.data(), All());
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    for (int i = 0; i < 50; ++i) EXPECT_EQ(Search(queries.data(), All()).strategy, "calibrated");
    EXPECT_EQ(DerivationCount(), before + 1);
  }
}

TEST(SegmentGroupsTest, AGroupEndsAtAnOverlapAWideSpanOrItsSize) {
  const auto groups = [](std::initializer_list<RowRange> ranges, std::size_t dimension = 8) {
    return GroupIntoSegments({ranges.begin(), ranges.size()}, dimension);
  };
  EXPECT_THAT(groups({{{0}, {10}}, {{10}, {20}}, {{50}, {60}}}), ElementsAre(3));
  EXPECT_THAT(groups({{{0}, {10}}, {{5}, {20}}, {{20}, {30}}}), ElementsAre(1, 2));
  EXPECT_THAT(groups({{{0}, {10}}, {{1 << 27}, {(1 << 27) + 1}}}), ElementsAre(1, 1));
  EXPECT_THAT(groups({{{0}, {400'000}}, {{400'000}, {800'000}}}, 1536), ElementsAre(1, 1));
}

}  // namespace
}  // namespace lakesift
