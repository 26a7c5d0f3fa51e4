// What requests to S3 and to a catalog do after a failure.
#pragma once

#include <string>
#include <string_view>

namespace lakesift {

// Logs `failure`, which is that of try number `tries`, and sleeps: longer after each, and at least
// as long as a Retry-After header asks, up to a minute.
void PauseBeforeRetry(int tries, std::string_view retry_after, std::string_view failure);

// These two take the message of the AWS SDK's HTTP client. No retry mends such a failure.
bool IsCertificateFailure(std::string_view message);
// What to append to the error; empty for other failures.
std::string CertificateAdvice(std::string_view message, std::string_view ca_bundle);

}  // namespace lakesift
