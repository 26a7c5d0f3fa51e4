#pragma once

#include <functional>

namespace lakesift {

// Runs `body` once with each set of kernels that was compiled and that this machine can run.
void ForEachSimdTarget(const std::function<void()>& body);

}  // namespace lakesift
