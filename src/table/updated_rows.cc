#include "table/updated_rows.h"

#include <arrow/util/base64.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "base/byte_writer.h"
#include "format/blob_file.h"
#include "format/manifest.h"
#include "io/thread_pool.h"
#include "table/blob_reader.h"
#include "table/file_groups.h"
#include "table/open_column_file.h"

namespace lakesift {
namespace {

// Its value is, in base 64: the number of fields and their ids, as u32le, and then the positions of
// the rows as a 64-bit Roaring bitmap.
constexpr const char* kProperty = "lakesift.updated-rows";

struct RecordedUpdate {
  std::size_t bytes() const { return rows.bytes() + field_ids.size() * sizeof(int); }

  std::vector<int> field_ids;  // None if the file records nothing.
  RowSet rows;
};

RecordedUpdate ReadUpdate(const DataFile& file, Context& context) {
  const std::optional<std::string> text =
      ReadFileProperty(file.format, file.file, kProperty, context);
  if (!text) return {};
  const std::string bytes = arrow::util::base64_decode(*text);
  ByteReader in(AsBytes(bytes), file.file.path());
  RecordedUpdate update;
  for (auto left = in.ReadLe<std::uint32_t>("the number of updated fields"); left > 0; --left)
    update.field_ids.push_back(in.ReadLe<std::int32_t>("an updated field's id"));
  update.rows = RowSet::ReadRoaring64(in, file.rows);
  return update;
}

// The rows in which the source's file may differ from the files before it.
RowSet RowsChangedBy(const ColumnSource& source, Context& context) {
  const DataFile& file = *source.file;
  if (file.format == kBlobFormat) return RowsSetBy(file, context).Within(source.rows);
  const DataFileMeta& meta = file.entry->file;
  if (meta.file_source != 0 || !meta.write_cols) return RowSet(source.rows);
  const auto update = Cache::Global().GetOrLoad<RecordedUpdate>(
      {file.file.id(), file.rows.begin.value}, context, [&] { return ReadUpdate(file, context); });
  if (update->field_ids.empty()) return RowSet(source.rows);
  const bool is_updated = std::ranges::count(update->field_ids, source.stored_field->id) > 0;
  return is_updated ? update->rows.Within(source.rows) : RowSet();
}

}  // namespace

std::map<std::string, std::string> DescribeUpdate(std::span<const Field> fields, const RowSet& rows,
                                                  RowRange group) {
  std::string bytes;
  AppendLe(bytes, static_cast<std::uint32_t>(fields.size()));
  for (const Field& field : fields) AppendLe(bytes, static_cast<std::int32_t>(field.id));
  rows.AppendRoaring64(bytes, group.begin);
  return {{kProperty, arrow::util::base64_encode(bytes)}};
}

RowSet RowsChangedSince(const TableSnapshot& snapshot, const ColumnSource& source,
                        const std::function<bool(const ColumnSource&)>& is_known,
                        Context& context) {
  if (source.file == nullptr || is_known(source)) return {};
  const int field_id = source.stored_field->id;
  std::vector<ColumnSource> later;
  for (const auto& file : snapshot.GroupsIn(source.rows)[0].files) {
    const RowRange rows = file->rows.Intersect(source.rows);
    if (rows.empty()) continue;
    if (std::ranges::count(file->columns->partial, field_id, &Field::id) > 0)
      return RowSet(source.rows);
    const auto stored = std::ranges::find(file->columns->whole, field_id, &Field::id);
    if (stored == file->columns->whole.end()) continue;
    const ColumnSource version{rows, file.get(), *stored};
    if (!is_known(version)) {
      later.push_back(version);
    } else if (rows == source.rows) {
      break;
    }
  }
  std::vector<RowSet> parts(later.size());
  ParallelFor(later.size(), [&](std::size_t i) { parts[i] = RowsChangedBy(later[i], context); });
  RowSet changed;
  for (RowSet& part : parts) changed |= std::move(part);
  return changed;
}

}  // namespace lakesift
