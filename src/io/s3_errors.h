// What a failed S3 request means: whether and when to retry it, and what to tell the user.
#pragma once

#include <aws/s3/S3Errors.h>

#include <chrono>
#include <string>

#include "io/s3_connection.h"

namespace lakesift {

bool IsMissingBucket(const Aws::S3::S3Error& error);
bool IsMissingObject(const Aws::S3::S3Error& error);
// Whether the same request may succeed later.
bool IsTransient(const Aws::S3::S3Error& error);
// Whether the server answered that it did not carry the request out.
bool IsRefusal(const Aws::S3::S3Error& error);

// How long to wait after a request has failed `failures` times, the last with `error`.
std::chrono::milliseconds PauseAfter(const Aws::S3::S3Error& error, int failures);

// The cause, and any advice, without secrets.
std::string DescribeFailure(const Aws::S3::S3Error& error, const S3Connection& connection);

}  // namespace lakesift
