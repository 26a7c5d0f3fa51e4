// The only files that a fuzz target can reach. memory_files.cc defines the engine's LocalFileSystem
// and S3FileSystem, so the real ones are not linked, and no input can reach a disk or a network.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "io/file.h"

namespace lakesift::fuzz {

// Stores a file, replacing any of that name. The cache has never seen the result.
File PutFile(std::string_view name, std::string_view content);
std::string GetFile(const std::string& path);

// The path of a table of tests/data/tables, which is copied on first use.
std::string MountTable(const std::string& name);
// Undoes all changes to the mounted tables.
void RestoreTables();
// Whatever size a table lists for the file, it is taken to be right.
void ReplaceTableFile(const std::string& table, const std::string& path, std::string_view content);

// The paths of the files that `call` reads.
std::set<std::string> FilesReadBy(const std::function<void()>& call);

}  // namespace lakesift::fuzz
