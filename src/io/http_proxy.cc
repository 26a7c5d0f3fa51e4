#include "io/http_proxy.h"

#include <arrow/status.h>
#include <arrow/util/uri.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "base/errors.h"
#include "base/text.h"

namespace lakesift {
namespace {

// The lower-case variable wins, even if it is empty.
std::string EitherCase(const char* lower, const char* upper) {
  const char* value = std::getenv(lower);
  if (value == nullptr && upper != nullptr) value = std::getenv(upper);
  return value == nullptr ? "" : std::string(Trim(value));
}

int PortOf(const arrow::util::Uri& uri) {
  if (uri.port() >= 0) return uri.port();
  return EqualsIgnoreCase(uri.scheme(), "https") ? 443 : 80;
}

// The domains in `no_proxy`, less those that it gives with another port.
std::vector<std::string> DirectHosts(int port) {
  const std::string port_suffix = fmt::format(":{}", port);
  std::vector<std::string> hosts;
  std::istringstream list(AsciiLower(EitherCase("no_proxy", "NO_PROXY")));
  for (std::string entry; std::getline(list, entry, ',');) {
    std::string_view host = Trim(entry);
    if (host.ends_with(port_suffix)) host.remove_suffix(port_suffix.size());
    if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
    while (host.starts_with('.')) host.remove_prefix(1);
    if (!host.empty() && std::ranges::count(host, ':') != 1) hosts.emplace_back(host);
  }
  return hosts;
}

HttpProxy ParseProxy(std::string url, std::string_view variable) {
  if (url.find("://") == std::string::npos)
    url.insert(0, url.starts_with("//") ? "http:" : "http://");
  arrow::util::Uri uri;
  const std::string scheme = uri.Parse(url).ok() ? AsciiLower(uri.scheme()) : "";
  if ((scheme != "http" && scheme != "https") || uri.host().empty() || PortOf(uri) > 65535) {
    throw InvalidArgument(
        "{} must look like http://host:port or http://user:password@host:port, with any special "
        "character of the password percent-escaped",
        variable);
  }
  const std::string host = uri.host();
  return {.uses_tls = scheme == "https",
          .host = host.find(':') == std::string::npos ? host : "[" + host + "]",
          .port = PortOf(uri),
          .user = uri.username(),
          .password = uri.password()};
}

}  // namespace

std::optional<HttpProxy> ProxyFor(std::string_view url) {
  const bool is_secure = url.starts_with("https:");
  // A web server sets HTTP_PROXY for a CGI program from a header of its client's.
  const bool is_cgi = std::getenv("REQUEST_METHOD") != nullptr;
  const std::string named = is_secure ? EitherCase("https_proxy", "HTTPS_PROXY")
                                      : EitherCase("http_proxy", is_cgi ? nullptr : "HTTP_PROXY");
  if (named.empty()) return std::nullopt;
  arrow::util::Uri target;
  if (!target.Parse(std::string(url)).ok()) throw InvalidArgument("{} is not a valid URL", url);
  const std::string dotted_host = "." + AsciiLower(target.host());
  std::vector<std::string> direct_hosts = DirectHosts(PortOf(target));
  const auto covers_target = [&](const std::string& domain) {
    return domain == "*" || dotted_host.ends_with("." + domain);
  };
  if (std::ranges::any_of(direct_hosts, covers_target)) return std::nullopt;
  HttpProxy proxy = ParseProxy(named, is_secure ? "HTTPS_PROXY" : "HTTP_PROXY");
  proxy.direct_hosts = std::move(direct_hosts);
  return proxy;
}

}  // namespace lakesift
