#include "io/s3_call.h"

#include <aws/core/utils/DateTime.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <random>
#include <thread>

#include "base/log.h"
#include "base/text.h"

namespace lakesift {
namespace {

using Aws::S3::S3Error;
using std::chrono::milliseconds;
using Status = Aws::Http::HttpResponseCode;

// Exponential backoff: a brief failure costs little, and the default five tries still span 4 to 8
// seconds.
constexpr milliseconds kFirstPause{100};
constexpr int kPauseGrowth = 4;
constexpr milliseconds kLongestPause{6400};
constexpr std::chrono::seconds kLongestRetryAfter{60};

std::string HeaderOf(const S3Error& error, const char* name) {
  const auto& headers = error.GetResponseHeaders();
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

// The header holds seconds or a date.
milliseconds RetryAfter(const S3Error& error) {
  const std::string text(Trim(HeaderOf(error, "retry-after")));
  if (text.empty()) return {};
  if (const auto seconds = ParseInt64(text)) {
    return std::chrono::seconds(std::clamp<std::int64_t>(*seconds, 0, kLongestRetryAfter.count()));
  }
  const Aws::Utils::DateTime date(text, Aws::Utils::DateFormat::RFC822);
  if (!date.WasParseSuccessful()) return {};
  return std::min<milliseconds>(date - Aws::Utils::DateTime::Now(), kLongestRetryAfter);
}

// The SDK passes on libcurl's code only in its message.
bool IsUntrustedCertificate(const S3Error& error) {
  return error.GetMessage().starts_with("curlCode: 60,");
}

bool IsBadCaBundle(const S3Error& error) { return error.GetMessage().starts_with("curlCode: 77,"); }

// The answer to a HEAD has no body, and so no more than its status.
std::string LikelyCause(Status status) {
  switch (status) {
    case Status::BAD_REQUEST:
      return "the server gives no reason; the session token may have expired, or the region may be "
             "wrong";
    case Status::FORBIDDEN:
      return "the server gives no reason; the keys may be wrong or expired, or lack s3:GetObject, "
             "or lack s3:ListBucket, without which a missing object is reported as forbidden";
    default:
      return "the server gives no reason";
  }
}

bool IsMissingBucket(const S3Error& error) { return error.GetExceptionName() == "NoSuchBucket"; }

// Whether the same request may succeed later.
bool IsTransient(const S3Error& error) {
  const Status status = error.GetResponseCode();
  if (status == Status::NOT_IMPLEMENTED || IsUntrustedCertificate(error) || IsBadCaBundle(error)) {
    return false;
  }
  return error.ShouldRetry() || status == Status::TOO_MANY_REQUESTS ||
         status >= Status::INTERNAL_SERVER_ERROR ||
         error.GetExceptionName() == "ConditionalRequestConflict";
}

}  // namespace

bool IsMissingObject(const S3Error& error) {
  return error.GetResponseCode() == Status::NOT_FOUND && !IsMissingBucket(error);
}

bool IsRefusal(const S3Error& error) {
  // A gateway may report a time-out, or a 5xx, for a request that it has passed on.
  const Status status = error.GetResponseCode();
  return status == Status::NOT_IMPLEMENTED ||
         (status >= Status::MULTIPLE_CHOICES && status < Status::INTERNAL_SERVER_ERROR &&
          status != Status::REQUEST_TIMEOUT);
}

bool S3Call::PauseForRetry(const S3Error& error) const {
  if (!IsTransient(error) || tries_ == connection_.settings().attempts) return false;
  milliseconds longest = kFirstPause;
  for (int i = 1; i < tries_; ++i) longest = std::min(longest * kPauseGrowth, kLongestPause);
  std::random_device random;
  const milliseconds jittered(
      std::uniform_int_distribution(longest.count() / 2, longest.count())(random));
  const milliseconds pause = std::max(jittered, RetryAfter(error));
  process_counters.retries += 1;
  LogWarning(fmt::format("{}; retrying in {} ms", Failure(error).what(), pause.count()));
  std::this_thread::sleep_for(pause);
  return true;
}

std::string DescribeFailure(const S3Error& error, const S3Connection& connection) {
  constexpr std::size_t kLongestQuote = 500;
  const Status status = error.GetResponseCode();
  // Cut after masking, so that no part of a secret is left.
  std::string cause = connection.WithoutSecrets(error.GetMessage()).substr(0, kLongestQuote);
  std::ranges::replace_if(cause, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  if (status >= Status::MULTIPLE_CHOICES) {
    if (cause.empty() || cause.starts_with("No response body")) cause = LikelyCause(status);
    const std::string& name = error.GetExceptionName();
    cause += fmt::format(" (HTTP {}{}{})", static_cast<int>(status), name.empty() ? "" : " ", name);
  }
  const S3Settings& settings = connection.settings();
  if (const std::string region = HeaderOf(error, "x-amz-bucket-region");
      !region.empty() && region != settings.region &&
      (status == Status::MOVED_PERMANENTLY || status == Status::TEMPORARY_REDIRECT ||
       status == Status::BAD_REQUEST)) {
    cause += fmt::format("; the bucket is in {}, so set s3.region to that", region);
  }
  if (status == Status::FORBIDDEN) {
    const std::string why = connection.WhyAnonymous();
    if (!why.empty()) cause += "; the request had no keys, since " + why;
  }
  if (IsUntrustedCertificate(error)) cause += "; AWS_CA_BUNDLE names the certificates to trust";
  if (IsBadCaBundle(error)) cause += fmt::format("; check the file {}", settings.ca_bundle);
  return cause;
}

Error S3Call::Failure(std::string_view cause, ErrorKind kind) const {
  const S3Settings& settings = connection_.settings();
  std::string route = settings.endpoint.empty() ? "" : " at " + settings.endpoint;
  if (const auto& proxy = settings.proxy) {
    route += fmt::format(" through the proxy {}:{}", proxy->host, proxy->port);
  }
  return {kind, fmt::format("cannot {} {}{}{}: {}", action_, path_, route,
                            tries_ > 1 ? fmt::format(" in {} tries", tries_) : "",
                            connection_.WithoutSecrets(std::string(cause)))};
}

Error S3Call::Failure(const S3Error& error) const {
  if (IsMissingBucket(error)) return Failure("there is no such bucket", ErrorKind::kNotFound);
  return Failure(DescribeFailure(error, connection_));
}

}  // namespace lakesift
