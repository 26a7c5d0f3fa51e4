// The one cache: whatever is decoded from files that never change, under one byte budget.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>

namespace lakesift {

class Context;

// A 128-bit hash that identifies what a cached value was made from: a file, or something derived
// from files.
struct CacheOwner {
  std::uint64_t high = 0;
  std::uint64_t low = 0;
  std::uint64_t lease = 0;  // From CacheLease::Bind, and no part of the hash.

  // Hashes the argument into a new owner, which keeps the lease of either.
  CacheOwner With(std::string_view text) const;
  CacheOwner With(std::uint64_t number) const;
  CacheOwner With(const CacheOwner& other) const;
  // One that equals no other in this process.
  static CacheOwner Unique();

  friend bool operator==(const CacheOwner& a, const CacheOwner& b) {
    return a.high == b.high && a.low == b.low;
  }
};

// Ties cached values to the life of what they describe, such as a snapshot. Destroying it removes
// the values of the owners that it has bound, and of all that were made from those.
class CacheLease {
 public:
  CacheLease();
  CacheLease(const CacheLease&) = delete;
  CacheLease& operator=(const CacheLease&) = delete;
  ~CacheLease();

  CacheOwner Bind(CacheOwner owner) const { return {owner.high, owner.low, id_}; }

 private:
  std::uint64_t id_;
};

// Values of different C++ types never collide, so `part` need only be unique within a type.
struct CacheKey {
  CacheOwner owner;
  std::int64_t part = 0;
  std::int64_t subpart = 0;
};

template <typename T>
concept Cacheable = requires(const T& value) {
  { value.bytes() } -> std::convertible_to<std::size_t>;
};

// A type that is costly to load for its size, such as an index's head, declares
// `static constexpr bool kProtected = true`. No scan evicts such values while they take at most
// half the cache, and they stay charged to it while other values refer to them.
template <typename T>
concept Protected = T::kProtected;

// Safe from many threads and across fork. An evicted value lives on while someone holds it, so
// hold few at a time. The capacity may be 0: nothing may depend on a value staying.
class Cache {
 public:
  static Cache& Global();

  std::int64_t capacity() const;
  std::int64_t used_bytes() const;
  void SetCapacity(std::int64_t bytes);
  void Clear();

  struct Lookups {
    std::int64_t hits = 0;
    std::int64_t misses = 0;
  };
  Lookups lookups() const;

  template <Cacheable T>
  std::shared_ptr<const T> Find(const CacheKey& key) {
    return std::static_pointer_cast<const T>(FindErased(&kTypeTag<T>, key));
  }

  // Returns the value that is now cached under the key, which may be another thread's.
  template <Cacheable T>
  std::shared_ptr<const T> Insert(const CacheKey& key, T value) {
    const std::size_t bytes = value.bytes() + sizeof(T);
    return std::static_pointer_cast<const T>(InsertErased(
        &kTypeTag<T>, key, std::make_shared<const T>(std::move(value)), bytes, Protected<T>));
  }

  // Returns whether there was such a value.
  template <Cacheable T>
  bool Erase(const CacheKey& key) {
    return EraseErased(&kTypeTag<T>, key);
  }

  // As Insert, but it takes the place of a value that is there.
  template <Cacheable T>
  std::shared_ptr<const T> Replace(const CacheKey& key, T value) {
    Erase<T>(key);
    return Insert<T>(key, std::move(value));
  }

  // Charges a value, if it is cached, for memory that it has taken since.
  template <Cacheable T>
  void Grow(const CacheKey& key, std::size_t bytes) {
    GrowErased(&kTypeTag<T>, key, bytes);
  }

  // For a `load` that is quick. It returns a T, and two threads may both run it.
  template <Cacheable T, typename Load>
  std::shared_ptr<const T> GetOrLoad(const CacheKey& key, const Load& load) {
    if (auto found = Find<T>(key)) return found;
    return Insert<T>(key, load());
  }

  // For one that reads, or computes for long. Threads that ask meanwhile wait for the first, and
  // share its value or its error.
  template <Cacheable T, typename Load>
  std::shared_ptr<const T> GetOrLoad(const CacheKey& key, Context& context, const Load& load) {
    if (auto found = Find<T>(key)) return found;
    return std::static_pointer_cast<const T>(
        LoadOnce(&kTypeTag<T>, key, context, [&] { return Insert<T>(key, load()); }));
  }

 private:
  friend CacheLease;
  using Value = std::shared_ptr<const void>;

  template <typename T>
  static inline char kTypeTag =
      0;  // NOLINT(readability-identifier-naming): only its address counts.
  struct State;

  Cache();
  Value FindErased(const void* type, const CacheKey& key);
  bool EraseErased(const void* type, const CacheKey& key);
  void GrowErased(const void* type, const CacheKey& key, std::size_t bytes);
  Value InsertErased(const void* type, const CacheKey& key, Value value, std::size_t bytes,
                     bool is_protected);
  Value LoadOnce(const void* type, const CacheKey& key, Context& context,
                 const std::function<Value()>& load);

  State* state_;  // Never freed: workers may outlive static destructors.
};

}  // namespace lakesift
