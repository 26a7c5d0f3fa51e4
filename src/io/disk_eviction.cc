#include "io/disk_eviction.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <random>
#include <utility>
#include <vector>

namespace lakesift {
namespace {

namespace fs = std::filesystem;

// A sample has at least so many of each.
constexpr std::size_t kSampledGroups = 8;
constexpr std::size_t kSampledEntries = 1024;
// An eviction leaves at most this share of what it has listed, so that the next is not due soon.
constexpr double kKeptShare = 0.75;

void ForEachIn(const fs::path& parent, const auto& visit) {
  std::error_code error;
  for (fs::directory_iterator item(parent, error), end; !error && item != end;
       item.increment(error))
    visit(*item);
}

std::vector<fs::path> GroupsIn(const std::string& folder) {
  std::vector<fs::path> groups;
  ForEachIn(folder, [&](const fs::directory_entry& item) {
    std::error_code ignored;
    if (!item.is_symlink(ignored) && item.is_directory(ignored)) groups.push_back(item.path());
  });
  return groups;
}

// The entries of some groups.
class Listing {
 public:
  std::size_t size() const { return entries_.size(); }
  std::int64_t bytes() const { return bytes_; }

  void Add(const fs::path& group) {
    ForEachIn(group, [&](const fs::directory_entry& file) {
      struct stat status{};
      if (lstat(file.path().c_str(), &status) != 0) return;
      entries_.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
                          ChargeFor(status.st_size),
                          file.path().string()});
      bytes_ += entries_.back().charge;
    });
    if (rmdir(group.c_str()) != 0) bytes_ += kDiskBlock;
  }

  // Removes the oldest until at most `bytes` are left, and returns how many that freed.
  std::int64_t ShrinkTo(std::int64_t bytes) {
    const std::int64_t before = bytes_;
    std::ranges::sort(entries_, {}, &Entry::used_at);
    for (const Entry& entry : entries_) {
      if (bytes_ <= bytes) break;
      std::error_code ignored;
      if (fs::remove(entry.path, ignored)) bytes_ -= entry.charge;
      if (rmdir(fs::path(entry.path).parent_path().c_str()) == 0) bytes_ -= kDiskBlock;
    }
    return before - bytes_;
  }

 private:
  struct Entry {
    std::pair<std::int64_t, std::int64_t> used_at;
    std::int64_t charge = 0;
    std::string path;
  };

  std::vector<Entry> entries_;
  std::int64_t bytes_ = 0;
};

// The ledger and the cache's own folder, which does not shrink when its entries go.
std::int64_t OwnCharge(const std::string& folder) {
  struct stat status{};
  const std::int64_t size = lstat(folder.c_str(), &status) == 0 ? status.st_size : 0;
  return kFixedCharge + std::max<std::int64_t>(0, size - kDiskBlock);
}

std::int64_t Scaled(std::int64_t bytes, double share) {
  return static_cast<std::int64_t>(static_cast<double>(bytes) * share);
}

}  // namespace

std::int64_t ChargeFor(std::int64_t size) {
  constexpr std::int64_t kNameBytes = 128;
  return (size + kDiskBlock - 1) / kDiskBlock * kDiskBlock + kNameBytes;
}

std::int64_t EvictDownTo(const std::string& folder, std::optional<std::int64_t> used,
                         std::int64_t bytes) {
  std::vector<fs::path> groups = GroupsIn(folder);
  std::ranges::shuffle(groups, std::minstd_rand(std::random_device()()));
  for (std::size_t next = 0; used;) {
    Listing sample;
    for (const std::size_t least = next + kSampledGroups;
         next < groups.size() && (next < least || sample.size() < kSampledEntries);) {
      sample.Add(groups[next++]);
    }
    if (next == groups.size()) break;
    const double fitting =
        static_cast<double>(bytes) / static_cast<double>(std::max<std::int64_t>(*used, 1));
    *used -= sample.ShrinkTo(Scaled(sample.bytes(), kKeptShare * fitting));
    if (*used <= bytes) return std::max(*used, kFixedCharge);
  }
  Listing all;
  for (const fs::path& group : groups) all.Add(group);
  const std::int64_t own = OwnCharge(folder);
  all.ShrinkTo(Scaled(bytes, kKeptShare) - own);
  return all.bytes() + own;
}

std::int64_t RemoveGroups(const std::string& folder,
                          const std::function<bool(std::string_view)>& is_chosen) {
  Listing chosen;
  for (const fs::path& group : GroupsIn(folder)) {
    if (is_chosen(group.filename().native())) chosen.Add(group);
  }
  return chosen.ShrinkTo(0);
}

}  // namespace lakesift
