#include "io/cgroup.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace lakesift {
namespace {

using std::filesystem::path;

// Version 2 has one hierarchy, whose list of controllers in /proc/self/cgroup is empty.
constexpr const char* kUnified = "";

struct Mount {
  path group;  // The one that appears at `folder`.
  path folder;
};

bool ListHas(const std::string& comma_separated, const std::string& name) {
  return ("," + comma_separated + ",").find("," + name + ",") != std::string::npos;
}

path OwnGroup(const std::string& controller) {
  std::ifstream file("/proc/self/cgroup");
  // A line is "id:controllers:group".
  for (std::string id, controllers, group; std::getline(file, id, ':') &&
                                           std::getline(file, controllers, ':') &&
                                           std::getline(file, group);) {
    if (ListHas(controllers, controller)) return group;
  }
  return "/";
}

std::vector<Mount> MountsOf(const std::string& controller) {
  std::vector<Mount> mounts = {{"/", path("/sys/fs/cgroup") / controller}};
  std::ifstream file("/proc/self/mountinfo");
  // A line is "id parent device root folder ... - type source options".
  for (std::string line; std::getline(file, line);) {
    std::string skipped;
    std::string root;
    std::string folder;
    std::string type;
    std::string options;
    std::istringstream(line) >> skipped >> skipped >> skipped >> root >> folder;
    std::istringstream(line.substr(std::min(line.find(" - "), line.size()))) >> skipped >> type >>
        skipped >> options;
    if (controller.empty() ? type == "cgroup2" : type == "cgroup" && ListHas(options, controller)) {
      mounts.push_back({root, folder});
    }
  }
  return mounts;
}

// The folders of this process's group and of the ancestors that it can see. Some may not exist.
std::vector<path> GroupFolders(const std::string& controller) {
  const path own = OwnGroup(controller);
  std::vector<path> folders;
  for (const Mount& mount : MountsOf(controller)) {
    folders.push_back(mount.folder);
    for (const path& name : own.lexically_relative(mount.group)) {
      if (name == "." || name == "..") break;
      folders.push_back(folders.back() / name);
    }
  }
  return folders;
}

// 0 for a missing file, and for "max".
std::int64_t ReadNumber(const path& file) {
  std::int64_t number = 0;
  std::ifstream(file) >> number;
  return number;
}

void Tighten(std::optional<std::int64_t>& limit, std::int64_t value) {
  if (value > 0) limit = std::min(limit.value_or(value), value);
}

std::int64_t CoresOf(std::int64_t quota, std::int64_t period) {
  return quota > 0 && period > 0 ? (quota - 1) / period + 1 : 0;
}

}  // namespace

std::optional<std::int64_t> CgroupMemoryBytes() {
  std::optional<std::int64_t> bytes;
  for (const path& folder : GroupFolders(kUnified)) {
    Tighten(bytes, ReadNumber(folder / "memory.max"));
    Tighten(bytes, ReadNumber(folder / "memory.high"));  // Past it, the kernel stalls the process.
  }
  for (const path& folder : GroupFolders("memory")) {
    Tighten(bytes, ReadNumber(folder / "memory.limit_in_bytes"));
  }
  return bytes;
}

std::optional<std::int64_t> CgroupCores() {
  std::optional<std::int64_t> cores;
  for (const path& folder : GroupFolders(kUnified)) {
    std::int64_t quota = 0;
    std::int64_t period = 0;
    std::ifstream(folder / "cpu.max") >> quota >> period;
    Tighten(cores, CoresOf(quota, period));
  }
  for (const path& folder : GroupFolders("cpu")) {
    Tighten(cores, CoresOf(ReadNumber(folder / "cpu.cfs_quota_us"),
                           ReadNumber(folder / "cpu.cfs_period_us")));
  }
  return cores;
}

}  // namespace lakesift
