// The `_SOURCE_META` of a primary-key table's index: the data files that it was built from.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace lakesift {

struct IndexedFile {
  std::string_view name;
  std::int64_t rows = 0;
};

// They point into `bytes`. Empty for bytes of another layout or of a later version.
std::vector<IndexedFile> DecodeSourceFiles(std::string_view bytes);

}  // namespace lakesift
