// The life of the AWS SDK and its clients: start-up on first use, fork and exit.
#pragma once

#include <memory>
#include <string>

#include "io/s3_settings.h"

namespace Aws::S3 {  // NOLINT(readability-identifier-naming)
class S3Client;
}  // namespace Aws::S3

namespace lakesift {

// One pool of connections. Safe to use from many threads.
class S3Connection {
 public:
  explicit S3Connection(S3Settings settings);
  S3Connection(const S3Connection&) = delete;
  S3Connection& operator=(const S3Connection&) = delete;
  ~S3Connection();

  const S3Settings& settings() const { return settings_; }
  // Made on first use, and again in a forked child. It repeats no request by itself.
  std::shared_ptr<Aws::S3::S3Client> Client() const;
  // For text from a server, which may quote what it was sent.
  std::string WithoutSecrets(std::string text) const;

 private:
  S3Settings settings_;
};

}  // namespace lakesift
