// What a user says about S3: URIs, the `storage` options and the environment. No error from here
// quotes text that could hold a secret.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "io/http_proxy.h"

namespace lakesift {

// Without keys, the AWS SDK looks for them in the environment, the profile and the role.
struct S3Settings {
  // Throws kInvalidArgument for an unknown key or a bad value.
  static S3Settings From(const std::map<std::string, std::string>& storage);
  // Fills in what tells one service or account from another, if `storage` left it out.
  S3Settings WithEnvironment() const;

  friend auto operator<=>(const S3Settings&, const S3Settings&) = default;

  std::string endpoint;  // With its scheme, without a trailing slash.
  std::string region;
  std::string profile;
  std::string access_key;
  std::string secret_key;
  std::string session_token;
  std::optional<bool> path_style;
  int attempts = 5;
  std::chrono::milliseconds timeout{10'000};  // For connecting, and for a transfer that stalls.
  std::optional<HttpProxy> proxy;
  std::string ca_bundle;  // A file of the certificates to trust; else the system's.
};

// `storage`, with the endpoint, region and addressing of `settings` wherever it has none.
std::map<std::string, std::string> WithServiceOf(const S3Settings& settings,
                                                 std::map<std::string, std::string> storage);

// Gives the URL its scheme. Throws kInvalidArgument, naming `source`, for a bad one.
std::string CheckedEndpoint(std::string_view url, std::string_view source);

// Takes what follows `s3://`, and returns the one spelling of it: "s3://bucket" or
// "s3://bucket/key". Throws kInvalidArgument.
std::string CanonicalS3Path(std::string_view bucket_and_key);

struct S3Object {
  // `path` starts with a canonical path.
  explicit S3Object(std::string_view path);

  std::string bucket;
  std::string key;
};

}  // namespace lakesift
