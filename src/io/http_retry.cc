#include "io/http_retry.h"

#include <aws/core/utils/DateTime.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <random>
#include <thread>

#include "base/context.h"
#include "base/log.h"
#include "base/text.h"

namespace lakesift {
namespace {

using std::chrono::milliseconds;

// Exponential backoff: a brief failure costs little, and the default five tries still span 4 to 8
// seconds.
constexpr milliseconds kFirstPause{100};
constexpr int kPauseGrowth = 4;
constexpr milliseconds kLongestPause{6400};
constexpr std::chrono::seconds kLongestRetryAfter{60};

// The SDK passes on libcurl's code only in its message.
constexpr std::string_view kUntrustedCertificate = "curlCode: 60,";
constexpr std::string_view kBadCaBundle = "curlCode: 77,";

// The header holds seconds or a date.
milliseconds ParseRetryAfter(std::string_view header) {
  const std::string text(Trim(header));
  if (text.empty()) return {};
  if (const auto seconds = ParseInt64(text)) {
    return std::chrono::seconds(std::clamp<std::int64_t>(*seconds, 0, kLongestRetryAfter.count()));
  }
  const Aws::Utils::DateTime date(text, Aws::Utils::DateFormat::RFC822);
  if (!date.WasParseSuccessful()) return {};
  return std::min<milliseconds>(date - Aws::Utils::DateTime::Now(), kLongestRetryAfter);
}

}  // namespace

void PauseBeforeRetry(int tries, std::string_view retry_after, std::string_view failure) {
  milliseconds longest = kFirstPause;
  for (int i = 1; i < tries; ++i) longest = std::min(longest * kPauseGrowth, kLongestPause);
  std::random_device random;
  const milliseconds jittered(
      std::uniform_int_distribution(longest.count() / 2, longest.count())(random));
  const milliseconds pause = std::max(jittered, ParseRetryAfter(retry_after));
  process_counters.retries += 1;
  LogWarning(fmt::format("{}; retrying in {} ms", failure, pause.count()));
  std::this_thread::sleep_for(pause);
}

bool IsCertificateFailure(std::string_view message) {
  return message.starts_with(kUntrustedCertificate) || message.starts_with(kBadCaBundle);
}

std::string CertificateAdvice(std::string_view message, std::string_view ca_bundle) {
  if (message.starts_with(kBadCaBundle)) return fmt::format("; check the file {}", ca_bundle);
  return IsCertificateFailure(message) ? "; AWS_CA_BUNDLE names the certificates to trust" : "";
}

}  // namespace lakesift
