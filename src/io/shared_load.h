// Waiting for a load that another thread has started, instead of repeating it.
#pragma once

#include <exception>
#include <future>
#include <memory>

#include "base/context.h"

namespace lakesift {

// The loading thread's side. Destroying it unfinished tells the waiters to load for themselves.
class SharedLoad {
 public:
  using Value = std::shared_ptr<const void>;
  using Result = std::shared_future<Value>;

  SharedLoad() = default;
  SharedLoad(SharedLoad&&) = default;

  const Result& result() const { return result_; }
  void Finish(Value value) { promise_.set_value(std::move(value)); }
  // The waiters get the same error, unless it is this call's own cancellation.
  void Fail(const std::exception_ptr& error) { promise_.set_exception(error); }

  // The value, or null if the load was abandoned. Throws the load's error, or kCancelled.
  static Value Await(const Result& result, Context& context);
  static bool HasEnded(const Result& result) {
    return result.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }

 private:
  std::promise<Value> promise_;
  Result result_ = promise_.get_future().share();
};

}  // namespace lakesift
