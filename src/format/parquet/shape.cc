#include "format/parquet/shape.h"

#include <arrow/array.h>
#include <arrow/memory_pool.h>
#include <arrow/type.h>
#include <parquet/schema.h>

#include <algorithm>
#include <cstring>

#include "format/conform_array.h"
#include "types/arrow_types.h"

namespace lakesift {
namespace {

using parquet::schema::GroupNode;
using parquet::schema::Node;

// So that a level fits a byte.
constexpr int kMaxLevel = 255;

struct Levels {
  int repetition = 0;
  int slot = 0;
  int definition = 0;

  Levels InsideList() const { return {repetition + 1, definition + 1, definition + 1}; }
};

class ShapeMatcher {
 public:
  ShapeMatcher(const parquet::SchemaDescriptor& schema, std::string_view subject,
               ColumnShape& shape)
      : schema_(schema), subject_(subject), shape_(shape) {}

  // The ROWs on the way to `field` only raise its definition levels, so it is null where they are.
  ShapeNode MatchChild(const GroupNode& group, const Field& field, std::span<const Field> siblings,
                       Levels levels, std::span<const Field* const> parents = {}) {
    const Field& outermost = parents.empty() ? field : *parents.front();
    const Node* node = FindChild(group, outermost, siblings);
    if (node == nullptr)
      return {.type = field.type, .arrow_type = ToArrowType(field.type), .is_absent = true};
    if (parents.empty()) return Match(*node, field.type, levels);
    Require(node->is_group() && !node->is_repeated(), outermost.type);
    if (node->is_optional()) ++levels.definition;
    return MatchChild(static_cast<const GroupNode&>(*node), field, outermost.type.children, levels,
                      parents.subspan(1));
  }

  // `is_element` tells that the node is a repeated one that stands for its list's element.
  ShapeNode Match(const Node& node, const DataType& type, Levels levels, bool is_element = false) {
    if (node.is_optional()) ++levels.definition;
    if (levels.definition > kMaxLevel) throw Unsupported("{} nests too deeply", subject_);
    ShapeNode matched{type,        ToArrowType(type), levels.repetition,
                      levels.slot, levels.definition, shape_.columns.size()};
    if (node.is_repeated() && !is_element) {
      // With no LIST around it, a repeated field is a list of itself that is never null.
      Require(type.is_list(), type);
      matched.children = {Match(node, type.children[0].type, levels.InsideList(), true)};
      return matched;
    }
    Require(node.is_primitive() == type.is_scalar(), type);
    if (type.is_scalar()) {
      shape_.columns.push_back(schema_.ColumnIndex(node));
      shape_.stored_types.emplace_back(*schema_.Column(shape_.columns.back()));
      Require(CanHold(shape_.stored_types.back(), type), type);
    } else if (type.kind == TypeKind::kRow) {
      Require(!type.children.empty(), type);
      for (const Field& child : type.children) {
        matched.children.push_back(
            MatchChild(static_cast<const GroupNode&>(node), child, type.children, levels));
      }
    } else {
      matched.children = MatchEntries(static_cast<const GroupNode&>(node), type, levels);
    }
    return matched;
  }

 private:
  // Null if the file rightly lacks the field.
  const Node* FindChild(const GroupNode& group, const Field& field,
                        std::span<const Field> siblings) const {
    std::vector<std::string> names;
    for (int i = 0; i < group.field_count(); ++i) names.push_back(group.field(i)->name());
    const auto index = FindStoredField(names, field, siblings, subject_);
    return index ? group.field(static_cast<int>(*index)).get() : nullptr;
  }

  // A list's element, or a map's key and value.
  std::vector<ShapeNode> MatchEntries(const GroupNode& group, const DataType& type, Levels outer) {
    if (type.kind == TypeKind::kMap && group.FieldIndex("__field_mapping") >= 0) {
      throw Unsupported(
          "{} is stored with map.storage-layout = shared-shredding, which is not read", subject_);
    }
    Require(group.field_count() == 1 && group.field(0)->is_repeated(), type);
    const Levels levels = outer.InsideList();
    const Node& repeated = *group.field(0);
    const auto* entry = repeated.is_group() ? static_cast<const GroupNode*>(&repeated) : nullptr;
    const DataType& first = type.children[0].type;
    if (type.is_list()) {
      // Early writers left out the middle of the three levels.
      const bool has_middle = entry != nullptr && entry->field_count() == 1 &&
                              entry->name() != "array" && entry->name() != group.name() + "_tuple";
      return {Match(has_middle ? *entry->field(0) : repeated, first, levels, !has_middle)};
    }
    Require(entry != nullptr && entry->field_count() == 2, type);
    const DataType count{.kind = TypeKind::kInt};
    return {Match(*entry->field(0), first, levels),
            Match(*entry->field(1), type.kind == TypeKind::kMap ? type.children[1].type : count,
                  levels)};
  }

  void Require(bool condition, const DataType& type) const {
    if (!condition) throw Corrupt("{} is not stored as {}", subject_, type.ToString());
  }

