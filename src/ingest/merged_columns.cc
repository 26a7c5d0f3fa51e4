// Extends a table's columns to those of the data that is appended to it.
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "ingest/column_names.h"
#include "ingest/convert.h"
#include "ingest/given_columns.h"
#include "ingest/input_rows.h"
#include "ingest/new_fields.h"
#include "ingest/table_columns.h"
#include "types/widening.h"

namespace lakesift::ingest {
namespace {

using arrow::Type;
using TypePtr = std::shared_ptr<arrow::DataType>;

constexpr int kBigIntDigits = 19;

// Calls `visit(type, given)` for a table's type and then its parts, with the data's type for each.
template <typename Visit>
void VisitParts(DataType& type, const TypePtr& encoded, const Visit& visit) {
  const TypePtr given = StoredType(encoded);
  visit(type, given);
  if (type.kind == TypeKind::kArray && IsListType(*given)) {
    VisitParts(type.children[0].type, given->field(0)->type(), visit);
  } else if (type.kind == TypeKind::kMap && given->id() == Type::MAP) {
    VisitParts(type.children[1].type, static_cast<const arrow::MapType&>(*given).item_type(),
               visit);
  }
  if (given->id() != Type::STRUCT) return;
  for (const auto& member : given->fields()) {
    if (type.kind == TypeKind::kMap) VisitParts(type.children[1].type, member->type(), visit);
    if (type.kind != TypeKind::kRow) continue;
    const Field* own = FindName(member->name(), type.children);
    if (own == nullptr || own->id < 0) continue;
    VisitParts(type.children[own - type.children.data()].type, member->type(), visit);
  }
}

// The data's own type, if that is wider than the table's scalar type.
std::optional<DataType> WiderType(const DataType& held, const TypePtr& given, bool is_text) {
  if (!held.is_scalar() || HoldsNothing(*given)) return std::nullopt;
  DataType own{.kind = TypeKind::kString};
  try {
    if (!is_text || held.kind != TypeKind::kString) own = PaimonType(given);
  } catch (const BadValue&) {
    return std::nullopt;  // Conversion says why it does not fit.
  }
  if (IsTimestamp(own.kind) && held.precision <= kMaxWidenedPrecision) {
    own.precision = std::min(own.precision, kMaxWidenedPrecision);
  }
  own.nullable = held.nullable;
  return IsWidening(held, own) ? std::optional(own) : std::nullopt;
}

// Whether all of a column's values convert to the field's type; of a stream, its first ones.
bool Fits(const Input& input, std::size_t position, Field field) {
  field.type.nullable = true;
  Targets targets(input.columns.size());
  targets[position] = &field;
  std::int64_t rows_left = input.read_ahead ? input.read_ahead() : INT64_MAX;
  try {
    InputRows rows(input, targets);
    while (const auto batch = rows.Next()) {
      ConvertValues(batch->column(static_cast<int>(position)), field.type);
      rows_left -= batch->num_rows();
      if (rows_left <= 0 || input.IsFolderKey(position)) break;
    }
    return true;
  } catch (const BadValue&) {
    return false;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInvalidArgument) throw;
    return false;
  }
}

// Text has no type of its own, so it widens only the parts that its values do not fit.
void WidenFor(Field& field, const Input& input, std::size_t position) {
  const bool is_text = input.is_text || input.IsFolderKey(position);
  std::vector<std::pair<DataType*, DataType>> parts;  // Each with the type that it does not have.
  VisitParts(field.type, input.columns[position]->type(), [&](DataType& type, const TypePtr& own) {
    std::optional<DataType> wider = WiderType(type, own, is_text);
    if (!wider) return;
    const auto part = std::ranges::find(parts, &type, [](const auto& p) { return p.first; });
    if (part == parts.end()) {
      parts.emplace_back(&type, *std::move(wider));
    } else if (IsWidening(part->second, *wider)) {
      part->second = *std::move(wider);
    }
  });
  if (parts.empty() || (is_text && Fits(input, position, field))) return;
  for (auto& [type, other] : parts) std::swap(*type, other);
  if (!is_text || parts.size() == 1) return;
  for (auto& [type, other] : parts) {
    std::swap(*type, other);
    if (!Fits(input, position, field)) std::swap(*type, other);
  }
}

// The digits that a BIGINT or DECIMAL has before the point.
int WholeDigits(const DataType& type) {
  return type.kind == TypeKind::kBigInt ? kBigIntDigits : type.precision - type.scale;
}

DataType DecimalLike(const DataType& held, int whole_digits, int scale) {
  DataType type{.kind = TypeKind::kDecimal, .precision = whole_digits + scale, .scale = scale};
  type.nullable = held.nullable;
  return type;
}

// DOUBLE would round a BIGINT or DECIMAL, so fractions that do not fit one make it the smallest
// DECIMAL that holds both its values and theirs.
void WidenForFractions(Field& field, const Input& input, std::size_t position) {
  struct Part {
    DataType* type;
    DataType held;
    int least_whole_digits;
    int least_scale;
  };
  std::vector<Part> parts;
  VisitParts(field.type, input.columns[position]->type(), [&](DataType& type, const TypePtr& own) {
    if (type.kind != TypeKind::kBigInt && type.kind != TypeKind::kDecimal) return;
    if (!arrow::is_numeric(own->id()) && !arrow::is_decimal(own->id())) return;
    if (std::ranges::count(parts, &type, &Part::type) > 0) return;
    Part part{&type, type, WholeDigits(type), type.scale};
    if (arrow::is_decimal(own->id())) {  // Its type speaks for the rows that Fits does not see.
      const auto& decimal = static_cast<const arrow::DecimalType&>(*own);
      const int whole = std::max(part.least_whole_digits, decimal.precision() - decimal.scale());
      const int scale = std::max(part.least_scale, decimal.scale());
      if (whole + scale <= kMaxDecimalDigits) part = {&type, type, whole, scale};
    }
    if (type.kind == TypeKind::kDecimal || !arrow::is_integer(own->id())) parts.push_back(part);
  });
  if (parts.empty() || Fits(input, position, field)) return;
  for (const Part& part : parts) {
    const int whole = std::max(part.least_whole_digits,
                               std::min(kBigIntDigits, kMaxDecimalDigits - part.least_scale));
    *part.type = DecimalLike(part.held, whole, kMaxDecimalDigits - whole);
  }
  const bool can_fit = Fits(input, position, field);
  for (const Part& part : parts) {
    const DataType widest = std::exchange(*part.type, part.held);
    const auto fits_as = [&](int whole_digits, int scale) {
      *part.type = DecimalLike(part.held, whole_digits, scale);
      return Fits(input, position, field);
    };
    if (!can_fit || Fits(input, position, field)) continue;
    int scale = part.least_scale;
    while (scale < widest.scale && !fits_as(WholeDigits(widest), scale)) ++scale;
    if (!fits_as(part.least_whole_digits, scale)) {
      *part.type = DecimalLike(part.held, WholeDigits(widest), scale);
    }
  }
}

// Takes what is wider from a type that the user set. Any other difference is reported later.
void WidenToDeclared(DataType& type, const DataType& declared) {
  if (IsWidening(type, declared)) {
    const bool nullable = type.nullable;
    type = declared;
    type.nullable = nullable;
  }
  if (type.kind != declared.kind || type.children.size() != declared.children.size()) return;
  for (std::size_t i = type.kind == TypeKind::kMap ? 1 : 0; i < type.children.size(); ++i) {
    WidenToDeclared(type.children[i].type, declared.children[i].type);
  }
}

void AddWhatIsMissing(TableColumns& table, std::span<const GivenColumn> given,
                      const ImportOptions& options, Context& context) {
  int next_id = kFirstUnassignedId;
  const auto add_members = [&](DataType& type, const TypePtr& own) {
    if (type.kind != TypeKind::kRow || own->id() != Type::STRUCT) return;
    for (const auto& member : own->fields()) {
      if (FindName(member->name(), type.children) != nullptr) continue;
      AddMember(type, *member, table.source_types, next_id);
    }
  };
  for (const GivenColumn& column : given) {
    const arrow::Field& field = *column.field;
    try {
      const auto held = std::ranges::find(table.fields, field.name(), &Field::name);
      if (held != table.fields.end()) {
        VisitParts(held->type, field.type(), add_members);
        continue;
      }
      CheckNames({column.field});
      AddField(table, field, HoldsVectors(column, table.declared, options.vector_column), next_id);
      ReportStandInType(table, field, context);
    } catch (const BadValue& bad) {
      throw InvalidArgument("{}, column \"{}\": {}", column.sample->name, field.name(), bad.what());
    }
  }
}

void WidenWhatIsNarrower(TableColumns& table, std::span<const Input> inputs, const Schema& schema) {
  for (Field& field : table.fields) {
    if (field.id < 0 || field.type.is_vector() ||
        std::ranges::count(schema.partition_keys, field.name) > 0) {
      continue;
    }
    Field wider = field;
    if (const DeclaredType* declared = FindDeclared(table.declared, field.name)) {
      WidenToDeclared(wider.type, declared->type);
    } else {
      for (const Input& input : inputs) {
        for (std::size_t i = input.bare_vectors ? 1 : 0; i < input.columns.size(); ++i) {
          if (FindName(input.columns[i]->name(), table.fields) != &field) continue;
          WidenFor(wider, input, i);
          WidenForFractions(wider, input, i);
        }
      }
    }
    // Lists of small integers must not turn into vectors.
    if (!wider.type.is_vector()) field = std::move(wider);
  }
}

}  // namespace

TableColumns MergedColumns(std::span<const Input> inputs, const ImportOptions& options,
                           Context& context) {
  Schema schema = *options.table;
  const std::vector<GivenColumn> given = GivenColumns(inputs, schema);
  std::vector<Field> names = schema.fields;
  for (const GivenColumn& column : given) {
    const std::string& name = column.field->name();
    if (schema.FindByName(name) == nullptr) names.push_back({.name = name});
  }
  TableColumns table{.fields = schema.fields,
                     .declared = ParseDeclaredTypes(options.types, names),
                     .source_types = SourceTypes(schema),
                     .dimensions = options.dimensions};
  AddWhatIsMissing(table, given, options, context);
  WidenWhatIsNarrower(table, inputs, schema);

  schema.fields = std::move(table.fields);
  schema.options[kSourceTypesOption] = table.source_types.ToString();
  ImportOptions merged = options;
  merged.table = &schema;
  merged.dimensions = std::move(table.dimensions);
  merged.has_values = [&](const Field& field) {
    const Field* held = options.table->FindById(field.id);
    return held == nullptr || (options.has_values && options.has_values(*held));
  };
  return ExistingColumns(inputs, merged, context);
}

}  // namespace lakesift::ingest
