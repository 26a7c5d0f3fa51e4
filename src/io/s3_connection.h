// The life of the AWS SDK and its clients: start-up on first use, fork and exit.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "io/s3_settings.h"

namespace Aws::S3 {  // NOLINT(readability-identifier-naming)
class S3Client;
}  // namespace Aws::S3

namespace lakesift {

// Starts the SDK if this process has not yet. Throws kUnsupported if it is the wrong release.
void UseSdk();

// Adds what the AWS profile says of the endpoint and the region, and the proxy and certificates by
// which to reach them, to a result of WithEnvironment. Starts the SDK. Throws kInvalidArgument.
S3Settings WithProfileAndNetwork(S3Settings settings);

// One pool of connections. Safe to use from many threads.
class S3Connection {
 public:
  // Takes a result of WithProfileAndNetwork.
  explicit S3Connection(S3Settings settings) : settings_(std::move(settings)) {}
  S3Connection(const S3Connection&) = delete;
  S3Connection& operator=(const S3Connection&) = delete;
  ~S3Connection();

  const S3Settings& settings() const { return settings_; }
  // Made on first use, and again in a forked child. Its own retries are turned off.
  std::shared_ptr<Aws::S3::S3Client> Client() const;
  // Renews a KeySource's keys if they are due. Call it before each request.
  void RenewKeys() const;
  // Why requests have no keys; empty if they have.
  std::string WhyAnonymous() const;
  // For text from a server, which may quote what it was sent.
  std::string WithoutSecrets(std::string_view text) const;

 private:
  S3Settings settings_;
};

}  // namespace lakesift
