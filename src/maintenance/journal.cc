#include "maintenance/journal.h"

#include <utility>

#include "base/text.h"
#include "format/json.h"
#include "io/thread_pool.h"

namespace lakesift {
namespace {

constexpr std::string_view kPrefix = "retired-";
constexpr std::int64_t kVersion = 1;

std::vector<Holder> ParseJournal(const TableFolder& folder, std::string_view json,
                                 const std::string& path) {
  return ReadJson(json, path, [&](const Json& root) {
    if (OptionalInteger(root, "version", path) != kVersion) {
      throw Unsupported("{}: its version is unknown", path);
    }
    std::vector<Holder> retired;
    for (const Json& item : root.at("retired")) {
      std::string content = item.at("snapshot").dump();
      SnapshotFile file{ParseSnapshot(content, path), std::move(content)};
      const std::string was_at = folder.location().path + "/" + item.at("path").get<std::string>();
      retired.push_back(Holder::Of(Holder::Kind::kSnapshot, "", was_at, std::move(file)));
    }
    return retired;
  });
}

}  // namespace

std::string WriteJournal(const TableFolder& folder, std::span<const Holder> retired) {
  const std::string& root = folder.location().path;
  Json items = Json::array();
  for (const Holder& holder : retired) {
    items.push_back({{"path", holder.path.substr(root.size() + 1)},
                     {"snapshot", Json::parse(holder.file.json)}});
  }
  const Json journal = {{"version", kVersion}, {"retired", std::move(items)}};
  std::string path = fmt::format("{}/{}/{}{}", root, kJournalFolder, kPrefix, NewUuid());
  folder.file_system().Replace(path, journal.dump(-1, ' ', false, Json::error_handler_t::replace));
  return path;
}

std::vector<Journal> ReadJournals(const TableFolder& folder) {
  const std::string parent = fmt::format("{}/{}", folder.location().path, kJournalFolder);
  std::vector<Journal> journals;
  for (const std::string& name : folder.file_system().List(parent)) {
    if (name.starts_with(kPrefix)) journals.push_back({fmt::format("{}/{}", parent, name)});
  }
  ParallelFor(journals.size(), [&](std::size_t i) {
    Journal& journal = journals[i];
    try {
      const std::optional<std::string> json = folder.file_system().ReadIfExists(journal.path);
      if (json) journal.retired = ParseJournal(folder, *json, journal.path);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kCorrupt && error.kind() != ErrorKind::kUnsupported) throw;
      journal.damage = error.what();
    }
  });
  return journals;
}

}  // namespace lakesift
