#include "catalog/rest_client.h"

#include <aws/core/client/ClientConfiguration.h>
#include <aws/core/http/HttpClient.h>
#include <aws/core/http/HttpClientFactory.h>
#include <aws/core/http/HttpResponse.h>

#include <algorithm>
#include <array>
#include <sstream>
#include <utility>

#include "base/ascii.h"
#include "base/context.h"
#include "base/text.h"
#include "io/aws_sdk.h"
#include "io/http_retry.h"
#include "io/remote_wait.h"
#include "io/s3_connection.h"
#include "io/secrets.h"

namespace lakesift {
namespace {

namespace http = Aws::Http;
using Status = http::HttpResponseCode;

// The largest honest answer is a schema, with a few hundred bytes for each column.
constexpr std::int64_t kLargestAnswer = 16 << 20;

// Fails a write past kLargestAnswer, which ends the transfer.
class AnswerBuffer final : public std::stringbuf {
 public:
  bool is_overrun() const { return received_ > kLargestAnswer; }

 private:
  std::streamsize xsputn(const char* bytes, std::streamsize count) override {
    received_ += count;
    return is_overrun() ? 0 : std::stringbuf::xsputn(bytes, count);
  }

  std::int64_t received_ = 0;
};

std::string UriOf(const CatalogOptions& options) {
  constexpr std::size_t kLongestUri = 2000;
  if (const std::string kind = OptionOf(options, "metastore"); !kind.empty() && kind != "rest") {
    throw Unsupported("the catalog option metastore can only be rest; open other tables by path");
  }
  const std::string uri(Trim(OptionOf(options, "uri")));
  if (uri.empty() || uri.size() > kLongestUri) {
    throw InvalidArgument("a catalog needs the option uri, such as https://host:port");
  }
  // Paimon's clients take a bare host for plain HTTP.
  return CheckedEndpoint(uri.find("://") == std::string::npos ? "http://" + uri : uri,
                         "the catalog option uri");
}

bool IsAllowedInHeaderName(char c) {
  constexpr std::string_view kPunctuation = "!#$%&'*+-.^_`|~";  // RFC 9110, 5.6.2.
  return IsLetter(c) || IsDigit(c) || kPunctuation.find(c) != std::string_view::npos;
}

Headers HeadersOf(const CatalogOptions& options) {
  constexpr std::string_view kPrefix = "header.";
  Headers headers = {{"accept", "application/json"}, {"user-agent", "lakesift"}};
  for (const auto& [key, value] : options) {
    if (!key.starts_with(kPrefix)) continue;
    const std::string name = AsciiLower(key.substr(kPrefix.size()));
    if (name.empty() || !std::ranges::all_of(name, IsAllowedInHeaderName)) {
      throw InvalidArgument("a catalog option header.NAME needs a NAME that HTTP allows");
    }
    headers[name] = CheckedHeaderValue(value, "the catalog option " + key);
  }
  return headers;
}

std::shared_ptr<http::HttpRequest> ToHttp(const std::string& base, const RestRequest& request,
                                          const Headers& headers, AnswerBuffer& buffer) {
  constexpr std::array kMethods = {http::HttpMethod::HTTP_GET, http::HttpMethod::HTTP_POST,
                                   http::HttpMethod::HTTP_DELETE};
  http::URI uri(base);
  uri.SetRfc3986Encoded(true);
  for (const std::string& segment : request.path) uri.AddPathSegment(segment);
  for (const auto& [key, value] : request.query) uri.AddQueryStringParameter(key.c_str(), value);
  auto sent = http::CreateHttpRequest(uri, kMethods.at(static_cast<std::size_t>(request.method)),
                                      [&] { return Aws::New<Aws::IOStream>("lakesift", &buffer); });
  for (const auto& [name, value] : headers) sent->SetHeaderValue(name, value);
  if (!request.body.empty()) {
    sent->SetContentType("application/json");
    sent->SetContentLength(std::to_string(request.body.size()));
    sent->AddContentBody(std::make_shared<std::stringstream>(request.body));
  }
  return sent;
}

// Empty unless the body is Paimon's JSON for an error, and has this member.
std::string MemberOfError(const std::string& body, const char* key) {
  try {
    return ReadJson(body, "", [&](const Json& root) { return root.at(key).get<std::string>(); });
  } catch (const Error&) {
    return "";
  }
}

const char* MeaningOf(Status status) {
  switch (status) {
    case Status::UNAUTHORIZED:
      return "the token or the keys were not accepted";
    case Status::FORBIDDEN:
      return "permission was denied";
    case Status::NOT_FOUND:
      return "it was not found";
    case Status::TOO_MANY_REQUESTS:
      return "the catalog has too many requests";
    case Status::NOT_IMPLEMENTED:
      return "the catalog does not have this call";
    default:
      if (status >= Status::INTERNAL_SERVER_ERROR) return "the catalog failed";
      return status >= Status::BAD_REQUEST ? "the catalog refused"
                                           : "it redirects, which is not followed; correct the uri";
  }
}

ErrorKind KindOf(Status status) {
  switch (status) {
    case Status::BAD_REQUEST:
      return ErrorKind::kInvalidArgument;
    case Status::NOT_FOUND:
      return ErrorKind::kNotFound;
    case Status::NOT_IMPLEMENTED:
      return ErrorKind::kUnsupported;
    default:
      return ErrorKind::kIo;
  }
}

}  // namespace

// One try.
struct RestClient::Exchange {
  bool IsTransient() const {
    if (status == Status::REQUEST_NOT_MADE) return !is_overrun && !IsCertificateFailure(breakdown);
    return status == Status::TOO_MANY_REQUESTS || IsInconclusive();
  }

