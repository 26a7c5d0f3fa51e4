#include "io/cache.h"

#include <pthread.h>
#include <tsl/robin_map.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "io/machine.h"
#include "io/shared_load.h"

namespace lakesift {
namespace {

std::uint64_t Mix(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

struct FullKey {
  FullKey(const void* type, const CacheKey& key)
      : high(key.owner.high),
        low(key.owner.low),
        part(key.part),
        subpart(key.subpart),
        type(type) {}

  std::uint64_t high;
  std::uint64_t low;
  std::int64_t part;
  std::int64_t subpart;
  const void* type;

  friend bool operator==(const FullKey&, const FullKey&) = default;
};

struct KeyHash {
  std::size_t operator()(const FullKey& key) const noexcept {
    return Mix(key.low + static_cast<std::uint64_t>(key.part) * 0x9E3779B97F4A7C15 +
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

struct Place;
// The hand is at the front.
using Clock = std::list<Place>;
using Leases = std::multimap<std::uint64_t, Clock::iterator>;

// A value's place on one of the two clocks.
struct Place {
  FullKey key;
  bool has_protected_type = false;
  bool is_on_protected_clock = false;
  std::optional<Leases::iterator> lease;
};

struct Entry {
  std::shared_ptr<const void> value;
  std::int64_t bytes = 0;
  Clock::iterator place;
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
  Cache::Lookups lookups;
};

// A typical share of the map's slots, the place on a clock and the value's control block.
constexpr std::int64_t kEntryOverhead = 288;
// Keys are spread over 64 locks, so that threads seldom contend for one.
constexpr int kStripeBits = 6;

using Values = std::vector<std::shared_ptr<const void>>;

}  // namespace

CacheOwner CacheOwner::With(std::uint64_t number) const {
  const std::uint64_t mixed = Mix(low + number + 0x9E3779B97F4A7C15);
  return {Mix(high ^ std::rotl(number, 32)) + mixed, mixed ^ Mix(high + 0xD1B54A32D192ED03), lease};
}

CacheOwner CacheOwner::With(const CacheOwner& other) const {
  CacheOwner owner = With(other.high).With(other.low);
  if (owner.lease == 0) owner.lease = other.lease;
  return owner;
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
// Protected values have a clock of their own, from which they pass to the main one.
struct Cache::State {
  using Loads = std::unordered_map<FullKey, SharedLoad::Result, KeyHash>;

  std::array<Stripe, 1 << kStripeBits> stripes;
  std::mutex clock_mutex;  // Taken before a stripe's. The methods below all need it.
  Clock main_clock;
  Clock protected_clock;
  std::int64_t protected_bytes = 0;
  Leases leases;
  std::atomic<std::int64_t> capacity{DefaultCacheBytes()};
  std::atomic<std::int64_t> used{0};
  std::mutex loads_mutex;    // Taken before a stripe's.
  Loads* loads = new Loads;  // Those that are under way.

  Stripe& StripeOf(const FullKey& key) { return stripes[KeyHash()(key) >> (64 - kStripeBits)]; }

  template <typename Visit>
  auto WithEntry(Clock::iterator place, const Visit& visit) {
    Stripe& stripe = StripeOf(place->key);
    const std::scoped_lock lock(stripe.mutex);
    return visit(stripe.entries.at(place->key));
  }

  std::optional<Clock::iterator> PlaceOf(const FullKey& key) {
    Stripe& stripe = StripeOf(key);
    const std::scoped_lock lock(stripe.mutex);
    const auto found = stripe.entries.find(key);
    return found == stripe.entries.end() ? std::nullopt : std::optional(found->second.place);
  }

  // The caller frees `removed` under no lock.
  void Remove(Clock::iterator place, Values& removed) {
    Stripe& stripe = StripeOf(place->key);
    const std::scoped_lock lock(stripe.mutex);
    Entry& entry = stripe.entries.at(place->key);
    removed.push_back(entry.value);
    used -= entry.bytes;
    if (place->is_on_protected_clock) protected_bytes -= entry.bytes;
    if (place->lease) leases.erase(*place->lease);
    stripe.entries.erase(place->key);
    (place->is_on_protected_clock ? protected_clock : main_clock).erase(place);
  }

  // Passes one protected value: one that was used since the last pass stays, if `spares_used`.
  void TurnProtectedClock(bool spares_used) {
    const auto place = protected_clock.begin();
    WithEntry(place, [&](Entry& entry) {
      place->is_on_protected_clock = std::exchange(entry.lives, 0) > 0 && spares_used;
      if (!place->is_on_protected_clock) protected_bytes -= entry.bytes;
    });
    Clock& next = place->is_on_protected_clock ? protected_clock : main_clock;
    next.splice(next.end(), protected_clock, place);
  }

  void LimitProtected(std::int64_t bytes) {
    for (std::size_t skips_left = protected_clock.size(); protected_bytes > bytes;) {
      TurnProtectedClock(/*spares_used=*/skips_left > 0);
      skips_left -= skips_left > 0 ? 1 : 0;
    }
  }

  void EvictDownTo(std::int64_t bytes, Values& evicted) {
    LimitProtected(std::min(capacity / 2, bytes));
    bool has_swept = false;
    // The bound ends the loop even if other threads keep renewing values.
    for (std::size_t skips_left = kSmallValueLives * main_clock.size();
         used > bytes && !main_clock.empty();) {
      const auto place = main_clock.begin();
      const auto [size, stays] = WithEntry(place, [&](Entry& entry) {
        const bool is_held = place->has_protected_type && entry.value.use_count() > 1;
        const bool has_lives = entry.lives > 0;
        entry.lives -= has_lives ? 1 : 0;
        return std::pair(entry.bytes, (has_lives || is_held) && skips_left > 0);
      });
      if (!stays) {
        Remove(place, evicted);
        continue;
      }
      --skips_left;
      // A value this large cannot stay beside a full protected clock, so idle ones there go first.
      if (size > capacity / 2 && !std::exchange(has_swept, true)) {
        for (std::size_t left = protected_clock.size(); left > 0; --left) TurnProtectedClock(true);
      }
      main_clock.splice(main_clock.end(), main_clock, place);
    }
  }

  void Trim(std::int64_t bytes) {
    Values evicted;
    const std::scoped_lock lock(clock_mutex);
    EvictDownTo(bytes, evicted);
  }
};

CacheLease::CacheLease() {
  static std::atomic<std::uint64_t> last{0};
  Cache::Global();  // It may throw, which the destructor may not.
  id_ = ++last;
}

CacheLease::~CacheLease() {
  Cache::State& state = *Cache::Global().state_;
  Values removed;
  const std::scoped_lock lock(state.clock_mutex);
  try {
    for (auto found = state.leases.find(id_); found != state.leases.end();
         found = state.leases.find(id_)) {
      state.Remove(found->second, removed);
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): eviction takes the rest.
  }
}

Cache::Cache() : state_(new State()) {
  // A child has only the forking thread, so no other may hold a lock at that moment, and none will
  // finish a load.
  static State* const kState = state_;
  const auto lock = [] {
    kState->loads_mutex.lock();
    kState->clock_mutex.lock();
    for (Stripe& stripe : kState->stripes) stripe.mutex.lock();
  };
  static constexpr auto kUnlock = [] {
    for (Stripe& stripe : kState->stripes) stripe.mutex.unlock();
    kState->clock_mutex.unlock();
    kState->loads_mutex.unlock();
  };
  pthread_atfork(lock, kUnlock, [] {
    kState->loads = new State::Loads;
    kUnlock();
  });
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

Cache::Lookups Cache::lookups() const {
  Lookups total;
  for (Stripe& stripe : state_->stripes) {
    const std::scoped_lock lock(stripe.mutex);
    total.hits += stripe.lookups.hits;
    total.misses += stripe.lookups.misses;
  }
  return total;
}

Cache::Value Cache::FindErased(const void* type, const CacheKey& key) {
  const FullKey full(type, key);
  Stripe& stripe = state_->StripeOf(full);
  const std::scoped_lock lock(stripe.mutex);
  auto found = stripe.entries.find(full);
  if (found == stripe.entries.end()) return nullptr;
  ++stripe.lookups.hits;
  found.value().Renew();
  return found->second.value;
}

bool Cache::EraseErased(const void* type, const CacheKey& key) {
  Values erased;
  const std::scoped_lock lock(state_->clock_mutex);
  if (const auto place = state_->PlaceOf({type, key})) state_->Remove(*place, erased);
  return !erased.empty();
}

void Cache::GrowErased(const void* type, const CacheKey& key, std::size_t bytes) {
  const auto more = static_cast<std::int64_t>(bytes);
  Values evicted;
  const std::scoped_lock lock(state_->clock_mutex);
  const std::optional<Clock::iterator> place = state_->PlaceOf({type, key});
  if (!place) return;
  state_->WithEntry(*place, [&](Entry& entry) { entry.bytes += more; });
  if ((*place)->is_on_protected_clock) state_->protected_bytes += more;
  state_->used += more;
  state_->EvictDownTo(capacity(), evicted);
}

Cache::Value Cache::InsertErased(const void* type, const CacheKey& key, Value value,
                                 std::size_t bytes, bool is_protected) {
  const FullKey full(type, key);
  Stripe& stripe = state_->StripeOf(full);
  {
    // Many lookups only ask whether one form or another is there, so it is loads that count.
    const std::scoped_lock lock(stripe.mutex);
    ++stripe.lookups.misses;
  }
  const std::int64_t charge = static_cast<std::int64_t>(bytes) + kEntryOverhead;
  if (charge > capacity()) return value;
  Values evicted;
  const std::scoped_lock clock_lock(state_->clock_mutex);
  if (const auto existing = state_->PlaceOf(full))
    return state_->WithEntry(*existing, [](const Entry& entry) { return entry.value; });
  if (!is_protected && charge > capacity() - std::min(state_->protected_bytes, capacity() / 2))
    return value;
  state_->EvictDownTo(capacity() - charge, evicted);

  // All that can fail comes before the first change.
  Clock added{{full, is_protected, is_protected && charge <= capacity() / 2}};
  const auto place = added.begin();
  Leases lease;
  if (key.owner.lease != 0) lease.emplace(key.owner.lease, place);
  {
    const std::scoped_lock lock(stripe.mutex);
    stripe.entries.emplace(full, Entry{value, charge, place, is_protected ? 1 : 0});
  }
  if (!lease.empty()) place->lease = state_->leases.insert(lease.extract(lease.begin()));
  Clock& clock = place->is_on_protected_clock ? state_->protected_clock : state_->main_clock;
  clock.splice(clock.end(), added);
  if (place->is_on_protected_clock) state_->protected_bytes += charge;
  state_->used += charge;
  return value;
}

Cache::Value Cache::LoadOnce(const void* type, const CacheKey& key, Context& context,
                             const std::function<Value()>& load) {
  if (context.is_nested()) return load();  // The call that it interrupted may be the one loading.
  const FullKey full(type, key);
  SharedLoad own;
  for (;;) {
    std::unique_lock lock(state_->loads_mutex);
    if (Value loaded_meanwhile = FindErased(type, key)) return loaded_meanwhile;
    const auto [running, is_own] = state_->loads->try_emplace(full, own.result());
    if (is_own) break;
    const SharedLoad::Result result = running->second;
    lock.unlock();
    if (Value shared = SharedLoad::Await(result, context)) return shared;
  }
  const auto leave = [&] {
    const std::scoped_lock lock(state_->loads_mutex);
    state_->loads->erase(full);
  };
  try {
    Value value = load();
    leave();
    own.Finish(value);
    return value;
  } catch (...) {
    leave();
    own.Fail(std::current_exception());
    throw;
  }
}

}  // namespace lakesift
