// Input: which schema, snapshot or manifest of a table to replace | what to do with it | its
// JSON, or its block of records.
#include <arrow/table.h>

#include "format/schema_json.h"
#include "format/snapshot_json.h"
#include "harness.h"
#include "lakesift/table.h"
#include "memory_files.h"
#include "plain_avro.h"

namespace lakesift::fuzz {
namespace {

struct TableFile {
  std::string table;
  std::string path;

  bool IsIn(std::string_view folder) const {
    return path.starts_with(fmt::format("{}/{}/{}", table, folder, folder));
  }
  bool is_json() const { return IsIn("schema") || IsIn("snapshot"); }
};

enum Call : std::uint8_t { kSearch, kSearchAndWrite, kCheck, kCalls };

void UseTable(const std::string& path, std::size_t call) {
  const Table table = Table::Open(path);
  if (call == kCheck) {
    table.Check({.queries = 0});
    return;
  }
  const std::vector<float> query(8, 0.5F);
  const Where where{.predicate = "id < 150 AND category <> 'x'"};
  const auto found =
      table.Search(Queries::One(query), {.k = 2, .where = where, .select = {{"id"}}, .nprobe = 1});
  LAKESIFT_CHECK(found->ValidateFull().ok());
  table.Info();
  if (call == kSearch) return;
  table.SetOptions({{"deletion-vectors.modifiable", "true"}, {"manifest.merge-min-count", "1"}});
  table.Delete({.predicate = "id BETWEEN 5 AND 9"});
}

const std::vector<TableFile>& Files() {
  static const auto kFiles = [] {
    RestoreTables();
    std::vector<TableFile> files;
    for (const char* name : {"deletion_vectors", "partitioned"}) {
      const std::string table = MountTable(name);
      for (const std::string& path : FilesReadBy([&] { UseTable(table, kSearch); })) {
        const TableFile file{table, path};
        if (file.is_json() || path.starts_with(table + "/manifest/")) files.push_back(file);
      }
    }
    return files;
  }();
  return kFiles;
}

void Use(ByteReader input) {
  const TableFile& file = Files()[Choose(input, Files().size())];
  const std::size_t call = Choose(input, kCalls);
  const std::string content =
      file.is_json() ? std::string(AsText(input.rest())) : FileOfBlock(KindOf(file.path), input);
  // Most inputs end here, long before the table would be open.
  if (file.IsIn("schema")) ParseSchema(content, file.path);
  if (file.IsIn("snapshot")) ParseSnapshot(content, file.path);
  if (!file.is_json()) Rewrite(KindOf(file.path), content);
  RestoreTables();
  ReplaceTableFile(file.table, file.path, content);
  UseTable(file.table, call);
}

std::vector<std::string> Seeds() {
  RestoreTables();
  std::vector<std::string> seeds;
  for (const TableFile& file : Files()) {
    std::string content = GetFile(file.path);
    if (file.is_json()) {
      std::erase_if(content, [](char c) { return c == ' ' || c == '\n'; });
    } else {
      content = FirstBlockOf(Rewrite(KindOf(file.path), content));
    }
    seeds.push_back(Choice(seeds.size()) + Choice(seeds.size() % kCalls) + content);
  }
  return seeds;
}

}  // namespace

const Target kMetadata{"metadata", 8192, Use, Seeds, /*reads_tables=*/true};

}  // namespace lakesift::fuzz
