#include "io/s3_settings.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <vector>

#include "base/ascii.h"
#include "base/errors.h"
#include "base/text.h"

namespace lakesift {
namespace {

constexpr std::string_view kOssPrefix = "fs.oss.";
constexpr std::array<std::string_view, 4> kPrefixes = {"s3.", "s3a.", "fs.s3.", "fs.s3a."};

struct Spellings {
  std::string_view name;
  std::string_view on_oss;  // Empty if OSS has no key of its own.
  std::array<std::string_view, 4> others;
};

// Those of Java Paimon, Hadoop and pypaimon.
constexpr std::array<Spellings, 8> kOptions = {{
    {"endpoint", "endpoint"},
    {"region", "region", {"endpoint.region"}},
    {"access-key", "accessKeyId", {"access.key", "accessKeyId"}},
    {"secret-key", "accessKeySecret", {"secret.key", "accessKeySecret"}},
    {"session-token",
     "securityToken",
     {"session.token", "security-token", "security.token", "securityToken"}},
    {"path-style-access", "", {"path.style.access"}},
    {"attempts.maximum"},
    {"connection.timeout"},
}};

bool IsMadeOf(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return IsLetter(c) || IsDigit(c) || punctuation.find(c) != std::string_view::npos;
  });
}

std::string KeyOf(const Spellings& option, Store store) {
  return store == Store::kOss ? fmt::format("{}{}", kOssPrefix, option.on_oss)
                              : fmt::format("s3.{}", option.name);
}

Store StoreOf(std::string_view key) {
  return key.starts_with(kOssPrefix) ? Store::kOss : Store::kS3;
}

const Spellings* FindOption(std::string_view key) {
  for (const Spellings& option : kOptions) {
    if (!option.on_oss.empty() && key == KeyOf(option, Store::kOss)) return &option;
    for (const std::string_view prefix : kPrefixes) {
      if (!key.starts_with(prefix) || key == prefix) continue;
      const std::string_view rest = key.substr(prefix.size());
      if (rest == option.name || std::ranges::count(option.others, rest) > 0) return &option;
    }
  }
  return nullptr;
}

bool IsCredential(const Spellings& option) {
  return option.name.ends_with("-key") || option.name.ends_with("-token");
}

void EraseKeys(std::map<std::string, std::string>& storage, Store store) {
  for (const Spellings& option : kOptions) {
    if (IsCredential(option)) storage.erase(KeyOf(option, store));
  }
}

const Spellings& OptionNamed(std::string_view key) {
  if (const Spellings* option = FindOption(key)) return *option;
  std::vector<std::string> known;
  known.reserve(kOptions.size());
  for (const Spellings& option : kOptions) known.push_back(KeyOf(option, StoreOf(key)));
  // A value may have been run together with its key.
  key = key.substr(0, key.find_first_of("=: "));
  throw InvalidArgument("there is no storage option {:?}{}", key, SuggestClosest(key, known));
}

std::string CheckedRegion(const std::string& region, std::string_view source) {
  if (!IsMadeOf(region, "-")) throw InvalidArgument("{} must look like eu-west-1", source);
  return region;
}

// It goes into a header, which a line break would end.
std::string CheckedCredential(const std::string& text, std::string_view key) {
  if (text.empty() || std::ranges::any_of(text, [](unsigned char c) { return c < ' '; })) {
    throw InvalidArgument("{} is empty, or holds a line break or another control character", key);
  }
  return text;
}

bool ParseFlag(std::string_view text, std::string_view key) {
  if (const auto flag = ParseBool(text, /*loose=*/false)) return *flag;
  throw InvalidArgument("{} must be true or false", key);
}

int ParseNumber(std::string_view text, std::string_view key, int most, std::string_view unit) {
  const std::optional<std::int64_t> number = ParseInt64(text);
  if (!number || *number < 1 || *number > most) {
    throw InvalidArgument("{} must be from 1 to {} {}", key, WithCommas(most), unit);
  }
  return static_cast<int>(*number);
}

void Apply(S3Settings& settings, std::string_view name, const std::string& key,
           const std::string& value) {
  if (name == "endpoint") {
    settings.endpoint = CheckedEndpoint(value, key);
  } else if (name == "region") {
    settings.region = CheckedRegion(value, key);
  } else if (name == "access-key") {
    settings.access_key = CheckedCredential(value, key);
  } else if (name == "secret-key") {
    settings.secret_key = CheckedCredential(value, key);
  } else if (name == "session-token") {
    settings.session_token = CheckedCredential(value, key);
  } else if (name == "path-style-access") {
    settings.path_style = ParseFlag(value, key);
  } else if (name == "attempts.maximum") {
    settings.attempts = ParseNumber(value, key, 100, "tries");
  } else {
    settings.timeout = std::chrono::milliseconds(ParseNumber(value, key, 3'600'000, "ms"));
  }
}

struct Variable {
  const char* name;
  std::string value;
};

std::optional<Variable> FirstSet(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return Variable{name, value};
  }
  return std::nullopt;
}

}  // namespace

std::string CheckedEndpoint(std::string_view url, std::string_view source) {
  const bool plain = url.starts_with("http://");
  if (plain || url.starts_with("https://")) url.remove_prefix(url.find('/') + 2);
  while (url.ends_with('/')) url.remove_suffix(1);
  if (!IsMadeOf(url, ".-_:/[]") || url.starts_with('/') ||
      url.find("//") != std::string_view::npos) {
    throw InvalidArgument("{} must look like https://host:port, with no keys in it", source);
  }
  return fmt::format("{}://{}", plain ? "http" : "https", url);
}

