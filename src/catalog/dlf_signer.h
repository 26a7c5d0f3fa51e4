// The three ways in which Alibaba's Data Lake Formation (DLF) has requests signed.
#pragma once

#include <cstdint>
#include <string>

#include "catalog/rest_request.h"

namespace lakesift {

struct DlfKeys {
  std::string id;
  std::string secret;
  std::string security_token;  // Empty unless the keys are temporary.
};

struct DlfSigner {
  enum class Scheme : std::uint8_t {
    kDefault,    // DLF4-HMAC-SHA256
    kOpenApi,    // HMAC-SHA1
    kOpenApiV4,  // ACS4-HMAC-SHA256
  };

  // The headers to send now, `authorization` among them. Needs the AWS SDK started.
  Headers Sign(const RestRequest& request, const DlfKeys& keys) const;

  Scheme scheme = Scheme::kDefault;
  std::string region;
  std::string host;  // With its port, if the URI has one.
};

}  // namespace lakesift
