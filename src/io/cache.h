// The one cache: whatever is decoded from files that never change, under one byte budget.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

namespace lakesift {

// A 128-bit hash that identifies what a cached value was made from: a file, or something derived
// from files.
struct CacheOwner {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  // Hashes the argument into a new owner.
  CacheOwner With(std::string_view text) const;
  CacheOwner With(std::uint64_t number) const;
  CacheOwner With(const CacheOwner& other) const { return With(other.high).With(other.low); }
  // One that equals no other in this process.
  static CacheOwner Unique();

  friend bool operator==(const CacheOwner&, const CacheOwner&) = default;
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

// Safe from many threads and across fork. An evicted value lives on while someone holds it, so
// hold few at a time. The capacity may be 0: nothing may depend on a value staying.
class Cache {
 public:
  static Cache& Global();

  std::int64_t capacity() const;
  std::int64_t used_bytes() const;
  void SetCapacity(std::int64_t bytes);
  void Clear();

  template <Cacheable T>
  std::shared_ptr<const T> Find(const CacheKey& key) {
    return std::static_pointer_cast<const T>(FindErased(&kTypeTag<T>, key));
  }

  // Returns the value that is now cached under the key, which may be another thread's.
  template <Cacheable T>
  std::shared_ptr<const T> Insert(const CacheKey& key, T value) {
    const std::size_t bytes = value.bytes() + sizeof(T);
    return std::static_pointer_cast<const T>(
        InsertErased(&kTypeTag<T>, key, std::make_shared<const T>(std::move(value)), bytes));
  }

  // The same, but it takes the place of a value that is there.
  template <Cacheable T>
  std::shared_ptr<const T> Replace(const CacheKey& key, T value) {
    EraseErased(&kTypeTag<T>, key);
    return Insert<T>(key, std::move(value));
  }

  // `load` returns a T. It runs under no lock, so two threads may both run it.
  template <Cacheable T, typename Load>
  std::shared_ptr<const T> GetOrLoad(const CacheKey& key, const Load& load) {
    if (auto found = Find<T>(key)) return found;
    return Insert<T>(key, load());
  }

 private:
  template <typename T>
  static inline char kTypeTag =
      0;  // NOLINT(readability-identifier-naming): only its address counts.
  struct State;

  Cache();
  std::shared_ptr<const void> FindErased(const void* type, const CacheKey& key);
  void EraseErased(const void* type, const CacheKey& key);
  std::shared_ptr<const void> InsertErased(const void* type, const CacheKey& key,
                                           std::shared_ptr<const void> value, std::size_t bytes);

  State* state_;  // Never freed: workers may outlive static destructors.
};

}  // namespace lakesift
