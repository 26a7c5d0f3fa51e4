#include "io/s3_connection.h"

#include <aws/core/Aws.h>
#include <aws/core/Version.h>
#include <aws/core/VersionConfig.h>
#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/platform/Environment.h>
#include <aws/s3/S3Client.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string_view>
#include <utility>

#include "base/errors.h"

namespace lakesift {
namespace {

constexpr unsigned kMaxConnections = 128;

struct Session {
  std::shared_ptr<Aws::Auth::AWSCredentialsProvider> credentials;
  std::shared_ptr<Aws::S3::S3Client> client;
};

// The SDK counts its users, so this shares it with Arrow, whichever starts first. It is never shut
// down: that would pull it from under other threads, and hang a forked child.
void StartSdk() {
  Aws::SDKOptions options;
  options.httpOptions.compliantRfc3986Encoding = true;  // As Arrow has it.
  options.ioOptions.clientBootstrap_create_fn = [] {
    Aws::Crt::Io::EventLoopGroup loop(1);
    Aws::Crt::Io::DefaultHostResolver resolver(loop, /*maxHosts=*/8, /*maxTTL=*/30);
    return std::shared_ptr<Aws::Crt::Io::ClientBootstrap>(
        new Aws::Crt::Io::ClientBootstrap(loop, resolver), [](auto* /*kept_until_exit*/) {});
  };
  Aws::InitAPI(options);
}

Session StartSession(const S3Settings& settings) {
  // Asking a metadata service for the region takes seconds wherever there is none.
  Aws::S3::S3ClientConfiguration config(
      Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
  if (!settings.region.empty()) config.region = settings.region;
  if (!settings.endpoint.empty()) config.endpointOverride = settings.endpoint;
  config.useVirtualAddressing = !settings.path_style.value_or(!settings.endpoint.empty());
  config.caFile = Aws::Environment::GetEnv("AWS_CA_BUNDLE");
  config.maxConnections = kMaxConnections;
  config.connectTimeoutMs = settings.timeout.count();
  config.requestTimeoutMs = settings.timeout.count();
  config.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(/*maxRetries=*/0);
  config.followRedirects = Aws::Client::FollowRedirectsPolicy::NEVER;
  config.disableExpectHeader = true;  // It costs a round trip.
  // Many stores other than Amazon's refuse the optional checksums.
  config.checksumConfig.requestChecksumCalculation =
      Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED;
  config.checksumConfig.responseChecksumValidation =
      Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED;

  Session session;
  if (settings.access_key.empty()) {
    session.credentials = std::make_shared<Aws::Auth::DefaultAWSCredentialsProviderChain>();
  } else {
    session.credentials = std::make_shared<Aws::Auth::SimpleAWSCredentialsProvider>(
        settings.access_key, settings.secret_key, settings.session_token);
  }
  session.client = std::make_shared<Aws::S3::S3Client>(session.credentials, nullptr, config);
  return session;
}

class Sessions {
 public:
  static Sessions& Global() {
    static auto* const kInstance = new Sessions();
    return *kInstance;
  }

  Session Of(const S3Connection& connection) {
    const std::scoped_lock lock(mutex_);
    auto found = open_->find(&connection);
    if (found == open_->end()) {
      found = open_->emplace(&connection, StartSession(connection.settings())).first;
    }
    return found->second;
  }

  void End(const S3Connection& connection) {
    const std::scoped_lock lock(mutex_);
    open_->erase(&connection);
  }

 private:
  using Map = std::map<const S3Connection*, Session>;

  Sessions() {
    StartSdk();
    // A child abandons the clients that it inherits, since their sockets are its parent's.
    pthread_atfork([] { Global().mutex_.lock(); }, [] { Global().mutex_.unlock(); },
                   [] {
                     Global().open_ = new Map();
                     Global().mutex_.unlock();
                   });
    // If Arrow started the SDK, the SDK's static destructors wait for its clients to go.
    std::atexit([] {
      const std::scoped_lock lock(Global().mutex_);
      Global().open_->clear();
    });
  }

  std::mutex mutex_;
  Map* open_ = new Map();
};

}  // namespace

S3Connection::S3Connection(S3Settings settings) : settings_(std::move(settings)) {
  // The SDK's classes change with every release, but its libraries keep their names.
  const std::string_view loaded = Aws::Version::GetVersionString();
  if (loaded != AWS_SDK_VERSION_STRING) {
    throw Unsupported(
        "S3 needs the AWS SDK that lakesift was built for, {}, but {} is installed: build lakesift "
        "again in this environment",
        AWS_SDK_VERSION_STRING, loaded);
  }
}

S3Connection::~S3Connection() { Sessions::Global().End(*this); }

std::shared_ptr<Aws::S3::S3Client> S3Connection::Client() const {
  return Sessions::Global().Of(*this).client;
}

std::string S3Connection::WithoutSecrets(std::string text) const {
  constexpr std::string_view kMask = "***";
  const auto keys = Sessions::Global().Of(*this).credentials->GetAWSCredentials();
  std::array secrets = {keys.GetSessionToken(), keys.GetAWSSecretKey(), keys.GetAWSAccessKeyId()};
  // One may hold another.
  std::ranges::sort(secrets, std::greater(), &std::string::size);
  for (const std::string& secret : secrets) {
    if (secret.empty()) continue;
    for (std::size_t at = text.find(secret); at != std::string::npos;
         at = text.find(secret, at + kMask.size())) {
      text.replace(at, secret.size(), kMask);
    }
  }
  return text;
}

}  // namespace lakesift
