#include "catalog/dlf_signer.h"

#include <aws/core/utils/HashingUtils.h>
#include <aws/core/utils/StringUtils.h>
#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include <array>
#include <chrono>
#include <ranges>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace lakesift {
namespace {

using Aws::Utils::ByteBuffer;
using Aws::Utils::HashingUtils;
using Time = std::chrono::sys_seconds;

constexpr const char* kJson = "application/json";
constexpr const char* kOpenApiVersion = "2026-01-18";
constexpr const char* kProduct = "DlfNext";
constexpr const char* kScopeEnd = "aliyun_v4_request";

ByteBuffer ToBytes(std::string_view text) {
  return {reinterpret_cast<const unsigned char*>(text.data()), text.size()};
}

std::string ToText(const ByteBuffer& bytes) {
  return {reinterpret_cast<const char*>(bytes.GetUnderlyingData()), bytes.GetLength()};
}

std::string Sha256Hex(const std::string& text) {
  return HashingUtils::HexEncode(HashingUtils::CalculateSHA256(text));
}

// RFC 2104. The SDK has SHA-1, but HMAC only over SHA-256.
ByteBuffer HmacSha1(std::string key, const std::string& text) {
  constexpr std::size_t kBlockBytes = 64;
  if (key.size() > kBlockBytes) key = ToText(HashingUtils::CalculateSHA1(key));
  key.resize(kBlockBytes);
  const auto hash = [&](char pad, const std::string& rest) {
    std::string padded = key;
    for (char& c : padded) c = static_cast<char>(c ^ pad);
    return HashingUtils::CalculateSHA1(padded + rest);
  };
  return hash(0x5c, ToText(hash(0x36, text)));
}

std::string Encoded(const std::string& text) {
  return Aws::Utils::StringUtils::URLEncode(text.c_str());
}

std::string Unchanged(const std::string& text) { return text; }

const char* MethodOf(const RestRequest& request) {
  constexpr std::array kNames = {"GET", "POST", "DELETE"};
  return kNames.at(static_cast<std::size_t>(request.method));
}

using Spelling = std::string (*)(const std::string&);

std::string PathOf(const RestRequest& request, Spelling spell) {
  std::string path;
  for (const std::string& segment : request.path) path += "/" + spell(segment);
  return path;
}

// No value is empty, which each scheme would spell in a way of its own.
std::string QueryOf(const RestRequest& request, Spelling spell) {
  std::vector<std::string> pairs;
  for (const auto& [key, value] : request.query) pairs.push_back(key + "=" + spell(value));
  return fmt::to_string(fmt::join(pairs, "&"));
}

// A line for each header whose name has the prefix.
std::string LinesOf(const Headers& headers, std::string_view prefix = "") {
  std::string lines;
  for (const auto& [name, value] : headers) {
    if (name.starts_with(prefix)) lines += fmt::format("{}:{}\n", name, Trim(value));
  }
  return lines;
}

Headers BodyHeaders(const RestRequest& request) {
  if (request.body.empty()) return {};
  return {{"content-type", kJson},
          {"content-md5", HashingUtils::Base64Encode(HashingUtils::CalculateMD5(request.body))}};
}

Headers OpenApiHeaders(const DlfSigner& signer, const DlfKeys& keys) {
  Headers headers = {{"host", signer.host},
                     {"x-acs-signature-nonce", NewUuid()},
                     {"x-acs-version", kOpenApiVersion}};
  if (!keys.security_token.empty()) headers["x-acs-security-token"] = keys.security_token;
  return headers;
}

// Both schemes over SHA-256 derive their key from the parts of this.
std::array<std::string, 4> ScopeOf(const DlfSigner& signer, Time now) {
  return {fmt::format("{:%Y%m%d}", now), signer.region, kProduct, kScopeEnd};
}

std::string SignInScope(const std::array<std::string, 4>& scope, const DlfKeys& keys,
                        const std::string& text) {
  ByteBuffer key = ToBytes("aliyun_v4" + keys.secret);
  for (const std::string& part : scope) key = HashingUtils::CalculateSHA256HMAC(ToBytes(part), key);
  return HashingUtils::HexEncode(HashingUtils::CalculateSHA256HMAC(ToBytes(text), key));
}

Headers SignDefault(const DlfSigner& signer, const RestRequest& request, const DlfKeys& keys,
                    Time now) {
  constexpr const char* kAlgorithm = "DLF4-HMAC-SHA256";
  constexpr const char* kPayload = "UNSIGNED-PAYLOAD";
  const std::string time = fmt::format("{:%Y%m%dT%H%M%SZ}", now);
  Headers headers = BodyHeaders(request);
  headers.insert(
      {{"x-dlf-date", time}, {"x-dlf-content-sha256", kPayload}, {"x-dlf-version", "v1"}});
  if (!keys.security_token.empty()) headers["x-dlf-security-token"] = keys.security_token;
  const std::string canonical =
      fmt::format("{}\n{}\n{}\n{}{}", MethodOf(request), PathOf(request, Encoded),
                  QueryOf(request, Encoded), LinesOf(headers), kPayload);
  const auto scope = ScopeOf(signer, now);
  const std::string text =
      fmt::format("{}\n{}\n{}\n{}", kAlgorithm, time, fmt::join(scope, "/"), Sha256Hex(canonical));
  headers["authorization"] = fmt::format("{} Credential={}/{},Signature={}", kAlgorithm, keys.id,
                                         fmt::join(scope, "/"), SignInScope(scope, keys, text));
  return headers;
}

Headers SignOpenApi(const DlfSigner& signer, const RestRequest& request, const DlfKeys& keys,
                    Time now) {
  // fmt names days and months in English, whatever the locale.
  const std::string date = fmt::format("{:%a, %d %b %Y %H:%M:%S} GMT", now);
  Headers headers = OpenApiHeaders(signer, keys);
  headers.insert({{"date", date},
                  {"accept", kJson},
                  {"x-acs-signature-method", "HMAC-SHA1"},
                  {"x-acs-signature-version", "1.0"}});
  Headers of_body = BodyHeaders(request);
  headers.insert(of_body.begin(), of_body.end());
  const std::string text = fmt::format(
      "{}\n{}\n{}\n{}\n{}\n{}{}{}{}", MethodOf(request), kJson, of_body["content-md5"],
      of_body["content-type"], date, LinesOf(headers, "x-acs-"), PathOf(request, Unchanged),
      request.query.empty() ? "" : "?", QueryOf(request, Unchanged));
  headers["authorization"] =
      fmt::format("acs {}:{}", keys.id, HashingUtils::Base64Encode(HmacSha1(keys.secret, text)));
  return headers;
}

Headers SignOpenApiV4(const DlfSigner& signer, const RestRequest& request, const DlfKeys& keys,
                      Time now) {
  constexpr const char* kAlgorithm = "ACS4-HMAC-SHA256";
  const std::string payload = Sha256Hex(request.body);
  Headers headers = OpenApiHeaders(signer, keys);
  headers.insert({{"x-acs-date", fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", now)},
                  {"x-acs-content-sha256", payload},
                  {"x-acs-action", request.action}});
  if (!request.body.empty()) headers["content-type"] = kJson;
  const std::string names = fmt::to_string(fmt::join(std::views::keys(headers), ";"));
  const std::string canonical =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", MethodOf(request), PathOf(request, Encoded),
                  QueryOf(request, Encoded), LinesOf(headers), names, payload);
  const auto scope = ScopeOf(signer, now);
  headers["authorization"] = fmt::format(
      "{} Credential={}/{},SignedHeaders={},Signature={}", kAlgorithm, keys.id,
      fmt::join(scope, "/"), names,
      SignInScope(scope, keys, fmt::format("{}\n{}", kAlgorithm, Sha256Hex(canonical))));
  return headers;
}

}  // namespace

Headers DlfSigner::Sign(const RestRequest& request, const DlfKeys& keys) const {
  const Time now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  if (scheme == Scheme::kDefault) return SignDefault(*this, request, keys, now);
  return scheme == Scheme::kOpenApi ? SignOpenApi(*this, request, keys, now)
                                    : SignOpenApiV4(*this, request, keys, now);
}

}  // namespace lakesift
