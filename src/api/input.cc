#include "lakesift/input.h"

#include <utility>

#include "api/rethrow.h"
#include "base/context.h"
#include "ingest/queries.h"

namespace lakesift {

Vectors VectorsFromFile(const std::string& path, std::string_view column,
                        const Control& control) try {
  Context context(control);
  QueryVectors read = ReadQueries(path, column, context);
  return {std::move(read.values), static_cast<std::int64_t>(read.dimension)};
} catch (...) {
  Rethrow();
}

std::vector<float> VectorFromText(std::string_view text) { return ParseVector(text); }

}  // namespace lakesift
