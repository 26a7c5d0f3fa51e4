#pragma once

#include <optional>
#include <string>
#include <vector>

#include "catalog/catalog_options.h"
#include "catalog/dlf_signer.h"
#include "catalog/rest_request.h"

namespace lakesift {

// Tells a catalog who is calling, as the option `token.provider` says.
class Authenticator {
 public:
  // `uri` has its scheme. Throws kInvalidArgument, or kUnsupported for the ECS token loader.
  Authenticator(const CatalogOptions& options, const std::string& uri);

  // The headers for one try of the request. Adds to `secrets` what they give away.
  Headers HeadersFor(const RestRequest& request, std::vector<std::string>& secrets) const;

 private:
  std::string bearer_token_;
  std::optional<DlfSigner> signer_;
  DlfKeys keys_;
  std::string key_file_;  // If set, it has the keys.
};

}  // namespace lakesift
