// The one pool of threads. It starts on first use, and again in a forked child.
#pragma once

#include <cstddef>
#include <functional>

namespace lakesift {

// The most threads that work on one call, the caller included.
int ThreadCount();
void SetThreadCount(int threads);

// Runs body(0) to body(count - 1), starting them in order, on the caller and on idle workers.
// After an exception no more start, and the one with the lowest index is thrown once the running
// ones end. Calls may nest and come from many threads. Handing work over takes about a microsecond
// while the workers are busy, and some tens after a pause.
void ParallelFor(std::size_t count, const std::function<void(std::size_t)>& body);

}  // namespace lakesift
