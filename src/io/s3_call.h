// One S3 request: whether and when to retry it, and what to tell the user if it fails.
#pragma once

#include <aws/s3/S3Errors.h>

#include <memory>
#include <string>
#include <string_view>

#include "base/context.h"
#include "io/remote_wait.h"
#include "io/s3_connection.h"
#include "lakesift/error.h"

namespace lakesift {

bool IsMissingObject(const Aws::S3::S3Error& error);

// Whether the server answered that it did not carry the request out.
bool IsRefusal(const Aws::S3::S3Error& error);

// The cause, and any advice, without secrets.
std::string DescribeFailure(const Aws::S3::S3Error& error, const S3Connection& connection);

// The arguments must outlive it. `action` is a verb, for errors. `bytes` is the size of the body,
// where that is known.
class S3Call {
 public:
  S3Call(const S3Connection& connection, const char* action, const std::string& path,
         std::int64_t bytes = 0)
      : connection_(connection),
        client_(connection.Client()),
        action_(action),
        path_(path),
        bytes_(bytes) {}

  template <typename Request>
  Request NewRequest() const {
    const S3Object object(path_);
    Request request;
    request.SetBucket(object.bucket);
    request.SetKey(object.key);
    return request;
  }

  // `attempt` takes the client and returns an outcome. It is repeated after a transient failure,
  // as often as the settings allow. Gives the last outcome.
  template <typename Attempt>
  auto Send(const Attempt& attempt) {
    const RemoteWait wait(bytes_);
    for (tries_ = 1;; ++tries_) {
      process_counters.requests += 1;
      connection_.RenewKeys();
      const auto sent_at = KeySource::Clock::now();
      auto outcome = attempt(*client_);
      if (outcome.IsSuccess()) return outcome;
      const auto& error = outcome.GetError();
      if (!ReplaceRefusedKeys(error, sent_at) && !PauseForRetry(error)) return outcome;
    }
  }

  // The same for one of the client's methods, and a request that can be sent again as it is.
  auto Send(auto method, const auto& request) {
    return Send([&](const auto& client) { return (client.*method)(request); });
  }

  template <typename Outcome>
  auto ResultOf(Outcome outcome) const {
    if (!outcome.IsSuccess()) throw Failure(outcome.GetError());
    return outcome.GetResultWithOwnership();
  }

  Error Failure(std::string_view cause, ErrorKind kind = ErrorKind::kIo) const;
  // kIo, or kNotFound for a missing bucket.
  Error Failure(const Aws::S3::S3Error& error) const;

 private:
  // False, at once, if there is to be no retry.
  bool PauseForRetry(const Aws::S3::S3Error& error) const;
  // True, once at most, if the store may have refused the keys and there are others now.
  bool ReplaceRefusedKeys(const Aws::S3::S3Error& error, KeySource::Clock::time_point sent_at);

  const S3Connection& connection_;
  std::shared_ptr<Aws::S3::S3Client> client_;
  const char* action_;
  const std::string& path_;
  std::int64_t bytes_;
  int tries_ = 0;
  bool has_replaced_keys_ = false;
};

}  // namespace lakesift
