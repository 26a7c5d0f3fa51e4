#pragma once

#include "ingest/input.h"

namespace lakesift::ingest {

// Opens CSV, JSON or bare vectors as text, and reads it all once to learn its columns' types.
std::unique_ptr<Input> OpenText(const std::string& path, const ImportOptions& options,
                                Context& context);

}  // namespace lakesift::ingest
