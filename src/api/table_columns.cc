// The verbs that change a table's columns.
#include <functional>

#include "api/rethrow.h"
#include "api/state.h"
#include "api/table_import.h"
#include "ingest/table_columns.h"
#include "lakesift/table.h"
#include "modify/schema_change.h"

namespace lakesift {
namespace {

std::optional<std::int64_t> Alter(const TableStore& store, const Control& control,
                                  const std::function<void(SchemaDraft&)>& change) try {
  Context context(control);
  const auto draft = [&](const TableSnapshot& latest) {
    SchemaDraft next(latest, VectorDimensions(latest, context));
    change(next);
    return next;
  };
  return ChangeSchema(store, draft, context);
} catch (...) {
  Rethrow();
}

std::optional<std::int64_t> Add(const TableStore& store, const ingest::TableColumns& column,
                                const Control& control) {
  return Alter(store, control, [&](SchemaDraft& draft) {
    draft.Add({column.fields, column.dimensions, column.source_types});
  });
}

std::optional<std::int64_t> Widen(const TableStore& store, const ingest::TableColumns& column,
                                  const Control& control) {
  const Field& field = column.fields[0];
  return Alter(store, control, [&](SchemaDraft& draft) { draft.Widen(field.name, field.type); });
}

}  // namespace

std::optional<std::int64_t> Table::AddColumn(std::string_view name, std::string_view type,
                                             const Control& control) const {
  return Add(state_->WritableStore(), ingest::ColumnOfType(name, type), control);
}

std::optional<std::int64_t> Table::AddColumn(std::string_view name,
                                             const std::shared_ptr<arrow::DataType>& type,
                                             const Control& control) const {
  const bool is_column = name.find('.') == std::string_view::npos;
  return Add(state_->WritableStore(), ingest::ColumnOfType(name, type, is_column), control);
}

std::optional<std::int64_t> Table::DropColumn(std::string_view name, const Control& control) const {
  return Alter(state_->WritableStore(), control, [&](SchemaDraft& draft) { draft.Drop(name); });
}

std::optional<std::int64_t> Table::RenameColumn(std::string_view name, std::string_view new_name,
                                                const Control& control) const {
  return Alter(state_->WritableStore(), control,
               [&](SchemaDraft& draft) { draft.Rename(name, new_name); });
}

std::optional<std::int64_t> Table::WidenColumn(std::string_view name, std::string_view type,
                                               const Control& control) const {
  return Widen(state_->WritableStore(), ingest::ColumnOfType(name, type), control);
}

std::optional<std::int64_t> Table::WidenColumn(std::string_view name,
                                               const std::shared_ptr<arrow::DataType>& type,
                                               const Control& control) const {
  return Widen(state_->WritableStore(),
               ingest::ColumnOfType(name, type, /*name_tells_vectors=*/false), control);
}

}  // namespace lakesift
