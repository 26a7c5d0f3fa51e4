#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <random>
#include <thread>
#include <vector>

#include "io/disk_cache.h"
#include "io/file.h"
#include "io/remote_wait.h"
#include "io/thread_pool.h"
#include "support/test_support.h"

namespace lakesift {
namespace {

std::uint8_t ByteAt(std::int64_t offset) {
  return static_cast<std::uint8_t>(offset ^ (offset >> 8) ^ (offset >> 16));
}

class Pattern final : public InputStream {
 public:
  static constexpr std::int64_t kSize = (20 << 20) + 12345;

  std::int64_t size() const override { return kSize; }
  void ReadAt(std::int64_t offset, std::span<std::uint8_t> out) const override {
    ASSERT_LE(offset + std::ssize(out), kSize);
    for (std::uint8_t& byte : out) byte = ByteAt(offset++);
  }
};

bool IsPattern(std::int64_t offset, std::span<const std::uint8_t> bytes) {
  return std::ranges::all_of(bytes, [&](std::uint8_t byte) { return byte == ByteAt(offset++); });
}

class RemoteTest : public testing::Test {
 protected:
  ~RemoteTest() override {
    Cache::Global().SetCapacity(capacity_);
    SetThreadCount(threads_);
  }

  std::int64_t requests() const { return context_.counters.read_requests.value(); }

  const std::int64_t capacity_ = Cache::Global().capacity();
  const int threads_ = ThreadCount();
  Context context_;
  const FileReader reader_{std::make_shared<Pattern>(), "remote", CacheOwner::Unique(), context_};
};

TEST_F(RemoteTest, WhatWasReadAheadTakesNoRequestWhateverTheCacheHolds) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): it must repeat.
  const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(random() % end); };
  for (const std::int64_t capacity : {0, 1 << 20, 64 << 20}) {
    Cache::Global().SetCapacity(capacity);
    for (int round = 0; round < 50; ++round) {
      const std::int64_t begin = Pattern::kSize - 1 - below(2 << 20);
      const std::int64_t size = 1 + below(500'000);
      const FileReader ahead = reader_.ReadAhead(begin, size);
      const std::int64_t before = requests();
      const std::int64_t inside = std::min(size, Pattern::kSize - begin);
      EXPECT_TRUE(IsPattern(begin, ahead.Read(begin, inside, "inside")));
      EXPECT_EQ(requests(), before);
      const std::int64_t longer = std::min(size + below(200'000), Pattern::kSize - begin);
      EXPECT_TRUE(IsPattern(begin, ahead.Read(begin, longer, "across the end")));
    }
  }
}

TEST_F(RemoteTest, PiecesWithLargeGapsShareRequests) {
  constexpr std::int64_t kStride = 500'000;
  std::vector<Buffer<std::uint8_t>> stored;
  std::vector<FileReader::Piece> pieces;
  for (std::int64_t offset = 7; offset < Pattern::kSize - 100; offset += kStride) {
    pieces.push_back({offset, stored.emplace_back(100)});
  }
  reader_.ReadPieces(pieces, "pieces");
  EXPECT_EQ(requests(), 3);
  for (const FileReader::Piece& piece : pieces) EXPECT_TRUE(IsPattern(piece.offset, piece.out));
}

TEST_F(RemoteTest, SkippedGapsAtMostDoubleTheBytes) {
  for (const std::int64_t stride : {150, 5000, 500'000}) {
    Cache::Global().Clear();
    const std::int64_t before = context_.counters.bytes_read.value();
    std::vector<Buffer<std::uint8_t>> stored;
    std::vector<FileReader::Piece> pieces;
    for (int i = 40; i > 0; --i) pieces.push_back({i * stride, stored.emplace_back(100)});
    reader_.ReadPieces(pieces, "pieces", Gaps::kSkip);
    EXPECT_LE(context_.counters.bytes_read.value() - before, 2 * 40 * 100 + kRequestCostBytes);
    for (const FileReader::Piece& piece : pieces) EXPECT_TRUE(IsPattern(piece.offset, piece.out));
  }
  EXPECT_LT(requests(), 1 + 40 + 40);
}

TEST_F(RemoteTest, OverlappingReadsOfManyThreadsAreRightWithAnyCaches) {
  const TempDir folder;
  const FileReader reader(std::make_shared<Pattern>(), "remote", CacheOwner::Unique(), context_,
                          /*disk_id=*/CacheOwner::Unique());
  DiskCache::Configure(folder.path(), 1 << 20);
  for (const std::int64_t capacity : {0, 300'000, 64 << 20}) {
    Cache::Global().SetCapacity(capacity);
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int seed = 0; seed < 4; ++seed) {
      threads.emplace_back([&, seed] {
        std::mt19937_64 random(seed);
        const auto below = [&](std::int64_t end) {
          return static_cast<std::int64_t>(random() % end);
        };
        for (int round = 0; round < 100; ++round) {
          std::vector<Buffer<std::uint8_t>> stored;
          std::vector<FileReader::Piece> pieces;
          // Around the edge between two of the disk cache's folders.
          for (auto left = below(6); left > 0; --left)
            pieces.push_back(
                {(7 << 20) + below(2 << 20), stored.emplace_back(below(1 << below(18)))});
          reader.ReadPieces(pieces, "pieces", round % 8 == 0 ? Gaps::kRead : Gaps::kSkip);
          for (const auto& piece : pieces) ASSERT_TRUE(IsPattern(piece.offset, piece.out));
        }
      });
    }
  }
  EXPECT_GT(process_counters.disk_cache_hits.value(), 0);
  DiskCache::Configure("", std::nullopt);
}

TEST_F(RemoteTest, AThreadThatWaitsForItsNestedStepsMakesRoomToo) {
  constexpr int kOuter = 10;
  constexpr int kInner = 3;
  SetThreadCount(2);
  {
    const RemoteWait first_request;
  }
  std::latch all_waiting(kOuter * (kInner - 1));
  std::atomic<int> finished = 0;
  ParallelFor(kOuter, [&](std::size_t) {
    std::latch others_started(kInner - 1);
    // The first task is this thread's own, so it ends up with nothing to do but wait.
    const auto wait_for_all = [&] {
      const RemoteWait wait;
      others_started.count_down();
      all_waiting.arrive_and_wait();
      ++finished;
    };
    RunTogether({[&] {
                   const RemoteWait wait;
                   others_started.wait();
                 },
                 wait_for_all, wait_for_all});
  });
  EXPECT_EQ(finished, kOuter * (kInner - 1));
}

TEST_F(RemoteTest, StepsThatWaitMakeRoomForOthers) {
  constexpr int kSteps = 20;
  for (const int threads : {1, 2, 1}) {
    SetThreadCount(threads);
    {
      const RemoteWait first_request;
    }
    std::latch all_waiting(kSteps);
    std::atomic<int> finished = 0;
    ParallelFor(kSteps, [&](std::size_t) {
      const RemoteWait wait;
      all_waiting.arrive_and_wait();
      ++finished;
    });
    EXPECT_EQ(finished, kSteps);
  }
}

}  // namespace
}  // namespace lakesift
