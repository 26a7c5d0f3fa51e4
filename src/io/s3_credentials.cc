// Roles are assumed here, and not by the SDK's own providers. Its provider for profiles cannot
// reach STS, and that for web identities writes to a dead stack frame if STS fails or answers late.
#include "io/s3_credentials.h"

#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/auth/STSCredentialsProvider.h>
#include <aws/core/platform/Environment.h>
#include <aws/crt/auth/Credentials.h>
#include <aws/crt/io/Bootstrap.h>
#include <aws/crt/io/TlsOptions.h>
#include <unistd.h>

#include <chrono>
#include <future>
#include <mutex>
#include <string>
#include <utility>

#include "io/aws_sdk.h"

namespace lakesift {
namespace {

namespace crt = Aws::Crt;
using Aws::Auth::AWSCredentials;
using Source = std::shared_ptr<crt::Auth::ICredentialsProvider>;

AWSCredentials Converted(const std::shared_ptr<crt::Auth::Credentials>& keys) {
  if (keys == nullptr || !*keys) return {};
  const auto text = [](crt::ByteCursor bytes) {
    return std::string(bytes.ptr, bytes.ptr + bytes.len);
  };
  return {text(keys->GetAccessKeyId()), text(keys->GetSecretAccessKey()),
          text(keys->GetSessionToken()),
          Aws::Utils::DateTime(static_cast<double>(keys->GetExpirationTimepointInSeconds()))};
}

// Keeps a role's keys, and asks for new ones shortly before they expire. One request is in flight
// at a time, and is waited for only until its own deadline.
class RoleCredentials : public Aws::Auth::AWSCredentialsProvider {
 public:
  RoleCredentials(Source source, std::chrono::milliseconds timeout)
      : source_(std::move(source)), timeout_(timeout) {}

  AWSCredentials GetAWSCredentials() override {
    constexpr std::int64_t kRenewalMillis = 300'000;
    const std::scoped_lock lock(mutex_);
    if (source_ != nullptr && (keys_.IsEmpty() || keys_.ExpiresSoon(kRenewalMillis))) Renew();
    return keys_.IsExpired() ? AWSCredentials() : keys_;
  }

 private:
  using Clock = std::chrono::steady_clock;

  void Renew() {
    if (!answer_.valid()) {
      const auto promise = std::make_shared<std::promise<AWSCredentials>>();
      const bool asked = source_->GetCredentials(
          [promise](const auto& keys, int /*error*/) { promise->set_value(Converted(keys)); });
      if (!asked) return;
      answer_ = promise->get_future();
      deadline_ = Clock::now() + timeout_;
    }
    if (answer_.wait_until(deadline_) != std::future_status::ready) return;
    if (AWSCredentials keys = answer_.get(); !keys.IsEmpty()) keys_ = std::move(keys);
  }

  Source source_;  // Null if the role's settings are incomplete.
  std::chrono::milliseconds timeout_;
  std::mutex mutex_;
  AWSCredentials keys_;
  std::future<AWSCredentials> answer_;
  Clock::time_point deadline_;
};

// Kept until exit. A forked child needs another, since the thread stays with the parent.
crt::Io::ClientBootstrap* BootstrapOfProcess() {
  static pid_t owner = 0;
  static crt::Io::ClientBootstrap* bootstrap = nullptr;
  if (std::exchange(owner, getpid()) != getpid()) bootstrap = NewBootstrap();
  return bootstrap;
}

crt::Io::TlsContext TlsForSts() {
  auto options = crt::Io::TlsContextOptions::InitDefaultClient();
  if (const std::string file = CurrentCaBundle().file; !file.empty()) {
    options.OverrideDefaultTrustStore(/*caPath=*/nullptr, file.c_str());
  }
  return {options, crt::Io::TlsMode::CLIENT};
}

Source RoleOfProfile() {
  crt::Io::TlsContext tls = TlsForSts();
  if (!tls) return nullptr;
  const std::string profile = Aws::Auth::GetConfigProfileName();
  crt::Auth::CredentialsProviderProfileConfig config;
  config.ProfileNameOverride = crt::ByteCursorFromCString(profile.c_str());
  config.Bootstrap = BootstrapOfProcess();
  config.TlsContext = &tls;
  return crt::Auth::CredentialsProvider::CreateCredentialsProviderProfile(config);
}

// It reads the role and the token's file from the environment, or else the profile.
Source RoleOfWebIdentity(const std::string& region) {
  const crt::Io::TlsContext tls = TlsForSts();
  if (!tls) return nullptr;
  crt::Auth::CredentialsProviderSTSWebIdentityConfig config;
  config.Region.assign(region.data(), region.size());
  config.Bootstrap = BootstrapOfProcess();
  config.TlsConnectionOptions = tls.NewConnectionOptions();
  return crt::Auth::CredentialsProvider::CreateCredentialsProviderSTSWebIdentity(config);
}

template <typename Provider>
bool Is(const std::shared_ptr<Aws::Auth::AWSCredentialsProvider>& provider) {
  return std::dynamic_pointer_cast<Provider>(provider) != nullptr;
}

class Chain : public Aws::Auth::AWSCredentialsProviderChain {
 public:
  explicit Chain(const S3Settings& settings) {
    const bool profile_has_token = !ProfileValue("web_identity_token_file").empty();
    const bool profile_has_role = !profile_has_token && !ProfileValue("role_arn").empty();
    const bool has_token =
        profile_has_token || !Aws::Environment::GetEnv("AWS_WEB_IDENTITY_TOKEN_FILE").empty();
    const auto add_role = [&](Source source) {
      AddProvider(std::make_shared<RoleCredentials>(std::move(source), settings.timeout));
    };
    const Aws::Auth::DefaultAWSCredentialsProviderChain usual;
    for (const auto& provider : usual.GetProviders()) {
      if (Is<Aws::Auth::STSAssumeRoleWebIdentityCredentialsProvider>(provider)) {
        if (has_token) add_role(RoleOfWebIdentity(settings.region));
        continue;
      }
      AddProvider(provider);
      if (profile_has_role && Is<Aws::Auth::EnvironmentAWSCredentialsProvider>(provider)) {
        add_role(RoleOfProfile());
      }
    }
  }
};

}  // namespace

std::shared_ptr<Aws::Auth::AWSCredentialsProvider> CredentialsOf(const S3Settings& settings) {
  if (settings.access_key.empty()) return std::make_shared<Chain>(settings);
  return std::make_shared<Aws::Auth::SimpleAWSCredentialsProvider>(
      settings.access_key, settings.secret_key, settings.session_token);
}

}  // namespace lakesift
