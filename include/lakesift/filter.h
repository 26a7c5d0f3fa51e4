#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace lakesift {

// The rows that passed a filter on one snapshot, from Table::Prepare. Immutable and safe to share
// between threads. It can be used only with the same table, unpinned or pinned to that snapshot.
class Filter {
 public:
  std::int64_t Count() const;
  std::optional<std::int64_t> snapshot_id() const;

  // For sending the filter to another process of the same release. The bytes hold the table's
  // storage options, keys included.
  std::string Serialize() const;
  static std::shared_ptr<const Filter> Deserialize(std::string_view bytes);

 private:
  friend class Table;
  struct State;

  explicit Filter(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace lakesift
