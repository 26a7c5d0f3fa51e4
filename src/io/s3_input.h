#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "io/file_system.h"
#include "io/s3_connection.h"

namespace lakesift {

// Reads ranges of an object that should have `size` bytes. `files` owns the connection.
std::unique_ptr<InputStream> OpenS3Input(std::shared_ptr<const FileSystem> files,
                                         const S3Connection& connection, std::string path,
                                         std::int64_t size);

}  // namespace lakesift