  // Whether the request may have been carried out, though the answer does not say so.
  bool IsInconclusive() const {
    if (status == Status::REQUEST_NOT_MADE) return was_sent;
    return status == Status::REQUEST_TIMEOUT ||
           (status >= Status::INTERNAL_SERVER_ERROR && status != Status::NOT_IMPLEMENTED);
  }

  Status status = Status::REQUEST_NOT_MADE;  // So it stays unless a whole answer came.
  std::string body;
  std::string retry_after;
  std::string breakdown;  // The HTTP client's message.
  bool was_sent = false;
  bool is_overrun = false;
  std::vector<std::string> secrets;
};

bool RestAnswer::Lacks(std::string_view resource_type) const {
  return status == kNotFound &&
         EqualsIgnoreCase(MemberOfError(body, "resourceType"), resource_type);
}

CatalogOptions OptionsFromJson(const Json& object) {
  CatalogOptions options;
  for (const auto& [key, value] : object.get_ref<const Json::object_t&>()) {
    options[key] = value.is_string() ? value.get<std::string>()
                   : value.is_null() ? ""
                                     : value.dump();
  }
  return options;
}

RestClient::RestClient(const CatalogOptions& given)
    : uri_(UriOf(given)),
      options_(given),
      authenticator_(given, uri_),
      headers_(HeadersOf(given)),
      secrets_(SecretsIn(given)),
      attempts_(NumberOption(given, "lakesift.attempts", 5, 100)),
      timeout_(NumberOption(given, "lakesift.timeout-ms", 10'000, 3'600'000)),
      proxy_(ProxyFor(uri_)) {
  UseSdk();
  ca_bundle_ = CaBundleFor(uri_, proxy_);
  Configure();
}

void RestClient::Configure() {
  RestRequest request{.path = {"v1", "config"},
                      .action = "GetConfig",
                      .purpose = "get the configuration",
                      .fetches_secrets = true};
  if (const std::string warehouse = OptionOf(options_, "warehouse"); !warehouse.empty()) {
    request.query["warehouse"] = warehouse;
  }
  const RestAnswer answer = Send(request);
  // kNotFound would say that the table is missing.
  if (answer.failure && answer.failure->kind() != ErrorKind::kIo) {
    throw InvalidArgument("{}; check the options uri and warehouse", answer.failure->what());
  }
  options_ = Decode(request, answer, [&](const Json& root) {
    if (!root.is_object()) throw Corrupt("not an object");
    const auto part = [&](const char* key) {
      return FindMember(root, key) != nullptr ? OptionsFromJson(root.at(key)) : CatalogOptions();
    };
    CatalogOptions merged = part("overrides");
    merged.insert(options_.begin(), options_.end());
    merged.merge(part("defaults"));
    return merged;
  });
  std::erase_if(options_, [](const auto& option) { return option.second.empty(); });
  headers_ = HeadersOf(options_);
  std::ranges::move(SecretsIn(options_), std::back_inserter(secrets_));
}

std::shared_ptr<http::HttpClient> RestClient::HttpFor(const RestRequest& request) const {
  const auto connect = [&] {
    constexpr unsigned kMaxConnections = 32;
    CheckRoomForSdk();
    Aws::Client::ClientConfiguration config(
        Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
    config.caFile = ca_bundle_;
    if (proxy_) UseProxy(*proxy_, config);
    config.maxConnections = kMaxConnections;
    config.connectTimeoutMs = config.requestTimeoutMs = config.httpRequestTimeoutMs =
        timeout_.count();
    config.followRedirects = Aws::Client::FollowRedirectsPolicy::NEVER;
    config.disableExpectHeader = true;
    return http::CreateHttpClient(config);
  };
  // libcurl silently repeats a request if a connection that it has used before closes.
  if (request.method != RestRequest::Method::kGet) return connect();
  Shared& shared = shared_.Get();
  const std::scoped_lock lock(shared.mutex);
  if (shared.pool == nullptr) shared.pool = connect();
  return shared.pool;
}

RestClient::Exchange RestClient::SendOnce(const RestRequest& request) const {
  Exchange exchange;
  Headers headers = authenticator_.HeadersFor(request, exchange.secrets);
  headers.insert(headers_.begin(), headers_.end());
  AnswerBuffer buffer;
  const auto sent = ToHttp(uri_, request, headers, buffer);
  exchange.was_sent = request.body.empty();  // Only a body's going can be seen.
  sent->SetDataSentEventHandler([&](const auto*, auto) { exchange.was_sent = true; });
  process_counters.requests += 1;
  const auto response = HttpFor(request)->MakeRequest(sent);
  exchange.is_overrun = buffer.is_overrun();
  if (exchange.is_overrun) {
    exchange.breakdown = fmt::format("its answer is over {} MiB", kLargestAnswer >> 20);
  } else if (response->HasClientError()) {
    exchange.breakdown = response->GetClientErrorMessage();
  } else {
    exchange.status = response->GetResponseCode();
    exchange.body = buffer.str();
    if (response->HasHeader("retry-after"))
      exchange.retry_after = response->GetHeader("retry-after");
  }
  return exchange;
}

RestAnswer RestClient::Send(const RestRequest& request) const {
  RestAnswer answer;
  for (int tries = 1;; ++tries) {
    Exchange exchange;
    try {
      const RemoteWait wait;
      exchange = SendOnce(request);
    } catch (const Error&) {
      if (tries == 1) throw;
      return answer;
    }
    answer.status = std::max(static_cast<int>(exchange.status), 0);
    answer.is_uncertain = answer.is_uncertain || exchange.IsInconclusive();
    answer.failure =
        answer.is_success() ? std::nullopt : std::optional(Failure(request, exchange, tries));
    answer.body = std::move(exchange.body);
    if (!exchange.IsTransient() || tries == attempts_ ||
        (request.wants_retry && !request.wants_retry())) {
      return answer;
    }
    const RemoteWait wait;
    PauseBeforeRetry(tries, exchange.retry_after, answer.failure->what());
  }
}

Error RestClient::Failure(const RestRequest& request, const Exchange& exchange, int tries) const {
  const auto quote = [&](std::string_view text) {
    return AsQuote(WithoutSecrets(text, exchange.secrets));
  };
  std::string cause = quote(exchange.breakdown) + CertificateAdvice(exchange.breakdown, ca_bundle_);
  if (exchange.status != Status::REQUEST_NOT_MADE) {
    cause =
        fmt::format("{} (HTTP {})", MeaningOf(exchange.status), static_cast<int>(exchange.status));
    // Servers quote credentials that they reject, in whatever form.
    if (!request.fetches_secrets && exchange.status != Status::UNAUTHORIZED) {
      const std::string message = MemberOfError(exchange.body, "message");
      if (!message.empty()) cause += ": " + quote(message);
    }
  }
  return {
      KindOf(exchange.status),
      fmt::format("cannot {} at the catalog {}{}{}: {}", request.purpose, uri_,
                  proxy_ ? fmt::format(" through the proxy {}:{}", proxy_->host, proxy_->port) : "",
                  tries > 1 ? fmt::format(" in {} tries", tries) : "", cause)};
}

Error RestClient::Malformed(const RestRequest& request, const RestAnswer& answer,
                            const Error& cause) const {
  // The parser's message quotes the text.
  std::string fault = "its answer is not JSON";
  if (Json::accept(answer.body)) {
    fault = "its answer is not what Paimon's clients expect";
    if (!request.fetches_secrets)
      fault += fmt::format(" ({})", AsQuote(WithoutSecrets(cause.what())));
  }
  return IoError("cannot {} at the catalog {}: {}", request.purpose, uri_, fault);
}

void RestClient::Conceal(const std::vector<std::string>& secrets) const {
  constexpr std::size_t kMostKept = 32;  // Several sets of keys: a slow request has older ones.
  Shared& shared = shared_.Get();
  const std::scoped_lock lock(shared.mutex);
  std::deque<std::string>& kept = shared.vended_secrets;
  while (!kept.empty() && kept.size() + secrets.size() > kMostKept) kept.pop_front();
  kept.insert(kept.end(), secrets.begin(), secrets.end());
}

std::string RestClient::WithoutSecrets(std::string_view text,
                                       std::vector<std::string> others) const {
  others.insert(others.end(), secrets_.begin(), secrets_.end());
  Shared& shared = shared_.Get();
  std::unique_lock lock(shared.mutex);
  others.insert(others.end(), shared.vended_secrets.begin(), shared.vended_secrets.end());
  lock.unlock();
  return MaskSecrets(text, others);
}

}  // namespace lakesift
