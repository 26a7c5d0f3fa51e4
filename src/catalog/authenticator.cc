#include "catalog/authenticator.h"

#include <regex>
#include <string_view>

#include "base/errors.h"
#include "base/text.h"
#include "format/json.h"
#include "io/local_file_system.h"

namespace lakesift {
namespace {

std::string Credential(const CatalogOptions& options, const std::string& key) {
  return CheckedHeaderValue(OptionOf(options, key), "the catalog option " + key);
}

std::string RequiredCredential(const CatalogOptions& options, const std::string& key) {
  std::string value = Credential(options, key);
  if (value.empty()) {
    throw InvalidArgument("token.provider = {} needs the catalog option {}",
                          OptionOf(options, "token.provider"), key);
  }
  return value;
}

// As Paimon's clients do, it takes the first words of the URI that look like one.
std::string RegionOf(const CatalogOptions& options, const std::string& uri) {
  if (std::string region = Credential(options, "dlf.region"); !region.empty()) return region;
  std::smatch found;
  if (std::regex_search(uri, found, std::regex("(?:pre-)?([a-z]+-[a-z]+(?:-[0-9]+)?)"))) {
    return found[1];
  }
  throw InvalidArgument("the catalog's uri names no region, so set dlf.region");
}

DlfSigner::Scheme SchemeOf(const CatalogOptions& options, std::string_view host) {
  using enum DlfSigner::Scheme;
  const std::string name = OptionOf(options, "dlf.signing-algorithm");
  if (name == "openapi") return kOpenApi;
  if (name == "openapi-v4") return kOpenApiV4;
  if (!name.empty() && name != "default") {
    throw InvalidArgument("dlf.signing-algorithm must be default, openapi or openapi-v4");
  }
  return AsciiLower(host).find("dlfnext") != std::string::npos ? kOpenApi : kDefault;
}

// Empty if the keys are in the options.
std::string KeyFileOf(const CatalogOptions& options) {
  const std::string loader = OptionOf(options, "dlf.token-loader");
  if (loader == "ecs") {
    throw Unsupported(
        "dlf.token-loader = ecs is refused, since lakesift asks no instance metadata service; set "
        "dlf.access-key-id and dlf.access-key-secret, or dlf.token-path");
  }
  if (loader.empty()) return OptionOf(options, "dlf.token-path");
  if (loader != "local_file") throw InvalidArgument("dlf.token-loader can only be local_file");
  return RequiredCredential(options, "dlf.token-path");
}

// Read for each request, since another program renews it.
DlfKeys ReadKeyFile(const std::string& path) {
  const std::optional<std::string> text = LocalFileSystem()->ReadIfExists(path);
  if (!text) throw InvalidArgument("dlf.token-path names {}, which is not a file", path);
  try {
    return ReadJson(*text, path, [&](const Json& root) {
      const auto member = [&](const char* key) {
        return CheckedHeaderValue(root.at(key).get<std::string>(), path);
      };
      return DlfKeys{member("AccessKeyId"), member("AccessKeySecret"),
                     FindMember(root, "SecurityToken") != nullptr ? member("SecurityToken") : ""};
    });
  } catch (const Error&) {
    // The parser's message quotes the text.
    throw InvalidArgument("{} must be JSON with the strings AccessKeyId and AccessKeySecret", path);
  }
}

}  // namespace

Authenticator::Authenticator(const CatalogOptions& options, const std::string& uri) {
  const std::string provider = OptionOf(options, "token.provider");
  if (provider == "bear") {
    bearer_token_ = RequiredCredential(options, "token");
  } else if (provider == "dlf") {
    key_file_ = KeyFileOf(options);
    if (key_file_.empty()) {
      keys_ = {RequiredCredential(options, "dlf.access-key-id"),
               RequiredCredential(options, "dlf.access-key-secret"),
               Credential(options, "dlf.security-token")};
    }
    const std::size_t start = uri.find('/') + 2;
    const std::string host = uri.substr(start, uri.find('/', start) - start);
    signer_ = {SchemeOf(options, host), RegionOf(options, uri), host};
  } else if (!provider.empty() || options.contains("token") ||
             options.contains("dlf.access-key-id") || !KeyFileOf(options).empty()) {
    throw InvalidArgument(
        "the catalog option token.provider must be bear (so spelt) for a bearer token, or dlf");
  }
}

Headers Authenticator::HeadersFor(const RestRequest& request,
                                  std::vector<std::string>& secrets) const {
  if (!bearer_token_.empty()) return {{"authorization", "Bearer " + bearer_token_}};
  if (!signer_) return {};
  const DlfKeys keys = key_file_.empty() ? keys_ : ReadKeyFile(key_file_);
  Headers headers = signer_->Sign(request, keys);
  secrets.insert(secrets.end(),
                 {keys.id, keys.secret, keys.security_token, headers.at("authorization")});
  return headers;
}

}  // namespace lakesift
