// The one pool of threads. It starts on first use, and again in a forked child.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <initializer_list>

namespace lakesift {

// Starts a thread that takes none of the application's signals. Returns false if it cannot.
bool StartDetachedThread(std::function<void()> run);

// The most threads that work on one call, the caller included.
int ThreadCount();
void SetThreadCount(int threads);

// Runs body(0) to body(count - 1), starting them in order, on the caller and on idle workers.
// After an exception no more start, and the one with the lowest index is thrown once the running
// ones end. Calls may nest and come from many threads. Handing work over takes about a microsecond
// while the workers are busy, and some tens after a pause.
void ParallelFor(std::size_t count, const std::function<void(std::size_t)>& body);

// Runs tasks that wait for remote storage at the same time, even if there is only one thread. The
// first runs on the caller, which alone can notice a cancellation. Errors are as in ParallelFor.
void RunTogether(std::initializer_list<std::function<void()>> tasks);

// ParallelFor for small steps, which a thread takes `step` at a time.
template <typename Body>
void ParallelForEach(std::size_t count, std::size_t step, const Body& body) {
  const auto run_part = [&](std::size_t part) {
    for (std::size_t i = part * step; i < std::min(count, (part + 1) * step); ++i) body(i);
  };
  ParallelFor((count + step - 1) / step, std::cref(run_part));
}

}  // namespace lakesift
