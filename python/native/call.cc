#include "call.h"

#include <unistd.h>

#include "errors.h"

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

}  // namespace

WithoutGil::~WithoutGil() {
  TakeGilOrWaitForExit([this] { PyEval_RestoreThread(state_); });
}

WithGil::WithGil() {
  TakeGilOrWaitForExit([this] { state_ = PyGILState_Ensure(); });
}

bool Call::ShouldStop() {
  if (Py_IsInitialized() == 0) return true;
  const WithGil held;
  if (PyErr_CheckSignals() == 0) return false;
  SetCause(std::make_exception_ptr(nanobind::python_error()));
  return true;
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
