// The AWS SDK's process-wide state.
#pragma once

#include <aws/core/client/ClientConfiguration.h>
#include <aws/crt/io/Bootstrap.h>

#include <optional>
#include <string>
#include <string_view>

#include "io/certificates.h"
#include "io/http_proxy.h"

namespace lakesift {

// Throws unless the SDK that is loaded is the one that lakesift was compiled for.
void CheckSdkVersion();

// Throws OutOfMemory where the SDK would abort the process: if an allocation fails, or if its
// thread cannot start.
void CheckRoomForSdk();

// The SDK counts its users, so this shares it with Arrow, whichever starts first. It is never shut
// down: that would pull it from under other threads, and hang a forked child.
void StartSdk();

// A thread for the SDK's own network stack. Never to be deleted, for the same reason.
Aws::Crt::Io::ClientBootstrap* NewBootstrap();

// These three need the SDK to have read the profiles, which it does as it starts.
std::string ProfileValue(const char* key);
CaBundle CurrentCaBundle();
// Its file, if the URL or the proxy needs one. Throws kInvalidArgument if that is unreadable.
std::string CaBundleFor(std::string_view url, const std::optional<HttpProxy>& proxy);

// Call it after `config.caFile` is set.
void UseProxy(const HttpProxy& proxy, Aws::Client::ClientConfiguration& config);

}  // namespace lakesift
