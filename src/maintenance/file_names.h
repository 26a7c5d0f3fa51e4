// The names that Paimon's writers and lakesift give to files. Each has a UUID, so a file is known
// by its name alone, and nobody's own file matches by chance.
#pragma once

#include <string_view>

#include "types/schema.h"

namespace lakesift {

bool IsManifestName(std::string_view name);  // Of a manifest, a manifest list or an index manifest.
bool IsIndexName(std::string_view name);
bool IsStatisticsName(std::string_view name);
// Of a data or changelog file, or the file index beside one.
bool IsDataName(std::string_view name, const Schema& schema);
// Of a file that is yet to be renamed: ".<uuid>.tmp" or ".<name>.<uuid>.tmp".
bool IsTemporaryName(std::string_view name);

}  // namespace lakesift
