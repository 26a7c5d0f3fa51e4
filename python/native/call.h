// Runs the engine without the GIL, while Python's signal handlers can still stop it.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <cstdint>
#include <exception>
#include <string>
#include <utility>

#include "lakesift/control.h"
#include "lakesift/error.h"

namespace lakesift::python {

// These two are like nanobind's guards, but a daemon thread that wants the GIL while the
// interpreter exits waits for the process to end, where with those it would abort the process.
class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_ = nullptr;
};

class WithGil {
 public:
  WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = PyGILState_UNLOCKED;
};

// Has daemon threads leave the engine before exit destroys Arrow's static objects under them.
void WaitForCallsAtExit();

// Which calls tell lakesift._progress how far they are.
enum class ProgressMode : std::uint8_t { kNone, kLongCalls, kAllCalls };
void SetProgressMode(ProgressMode mode);

// One call into the engine, or one reader's calls.
class Call {
 public:
  // Stops the call once a signal handler raises, as the one for Ctrl-C does, and passes its
  // notices and progress to Python. This object must outlive the result.
  Control control(Executor* executor = nullptr) {
    return {.should_stop = [this] { return ShouldStop(); },
            .on_progress = [this](const Progress& progress) { Report(progress); },
            .on_notice = [this](const Notice& notice) { Notify(notice); },
            .executor = executor};
  }

  // Keeps a Python exception that made the engine fail, for Run to raise in the error's place.
  void SetCause(std::exception_ptr cause) { cause_ = std::move(cause); }

  // Needs the GIL, which `body` runs without.
  template <typename Body>
  auto Run(const Body& body) {
    const Ending ending{*this};
    try {
      const WithoutGil released;
      return body();
    } catch (const Error&) {
      const std::exception_ptr cause = std::exchange(cause_, nullptr);
      End();
      if (cause) std::rethrow_exception(cause);
      throw;
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Ending {
    ~Ending() noexcept(false) {
      if (std::uncaught_exceptions() == exceptions) call.End();
      call.reporter_ = {};
    }

    Call& call;
    int exceptions = std::uncaught_exceptions();
  };

  bool ShouldStop();
  void Notify(const Notice& notice);
  void Report(const Progress& progress);
  // Clears the progress bar, and logs what is queued. Raises what a signal handler raises
  // meanwhile.
  void End();

  std::exception_ptr cause_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_report_;
  std::string stage_;
  nanobind::object reporter_;  // Set only while Run is running.
};

}  // namespace lakesift::python
