// A table's next schema while its columns are changed, under Paimon's rules.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "modify/column_options.h"
#include "table/table_snapshot.h"
#include "types/schema.h"
#include "types/source_types.h"

namespace lakesift {

// Columns that are wanted in a table. Their field ids serve only to look up `source_types`.
struct WantedColumns {
  std::vector<Field> fields;
  VectorLengths dimensions;
  SourceTypes source_types;
};

// A `path` is a column's name, or leads to a field of a row: "address.city". The row may be in an
// array, or be a map's value. Names are matched exactly, else ignoring case.
//
// Each change throws kInvalidArgument if Paimon forbids it. The draft is then of no further use.
class SchemaDraft {
 public:
  // `latest` must outlive this. Its vector columns hold `lengths`.
  SchemaDraft(const TableSnapshot& latest, VectorLengths lengths);

  // `column` has one field, whose name is the path.
  void Add(const WantedColumns& column);
  void Drop(std::string_view path);
  void Rename(std::string_view path, std::string_view new_name);
  // The fields of rows in `type` must be the column's own.
  void Widen(std::string_view path, const DataType& type);
  // Adds the columns and fields that are missing, by name, and widens those that are narrower.
  void Merge(const WantedColumns& columns);

  const Schema& schema() const { return schema_; }
  bool has_changes() const;
  // The text of the schema's file.
  std::string ToJson() const;

 private:
  // Where a field is, or would be added.
  struct Place {
    std::vector<Field>* siblings;
    std::string_view name;    // What is left of the path.
    Field* column = nullptr;  // The one that it is nested in, if any.
    int depth = 0;
  };

  Place Locate(std::string_view path);
  Field& FieldAt(const Place& place) const;
  void RefusePartitionKey(const Field& field, std::string_view change) const;

  void AddAt(const Place& place, const Field& wanted, const WantedColumns& columns);
  void AssignIds(Field& field, bool is_named, const SourceTypes& wanted);
  void ForgetSourceTypes(const Field& field, bool is_named);
  void StoreSourceTypes();

  bool WidenType(DataType& type, const DataType& wider, const Field& column) const;
  void WidenScalar(DataType& type, const DataType& wider, const Field& column) const;
  void MergeType(DataType& type, const DataType& wanted, Field& column, int depth,
                 const WantedColumns& columns);

  const TableSnapshot& latest_;
  VectorLengths lengths_;
  Schema schema_;
  SourceTypes source_types_;
  int highest_field_id_;
};

}  // namespace lakesift
