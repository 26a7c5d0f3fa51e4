#include "io/cache.h"

#include <functional>
#include <latch>
#include <optional>
#include <thread>

#include "base/context.h"
#include "base/errors.h"
#include "support/test_support.h"

namespace lakesift {
namespace {

constexpr std::size_t kMegabyte = 1 << 20;

struct Block {
  std::size_t size = 0;

  std::size_t bytes() const { return size; }
};

struct Head : Block {
  static constexpr bool kProtected = true;
};

class CacheTest : public testing::Test {
 protected:
  void SetUp() override {
    cache.Clear();
    cache.SetCapacity(16 * kMegabyte);
  }
  void TearDown() override {
    cache.SetCapacity(capacity_);
    cache.Clear();
  }

  void Scan() {
    const CacheOwner scanned = CacheOwner::Unique();
    for (int i = 0; i < 1000; ++i) {
      cache.Insert({scanned, i}, Block{kMegabyte});
      ASSERT_LE(cache.used_bytes(), cache.capacity());
    }
  }

  Cache& cache = Cache::Global();
  const CacheOwner owner = CacheOwner::Unique();

 private:
  const std::int64_t capacity_ = cache.capacity();
};

TEST_F(CacheTest, NoScanEvictsAProtectedValue) {
  cache.Insert({owner}, Head{{7 * kMegabyte}});
  cache.Insert({owner}, Block{100});
  Scan();
  cache.Insert({owner, 1}, Block{15 * kMegabyte});
  EXPECT_NE(cache.Find<Head>({owner}), nullptr);
  EXPECT_EQ(cache.Find<Block>({owner}), nullptr);
}

TEST_F(CacheTest, IdleProtectedValuesKeepAtMostHalf) {
  for (int i = 0; i < 100; ++i) {
    cache.Insert({owner, i}, Head{{kMegabyte}});
    ASSERT_NE(cache.Find<Head>({owner, 0}), nullptr);
  }
  Scan();
  int kept = 0;
  for (int i = 0; i < 100; ++i) kept += cache.Find<Head>({owner, i}) != nullptr ? 1 : 0;
  EXPECT_EQ(kept, 7);
}

TEST_F(CacheTest, AValueOfMostOfTheCacheOutlastsIdleProtectedOnes) {
  for (int i = 0; i < 7; ++i) cache.Insert({owner, i}, Head{{kMegabyte}});
  int loads = 0;
  for (int i = 0; i < 100; ++i) {
    cache.GetOrLoad<Head>({owner, -1}, [&] { return ++loads, Head{{13 * kMegabyte}}; });
    cache.Insert({owner, 1, i}, Block{kMegabyte});
  }
  EXPECT_LE(loads, 3);
}

TEST_F(CacheTest, AProtectedValueStaysChargedWhileItIsHeld) {
  auto held = cache.Insert({owner}, Head{{10 * kMegabyte}});
  Scan();
  EXPECT_EQ(cache.Find<Head>({owner}), held);
  held = nullptr;
  Scan();
  EXPECT_EQ(cache.Find<Head>({owner}), nullptr);
}

TEST_F(CacheTest, GrowthIsCharged) {
  cache.Insert({owner}, Head{{1}});
  cache.Grow<Head>({owner}, kMegabyte);
  EXPECT_GT(cache.used_bytes(), kMegabyte);
  cache.Grow<Head>({owner}, 16 * kMegabyte);
  EXPECT_EQ(cache.used_bytes(), 0);
}

TEST_F(CacheTest, ValuesGoWithTheirLease) {
  std::optional<CacheLease> lease(std::in_place);
  const CacheOwner bound = lease->Bind(owner);
  cache.Insert({bound.With("derived")}, Block{kMegabyte});
  cache.Insert({CacheOwner::Unique().With(bound)}, Head{{kMegabyte}});
  cache.Insert({owner, 1}, Block{1});
  EXPECT_NE(cache.Find<Block>({owner.With("derived")}), nullptr);
  lease.reset();
  EXPECT_LT(cache.used_bytes(), kMegabyte);
  EXPECT_NE(cache.Find<Block>({owner, 1}), nullptr);
}

// Starts a load that ends as `finish` does, but only once another thread waits for it. That
// thread's own load would give a size of 2. Returns the size that it got.
std::size_t SizeForAWaiter(const CacheKey& key, const std::function<Block()>& finish) {
  std::latch started(1);
  std::latch waiting(1);
  const std::jthread first([&] {
    Context context;
    try {
      Cache::Global().GetOrLoad<Block>(key, context, [&] {
        started.count_down();
        waiting.wait();
        return finish();
      });
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the waiter's outcome is the point.
    }
  });
  started.wait();
  // Only a thread that waits asks whether to stop.
  const Control control{.should_stop = [&] {
    if (!waiting.try_wait()) waiting.count_down();
    return false;
  }};
  Context context(control);
  return Cache::Global().GetOrLoad<Block>(key, context, [] { return Block{2}; })->size;
}

TEST_F(CacheTest, AWaiterSharesTheValueOrTheErrorButNotACancellation) {
  cache.SetCapacity(0);
  EXPECT_EQ(SizeForAWaiter({owner}, [] { return Block{1}; }), 1);
  EXPECT_THAT([&] { SizeForAWaiter({owner}, []() -> Block { throw IoError("down"); }); },
              Fails(ErrorKind::kIo, "down"));
  EXPECT_EQ(SizeForAWaiter({owner}, []() -> Block { throw Error(ErrorKind::kCancelled, ""); }), 2);
}

TEST_F(CacheTest, ACallFromAHookDoesNotWaitForTheLoadThatItInterrupted) {
  std::size_t inner = 0;
  const Control control{.on_progress = [&](const Progress&) {
    Context nested;
    inner = cache.GetOrLoad<Block>({owner}, nested, [] { return Block{2}; })->size;
  }};
  Context context(control);
  cache.GetOrLoad<Block>({owner}, context, [&] {
    context.ReportProgress("loading", 0, 1);
    return Block{1};
  });
  EXPECT_EQ(inner, 2);
}

}  // namespace
}  // namespace lakesift
