#include "io/s3_connection.h"

#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/utils/logging/CRTLogging.h>
#include <aws/s3/S3Client.h>
#include <pthread.h>
#include <sys/resource.h>
#if __has_include(<aws/core/config/EndpointResolver.h>)
#include <aws/core/config/EndpointResolver.h>
#endif

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string_view>
#include <utility>

#include "base/errors.h"
#include "io/aws_sdk.h"
#include "io/s3_credentials.h"
#include "io/secrets.h"

namespace lakesift {
namespace {

// Requests in flight beyond this wait for a free connection.
constexpr unsigned kMaxConnections = 512;

struct Session {
  std::shared_ptr<Aws::Auth::AWSCredentialsProvider> credentials;
  std::shared_ptr<Aws::S3::S3Client> client;  // Null once it has been closed.
  std::int64_t connections = 0;  // The client keeps as many as it has ever used at once.
};

// Of all clients together. Each takes three descriptors, and half are left to the application, also
// of those that select() can watch.
std::int64_t ConnectionBudget() {
  constexpr rlim_t kDescriptorsPerConnection = 6;
  constexpr rlim_t kSelectable = 1024;
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  return static_cast<std::int64_t>(std::min(descriptors.rlim_cur, kSelectable) /
                                   kDescriptorsPerConnection);
}

// Empty also if this release of the SDK takes no endpoint from a profile.
std::string EndpointOfProfile() {
#if __has_include(<aws/core/config/EndpointResolver.h>)
  return Aws::Config::EndpointResolver::EndpointSource("s3", Aws::Auth::GetConfigProfileName());
#else
  return "";
#endif
}

void StartClient(const S3Settings& settings, Session& session) {
  CheckRoomForSdk();
  // Asking a metadata service for the region takes seconds wherever there is none.
  Aws::S3::S3ClientConfiguration config(
      Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
  config.region = settings.region;
  if (!settings.endpoint.empty()) config.endpointOverride = settings.endpoint;
  config.useVirtualAddressing = !settings.path_style.value_or(!settings.endpoint.empty());
  config.caFile = settings.ca_bundle;
  if (settings.proxy) UseProxy(*settings.proxy, config);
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

  if (session.credentials == nullptr) session.credentials = CredentialsOf(settings);
  session.client = std::make_shared<Aws::S3::S3Client>(session.credentials, nullptr, config);
}

class Sessions {
 public:
  static Sessions& Global() {
    static auto* const kInstance = new Sessions();
    return *kInstance;
  }

  Session Of(const S3Connection& connection) {
    const std::scoped_lock lock(mutex_);
    Session& session = (*open_)[&connection];
    if (session.client == nullptr) StartClient(connection.settings(), session);
    // Each request holds the client while it is in flight.
    if (session.client.use_count() > session.connections) {
      session.connections = session.client.use_count();
      MakeRoomFor(session);
    }
    return session;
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
    // If Arrow started the SDK, the SDK's static destructors wait for its clients to go. They
    // also destroy its logger, which its threads would use as they end.
    std::atexit([] {
      Aws::Utils::Logging::ShutdownCRTLogging();
      const std::scoped_lock lock(Global().mutex_);
      Global().open_->clear();
    });
  }

  // Closes other clients that have many connections. Their requests in flight go on.
  void MakeRoomFor(const Session& growing) {
    constexpr std::int64_t kFewConnections = 8;
    std::int64_t excess = -ConnectionBudget();
    for (const auto& [connection, session] : *open_) excess += session.connections;
    for (auto& [connection, session] : *open_) {
      if (excess <= 0 || &session == &growing || session.connections <= kFewConnections) continue;
      excess -= std::exchange(session.connections, 0);
      session.client = nullptr;
    }
  }

  std::mutex mutex_;
  Map* open_ = new Map();
};

}  // namespace

void UseSdk() {
  CheckSdkVersion();
  Sessions::Global();
}

S3Settings WithProfileAndNetwork(S3Settings settings) {
  UseSdk();  // The SDK reads the profiles as it starts.
  if (settings.region.empty()) settings.region = ProfileValue("region");
  if (settings.region.empty()) settings.region = "us-east-1";
  if (const std::string url = EndpointOfProfile(); settings.endpoint.empty() && !url.empty()) {
    settings.endpoint = CheckedEndpoint(url, "the AWS profile's endpoint_url");
    settings.path_style = settings.path_style.value_or(false);  // As the SDK treats a profile's.
  }
  const std::string url = settings.endpoint.empty()
                              ? fmt::format("https://s3.{}.amazonaws.com", settings.region)
                              : settings.endpoint;
  settings.proxy = ProxyFor(url);
  settings.ca_bundle = CaBundleFor(url, settings.proxy);
  return settings;
}

S3Connection::~S3Connection() { Sessions::Global().End(*this); }

std::shared_ptr<Aws::S3::S3Client> S3Connection::Client() const {
  return Sessions::Global().Of(*this).client;
}

void S3Connection::RenewKeys() const {
  if (const auto& source = settings_.key_source.pointer) source->RenewIfDue();
}

std::string S3Connection::WhyAnonymous() const {
  return WhyNoKeys(*Sessions::Global().Of(*this).credentials, settings_);
}

std::string S3Connection::WithoutSecrets(std::string_view text) const {
  if (const auto& source = settings_.key_source.pointer) return source->WithoutSecrets(text);
  const auto keys = Sessions::Global().Of(*this).credentials->GetAWSCredentials();
  return MaskSecrets(text,
                     {keys.GetSessionToken(), keys.GetAWSSecretKey(), keys.GetAWSAccessKeyId()});
}

}  // namespace lakesift
