#include "format/parquet/schema.h"

#include <arrow/type.h>
#include <parquet/schema.h>

#include <limits>

#include "base/errors.h"

namespace lakesift {
namespace {

using parquet::LogicalType;
using parquet::Repetition;
using parquet::Type;
using parquet::schema::GroupNode;
using parquet::schema::NodePtr;
using Kind = PathStep::Kind;

// A step adds up to two levels, and a level must fit a byte.
constexpr std::size_t kMaxSteps = 126;

// Elements, keys and values have no id in a table's schema. Java derives one from their depth below
// the nearest field.
int DerivedId(int field_id, int depth, int sign) {
  constexpr std::int64_t kBase = std::numeric_limits<std::int32_t>::max() / 4;
  return static_cast<int>(kBase + sign * (std::int64_t{1024} * field_id + depth));
}

NodePtr LeafNode(const std::string& name, const DataType& type, Repetition::type repetition,
                 int id) {
  const auto make = [&](Type::type physical,
                        std::shared_ptr<const LogicalType> logical = LogicalType::None(),
                        int length = -1) {
    return parquet::schema::PrimitiveNode::Make(name, repetition, std::move(logical), physical,
                                                length, id);
  };
  using Unit = LogicalType::TimeUnit;
  switch (type.kind) {
    case TypeKind::kBoolean:
      return make(Type::BOOLEAN);
    case TypeKind::kTinyInt:
      return make(Type::INT32, LogicalType::Int(8, true));
    case TypeKind::kSmallInt:
      return make(Type::INT32, LogicalType::Int(16, true));
    case TypeKind::kInt:
      return make(Type::INT32);
    case TypeKind::kBigInt:
      return make(Type::INT64);
    case TypeKind::kFloat:
      return make(Type::FLOAT);
    case TypeKind::kDouble:
      return make(Type::DOUBLE);
    case TypeKind::kString:
      return make(Type::BYTE_ARRAY, LogicalType::String());
    case TypeKind::kBinary:
      return make(Type::BYTE_ARRAY);
    case TypeKind::kDate:
      return make(Type::INT32, LogicalType::Date());
    case TypeKind::kTime:
      return make(Type::INT32, LogicalType::Time(true, Unit::MILLIS));
    case TypeKind::kDecimal: {
      const auto decimal = LogicalType::Decimal(type.precision, type.scale);
      if (type.precision <= 18)
        return make(type.precision <= 9 ? Type::INT32 : Type::INT64, decimal);
      return make(Type::FIXED_LEN_BYTE_ARRAY, decimal,
                  arrow::DecimalType::DecimalSize(type.precision));
    }
    default:
      if (type.precision > 6) return make(Type::INT96);
      return make(Type::INT64,
                  LogicalType::Timestamp(type.kind == TypeKind::kZonedTimestamp,
                                         type.precision <= 3 ? Unit::MILLIS : Unit::MICROS,
                                         /*is_from_converted_type=*/false,
                                         /*force_set_converted_type=*/true));
  }
}

// Where a value lies: below which field, and by which steps.
struct Place {
  LeafPath path;
  int field_id = 0;
  int depth = 0;

  Place Below(std::initializer_list<PathStep> steps) const {
    Place below{path, field_id, depth + 1};
    below.path.steps.insert(below.path.steps.end(), steps);
    return below;
  }
};

NodePtr MakeNode(const std::string& name, const DataType& type, int id, const Place& place,
                 std::vector<LeafPath>& leaves) {
  if (place.path.steps.size() > kMaxSteps) throw Unsupported("\"{}\" nests too deeply", name);
  const Repetition::type repetition = type.nullable ? Repetition::OPTIONAL : Repetition::REQUIRED;
  if (type.is_scalar()) {
    leaves.push_back(place.Below({{Kind::kLeaf, type.nullable}}).path);
    leaves.back().type = type;
    return LeafNode(name, type, repetition, id);
  }
  const PathStep list{Kind::kList, type.nullable};
  const int inner_id = DerivedId(place.field_id, place.depth + 1, 1);
  switch (type.kind) {
    case TypeKind::kArray:
    case TypeKind::kVector: {
      const NodePtr element =
          MakeNode("element", type.children[0].type, inner_id, place.Below({list}), leaves);
      return GroupNode::Make(name, repetition,
                             {GroupNode::Make("list", Repetition::REPEATED, {element})},
                             LogicalType::List(), id);
    }
    case TypeKind::kMap:
    case TypeKind::kMultiset: {
      DataType key = type.children[0].type;
      key.nullable = false;
      const DataType count{.kind = TypeKind::kInt, .nullable = false};
      const parquet::schema::NodeVector entry = {
          MakeNode("key", key, DerivedId(place.field_id, place.depth + 1, -1),
                   place.Below({list, {Kind::kRow, false, 0}}), leaves),
          MakeNode("value", type.kind == TypeKind::kMap ? type.children[1].type : count, inner_id,
                   place.Below({list, {Kind::kRow, false, 1}}), leaves)};
      return GroupNode::Make(name, repetition,
                             {GroupNode::Make("key_value", Repetition::REPEATED, entry)},
                             LogicalType::Map(), id);
    }
    case TypeKind::kRow: {
      if (type.children.empty()) break;
      parquet::schema::NodeVector nodes;
      for (const Field& field : type.children) {
        const PathStep step{Kind::kRow, type.nullable, static_cast<int>(nodes.size())};
        nodes.push_back(MakeNode(field.name, field.type, field.id,
                                 {place.Below({step}).path, field.id}, leaves));
      }
      return GroupNode::Make(name, repetition, nodes, nullptr, id);
    }
    default:
      break;
  }
  throw Unsupported("lakesift cannot write \"{}\", a {}", name, type.ToString());
}

}  // namespace

ParquetSchema::ParquetSchema(std::span<const Field> fields) {
  parquet::schema::NodeVector nodes;
  for (const Field& field : fields) {
    nodes.push_back(MakeNode(field.name, field.type, field.id, {{nodes.size()}, field.id}, leaves));
  }
  root = std::static_pointer_cast<GroupNode>(
      GroupNode::Make("paimon_schema", Repetition::REQUIRED, nodes));
}

}  // namespace lakesift
