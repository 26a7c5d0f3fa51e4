#include "modify/schema_draft.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "base/utf8.h"
#include "format/schema_json.h"
#include "table/table_rules.h"
#include "types/blob_columns.h"
#include "types/column_limits.h"
#include "types/widening.h"
#include "write/publish.h"

namespace lakesift {
namespace {

using enum TypeKind;

constexpr std::size_t kNone = std::string_view::npos;

// Exactly, else ignoring case if that is unique.
Field* FindField(std::vector<Field>& fields, std::string_view name) {
  const auto exact = std::ranges::find(fields, name, &Field::name);
  if (exact != fields.end()) return &*exact;
  const auto similar = [&](const Field& field) { return EqualsIgnoreCase(field.name, name); };
  return std::ranges::count_if(fields, similar) == 1 ? &*std::ranges::find_if(fields, similar)
                                                     : nullptr;
}

// Paimon evolves the elements of an array and the values of a map, which are the last children.
bool HasElements(const DataType& type) { return type.kind == kArray || type.kind == kMap; }

int DepthOf(const DataType& type) {
  int depth = 0;
  for (const Field& child : type.children) depth = std::max(depth, DepthOf(child.type) + 1);
  return depth;
}

// `renamed` is the one of `siblings` that is to get the name, if any.
void CheckNewName(std::string_view name, const std::vector<Field>& siblings, bool is_column,
                  const Field* renamed = nullptr) {
  const std::string_view noun = is_column ? "column" : "field";
  if (Trim(name).empty()) throw InvalidArgument("a {} needs a name", noun);
  if (!IsValidUtf8(name)) throw InvalidArgument("the name {:?} is not valid UTF-8", name);
  if (is_column && IsReservedName(name)) {
    throw InvalidArgument("the column name \"{}\" is reserved", name);
  }
  for (const Field& other : siblings) {
    if (&other == renamed || !EqualsIgnoreCase(other.name, name)) continue;
    throw InvalidArgument("there is already a {} \"{}\"{}", noun, other.name,
                          other.name == name ? "" : ", and many engines ignore case");
  }
}

// Whether every kind of file index that takes one of the types takes the other.
bool SuitsSameFileIndexes(const DataType& narrow, const DataType& wide) {
  constexpr int kMaxCompactDecimal = 18;
  if (narrow.kind == kDecimal) {
    return narrow.precision > kMaxCompactDecimal || wide.precision <= kMaxCompactDecimal;
  }
  return IsInteger(narrow.kind) == IsInteger(wide.kind);
}

}  // namespace

SchemaDraft::SchemaDraft(const TableSnapshot& latest, VectorLengths lengths)
    : latest_(latest),
      lengths_(std::move(lengths)),
      schema_(latest.schema()),
      source_types_(schema_),
      highest_field_id_(HighestFieldId(latest.folder().ReadSchema(schema_.id)->json,
                                       latest.folder().SchemaPath(schema_.id))) {}

void SchemaDraft::Add(const WantedColumns& column) {
  const Field& wanted = column.fields.at(0);
  const Place place = Locate(wanted.name);
  if (!wanted.type.nullable) {
    throw InvalidArgument("\"{}\" cannot be added as NOT NULL, since existing rows have no value",
                          wanted.name);
  }
  AddAt(place, wanted, column);
}

void SchemaDraft::Drop(std::string_view path) {
  const Place place = Locate(path);
  const Field field = FieldAt(place);
  RefusePartitionKey(field, "dropped");
  std::erase_if(*place.siblings, [&](const Field& other) { return other.id == field.id; });
  if (place.siblings->empty()) {
    throw InvalidArgument("\"{}\" cannot be dropped, since it is the last {}", path,
                          place.column == nullptr ? "column" : "field of its row");
  }
  ForgetSourceTypes(field, /*is_named=*/true);
  StoreSourceTypes();
  if (place.column != nullptr) return;
  const bool has_vector_files = schema_.Option("vector.file.format").has_value();
  if (std::ranges::all_of(schema_.fields, [&](const Field& other) {
        return HoldsBlobs(other.type) || (has_vector_files && other.type.kind == kVector);
      })) {
    throw InvalidArgument(
        "\"{}\" cannot be dropped, since it is the last column outside the vector and blob files",
        path);
  }
  RenameInOptions(schema_, field.name, std::nullopt);
  if (field.type.is_vector()) RemoveUnusedDimensions(schema_, lengths_);
}

void SchemaDraft::Rename(std::string_view path, std::string_view new_name) {
  const Place place = Locate(path);
  Field& field = FieldAt(place);
  const std::string_view parent = path.substr(0, path.size() - place.name.size());
  if (new_name.starts_with(parent)) new_name.remove_prefix(parent.size());
  if (new_name == field.name) return;
  RefusePartitionKey(field, "renamed");
  if (HoldsBlobs(field.type)) {
    throw InvalidArgument("\"{}\" holds blobs, so Paimon does not let it be renamed", path);
  }
  if (new_name.find('.') != kNone) {
    throw InvalidArgument("the new name \"{}\" has a dot, which would make it a path", new_name);
  }
  CheckNewName(new_name, *place.siblings, place.column == nullptr, &field);
  if (place.column == nullptr) RenameInOptions(schema_, field.name, std::string(new_name));
  field.name = new_name;
}

void SchemaDraft::Widen(std::string_view path, const DataType& type) {
  const Place place = Locate(path);
  Field& field = FieldAt(place);
  const DataType before = field.type;
  const auto refuse = [&](std::string_view reason) {
    return InvalidArgument("\"{}\" cannot be widened from {} to {}{}: {}", path, before.ToString(),
                           type.ToString(), type.nullable ? "" : " NOT NULL", reason);
  };
  if (before.nullable && !type.nullable) throw refuse("it may hold NULL");
  if (place.column == nullptr && (before.is_vector() || type.is_vector())) {
    if (before.is_vector() && type.is_vector() &&
        (type.length == 0 || type.length == lengths_[field.name])) {
      return;
    }
    throw refuse("a vector column's type never changes; add a new column instead");
  }
  if (!WidenType(field.type, type, place.column != nullptr ? *place.column : field)) {
    throw refuse("not every value would stay as it is; add a new column instead");
  }
}

void SchemaDraft::Merge(const WantedColumns& columns) {
  for (const Field& wanted : columns.fields) {
    Field* column = FindField(schema_.fields, wanted.name);
    if (column == nullptr) {
      AddAt({&schema_.fields, wanted.name}, wanted, columns);
    } else if (!column->type.is_vector() && !wanted.type.is_vector()) {
      MergeType(column->type, wanted.type, *column, 0, columns);
    }
  }
}

bool SchemaDraft::has_changes() const {
  const DataType before{.kind = kRow, .children = latest_.schema().fields};
  return !before.SameValues({.kind = kRow, .children = schema_.fields});
}

std::string SchemaDraft::ToJson() const {
  const TableFolder& folder = latest_.folder();
  return NextSchemaJson(folder.ReadSchema(schema_.id)->json, folder.SchemaPath(schema_.id), schema_,
                        NowMillis());
}

SchemaDraft::Place SchemaDraft::Locate(std::string_view path) {
  Place place{&schema_.fields, path};
  // A name may itself have dots, so a whole name is tried before a path.
  while (FindField(*place.siblings, place.name) == nullptr && place.name.find('.') != kNone) {
    std::size_t dot = place.name.rfind('.');
    while (dot > place.name.find('.') &&
           FindField(*place.siblings, place.name.substr(0, dot)) == nullptr) {
      dot = place.name.rfind('.', dot - 1);
    }
    Field& parent = FieldAt({place.siblings, place.name.substr(0, dot), place.column});
    DataType* row = &parent.type;
    for (; HasElements(*row); ++place.depth) row = &row->children.back().type;
    if (row->kind != kRow) {
      throw InvalidArgument(R"("{}" is {}, so it has no field "{}")", parent.name,
                            parent.type.ToString(), place.name.substr(dot + 1));
    }
    place = {&row->children, place.name.substr(dot + 1),
             place.column != nullptr ? place.column : &parent, place.depth + 1};
  }
  return place;
}

Field& SchemaDraft::FieldAt(const Place& place) const {
  if (Field* field = FindField(*place.siblings, place.name)) return *field;
  if (place.column != nullptr) {
    throw InvalidArgument(R"(unknown field "{:.200}" in column "{}"; the fields are {})",
                          place.name, place.column->name, ListNames(*place.siblings));
  }
  // Resolve reports any other name, as unknown or ambiguous.
  throw InvalidArgument("{} is a system column, which cannot be changed",
                        schema_.Resolve(place.name).name);
}

void SchemaDraft::RefusePartitionKey(const Field& field, std::string_view change) const {
  for (const std::string& key : schema_.partition_keys) {
    if (schema_.FindByName(key)->id != field.id) continue;
    throw InvalidArgument("column \"{}\" is a partition key, so it cannot be {}", key, change);
  }
}

void SchemaDraft::AddAt(const Place& place, const Field& wanted, const WantedColumns& columns) {
  const bool is_column = place.column == nullptr;
  std::vector<Field>& siblings = *place.siblings;
  CheckNewName(place.name, siblings, is_column);
  if (!is_column && HoldsBlobs(wanted.type))
    throw InvalidArgument("\"{}\" cannot be a BLOB, since only a whole column can", wanted.name);
  CheckBlobsSupported(schema_, wanted);
  if (place.depth + DepthOf(wanted.type) > kMaxTypeNesting) {
    throw InvalidArgument("\"{}\" would be nested beyond the limit of {} levels", wanted.name,
                          kMaxTypeNesting);
  }
  Field field{.id = wanted.id, .name = std::string(place.name), .type = wanted.type};
  field.type.nullable = true;
  VectorsToArrays(field.type);
  AssignIds(field, /*is_named=*/true, columns.source_types);
  StoreSourceTypes();
  if (is_column && field.type.is_vector()) {
    const auto known = columns.dimensions.find(wanted.name);
    DescribeAddedVectors(schema_, field, known != columns.dimensions.end() ? known->second : 0,
                         latest_, lengths_);
  }
  auto position = siblings.end();
  if (is_column && schema_.BoolOption("add-column-before-partition", false)) {
    position = std::ranges::find_first_of(siblings, schema_.partition_keys, {}, &Field::name);
  }
  siblings.insert(position, std::move(field));
}

// Paimon numbers the fields of rows, at any depth, but not the parts of arrays and maps.
void SchemaDraft::AssignIds(Field& field, bool is_named, const SourceTypes& wanted) {
  if (is_named) {
    if (highest_field_id_ >= kRowIdFieldId - 1) throw Unsupported("the table has no field id left");
    const SourceType source = wanted.Of(field);
    field.id = ++highest_field_id_;
    source_types_.Set(field, source);
  }
  for (Field& child : field.type.children) AssignIds(child, field.type.kind == kRow, wanted);
}

void SchemaDraft::ForgetSourceTypes(const Field& field, bool is_named) {
  if (is_named) source_types_.Set(field, SourceType::kNone);
  for (const Field& child : field.type.children) ForgetSourceTypes(child, field.type.kind == kRow);
}

void SchemaDraft::StoreSourceTypes() {
  std::string text = source_types_.ToString();
  if (text == SourceTypes(schema_).ToString()) return;  // Keeps a later release's entries.
  if (text.empty()) {
    schema_.options.erase(kSourceTypesOption);
  } else {
    schema_.options[kSourceTypesOption] = std::move(text);
  }
}

// False if some part of `wider` is neither the same as that of `type` nor wider.
bool SchemaDraft::WidenType(DataType& type, const DataType& wider, const Field& column) const {
  if (IsWidening(type, wider)) WidenScalar(type, wider, column);
  if (type.SameValues(wider)) return true;
  if (type.kind != wider.kind) return false;
  if (type.kind == kRow) {
    return std::ranges::equal(type.children, wider.children, [&](Field& own, const Field& other) {
      return EqualsIgnoreCase(own.name, other.name) && WidenType(own.type, other.type, column);
    });
  }
  if (type.kind == kMap && type.children[0].type.ToString() != wider.children[0].type.ToString()) {
    return false;
  }
  return HasElements(type) &&
         WidenType(type.children.back().type, wider.children.back().type, column);
}

void SchemaDraft::WidenScalar(DataType& type, const DataType& wider, const Field& column) const {
  RefusePartitionKey(column, "widened");
  if (const auto key = FileIndexOption(schema_, column.name);
      key && !SuitsSameFileIndexes(type, wider)) {
    throw InvalidArgument(
        "column \"{}\" cannot be widened from {} to {} while option {} names it, since other "
        "engines may have no such index for that type",
        column.name, type.ToString(), wider.ToString(), *key);
  }
  const bool nullable = type.nullable;
  type = wider;
  type.nullable = nullable;
}

void SchemaDraft::MergeType(DataType& type, const DataType& wanted, Field& column, int depth,
                            const WantedColumns& columns) {
  if (IsWidening(type, wanted)) WidenScalar(type, wanted, column);
  if (type.kind != wanted.kind) return;
  if (HasElements(type)) {
    MergeType(type.children.back().type, wanted.children.back().type, column, depth + 1, columns);
  }
  if (type.kind != kRow) return;
  for (const Field& member : wanted.children) {
    if (Field* own = FindField(type.children, member.name)) {
      MergeType(own->type, member.type, column, depth + 1, columns);
    } else {
      AddAt({&type.children, member.name, &column, depth + 1}, member, columns);
    }
  }
}

}  // namespace lakesift
