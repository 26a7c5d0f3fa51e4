// Where the keys for S3 come from.
#pragma once

#include <aws/core/auth/AWSCredentialsProvider.h>

#include <memory>
#include <string>

#include "io/s3_settings.h"

namespace lakesift {

// The settings' own keys, or else those of the AWS tools' usual sources. Needs the SDK started, and
// calls must not overlap.
std::shared_ptr<Aws::Auth::AWSCredentialsProvider> CredentialsOf(const S3Settings& settings);

// Empty if the provider, one of CredentialsOf, has keys. Without any, requests are anonymous.
std::string WhyNoKeys(Aws::Auth::AWSCredentialsProvider& provider, const S3Settings& settings);

}  // namespace lakesift
