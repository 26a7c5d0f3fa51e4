#pragma once

#include <memory>

#include "io/file_system.h"
#include "io/s3_settings.h"

namespace lakesift {

// Its paths start with a CanonicalS3Path. Equal settings share one file system, and so one client.
std::shared_ptr<FileSystem> S3FileSystem(const S3Settings& settings);

}  // namespace lakesift
