// Measures a search's stages for explain.
#pragma once

#include <chrono>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/context.h"

namespace lakesift {

struct StageCost {
  std::string_view name;
  std::chrono::nanoseconds time{};
  std::int64_t bytes_read = 0;
  std::set<std::string> columns;  // Whose values it used.
};

// Does nothing, at no cost, unless it is started.
class StageClock {
 public:
  void Start(Context& context);
  // Adds the time, bytes and columns since the last call to the stage of this name.
  void End(std::string_view name) {
    if (context_ != nullptr) Record(name);
  }
  // Counts the time since the last call towards no stage.
  void Skip() { last_ = std::chrono::steady_clock::now(); }

  // In the order in which they first ended.
  const std::vector<StageCost>& stages() const { return stages_; }

 private:
  void Record(std::string_view name);

  Context* context_ = nullptr;
  std::chrono::steady_clock::time_point last_;
  std::int64_t bytes_read_ = 0;
  std::vector<StageCost> stages_;
};

}  // namespace lakesift
