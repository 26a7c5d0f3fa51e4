// What the disk cache's files take, and which of them go. Callers hold the cache's lock.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace lakesift {

// A folder takes one block.
inline constexpr std::int64_t kDiskBlock = 4096;
// The cache's own folder and its ledger.
inline constexpr std::int64_t kFixedCharge = 2 * kDiskBlock;

// What a file takes on disk, with its name.
std::int64_t ChargeFor(std::int64_t size);

// Removes entries that were used long ago until at most `bytes` are in use, and returns how many
// are. A query waits for this, so of a large cache it looks only at samples, unless `used` is
// unknown.
std::int64_t EvictDownTo(const std::string& folder, std::optional<std::int64_t> used,
                         std::int64_t bytes);

// Returns the bytes that it freed.
std::int64_t RemoveGroups(const std::string& folder,
                          const std::function<bool(std::string_view)>& is_chosen);

}  // namespace lakesift
