// Searches the segments of one index file, and of raw rows, as one Tantivy index.
//
// Tantivy takes BM25's statistics over all the segments of an index. So the library is shown a file
// that lists them all, and the raw rows are scored as if they had been indexed with the others.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/row_set.h"
#include "text/text_archive.h"
#include "text/text_library.h"

namespace lakesift {

struct TextHit {
  RowId row;
  float score = 0;
  bool is_raw = false;  // A row that has changed is both in the file and among the raw rows.
};

// Some of a reader's rows.
struct TextRows {
  std::int64_t size() const { return of_file.size() + raw.size(); }
  bool Contains(const TextHit& hit) const { return (hit.is_raw ? raw : of_file).Contains(hit.row); }
  void Remove(std::span<const TextHit> hits);
  void KeepBelow(RowId end);
  // As the filter of TextReader::Search.
  std::string Encode() const;

  RowSet of_file;
  RowId file_origin;  // Where the file's range begins.
  RowSet raw;
};

// The id that a raw row has in its archive. It is beyond those of any index file. Throws
// kUnsupported for a row so near kRowIdLimit that no filter could name it.
std::int64_t RawDocumentId(RowId row);

// The library's query for rows that have any word of `text`.
std::string MatchQuery(std::string_view text);

// Safe from many threads.
class TextReader {
 public:
  static constexpr bool kProtected = true;
  using Archive = std::shared_ptr<const TextArchive>;

  // `file` is the index of `range`, or null. `raw` were written with its options, and by
  // RawDocumentId. There is at least one archive. Throws kCorrupt, or kUnsupported for a file
  // that another version of Tantivy wrote.
  TextReader(Archive file, RowRange range, std::vector<Archive> raw);

  std::int64_t documents() const { return documents_; }
  // What the library copies. The archives are charged for themselves.
  std::size_t bytes() const;

  // Without a filter the library skips blocks of rows by their best scores. It notes those by each
  // segment's own mean length, so they hold only for a segment alone. It also adds up a row's words
  // in an order that depends on the limit, so only two words round as they do with a filter.
  bool MaySearchUnfiltered(std::string_view text) const;
  // The best `limit` rows for a MatchQuery, best first, with ties in no useful order. If `filter`
  // is not empty, only its rows.
  std::vector<TextHit> Search(const std::string& query, std::size_t limit,
                              std::string_view filter) const;

 private:
  struct JoinedFile;

  [[noreturn]] void Fail() const;

  const TextLibrary* library_;
  RowRange range_;
  std::int64_t documents_ = 0;
  bool may_skip_blocks_ = false;
  std::shared_ptr<JoinedFile> joined_;
  std::unique_ptr<TextLibrary::Reader, void (*)(TextLibrary::Reader*)> reader_;
};

}  // namespace lakesift
