#include "call.h"

#include <unistd.h>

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

}  // namespace lakesift::python
