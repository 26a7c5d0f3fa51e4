// Binary files of bare vectors.
#pragma once

#include "ingest/input.h"

namespace lakesift::ingest {

std::unique_ptr<Input> OpenNpy(const std::string& path);
std::unique_ptr<Input> OpenFvecs(const std::string& path);

}  // namespace lakesift::ingest
