#include "catalog/table_storage.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/log.h"
#include "io/s3_settings.h"

namespace lakesift {
namespace {

using std::chrono::milliseconds;

constexpr std::chrono::hours kRenewalLead{1};  // As Paimon's clients have it.
// Keys that last less than that are always due, but are not asked for with every read.
constexpr milliseconds kShortestUse{1000};
constexpr milliseconds kPauseAfterFailure{10'000};
constexpr milliseconds kLongestLease = std::chrono::days(365);

milliseconds TimeUntil(std::int64_t epoch_millis) {
  const auto now = std::chrono::floor<milliseconds>(std::chrono::system_clock::now());
  return std::clamp(milliseconds(epoch_millis) - now.time_since_epoch(), {}, kLongestLease);
}

}  // namespace

TableStorage::TableStorage(std::shared_ptr<const RestClient> client,
                           std::optional<RestRequest> token_request, const CatalogOptions& storage,
                           std::string id)
    : client_(std::move(client)), token_request_(std::move(token_request)), id_(std::move(id)) {
  OverlayStorage(storage_, storage);
}

CatalogOptions TableStorage::Layered(const CatalogOptions& vended) const {
  CatalogOptions layered;
  OverlayStorage(layered, client_->options());
  OverlayStorage(layered, storage_);
  OverlayStorage(layered, vended);
  OverlayStorage(layered, {{"fs.oss.endpoint", OptionOf(client_->options(), "dlf.oss-endpoint")}});
  OverlayStorage(layered, WithoutKeys(storage_));
  return layered;
}

Location TableStorage::Locate(std::string_view path) {
  if (!token_request_ || !IsStoreUri(path)) {
    return lakesift::Locate(path, Layered({}), {.uses_default_chain = false});
  }
  RenewIfDue();
  return lakesift::Locate(path, Options(),
                          {.uses_default_chain = false, .source = shared_from_this()});
}

TableStorage::Lease TableStorage::Current() const {
  Shared& shared = shared_.Get();
  const std::scoped_lock lock(shared.mutex);
  return shared.lease;
}

void TableStorage::Replace(Lease lease) {
  Shared& shared = shared_.Get();
  const std::scoped_lock lock(shared.mutex);
  shared.lease = std::move(lease);
}

void TableStorage::Fetch(bool retries) {
  RestRequest request = token_request_.value();
  request.wants_retry = [retries] { return retries; };
  const Lease before = Current();
  Lease lease;
  const milliseconds lifetime =
      client_->Decode(request, client_->Send(request), [&](const Json& root) {
        lease.options = Layered(OptionsFromJson(root.at("token")));
        return TimeUntil(RequiredCount(root, "expiresAtMillis", INT64_MAX, "the token"));
      });
  try {
    for (const Store store : {Store::kS3, Store::kOss}) S3Settings::From(lease.options, store);
  } catch (const Error& error) {
    throw IoError("cannot {} at the catalog {}: {}", request.purpose, client_->uri(), error.what());
  }
  lease.fetched_at = Clock::now();
  lease.changed_at = before.changed_at;
  if (lease.options != before.options) {
    lease.changed_at = lease.fetched_at;
    client_->Conceal(SecretsIn(lease.options));
  }
  // Keys that seem to have expired already may only show a wrong clock. The store decides.
  lease.expires_at = lease.fetched_at + std::max(lifetime, kShortestUse);
  lease.due_at = lease.fetched_at + std::max<milliseconds>(lifetime - kRenewalLead, kShortestUse);
  Replace(std::move(lease));
}

void TableStorage::RenewIfDue() {
  const Lease seen = Current();
  if (Clock::now() < seen.due_at) return;
  const bool is_valid = Clock::now() < seen.expires_at;
  // While the keys are valid, only one thread waits for the next.
  std::unique_lock lock(shared_.Get().renewing, std::try_to_lock);
  if (!lock && is_valid) return;
  if (!lock) lock.lock();
  Lease lease = Current();
  if (Clock::now() < lease.due_at) return;
  try {
    Fetch(/*retries=*/!is_valid);
  } catch (const Error& error) {
    if (Clock::now() >= lease.expires_at) throw;
    LogWarning(fmt::format("{}; going on with the keys at hand", error.what()));
    lease.due_at = std::min(Clock::now() + kPauseAfterFailure, lease.expires_at);
    Replace(std::move(lease));
  }
}

bool TableStorage::ReplaceRefused(Clock::time_point signed_at) {
  const std::scoped_lock lock(shared_.Get().renewing);
  if (Current().fetched_at <= signed_at) Fetch(/*retries=*/true);
  return Current().changed_at > signed_at;
}

CatalogOptions TableStorage::Options() const { return Current().options; }

std::string TableStorage::WithoutSecrets(std::string_view text) const {
  return client_->WithoutSecrets(text);
}

}  // namespace lakesift
