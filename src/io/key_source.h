#pragma once

#include <chrono>
#include <map>
#include <string>
#include <string_view>

namespace lakesift {

// An object store's keys that expire and are replaced, such as those that a catalog vends. The file
// system stays the same, and so does all that is cached from it. Safe to use from many threads.
class KeySource {
 public:
  using Clock = std::chrono::steady_clock;

  virtual ~KeySource() = default;

  // Equal for sources that can stand in for each other. It is no secret.
  virtual std::string_view id() const = 0;
  // Gets new keys if those at hand expire soon. Throws only if it is left with none that are valid.
  virtual void RenewIfDue() = 0;
  // After the store refused a request that was signed at that time. True if there are other keys.
  virtual bool ReplaceRefused(Clock::time_point signed_at) = 0;
  // Valid storage options that hold the keys at hand. It makes no request.
  virtual std::map<std::string, std::string> Options() const = 0;
  // Masks these keys, and recent ones.
  virtual std::string WithoutSecrets(std::string_view text) const = 0;
};

}  // namespace lakesift
