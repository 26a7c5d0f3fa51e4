// The AWS SDK's process-wide state.
#pragma once

#include <aws/crt/io/Bootstrap.h>

#include <string>

#include "io/certificates.h"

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

// These two need the SDK to have read the profiles, which it does as it starts.
std::string ProfileValue(const char* key);
CaBundle CurrentCaBundle();

}  // namespace lakesift
