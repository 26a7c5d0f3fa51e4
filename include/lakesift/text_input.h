// Queries by keywords from outside a table.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lakesift/control.h"

namespace lakesift {

// The lines of a text file, each one query, for TextQueries::Batch. A blank line is an empty query,
// unless only blank lines follow it. The file may be compressed. `encoding` is as Data::encoding.
std::vector<std::string> TextsFromFile(const std::string& path, std::string_view encoding = {},
                                       const Control& control = {});

}  // namespace lakesift
