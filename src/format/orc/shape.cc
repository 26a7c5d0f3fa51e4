#include "format/orc/shape.h"

#include <algorithm>

#include "format/conform_array.h"

namespace lakesift {
namespace {

bool CanHold(const OrcType& stored, const DataType& type) {
  switch (stored.kind) {
    case OrcKind::kBoolean:
      return type.kind == TypeKind::kBoolean;
    case OrcKind::kByte:
    case OrcKind::kShort:
    case OrcKind::kInt:
    case OrcKind::kLong:
      return IsInteger(type.kind) || type.kind == TypeKind::kTime;
    case OrcKind::kDate:
      return type.kind == TypeKind::kDate;
    case OrcKind::kFloat:
      return type.is_floating();
    case OrcKind::kDouble:
      return type.kind == TypeKind::kDouble;
    case OrcKind::kString:
    case OrcKind::kVarchar:
    case OrcKind::kChar:
    case OrcKind::kBinary:
      return IsBytes(type);
    case OrcKind::kDecimal:
      return type.kind == TypeKind::kDecimal && stored.precision > 0 &&
             stored.precision <= kMaxDecimalDigits && stored.scale <= stored.precision;
    case OrcKind::kTimestamp:
    case OrcKind::kInstant:
      return IsTimestamp(type.kind);
    case OrcKind::kList:
      return type.is_list() && stored.children.size() == 1;
    case OrcKind::kMap:
      return (type.kind == TypeKind::kMap || type.kind == TypeKind::kMultiset) &&
             stored.children.size() == 2;
    case OrcKind::kStruct:
      return type.kind == TypeKind::kRow;
    default:
      return false;
  }
}

class Matcher {
 public:
  Matcher(const OrcMetadata& metadata, std::string_view subject)
      : types_(metadata.types), subject_(subject) {}

  std::vector<OrcNode> Match(const StoredColumn& column) && {
    nodes_.emplace_back();
    std::span<const Field> siblings = column.siblings;
    for (const Field* parent : column.parents) {
      if (!AddField(nodes_.size() - 1, *parent, siblings)) return {};
      siblings = parent->type.children;
    }
    const auto node = AddField(nodes_.size() - 1, column.field, siblings);
    if (!node) return {};
    AddChildren(*node, column.field.type);
    return std::move(nodes_);
  }

 private:
  // Nothing if the struct rightly lacks the field.
  std::optional<std::size_t> AddField(std::size_t parent, const Field& field,
                                      std::span<const Field> siblings) {
    const OrcType& stored = types_[nodes_[parent].column];
    const auto index = FindStoredField(stored.names, field, siblings, subject_);
    if (!index) return std::nullopt;
    const std::size_t node = Add(parent, *index, field.type);
    nodes_[node].name = field.name;
    return node;
  }

  // Adds the parent's child `index`, without its own children.
  std::size_t Add(std::size_t parent, std::size_t index, const DataType& type) {
    const std::size_t column = types_[nodes_[parent].column].children[index];
    const OrcType& stored = types_[column];
    if (type.kind == TypeKind::kMap && std::ranges::count(stored.names, "__field_mapping") > 0) {
      throw Unsupported(
          "{} is stored with map.storage-layout = shared-shredding, which is not read", subject_);
    }
    if (!CanHold(stored, type)) throw Corrupt("{} is not stored as {}", subject_, type.ToString());
    nodes_[parent].children.push_back(nodes_.size());
    nodes_.push_back({.column = column,
                      .kind = stored.kind,
                      .type = type.is_scalar() ? type : DataType(),
                      .precision = static_cast<int>(stored.precision),
                      .scale = static_cast<int>(stored.scale)});
    return nodes_.size() - 1;
  }

  void AddChildren(std::size_t node, const DataType& type) {
    for (std::size_t i = 0; i < type.children.size(); ++i) {
      const Field& child = type.children[i];
      const auto added = type.kind == TypeKind::kRow ? AddField(node, child, type.children)
                                                     : Add(node, i, child.type);
      if (added) AddChildren(*added, child.type);
    }
    if (type.kind == TypeKind::kMultiset) Add(node, 1, {.kind = TypeKind::kInt});
    if (!type.is_scalar() && nodes_[node].children.empty())
      throw Corrupt("{} is not stored as {}", subject_, type.ToString());
  }

  std::span<const OrcType> types_;
  std::string_view subject_;
  std::vector<OrcNode> nodes_;
};

}  // namespace

std::vector<OrcNode> MatchOrcColumns(const OrcMetadata& metadata, const StoredColumn& column,
                                     std::string_view subject) {
  return Matcher(metadata, subject).Match(column);
}

}  // namespace lakesift
