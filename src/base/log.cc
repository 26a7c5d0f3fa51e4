#include "base/log.h"

#include <atomic>

namespace lakesift {
namespace {

std::atomic<void (*)(const Notice&)> warning_handler{nullptr};

}  // namespace

void LogWarning(std::string_view text) noexcept {
  try {
    if (const auto handler = warning_handler.load()) handler({Notice::Level::kWarning, text});
  } catch (...) {  // NOLINT(bugprone-empty-catch): a lost warning must not fail a call.
  }
}

void SetWarningHandler(void (*handler)(const Notice&)) { warning_handler = handler; }

}  // namespace lakesift
