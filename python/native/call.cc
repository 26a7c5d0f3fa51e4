#include "call.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <string_view>
#include <thread>

#include "errors.h"
#include "log_queue.h"

namespace lakesift::python {
namespace {

// An exiting interpreter unwinds the stack of any other thread that asks for the GIL.
template <typename Take>
void TakeGilOrWaitForExit(const Take& take) noexcept {
  try {
    take();
  } catch (...) {
    while (true) pause();
  }
}

// A shorter call shows no bar, and does not take the GIL to ask.
constexpr std::chrono::milliseconds kLongCall{500};
constexpr std::chrono::milliseconds kReportInterval{100};
// Of a long call that does not count its work.
constexpr std::string_view kUnnamedStage = "working";

std::atomic<ProgressMode> progress_mode{ProgressMode::kLongCalls};

std::atomic<int> threads_without_gil = 0;

// A call sees that the interpreter has gone, and stops. One that is blocked gets only so long.
void WaitForCalls() {
  constexpr std::chrono::milliseconds kPatience{500};
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (threads_without_gil > 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

void WaitForCallsAtExit() {
  Py_AtExit(WaitForCalls);
  pthread_atfork(nullptr, nullptr, [] { threads_without_gil = 0; });
}

void SetProgressMode(ProgressMode mode) { progress_mode = mode; }

WithoutGil::WithoutGil() {
  ++threads_without_gil;
  state_ = PyEval_SaveThread();
}

WithoutGil::~WithoutGil() {
  --threads_without_gil;
  TakeGilOrWaitForExit([this] { PyEval_RestoreThread(state_); });
}

WithGil::WithGil() {
  TakeGilOrWaitForExit([this] { state_ = PyGILState_Ensure(); });
}

bool Call::ShouldStop() {
  if (Py_IsInitialized() == 0) return true;
  const WithGil held;
  try {
    if (PyErr_CheckSignals() != 0) nanobind::raise_python_error();
    LogQueuedWarnings();
    if ((stage_.empty() || stage_ == kUnnamedStage) &&
        Clock::now() >= std::max(start_ + kLongCall, next_report_))
      Report({kUnnamedStage, 0, 0});
    return false;
  } catch (const nanobind::python_error&) {
    SetCause(std::current_exception());
    return true;
  } catch (const Error&) {
    return true;  // From Report, which has kept the cause.
  }
}

void Call::Report(const Progress& progress) {
  const ProgressMode mode = progress_mode;
  const Clock::time_point now = Clock::now();
  const bool is_routine = progress.stage == stage_ && progress.done != progress.total;
  if (mode == ProgressMode::kNone ||
      (mode == ProgressMode::kLongCalls && now < start_ + kLongCall) ||
      (is_routine && now < next_report_) || Py_IsInitialized() == 0) {
    return;
  }
  stage_ = progress.stage;
  next_report_ = now + kReportInterval;
  const WithGil held;
  try {
    // A Ctrl-C that is waiting would else be raised halfway through making the bar.
    if (PyErr_CheckSignals() != 0) nanobind::raise_python_error();
    if (!reporter_.is_valid())
      reporter_ = nanobind::module_::import_("lakesift._progress").attr("Reporter")();
    reporter_.attr("update")(ToText(progress.stage), progress.done, progress.total);
  } catch (const nanobind::python_error&) {
    SetCause(std::current_exception());
    throw Error(ErrorKind::kCancelled, "cancelled");
  }
}

void Call::End() {
  if (reporter_.is_valid()) std::exchange(reporter_, {}).attr("close")();
  LogQueuedWarnings();
}

void Call::Notify(const Notice& notice) {
  if (Py_IsInitialized() == 0) return;
  const WithGil held;
  try {
    nanobind::module_::import_("lakesift._errors")
        .attr(notice.level == Notice::Level::kWarning ? "warn" : "inform")(ToText(notice.text));
  } catch (const nanobind::python_error&) {
    // The program has turned warnings into errors.
    SetCause(std::current_exception());
    throw Error(ErrorKind::kCancelled, "cancelled");
  }
}

}  // namespace lakesift::python