  const parquet::SchemaDescriptor& schema_;
  std::string_view subject_;
  ColumnShape& shape_;
};

bool HasSlots(const ShapeNode& node, const LevelRun& run) {
  return run.repetition <= node.repetition && run.definition >= node.slot_level;
}

// Gives each null a place among the values.
LeafValues SpreadOut(LeafValues values, const ShapeNode& node, std::span<const LevelRun> runs,
                     std::int64_t slots) {
  const std::size_t width = values.width;
  LeafValues spread(width);
  if (width == 0) {
    spread.data = std::move(values.data);
    spread.offsets.Reserve(slots + 1);
  } else {
    spread.data.Reserve(slots * width);
  }
  std::size_t next = 0;
  for (const LevelRun& run : runs) {
    if (!HasSlots(node, run)) continue;
    const std::size_t count = run.count;
    if (run.definition >= node.valid_level) {
      if (width == 0) {
        spread.offsets.Append({values.offsets.data() + next + 1, count});
      } else {
        spread.data.Append({values.data.data() + next * width, count * width});
      }
      next += count;
    } else if (width == 0) {
      std::fill_n(spread.offsets.Extend(count), count, values.offsets[next]);
    } else {
      std::memset(spread.data.Extend(count * width), 0, count * width);
    }
  }
  return spread;
}

void AddValueBuffers(LeafValues values, TypeKind kind, arrow::ArrayData& array) {
  if (kind == TypeKind::kBoolean) {
    const std::size_t size = (values.data.size() + 7) / 8;
    ArrayBuffer<std::uint8_t> packed;
    std::uint8_t* bits = packed.Extend(size);
    std::memset(bits, 0, size);
    for (std::size_t i = 0; i < values.data.size(); ++i) {
      bits[i / 8] |= (values.data[i] & 1) << (i % 8);
    }
    values.data = std::move(packed);
  }
  if (values.width == 0) array.buffers.push_back(std::move(values.offsets).Finish());
  array.buffers.push_back(std::move(values.data).Finish());
}

std::shared_ptr<arrow::Array> AllNull(const ShapeNode& node, std::int64_t length) {
  return ValueOrThrow(arrow::MakeArrayOfNull(node.arrow_type, length, arrow::system_memory_pool()),
                      ErrorKind::kUnsupported, node.type.ToString());
}

class Assembler {
 public:
  Assembler(const ColumnShape& shape, std::span<LeafRows> leaves, std::string_view subject)
      : shape_(shape), leaves_(leaves), subject_(subject) {}

  // Throws unless the array has `length` values, where that is known.
  std::shared_ptr<arrow::ArrayData> Build(const ShapeNode& node,
                                          std::optional<std::int64_t> length) {
    if (node.is_absent) return AllNull(node, length.value())->data();
    LeafRows& leaf = leaves_[node.first_leaf];
    ValidityBuffer validity;
    for (const LevelRun& run : leaf.levels) {
      if (HasSlots(node, run)) validity.Append(run.definition >= node.valid_level, run.count);
    }
    Require(validity.size() == length.value_or(validity.size()));
    const auto array = arrow::ArrayData::Make(node.arrow_type, validity.size(), {validity.Finish()},
                                              validity.null_count());
    if (node.type.is_scalar()) {
      LeafValues values = ConvertValues(std::move(leaf.values),
                                        shape_.stored_types[node.first_leaf], node.type, subject_);
      if (validity.null_count() > 0) {
        values = SpreadOut(std::move(values), node, leaf.levels, array->length);
      }
      AddValueBuffers(std::move(values), node.type.kind, *array);
    } else if (node.type.kind == TypeKind::kRow) {
      array->child_data = BuildChildren(node, array->length);
    } else {
      AddEntries(node, leaf.levels, *array);
    }
    return array;
  }

 private:
  arrow::ArrayDataVector BuildChildren(const ShapeNode& node, std::int64_t length) {
    arrow::ArrayDataVector children;
    for (const ShapeNode& child : node.children) children.push_back(Build(child, length));
    return children;
  }

  void AddEntries(const ShapeNode& node, std::span<const LevelRun> runs, arrow::ArrayData& array) {
    ArrayBuffer<std::int32_t> offsets;
    offsets.Reserve(array.length + 1);
    std::int64_t entries = 0;
    bool is_open = false;  // Whether the last list has an entry, and so may get more.
    for (const LevelRun& run : runs) {
      const bool has_entry = run.definition > node.valid_level;
      if (run.repetition <= node.repetition) is_open = has_entry;
      if (HasSlots(node, run)) {
        for (std::int32_t i = 0; i < run.count; ++i, entries += has_entry ? 1 : 0) {
          offsets.Append(static_cast<std::int32_t>(entries));
        }
      } else if (run.repetition == node.repetition + 1) {
        Require(is_open && has_entry);
        entries += run.count;
      }
    }
    if (entries > kMaxArrayOffset) throw Unsupported("{} has lists that are too long", subject_);
    offsets.Append(static_cast<std::int32_t>(entries));
    array.buffers.push_back(std::move(offsets).Finish());
    array.child_data = BuildChildren(node, entries);
    if (node.children.size() == 2) {
      if (array.child_data[0]->null_count != 0) throw Corrupt("{} has a null map key", subject_);
      array.child_data = {arrow::ArrayData::Make(node.arrow_type->field(0)->type(), entries,
                                                 {nullptr}, array.child_data, 0)};
    }
  }

  void Require(bool condition) const {
    if (!condition) throw Corrupt("{} has levels that contradict one another", subject_);
  }

  const ColumnShape& shape_;
  std::span<LeafRows> leaves_;
  std::string_view subject_;
};

}  // namespace

ColumnShape::ColumnShape(const parquet::SchemaDescriptor& schema, const Field& field,
                         std::span<const Field> siblings, std::span<const Field* const> parents,
                         std::string_view subject) {
  ShapeMatcher matcher(schema, subject, *this);
  root = matcher.MatchChild(*schema.group_node(), field, siblings, {}, parents);
}

std::shared_ptr<arrow::Array> ColumnShape::Assemble(std::span<LeafRows> leaves,
                                                    std::string_view subject) const {
  return arrow::MakeArray(Assembler(*this, leaves, subject).Build(root, std::nullopt));
}

}  // namespace lakesift
