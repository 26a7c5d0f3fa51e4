// Makes a server's text fit for an error or a log. A server may quote what it was sent.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lakesift {

// Puts *** for each secret, as it is, percent-encoded or in base 64, and for any long piece of one.
std::string MaskSecrets(std::string_view text, const std::vector<std::string>& secrets);

// Short, and in printable ASCII. Mask first, so that the cut leaves no part of a secret.
std::string AsQuote(std::string_view text);

}  // namespace lakesift
