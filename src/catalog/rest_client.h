// HTTP to one REST catalog: signing, retries, limits, and errors that hold no secret.
#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/errors.h"
#include "catalog/authenticator.h"
#include "catalog/catalog_options.h"
#include "catalog/per_process.h"
#include "catalog/rest_request.h"
#include "format/json.h"
#include "io/http_proxy.h"

namespace Aws::Http {  // NOLINT(readability-identifier-naming)
class HttpClient;
}  // namespace Aws::Http

namespace lakesift {

// How a request ended.
struct RestAnswer {
  static constexpr int kNotFound = 404;
  static constexpr int kConflict = 409;
  static constexpr int kNotImplemented = 501;

  bool is_success() const { return status / 100 == 2; }
  // For a 404: whether the catalog says that a thing of this kind, such as "table", is missing.
  bool Lacks(std::string_view resource_type) const;

  int status = 0;  // 0 if no whole answer came.
  std::string body;
  std::optional<Error> failure;  // Set unless it is a success.
  // Whether some try may have been carried out, though no answer said so.
  bool is_uncertain = false;
};

// Safe to use from many threads.
class RestClient {
 public:
  // Asks the catalog for its configuration. Throws kInvalidArgument for a bad option.
  explicit RestClient(const CatalogOptions& given);

  const std::string& uri() const { return uri_; }
  // The given ones, over the catalog's defaults and under its overrides. The URI and who is calling
  // go by the given ones alone.
  const CatalogOptions& options() const { return options_; }

  // Tries again after a failure that may pass. It throws only if nothing was sent.
  RestAnswer Send(const RestRequest& request) const;

  // Returns read(the answer's JSON). Throws the answer's failure, or kIo if `read` finds fault.
  template <typename Read>
  auto Decode(const RestRequest& request, const RestAnswer& answer, const Read& read) const {
    if (answer.failure) throw Error(*answer.failure);
    try {
      return ReadJson(answer.body, "its answer", read);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kCorrupt) throw;
      throw Malformed(request, answer, error);
    }
  }

  // Takes note of secrets that the catalog has sent, to mask them for a while.
  void Conceal(const std::vector<std::string>& secrets) const;
  std::string WithoutSecrets(std::string_view text, std::vector<std::string> others = {}) const;

 private:
  struct Exchange;
  struct Shared {
    std::mutex mutex;
    std::shared_ptr<Aws::Http::HttpClient> pool;
    std::deque<std::string> vended_secrets;
  };

  void Configure();
  std::shared_ptr<Aws::Http::HttpClient> HttpFor(const RestRequest& request) const;
  Exchange SendOnce(const RestRequest& request) const;
  Error Failure(const RestRequest& request, const Exchange& exchange, int tries) const;
  Error Malformed(const RestRequest& request, const RestAnswer& answer, const Error& cause) const;

  std::string uri_;
  CatalogOptions options_;
  Authenticator authenticator_;
  Headers headers_;
  std::vector<std::string> secrets_;
  int attempts_;
  std::chrono::milliseconds timeout_;
  std::optional<HttpProxy> proxy_;
  std::string ca_bundle_;
  PerProcess<Shared> shared_;
};

// An object of options, in which a number or a boolean is taken as its text, and null as empty.
CatalogOptions OptionsFromJson(const Json& object);

}  // namespace lakesift
