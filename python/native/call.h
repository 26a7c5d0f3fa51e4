// Runs the engine without the GIL, while Python's signal handlers can still stop it.
#pragma once

#include <nanobind/nanobind.h>

#include <exception>
#include <utility>

#include "lakesift/control.h"
#include "lakesift/error.h"

namespace lakesift::python {

// These two are like nanobind's guards, but a daemon thread that wants the GIL while the
// interpreter exits waits for the process to end, where with those it would abort the process.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_;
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

// One call into the engine, or one reader's calls.
class Call {
 public:
  // Stops the call once a signal handler raises, as the one for Ctrl-C does, and passes its
  // notices to Python. This object must outlive the result.
  Control control(Executor* executor = nullptr) {
    return {.should_stop = [this] { return ShouldStop(); },
            .on_notice = [this](const Notice& notice) { Notify(notice); },
            .executor = executor};
  }

  // Keeps a Python exception that made the engine fail, for Run to raise in the error's place.
  void SetCause(std::exception_ptr cause) { cause_ = std::move(cause); }

  // Needs the GIL, which `body` runs without.
  template <typename Body>
  auto Run(const Body& body) {
    try {
      const WithoutGil released;
      return body();
    } catch (const Error&) {
      if (cause_) std::rethrow_exception(std::exchange(cause_, nullptr));
      throw;
    }
  }

 private:
  bool ShouldStop();
  void Notify(const Notice& notice);

  std::exception_ptr cause_;
};

}  // namespace lakesift::python
