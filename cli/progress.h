#pragma once

#include <chrono>
#include <string>

#include "lakesift/control.h"

namespace lakesift::cli {

// A progress bar on standard error, if that is a terminal. It leaves nothing behind.
class ProgressDisplay {
 public:
  ProgressDisplay();
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay();

  void Show(const Progress& progress);
  // On a line of its own, which stays, whether or not standard error is a terminal.
  void Show(const Notice& notice);

 private:
  void Clear();

  bool enabled_;
  std::string stage_;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace lakesift::cli
