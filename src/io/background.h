// Work that no caller waits for.
#pragma once

#include <functional>

#include "base/context.h"

namespace lakesift {

// Starts `work` on a thread of its own, unless other such work is running or no thread can be had.
// Its exceptions are dropped. It is cancelled when the process exits, and does not go on in a
// forked child.
void TryInBackground(std::function<void(Context&)> work);

}  // namespace lakesift
