#include "check/text_indexes.h"

#include <arrow/array.h>

#include <algorithm>
#include <memory>

#include "base/errors.h"
#include "filter/filter_column.h"
#include "table/column_reader.h"
#include "text/text_archive.h"
#include "text/text_reader.h"
#include "text/text_writer.h"

namespace lakesift {
namespace {

std::int64_t CountTexts(const TableSnapshot& snapshot, const Field& field, const RowSet& rows,
                        Context& context) {
  std::int64_t count = 0;
  for (const ColumnChunk& chunk : ChunksOf(snapshot, field, rows, context)) {
    context.CheckCancelled();
    const std::shared_ptr<arrow::Array> values = DecodeChunk(chunk, field, context);
    count += std::ranges::count_if(
        rows.Ids(chunk.rows), [&](RowId row) { return values->IsValid(row - chunk.rows.begin); });
  }
  return count;
}

// An index may or may not hold a row that is deleted or stale.
void VerifyCount(const TableSnapshot& snapshot, const Field& field, const IndexFile& index,
                 std::int64_t documents, Context& context) {
  const RowSet live = snapshot.LiveRows(index.fresh_rows, context);
  const std::int64_t texts = CountTexts(snapshot, field, live, context);
  if (documents >= texts && documents <= index.rows.size() - (live.size() - texts)) return;
  throw Corrupt("{} disagrees with column \"{}\": it holds {} texts, where the column has {}",
                index.file.path(), field.name, documents, texts);
}

// The header has no checksum, and with other options a search would look for other words.
void VerifyOptions(const IndexFile& index, const TextHeader& header) {
  if (index.meta.empty()) return;
  try {
    if (HeaderFor(TextOptions::FromIndexMeta(index.meta, index.file.path())).options ==
        header.options)
      return;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kIo) throw;
    // The temporary folder is at fault, and not the table.
    throw Unsupported("the options of {}: {}", index.file.path(), error.what());
  }
  throw Corrupt("{} disagrees with the index manifest on its tokenizer's options",
                index.file.path());
}

void VerifyFile(const TableSnapshot& snapshot, const Field& field, const IndexFile& index,
                Context& context) {
  const auto archive = std::make_shared<const TextArchive>(
      TextArchive::Parse(index.file.ReadAll(context), index.file.path()));
  VerifyCount(snapshot, field, index, archive->header.documents, context);
  // The library refuses to open a file of another version of Tantivy.
  const TextReader reader(archive, index.rows, {});
  VerifyOptions(index, archive->header);
}

}  // namespace

void VerifyTextIndexes(const TableSnapshot& snapshot, const Field& field, Findings& findings,
                       Context& context) {
  for (const IndexFile& index : snapshot.IndexesOf(field)) {
    if (index.kind != kTextIndexKind) continue;
    if (!index.set_aside_reason.empty())
      findings.unverified.insert(SetAsideNote(index.file, index.set_aside_reason));
    if (!index.fresh_rows.empty())
      findings.Try([&] { VerifyFile(snapshot, field, index, context); });
  }
}

}  // namespace lakesift
