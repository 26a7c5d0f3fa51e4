#include "lakesift/input.h"

#include <utility>

#include "api/rethrow.h"
#include "base/context.h"
#include "ingest/queries.h"
#include "lakesift/text_input.h"

namespace lakesift {

Vectors VectorsFromFile(const std::string& path, std::string_view column, const Control& control) {
  return VectorsFromFile(path, column, control, /*encoding=*/{});
}

Vectors VectorsFromFile(const std::string& path, std::string_view column, const Control& control,
                        std::string_view encoding) {
  return QueriesFromFile({path, std::string(column), std::string(encoding)}, control).vectors;
}

FileQueries QueriesFromFile(const QueryFile& file, const Control& control) try {
  Context context(control);
  QueryVectors read = ReadQueries(file.path, file.column, context, file.encoding, file.parameters);
  return {{std::move(read.values), static_cast<std::int64_t>(read.dimension)},
          std::move(read.params)};
} catch (...) {
  Rethrow();
}

std::vector<std::string> TextsFromFile(const std::string& path, std::string_view encoding,
                                       const Control& control) try {
  Context context(control);
  return ReadTextQueries(path, encoding, context);
} catch (...) {
  Rethrow();
}

std::vector<float> VectorFromText(std::string_view text) { return ParseVector(text); }

}  // namespace lakesift
