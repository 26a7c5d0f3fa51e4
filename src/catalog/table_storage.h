#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "catalog/catalog_options.h"
#include "catalog/per_process.h"
#include "catalog/rest_client.h"
#include "io/file_system.h"
#include "io/key_source.h"

namespace lakesift {

// The storage options of a catalog's table, with the keys that the catalog vends for it. From the
// weakest: the catalog's options, the vended ones, and the user's `storage`, except for its keys.
class TableStorage final : public KeySource, public std::enable_shared_from_this<TableStorage> {
 public:
  // `token_request` is absent if the catalog vends nothing. Makes no request.
  TableStorage(std::shared_ptr<const RestClient> client, std::optional<RestRequest> token_request,
               const CatalogOptions& storage, std::string id);

  // As the free function, for the table's folder or one of its external files.
  Location Locate(std::string_view path);

  std::string_view id() const override { return id_; }
  void RenewIfDue() override;
  bool ReplaceRefused(Clock::time_point signed_at) override;
  CatalogOptions Options() const override;
  std::string WithoutSecrets(std::string_view text) const override;

 private:
  struct Lease {
    CatalogOptions options;
    Clock::time_point fetched_at;
    Clock::time_point changed_at;  // When `options` last did.
    Clock::time_point due_at;
    Clock::time_point expires_at;
  };
  struct Shared {
    std::mutex renewing;  // Held across the request.
    std::mutex mutex;
    Lease lease;
  };

  CatalogOptions Layered(const CatalogOptions& vended) const;
  Lease Current() const;
  void Replace(Lease lease);
  // Needs `renewing` held.
  void Fetch(bool retries);

  std::shared_ptr<const RestClient> client_;
  std::optional<RestRequest> token_request_;
  CatalogOptions storage_;
  std::string id_;
  PerProcess<Shared> shared_;
};

}  // namespace lakesift
