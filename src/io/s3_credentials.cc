// Roles are assumed here, and not by the SDK's own providers. Its provider for profiles cannot
// reach STS, and that for web identities writes to a dead stack frame if STS fails or answers late.
#include "io/s3_credentials.h"

#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/config/ConfigAndCredentialsCacheManager.h>
#include <aws/core/platform/Environment.h>
#include <aws/crt/auth/Credentials.h>
#include <aws/crt/io/Bootstrap.h>
#include <aws/crt/io/TlsOptions.h>
#include <fmt/format.h>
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
using Aws::Environment::GetEnv;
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
  RoleCredentials(std::string role, Source source, std::chrono::milliseconds timeout)
      : role_(std::move(role)), source_(std::move(source)), timeout_(timeout) {}

  AWSCredentials GetAWSCredentials() override {
    constexpr std::int64_t kRenewalMillis = 300'000;
    const std::scoped_lock lock(mutex_);
    if (source_ != nullptr && (keys_.IsEmpty() || keys_.ExpiresSoon(kRenewalMillis))) Renew();
    return keys_.IsExpired() ? AWSCredentials() : keys_;
  }

  std::string Failure() {
    const std::scoped_lock lock(mutex_);
    return fmt::format("the role {} could not be assumed: {}", role_, failure_);
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Answer {
    AWSCredentials keys;
    int error = 0;
  };

  void Renew() {
    constexpr std::chrono::seconds kPause(1);  // So that STS is not asked for each S3 request.
    if (!answer_.valid() && (Clock::now() < next_attempt_ || !Ask())) return;
    if (answer_.wait_until(deadline_) != std::future_status::ready) {
      failure_ = "STS did not answer in time, or is not trusted";
      return;
    }
    Answer answer = answer_.get();
    next_attempt_ = Clock::now() + kPause;
    failure_ = answer.error != 0 ? aws_error_str(answer.error) : "its keys have expired";
    if (!answer.keys.IsEmpty()) keys_ = std::move(answer.keys);
  }

  bool Ask() {
    const auto promise = std::make_shared<std::promise<Answer>>();
    const auto on_answer = [promise](const auto& keys, int error) {
      promise->set_value({Converted(keys), error});
    };
    if (!source_->GetCredentials(on_answer)) return false;
    answer_ = promise->get_future();
    deadline_ = Clock::now() + timeout_;
    return true;
  }

  std::string role_;
  Source source_;  // Null if it could not be set up.
  std::chrono::milliseconds timeout_;
  std::mutex mutex_;
  AWSCredentials keys_;
  std::string failure_ = "its source or its certificates are missing or not supported";
  std::future<Answer> answer_;
  Clock::time_point deadline_;
  Clock::time_point next_attempt_;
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
Source RoleOfWebIdentity(const S3Settings& settings) {
  const crt::Io::TlsContext tls = TlsForSts();
  if (!tls) return nullptr;
  crt::Auth::CredentialsProviderSTSWebIdentityConfig config;
  // A store's own region, such as "auto", need not be one of Amazon's.
  std::string region = GetEnv("AWS_REGION");
  if (region.empty()) region = GetEnv("AWS_DEFAULT_REGION");
  if (region.empty()) region = ProfileValue("region");
  if (region.empty()) region = settings.region;
  config.Region.assign(region.data(), region.size());
  config.Bootstrap = BootstrapOfProcess();
  config.TlsConnectionOptions = tls.NewConnectionOptions();
  return crt::Auth::CredentialsProvider::CreateCredentialsProviderSTSWebIdentity(config);
}

// A profile may be in either of the two files.
std::string CredentialSetting(const char* key) {
  const std::string value =
      Aws::Config::GetCachedCredentialsProfile(Aws::Auth::GetConfigProfileName()).GetValue(key);
  return value.empty() ? ProfileValue(key) : value;
}

// Null unless a role is the first source that is set. If it fails, no later source may stand in,
// since that would be another identity.
std::shared_ptr<RoleCredentials> ConfiguredRole(const S3Settings& settings) {
  if (!GetEnv("AWS_ACCESS_KEY_ID").empty()) return nullptr;
  if (const std::string role = CredentialSetting("role_arn"); !role.empty()) {
    const bool has_source = !CredentialSetting("source_profile").empty() ||
                            !CredentialSetting("credential_source").empty();
    if (has_source || !CredentialSetting("web_identity_token_file").empty()) {
      return std::make_shared<RoleCredentials>(role, RoleOfProfile(), settings.timeout);
    }
  }
  if (GetEnv("AWS_WEB_IDENTITY_TOKEN_FILE").empty() ||
      !CredentialSetting("aws_access_key_id").empty() ||
      !CredentialSetting("credential_process").empty()) {
    return nullptr;
  }
  std::string role = GetEnv("AWS_ROLE_ARN");
  if (role.empty()) role = ProfileValue("role_arn");
  if (role.empty()) return nullptr;
  return std::make_shared<RoleCredentials>(role, RoleOfWebIdentity(settings), settings.timeout);
}

// The keys that the environment or the profile spells out. Finding them takes no request.
class WrittenCredentials : public Aws::Auth::AWSCredentialsProviderChain {
 public:
  WrittenCredentials() {
    AddProvider(std::make_shared<Aws::Auth::EnvironmentAWSCredentialsProvider>());
    AddProvider(std::make_shared<Aws::Auth::ProfileConfigFileAWSCredentialsProvider>());
  }
};

class SourcedCredentials : public Aws::Auth::AWSCredentialsProvider {
 public:
  explicit SourcedCredentials(S3Settings settings) : settings_(std::move(settings)) {}

  AWSCredentials GetAWSCredentials() override {
    const S3Settings now = settings_.WithSourcedKeys();
    if (now.access_key.empty() && now.store == Store::kS3) return written_.GetAWSCredentials();
    return {now.access_key, now.secret_key, now.session_token};
  }

 private:
  S3Settings settings_;
  WrittenCredentials written_;
};

}  // namespace

std::shared_ptr<Aws::Auth::AWSCredentialsProvider> CredentialsOf(const S3Settings& settings) {
  if (settings.key_source.pointer != nullptr) return std::make_shared<SourcedCredentials>(settings);
  if (!settings.access_key.empty() || settings.store == Store::kOss) {
    return std::make_shared<Aws::Auth::SimpleAWSCredentialsProvider>(
        settings.access_key, settings.secret_key, settings.session_token);
  }
  if (!settings.uses_default_chain) return std::make_shared<WrittenCredentials>();
  if (auto role = ConfiguredRole(settings)) return role;
  return std::make_shared<Aws::Auth::DefaultAWSCredentialsProviderChain>();
}

std::string WhyNoKeys(Aws::Auth::AWSCredentialsProvider& provider, const S3Settings& settings) {
  if (!provider.GetAWSCredentials().IsEmpty()) return "";
  if (settings.store == Store::kOss) return "fs.oss.accessKeyId is not set";
  if (!settings.uses_default_chain) {
    return "none are vended or set, and a role's keys are not sought for this table";
  }
  auto* role = dynamic_cast<RoleCredentials*>(&provider);
  return role != nullptr ? role->Failure() : "none are set, or their provider failed";
}

}  // namespace lakesift
