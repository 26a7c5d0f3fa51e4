#include "io/secrets.h"

#include <aws/core/utils/HashingUtils.h>
#include <aws/core/utils/StringUtils.h>

#include <algorithm>

namespace lakesift {
namespace {

// A server may cut a secret short, or escape some of its characters. Shorter pieces would also
// match ordinary words.
constexpr std::size_t kShortestPiece = 12;

void MarkPieces(std::string_view text, std::string_view secret, std::vector<bool>& is_secret) {
  const std::size_t size = std::min(secret.size(), kShortestPiece);
  for (std::size_t at = 0; size > 0 && at + size <= text.size(); ++at) {
    if (secret.find(text.substr(at, size)) == std::string_view::npos) continue;
    std::fill_n(is_secret.begin() + static_cast<std::ptrdiff_t>(at), size, true);
  }
}

}  // namespace

std::string MaskSecrets(std::string_view text, const std::vector<std::string>& secrets) {
  constexpr std::size_t kLongestText = 16 << 10;  // Bounds the time that this takes.
  const bool is_cut = text.size() > kLongestText;
  text = text.substr(0, kLongestText);
  std::vector<bool> is_secret(text.size());
  if (is_cut) std::fill_n(is_secret.rbegin(), kShortestPiece, true);
  for (const std::string& secret : secrets) {
    MarkPieces(text, secret, is_secret);
    MarkPieces(text, Aws::Utils::StringUtils::URLEncode(secret.c_str()), is_secret);
    // Base 64 spells bytes in one of three ways, by where they start.
    for (std::size_t skipped = 0; skipped < 3 && skipped + kShortestPiece <= secret.size();
         ++skipped) {
      const Aws::Utils::ByteBuffer bytes(reinterpret_cast<const unsigned char*>(&secret[skipped]),
                                         secret.size() - skipped);
      MarkPieces(text, Aws::Utils::HashingUtils::Base64Encode(bytes), is_secret);
    }
  }
  std::string masked;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!is_secret[at]) {
      masked += text[at];
    } else if (at == 0 || !is_secret[at - 1]) {
      masked += "***";
    }
  }
  return masked;
}

std::string AsQuote(std::string_view text) {
  constexpr std::size_t kLongestQuote = 500;
  std::string quote(text.substr(0, kLongestQuote));
  std::ranges::replace_if(quote, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return quote;
}

}  // namespace lakesift
