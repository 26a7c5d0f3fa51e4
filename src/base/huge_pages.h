#pragma once

#include <cstddef>
#include <memory>

namespace lakesift {

// Memory for floats that stay cached and are read at scattered places, where each ordinary page
// would cost a TLB miss. It is aligned and padded as a Buffer is. Freed memory returns to the
// system and is not reused, so this does not suit what comes and goes.
std::shared_ptr<float[]> AllocateOnHugePages(std::size_t count);

}  // namespace lakesift
