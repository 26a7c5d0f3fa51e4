// The folder in which processes keep what they have read from remote files, and its size limit.
// disk_cache_file.h reads and writes the entries.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace lakesift {

// Immutable. Any number of processes may use one folder at once.
class DiskCache {
 public:
  // The process's, which is at first that of LAKESIFT_CACHE_DIR. Never null.
  static std::shared_ptr<const DiskCache> Current();
  // Changes what is given. An empty `directory` turns the cache off. Throws kInvalidArgument, and
  // changes nothing, if the directory cannot be this user's.
  static void Configure(const std::optional<std::string>& directory,
                        std::optional<std::int64_t> capacity);

  DiskCache(const std::string& directory, std::int64_t capacity);

  const std::string& directory() const { return directory_; }
  std::int64_t capacity() const { return capacity_; }
  // Inside the directory, which may hold other things. It has a folder for each group of entries.
  const std::string& folder() const { return folder_; }
  // Whether the cache is on, and its folder is there and closed to other users.
  bool IsReadable() const;
  // As last counted by any process.
  std::int64_t UsedBytes() const;

  // Adds the file `name` to the folder `group`, evicting some that were used long ago. `write`
  // fills the descriptor with `size` bytes, and returns whether it could. A failure is only logged.
  void Add(const std::string& group, const std::string& name, std::int64_t size,
           const std::function<bool(int)>& write) const;
  // Removes the groups of the chosen names.
  void Remove(const std::function<bool(std::string_view)>& is_chosen) const;

 private:
  class Ledger;

  // Returns 0, or the errno that stopped it.
  int MakeFolder() const;
  void WarnOnce(int code) const;

  std::string directory_;
  std::string folder_;
  std::int64_t capacity_;
};

}  // namespace lakesift
