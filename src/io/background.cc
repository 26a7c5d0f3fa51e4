#include "io/background.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <thread>
#include <utility>

#include "io/thread_pool.h"

namespace lakesift {
namespace {

std::atomic<bool> running{false};
std::atomic<bool> exiting{false};

// The work may be using libraries that the exit is about to tear down. It stops within
// milliseconds, unless it is waiting for a server, which the exit does not do for long.
void StopAtExit() {
  constexpr std::chrono::seconds kLongestWait{2};
  exiting = true;
  const auto deadline = std::chrono::steady_clock::now() + kLongestWait;
  while (running && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void Run(std::function<void(Context&)> work) {
  pthread_setname_np(pthread_self(), "lakesift-derive");
  try {
    const Control control{.should_stop = [] { return exiting.load(); }};
    Context context(control);
    std::exchange(work, nullptr)(context);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): nobody is there to tell.
  }
  running = false;
}

}  // namespace

void TryInBackground(std::function<void(Context&)> work) {
  static const int kForkHandler = pthread_atfork(nullptr, nullptr, [] { running = false; });
  if (kForkHandler != 0 || exiting || running.exchange(true)) return;
  // Handlers run in reverse, so this is registered each time: after those of any library in use.
  if (std::atexit(StopAtExit) != 0 ||
      !StartDetachedThread([work = std::move(work)]() mutable { Run(std::move(work)); })) {
    running = false;
  }
}

}  // namespace lakesift
