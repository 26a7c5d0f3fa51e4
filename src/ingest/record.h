// A row of a text file, split into values that have no type yet.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace lakesift::ingest {

enum class NodeKind : std::uint8_t {
  kNull,
  kCell,  // Of a CSV file: it could be anything.
  kString,
  kNumber,
  kBoolean,
  kArray,
  kObject,
};

// Part of Record::text.
struct Extent {
  std::size_t begin = 0;
  std::size_t end = 0;
};

// A node's children follow it, each child's own children first.
struct Node {
  NodeKind kind = NodeKind::kNull;
  std::uint32_t span = 1;  // Itself and all that is under it.
  Extent key;              // In an object.
  Extent text;
};

// For `for (const Node& child : Children{node})`.
struct Children {
  struct Iterator {
    const Node& operator*() const { return *node; }
    void operator++() { node += node->span; }
    bool operator==(const Iterator&) const = default;

    const Node* node;
  };

  Iterator begin() const { return {&parent + 1}; }
  Iterator end() const { return {&parent + parent.span}; }

  const Node& parent;
};

struct Record {
  const Node& root() const { return nodes.front(); }
  std::string_view View(Extent extent) const {
    return {text.data() + extent.begin, extent.end - extent.begin};
  }
  void Clear() {
    text.clear();
    nodes.clear();
  }
  Extent Store(std::string_view more) {
    text += more;
    return {text.size() - more.size(), text.size()};
  }

  std::string text;
  std::vector<Node> nodes;
  std::int64_t line = 0;
};

// Reads the next row, as an object with a member for each column. False at the end.
using RecordReader = std::function<bool(Record&)>;

}  // namespace lakesift::ingest
