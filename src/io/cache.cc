#include "io/cache.h"

#include <pthread.h>
#include <tsl/robin_map.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <deque>
#include <mutex>
#include <vector>

#include "io/machine.h"

namespace lakesift {
namespace {

std::uint64_t Mix(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

struct FullKey {
  CacheOwner owner;
  std::int64_t part = 0;
  std::int64_t subpart = 0;
  const void* type = nullptr;

  friend bool operator==(const FullKey&, const FullKey&) = default;
};

struct KeyHash {
  std::size_t operator()(const FullKey& key) const noexcept {
    return Mix(key.owner.low + static_cast<std::uint64_t>(key.part) * 0x9E3779B97F4A7C15 +
               static_cast<std::uint64_t>(key.subpart) * 0xD1B54A32D192ED03 +
               reinterpret_cast<std::uintptr_t>(key.type));
  }
};

// How many passes of the clock's hand an unused value survives. A small value saves as many
// requests as a large one, in less room, so it gets more and outlasts a long scan.
constexpr std::int64_t kSmallValueBytes = 16 << 10;
constexpr int kSmallValueLives = 16;
constexpr std::int64_t kMediumValueBytes = 64 << 10;
constexpr int kMediumValueLives = 4;

struct Entry {
  std::shared_ptr<const void> value;
  std::int64_t bytes = 0;
  int lives = 0;  // How many more times the clock's hand may pass it.

  void Renew() {
    lives = bytes <= kSmallValueBytes    ? kSmallValueLives
            : bytes <= kMediumValueBytes ? kMediumValueLives
                                         : 1;
  }
};

// A search looks up each list that it scans, and each lookup misses the CPU's cache. A flat map
// misses once, where std::unordered_map misses for the bucket and for each node.
struct alignas(64) Stripe {
  // The map is kept within these shares of its slots, so that its size follows kEntryOverhead.
  static constexpr float kMinLoad = 0.15F;
  static constexpr float kMaxLoad = 0.8F;

  Stripe() {
    entries.min_load_factor(kMinLoad);
    entries.max_load_factor(kMaxLoad);
  }

  std::mutex mutex;
  tsl::robin_map<FullKey, Entry, KeyHash> entries;
};

// A typical share of the map's slots, the clock's key and the value's control block.
constexpr std::int64_t kEntryOverhead = 192;
// Keys are spread over 64 locks, so that threads seldom contend for one.
constexpr int kStripeBits = 6;

using Values = std::vector<std::shared_ptr<const void>>;

}  // namespace

CacheOwner CacheOwner::With(std::uint64_t number) const {
  const std::uint64_t mixed = Mix(low + number + 0x9E3779B97F4A7C15);
  return {Mix(high ^ std::rotl(number, 32)) + mixed, mixed ^ Mix(high + 0xD1B54A32D192ED03)};
}

CacheOwner CacheOwner::With(std::string_view text) const {
  CacheOwner owner = With(text.size());
  for (std::size_t at = 0; at < text.size(); at += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, text.data() + at, std::min<std::size_t>(8, text.size() - at));
    owner = owner.With(word);
  }
  return owner;
}

CacheOwner CacheOwner::Unique() {
  static std::atomic<std::uint64_t> next{0};
  return CacheOwner{1, 1}.With(next.fetch_add(1, std::memory_order_relaxed));
}

// Evicts by the clock algorithm, so that a hit takes only its stripe's lock and moves nothing.
struct Cache::State {
  std::array<Stripe, 1 << kStripeBits> stripes;
  std::mutex clock_mutex;  // Taken before a stripe's.
  std::deque<FullKey> clock;
  std::atomic<std::int64_t> capacity{DefaultCacheBytes()};
  std::atomic<std::int64_t> used{0};

  Stripe& StripeOf(const FullKey& key) { return stripes[KeyHash()(key) >> (64 - kStripeBits)]; }

