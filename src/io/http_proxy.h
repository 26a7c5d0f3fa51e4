// The proxy variables, read by the rules of the AWS command line.
#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lakesift {

struct HttpProxy {
  bool uses_tls = false;
  std::string host;
  int port = 0;
  std::string user;
  std::string password;
  std::vector<std::string> direct_hosts;  // Domains that are reached without it.

  friend auto operator<=>(const HttpProxy&, const HttpProxy&) = default;
};

// The proxy that `https_proxy` or `http_proxy` names for a URL, unless `no_proxy` exempts its host.
// Throws kInvalidArgument for a bad variable, without quoting it.
std::optional<HttpProxy> ProxyFor(std::string_view url);

}  // namespace lakesift
