// Where the keys for S3 come from.
#pragma once

#include <aws/core/auth/AWSCredentialsProvider.h>

#include <memory>

#include "io/s3_settings.h"

namespace lakesift {

// The settings' own keys, or else the SDK's usual chain. Needs the SDK started, and calls must not
// overlap.
std::shared_ptr<Aws::Auth::AWSCredentialsProvider> CredentialsOf(const S3Settings& settings);

}  // namespace lakesift
