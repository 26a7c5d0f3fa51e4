#include "io/aws_sdk.h"

#include <aws/core/Aws.h>
#include <aws/core/Version.h>
#include <aws/core/VersionConfig.h>
#include <aws/core/auth/AWSCredentialsProvider.h>
#include <aws/core/client/ClientConfiguration.h>
#include <aws/core/config/ConfigAndCredentialsCacheManager.h>
#include <aws/core/http/curl/CurlHttpClient.h>
#include <aws/core/http/standard/StandardHttpRequest.h>
#include <unistd.h>

#include <memory>
#include <string_view>

#include "base/errors.h"
#include "io/out_of_memory.h"

namespace lakesift {
namespace {

// The credential providers for single sign-on and containers make their own clients, whose
// certificates can be set only through this process-wide factory.
class HttpClients : public Aws::Http::HttpClientFactory {
 public:
  std::shared_ptr<Aws::Http::HttpClient> CreateHttpClient(
      const Aws::Client::ClientConfiguration& given) const override {
    Aws::Client::ClientConfiguration config = given;
    if (config.caFile.empty() && config.caPath.empty()) config.caFile = ca_file_;
    return std::make_shared<Aws::Http::CurlHttpClient>(config);
  }

  std::shared_ptr<Aws::Http::HttpRequest> CreateHttpRequest(
      const Aws::String& uri, Aws::Http::HttpMethod method,
      const Aws::IOStreamFactory& streams) const override {
    return CreateHttpRequest(Aws::Http::URI(uri), method, streams);
  }

  std::shared_ptr<Aws::Http::HttpRequest> CreateHttpRequest(
      const Aws::Http::URI& uri, Aws::Http::HttpMethod method,
      const Aws::IOStreamFactory& streams) const override {
    auto request = std::make_shared<Aws::Http::Standard::StandardHttpRequest>(uri, method);
    request->SetResponseStreamFactory(streams);
    return request;
  }

  void InitStaticState() override { Aws::Http::CurlHttpClient::InitGlobalState(); }
  void CleanupStaticState() override { Aws::Http::CurlHttpClient::CleanupGlobalState(); }

 private:
  std::string ca_file_ = CurrentCaBundle().file;
};

}  // namespace

void CheckSdkVersion() {
  // The SDK's classes change with every release, but its libraries keep their names.
  const std::string_view loaded = Aws::Version::GetVersionString();
  if (loaded != AWS_SDK_VERSION_STRING) {
    throw Unsupported(
        "S3 needs the AWS SDK that lakesift was built for, {}, but {} is installed: build lakesift "
        "again in this environment",
        AWS_SDK_VERSION_STRING, loaded);
  }
}

void CheckRoomForSdk() {
  constexpr std::size_t kStartBytes = 24 << 20;
  if (!HasAddressSpace(kStartBytes + ThreadStackBytes())) {
    throw ExplainOutOfMemory("there is no room for an S3 client");
  }
}

Aws::Crt::Io::ClientBootstrap* NewBootstrap() {
  Aws::Crt::Io::EventLoopGroup loop(1);
  Aws::Crt::Io::DefaultHostResolver resolver(loop, /*maxHosts=*/8, /*maxTTL=*/30);
  return new Aws::Crt::Io::ClientBootstrap(loop, resolver);
}

void StartSdk() {
  CheckRoomForSdk();
  Aws::SDKOptions options;
  options.httpOptions.compliantRfc3986Encoding = true;  // As Arrow has it.
  options.httpOptions.httpClientFactory_create_fn = [] { return std::make_shared<HttpClients>(); };
  options.ioOptions.clientBootstrap_create_fn = [] {
    return std::shared_ptr<Aws::Crt::Io::ClientBootstrap>(NewBootstrap(), [](auto* /*kept*/) {});
  };
  Aws::InitAPI(options);
}

std::string ProfileValue(const char* key) {
  return Aws::Config::GetCachedConfigValue(Aws::Auth::GetConfigProfileName(), key);
}

CaBundle CurrentCaBundle() { return ChooseCaBundle(ProfileValue("ca_bundle")); }

std::string CaBundleFor(std::string_view url, const std::optional<HttpProxy>& proxy) {
  if (!url.starts_with("https:") && !(proxy && proxy->uses_tls)) return "";
  const auto [file, source] = CurrentCaBundle();
  if (file.empty() || access(file.c_str(), R_OK) == 0) return file;
  throw InvalidArgument("{} names {}, which is not a readable file", source, file);
}

void UseProxy(const HttpProxy& proxy, Aws::Client::ClientConfiguration& config) {
  config.proxyScheme = proxy.uses_tls ? Aws::Http::Scheme::HTTPS : Aws::Http::Scheme::HTTP;
  config.proxyHost = proxy.host;
  config.proxyPort = proxy.port;
  config.proxyUserName = proxy.user;
  config.proxyPassword = proxy.password;
  config.proxyCaFile = config.caFile;
  // A bucket may be part of the host's name, so libcurl checks each request against these too.
  config.nonProxyHosts = {proxy.direct_hosts.data(), proxy.direct_hosts.size()};
}

}  // namespace lakesift
