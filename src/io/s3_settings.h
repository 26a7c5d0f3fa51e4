// What a user says about S3: URIs, the `storage` options and the environment. No error from here
// quotes text that could hold a secret.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/file_system.h"
#include "io/http_proxy.h"
#include "io/key_source.h"

namespace lakesift {

// Alibaba's OSS is read through its S3 interface.
enum class Store : std::uint8_t { kS3, kOss };

// Sources with one id compare equal.
struct SharedKeySource {
  std::shared_ptr<KeySource> pointer;

  std::string_view id() const { return pointer != nullptr ? pointer->id() : std::string_view(); }
  auto operator<=>(const SharedKeySource& other) const { return id() <=> other.id(); }
  bool operator==(const SharedKeySource& other) const { return id() == other.id(); }
};

// Without keys, the AWS SDK looks for them in the environment, the profile and the role.
struct S3Settings {
  // Throws kInvalidArgument for an unknown key or a bad value.
  static S3Settings From(const std::map<std::string, std::string>& storage,
                         Store store = Store::kS3);
  // The same for OSS, whose endpoint must be given. Nothing comes from the AWS tools' settings.
  static S3Settings ForOss(const std::map<std::string, std::string>& storage);
  // Fills in what tells one service or account from another, if `storage` left it out.
  S3Settings WithEnvironment() const;
  S3Settings Under(const KeyPolicy& policy) const;
  // With the keys that `key_source`, if there is one, gave last.
  S3Settings WithSourcedKeys() const;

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
  Store store = Store::kS3;
  bool uses_default_chain = true;  // As in KeyPolicy.
  SharedKeySource key_source;
};

// Sets in `storage` those of `options` that are storage options, each under one spelling, and
// ignores the rest. A store's keys and token are replaced together.
void OverlayStorage(std::map<std::string, std::string>& storage,
                    const std::map<std::string, std::string>& options);
// Leaves out both stores' keys and tokens. `storage` is a result of OverlayStorage.
std::map<std::string, std::string> WithoutKeys(std::map<std::string, std::string> storage);

// `storage`, with the endpoint, region and addressing of `settings` wherever it has none.
std::map<std::string, std::string> WithServiceOf(const S3Settings& settings,
                                                 std::map<std::string, std::string> storage);

// Gives the URL its scheme. Throws kInvalidArgument, naming `source`, for a bad one.
std::string CheckedEndpoint(std::string_view url, std::string_view source);

// Takes what follows `s3://` or `oss://`, and returns the one spelling of it, such as "s3://bucket"
// or "s3://bucket/key". Throws kInvalidArgument.
std::string CanonicalS3Path(std::string_view bucket_and_key, Store store = Store::kS3);

struct S3Object {
  // `path` starts with a canonical path.
  explicit S3Object(std::string_view path);

  std::string bucket;
  std::string key;
};

}  // namespace lakesift
