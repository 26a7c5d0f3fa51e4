// Local paths as users and manifests spell them.
#pragma once

#include <string>
#include <string_view>

namespace lakesift {

// The path that a user means: a leading `~` or `~name` is a home folder, and a `file:` URI has its
// percent escapes decoded. The text is taken literally instead if more of it exists that way, which
// keeps folders named `~` or `a%20b` reachable.
std::string ExpandUserPath(std::string_view path_or_uri);

// A location from a table's metadata, spelt so that Locate takes it literally. Paimon does not
// escape its `file:` URIs, and its partition folders have names such as `day=a%2Fb`.
std::string LiteralLocation(std::string_view path_or_uri);

}  // namespace lakesift