  // Needs `clock_mutex`. Returns the values, so that the caller frees them under no lock.
  Values EvictDownTo(std::int64_t bytes) {
    Values evicted;
    // The bound ends the loop even if other threads keep renewing values.
    for (std::size_t skips_left = kSmallValueLives * clock.size(); used > bytes && !clock.empty();
         clock.pop_front()) {
      const FullKey key = clock.front();
      Stripe& stripe = StripeOf(key);
      const std::scoped_lock lock(stripe.mutex);
      Entry& entry = stripe.entries.at(key);
      if (entry.lives-- > 0 && skips_left > 0) {
        --skips_left;
        clock.push_back(key);
      } else {
        used -= entry.bytes;
        evicted.push_back(std::move(entry.value));
        stripe.entries.erase(key);
      }
    }
    return evicted;
  }

  void Trim(std::int64_t bytes) {
    Values evicted;
    const std::scoped_lock lock(clock_mutex);
    evicted = EvictDownTo(bytes);
  }
};

Cache::Cache() : state_(new State()) {
  // A child has only the forking thread, so no other may hold a lock at that moment.
  static State* const kState = state_;
  const auto lock = [] {
    kState->clock_mutex.lock();
    for (Stripe& stripe : kState->stripes) stripe.mutex.lock();
  };
  const auto unlock = [] {
    for (Stripe& stripe : kState->stripes) stripe.mutex.unlock();
    kState->clock_mutex.unlock();
  };
  pthread_atfork(lock, unlock, unlock);
}

Cache& Cache::Global() {
  static Cache cache;
  return cache;
}

std::int64_t Cache::capacity() const { return state_->capacity; }
std::int64_t Cache::used_bytes() const { return state_->used; }
void Cache::Clear() { state_->Trim(0); }

void Cache::SetCapacity(std::int64_t bytes) {
  state_->capacity = bytes;
  state_->Trim(bytes);
}

std::shared_ptr<const void> Cache::FindErased(const void* type, const CacheKey& key) {
  const FullKey full{key.owner, key.part, key.subpart, type};
  Stripe& stripe = state_->StripeOf(full);
  const std::scoped_lock lock(stripe.mutex);
  auto found = stripe.entries.find(full);
  if (found == stripe.entries.end()) return nullptr;
  found.value().Renew();
  return found->second.value;
}

// It searches the whole clock, and so is for rare use.
void Cache::EraseErased(const void* type, const CacheKey& key) {
  const FullKey full{key.owner, key.part, key.subpart, type};
  std::shared_ptr<const void> erased;  // Freed under no lock.
  const std::scoped_lock clock_lock(state_->clock_mutex);
  Stripe& stripe = state_->StripeOf(full);
  const std::scoped_lock lock(stripe.mutex);
  auto found = stripe.entries.find(full);
  if (found == stripe.entries.end()) return;
  erased = std::move(found.value().value);
  state_->used -= found->second.bytes;
  stripe.entries.erase(found);
  std::erase(state_->clock, full);
}

std::shared_ptr<const void> Cache::InsertErased(const void* type, const CacheKey& key,
                                                std::shared_ptr<const void> value,
                                                std::size_t bytes) {
  const std::int64_t charge = static_cast<std::int64_t>(bytes) + kEntryOverhead;
  if (charge > capacity()) return value;
  const FullKey full{key.owner, key.part, key.subpart, type};
  Values evicted;
  const std::scoped_lock clock_lock(state_->clock_mutex);
  if (auto existing = FindErased(type, key)) return existing;
  evicted = state_->EvictDownTo(capacity() - charge);
  Stripe& stripe = state_->StripeOf(full);
  const std::scoped_lock lock(stripe.mutex);
  stripe.entries.emplace(full, Entry{value, charge});
  try {
    state_->clock.push_back(full);
  } catch (...) {
    stripe.entries.erase(full);
    throw;
  }
  state_->used += charge;
  return value;
}

}  // namespace lakesift
