#include "table/open_column_file.h"

#include "base/errors.h"
#include "format/external/column.h"
#include "format/orc/column.h"
#include "format/parquet/column.h"

namespace lakesift {

bool IsReadableFormat(std::string_view format) {
  return format == "parquet" || format == "orc" || ExternalColumn::Reads(format);
}

std::unique_ptr<const ColumnFile> OpenColumnFile(std::string_view format,
                                                 const StoredColumn& column, Context& context) {
  if (format == "parquet") {
    return std::make_unique<ParquetColumn>(column.file, column.field, column.row_count, context,
                                           column.siblings, column.parents);
  }
  if (format == "orc") return std::make_unique<OrcColumn>(column, context);
  if (ExternalColumn::Reads(format))
    return std::make_unique<ExternalColumn>(format, column, context);
  throw Unsupported(
      "{}: column \"{}\" is stored as {}, and only Parquet, ORC, Vortex and Lance can be read",
      column.file.path(), column.field.name, format);
}

bool OpensByMetadata(std::string_view format, const File& file, std::size_t columns,
                     Context& context) {
  if (format == "orc") return true;
  return format == "parquet" && ParquetColumn::HasOffsetIndex(file, columns, context);
}

std::optional<std::string> ReadFileProperty(std::string_view format, const File& file,
                                            const std::string& key, Context& context) {
  return format == "parquet" ? ParquetColumn::ReadProperty(file, key, context) : std::nullopt;
}

}  // namespace lakesift