S3Settings S3Settings::From(const std::map<std::string, std::string>& storage, Store store) {
  S3Settings settings{.store = store};
  std::map<std::string_view, std::string> keys_by_name;
  for (const auto& [key, value] : storage) {
    const Spellings& option = OptionNamed(key);
    const std::string_view name = option.name;
    // The tries and the timeout hold for both stores.
    if (StoreOf(key) != store && !option.on_oss.empty()) continue;
    const std::string& first_key = keys_by_name.try_emplace(name, key).first->second;
    if (storage.at(first_key) != value) {
      throw InvalidArgument("the storage options {} and {} disagree", first_key, key);
    }
    Apply(settings, name, key, value);
  }
  if (settings.access_key.empty() != settings.secret_key.empty() ||
      (settings.access_key.empty() && !settings.session_token.empty())) {
    throw InvalidArgument("give both {} and {}, or no keys and no token",
                          KeyOf(OptionNamed("s3.access-key"), store),
                          KeyOf(OptionNamed("s3.secret-key"), store));
  }
  return settings;
}

S3Settings S3Settings::ForOss(const std::map<std::string, std::string>& storage) {
  S3Settings settings = From(storage, Store::kOss);
  if (settings.endpoint.empty()) {
    throw InvalidArgument(
        "an oss:// location needs the storage option fs.oss.endpoint, such as "
        "oss-cn-hangzhou.aliyuncs.com");
  }
  if (settings.region.empty()) settings.region = "us-east-1";  // As pypaimon's client signs.
  settings.path_style = false;                                 // OSS refuses it.
  settings.uses_default_chain = false;
  return settings;
}

S3Settings S3Settings::Under(const KeyPolicy& policy) const {
  S3Settings bound = *this;
  bound.uses_default_chain = uses_default_chain && policy.uses_default_chain;
  bound.key_source = {policy.source};
  if (policy.source != nullptr) bound.access_key = bound.secret_key = bound.session_token = "";
  return bound;
}

S3Settings S3Settings::WithSourcedKeys() const {
  S3Settings filled = *this;
  if (key_source.pointer == nullptr) return filled;
  S3Settings sourced = From(key_source.pointer->Options(), store);
  filled.access_key = std::move(sourced.access_key);
  filled.secret_key = std::move(sourced.secret_key);
  filled.session_token = std::move(sourced.session_token);
  return filled;
}

void OverlayStorage(std::map<std::string, std::string>& storage,
                    const std::map<std::string, std::string>& options) {
  std::map<std::string, std::string> known;
  for (const auto& [key, value] : options) {
    const Spellings* option = FindOption(key);
    if (option == nullptr || value.empty()) continue;
    if (IsCredential(*option)) EraseKeys(storage, StoreOf(key));
    known[KeyOf(*option, StoreOf(key))] = value;
  }
  known.merge(storage);
  storage = std::move(known);
}

std::map<std::string, std::string> WithoutKeys(std::map<std::string, std::string> storage) {
  for (const Store store : {Store::kS3, Store::kOss}) EraseKeys(storage, store);
  return storage;
}

S3Settings S3Settings::WithEnvironment() const {
  S3Settings filled = *this;
  if (const auto set = FirstSet({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
      set && endpoint.empty()) {
    filled.endpoint = CheckedEndpoint(set->value, set->name);
  }
  if (const auto set = FirstSet({"AWS_REGION", "AWS_DEFAULT_REGION"}); set && region.empty()) {
    filled.region = CheckedRegion(set->value, set->name);
  }
  if (const auto set = FirstSet({"AWS_DEFAULT_PROFILE", "AWS_PROFILE"}))
    filled.profile = set->value;
  return filled;
}

std::map<std::string, std::string> WithServiceOf(const S3Settings& settings,
                                                 std::map<std::string, std::string> storage) {
  const S3Settings given = S3Settings::From(storage);
  if (given.endpoint.empty() && !settings.endpoint.empty()) {
    storage["s3.endpoint"] = settings.endpoint;
  }
  if (given.region.empty() && !settings.region.empty()) storage["s3.region"] = settings.region;
  if (!given.path_style && settings.path_style) {
    storage["s3.path-style-access"] = *settings.path_style ? "true" : "false";
  }
  return storage;
}

std::string CanonicalS3Path(std::string_view bucket_and_key, Store store) {
  const char* scheme = store == Store::kOss ? "oss" : "s3";
  const char* name = store == Store::kOss ? "OSS" : "S3";
  std::string_view rest = bucket_and_key;
  while (rest.ends_with('/')) rest.remove_suffix(1);
  if (!IsMadeOf(rest.substr(0, rest.find('/')), ".-_") ||
      rest.find('?') != std::string_view::npos) {
    throw InvalidArgument(
        "an {} location must look like {}://bucket/folder; keys, the endpoint and the region go in "
        "the storage options",
        name, scheme);
  }
  std::string path = fmt::format("{}://{}", scheme, rest);
  // HTTP clients and servers disagree on what these mean.
  for (const std::string_view part : {"//", "/./", "/../"}) {
    if (fmt::format("{}/", rest).find(part) != std::string::npos) {
      throw InvalidArgument("{}: an {} location cannot hold \"{}\"", path, name, part);
    }
  }
  return path;
}

S3Object::S3Object(std::string_view path) {
  const bool is_oss = path.starts_with("oss://");
  LAKESIFT_CHECK(is_oss || path.starts_with("s3://"));
  path.remove_prefix(path.find('/') + 2);
  const std::size_t slash = path.find('/');
  // Paimon also takes oss://bucket.endpoint/key. No bucket of OSS has a dot in its name.
  bucket = path.substr(0, is_oss ? path.find_first_of("./") : slash);
  if (slash != std::string_view::npos) key = path.substr(slash + 1);
}

}  // namespace lakesift
