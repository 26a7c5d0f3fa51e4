#include "io/s3_call.h"

#include <fmt/format.h>

#include <utility>

#include "io/http_retry.h"
#include "io/secrets.h"

namespace lakesift {
namespace {

using Aws::S3::S3Error;
using Status = Aws::Http::HttpResponseCode;

std::string HeaderOf(const S3Error& error, const char* name) {
  const auto& headers = error.GetResponseHeaders();
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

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
  if (status == Status::NOT_IMPLEMENTED || IsCertificateFailure(error.GetMessage())) {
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
  if (!IsTransient(error) || tries_ >= connection_.settings().attempts) return false;
  PauseBeforeRetry(tries_, HeaderOf(error, "retry-after"), Failure(error).what());
  return true;
}

bool S3Call::ReplaceRefusedKeys(const S3Error& error, KeySource::Clock::time_point sent_at) {
  const auto& source = connection_.settings().key_source.pointer;
  const Status status = error.GetResponseCode();
  // Amazon answers an expired token with 400.
  if (source == nullptr || (status != Status::FORBIDDEN && status != Status::BAD_REQUEST)) {
    return false;
  }
  return !std::exchange(has_replaced_keys_, true) && source->ReplaceRefused(sent_at);
}

std::string DescribeFailure(const S3Error& error, const S3Connection& connection) {
  const Status status = error.GetResponseCode();
  std::string cause = AsQuote(connection.WithoutSecrets(error.GetMessage()));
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
  return cause + CertificateAdvice(error.GetMessage(), settings.ca_bundle);
}

Error S3Call::Failure(std::string_view cause, ErrorKind kind) const {
  const S3Settings& settings = connection_.settings();
  std::string route = settings.endpoint.empty() ? "" : " at " + settings.endpoint;
  if (const auto& proxy = settings.proxy) {
    route += fmt::format(" through the proxy {}:{}", proxy->host, proxy->port);
  }
  return {kind, fmt::format("cannot {} {}{}{}: {}", action_, path_, route,
                            tries_ > 1 ? fmt::format(" in {} tries", tries_) : "",
                            connection_.WithoutSecrets(cause))};
}

Error S3Call::Failure(const S3Error& error) const {
  if (IsMissingBucket(error)) return Failure("there is no such bucket", ErrorKind::kNotFound);
  return Failure(DescribeFailure(error, connection_));
}

}  // namespace lakesift
