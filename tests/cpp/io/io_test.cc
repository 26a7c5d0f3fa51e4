#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <barrier>
#include <thread>

#include "base/byte_reader.h"
#include "base/errors.h"
#include "io/cache.h"
#include "io/file.h"
#include "io/local_path.h"
#include "io/thread_pool.h"
#include "support/test_support.h"

namespace lakesift {
namespace {

struct Sized {
  std::size_t size = 0;

  std::size_t bytes() const { return size; }
};

struct OtherSized : Sized {};

class IoTest : public testing::Test {
 protected:
  void TearDown() override {
    cache.SetCapacity(capacity_);
    cache.Clear();
    SetThreadCount(threads_);
  }

  Cache& cache = Cache::Global();
  const CacheOwner owner = CacheOwner::Unique();
  const TempDir dir;

 private:
  const std::int64_t capacity_ = cache.capacity();
  const int threads_ = ThreadCount();
};

TEST_F(IoTest, TheCacheStaysInItsBudgetAndKeepsWhatIsInUse) {
  constexpr std::size_t kLarge = 1 << 20;
  cache.SetCapacity(10 * kLarge);
  cache.Insert({owner, -1}, Sized{kLarge});
  for (int i = 0; i < 100; ++i) {
    ASSERT_NE(cache.Find<Sized>({owner, -1}), nullptr);
    cache.Insert({owner, i}, Sized{kLarge});
    ASSERT_LE(cache.used_bytes(), cache.capacity());
  }
  EXPECT_EQ(cache.Find<Sized>({owner, 0}), nullptr);
  EXPECT_EQ(cache.Find<OtherSized>({owner, -1}), nullptr);
  cache.SetCapacity(0);
  EXPECT_EQ(cache.used_bytes(), 0);
  EXPECT_EQ(cache.Insert({owner}, Sized{7})->size, 7);
  EXPECT_EQ(cache.Find<Sized>({owner}), nullptr);
}

TEST_F(IoTest, EveryStepRunsOnceWhenCallsNestAndOverlap) {
  SetThreadCount(4);
  std::vector<std::atomic<int>> runs(std::size_t{3} * 50 * 40);
  {
    std::vector<std::jthread> callers;
    callers.reserve(3);
    for (std::size_t caller = 0; caller < 3; ++caller) {
      callers.emplace_back([&, caller] {
        ParallelFor(50, [&](std::size_t outer) {
          ParallelForEach(40, 3,
                          [&](std::size_t inner) { ++runs[(caller * 50 + outer) * 40 + inner]; });
        });
      });
    }
  }
  EXPECT_TRUE(std::ranges::all_of(runs, [](const auto& count) { return count == 1; }));
}

TEST_F(IoTest, TheEarliestErrorCrossesThreads) {
  SetThreadCount(4);
  const auto fail_from_seven = [](std::size_t i) {
    if (i >= 7) throw Corrupt("step {}.", i);
  };
  EXPECT_THAT([&] { ParallelFor(1000, fail_from_seven); }, Fails(ErrorKind::kCorrupt, "step 7."));
}

// Returns only if that many threads work on one call at the same time.
void MeetOnAllThreads(int threads) {
  std::barrier meeting(threads);
  ParallelFor(threads, [&](std::size_t) { meeting.arrive_and_wait(); });
}

TEST_F(IoTest, AReplacedValueLeavesTheCacheAndItsBudget) {
  cache.Clear();
  cache.Insert({owner}, Sized{1 << 20});
  EXPECT_EQ(cache.Replace({owner}, Sized{7})->size, 7);
  EXPECT_EQ(cache.Find<Sized>({owner})->size, 7);
  EXPECT_LT(cache.used_bytes(), 1 << 10);
  cache.Clear();
  EXPECT_EQ(cache.used_bytes(), 0);
}

TEST_F(IoTest, AForkedChildHasThreadsAndACache) {
  SetThreadCount(3);
  MeetOnAllThreads(3);
  const std::jthread busy([&](const std::stop_token& stop) {
    for (int i = 0; !stop.stop_requested(); ++i) cache.Insert({owner, i % 1000}, Sized{1});
  });
  for (int trial = 0; trial < 10; ++trial) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      MeetOnAllThreads(3);
      cache.Clear();
      _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

TEST_F(IoTest, NearPiecesShareARequest) {
  std::string content(100'000, '.');
  content.replace(10, 2, "ab").replace(500, 2, "cd").replace(90'000, 2, "ef");
  Context context;
  std::array<std::uint8_t, 6> out{};
  const std::span all(out);
  const std::array<FileReader::Piece, 3> pieces = {
      {{10, all.subspan(0, 2)}, {500, all.subspan(2, 2)}, {90'000, all.subspan(4, 2)}}};
  dir.Write("file", content).Open(context).ReadPieces(pieces, "pieces");
  EXPECT_EQ(AsText(out), "abcdef");
  EXPECT_EQ(context.counters.read_requests.value(), 2);
}

TEST_F(IoTest, AFileThatIsNotAsListedIsNamed) {
  Context context;
  const File file = dir.Write("listed", "12345");
  EXPECT_THAT([&] { file.Open(context).Read(1, INT64_MAX, "a block"); },
              Fails(ErrorKind::kCorrupt, "listed is damaged: a block"));
  dir.Write("listed", "1234");
  EXPECT_THAT([&] { file.Open(context); },
              Fails(ErrorKind::kCorrupt, "listed is damaged: it has 4 bytes"));
  unlink(file.path().c_str());
  EXPECT_THAT([&] { file.Open(context); }, Fails(ErrorKind::kCorrupt, "listed is missing"));
  mkfifo(file.path().c_str(), 0600);
  EXPECT_THAT([&] { file.Open(context); }, Fails(ErrorKind::kIo, "not a regular file"));
}

TEST_F(IoTest, OnlyAUsersUriIsDecoded) {
  const std::string uri = "file:" + dir.path() + "/day=a%2Fb%20c";
  EXPECT_EQ(Locate(uri).path, dir.path() + "/day=a/b c");
  EXPECT_EQ(Locate(LiteralLocation(uri)).path, dir.path() + "/day=a%2Fb%20c");
  EXPECT_THAT(Locate(LiteralLocation("~/a")).path, testing::EndsWith("/~/a"));
}

TEST_F(IoTest, OnlyWholeFilesRemain) {
  const auto [files, folder] = Locate("file://" + dir.path() + "/a/b/");
  EXPECT_TRUE(files->CreateIfAbsent(folder + "/once", "first"));
  EXPECT_FALSE(files->CreateIfAbsent(folder + "/once", "second"));
  EXPECT_EQ(ReadWholeFile(folder + "/once"), "first");
  files->Create(folder + "/abandoned")->Write("half");
  EXPECT_THAT(files->List(folder), testing::ElementsAre("once"));
}

}  // namespace
}  // namespace lakesift
