#pragma once

#include <memory>

#include "io/file_system.h"

namespace lakesift {

std::shared_ptr<FileSystem> LocalFileSystem();

}  // namespace lakesift
