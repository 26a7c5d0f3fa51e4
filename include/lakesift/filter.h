#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace lakesift {

// The rows that passed a filter on one snapshot, from Table::Prepare. Immutable and safe to share
// between threads. Another table, or one that is pinned to another snapshot, refuses it.
class Filter {
 public:
  std::int64_t Count() const;
  std::optional<std::int64_t> snapshot_id() const;

  // For another process of this release. The bytes hold the table's storage options, keys included.
  std::string Serialize() const;
  static std::shared_ptr<const Filter> Deserialize(std::string_view bytes);

 private:
  friend class Table;
  struct State;

  explicit Filter(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace lakesift
