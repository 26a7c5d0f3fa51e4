// Searches the segments of one index file, and of fresh rows, as one Tantivy index.
//
// Tantivy takes BM25's statistics over all the segments of an index. So the library is shown a file
// that lists them all, and the fresh rows are scored as if they had been indexed with the others.
#pragma once

#include <cstdint>
#include <memory>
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
};

// The id that a fresh row has in its archive. It is beyond those of any index file.
std::int64_t FreshDocumentId(RowId row);

// The library's query for rows that have any word of `text`.
std::string MatchQuery(std::string_view text);

// Safe from many threads.
class TextReader {
 public:
  static constexpr bool kProtected = true;
  using Archive = std::shared_ptr<const TextArchive>;

  // `file` is the index of `range`, or null. `fresh` were written with its options, and by
  // FreshDocumentId. There is at least one archive. Throws kCorrupt, or kUnsupported for a file
  // that another version of Tantivy wrote.
  TextReader(Archive file, RowRange range, std::vector<Archive> fresh);

  std::int64_t documents() const { return documents_; }
  // What the library copies. The archives are charged for themselves.
  std::size_t bytes() const;

  // Some rows, in the form that Search takes.
  std::string EncodeFilter(const RowSet& of_file, const RowSet& fresh) const;
  // The best `limit` rows for a MatchQuery, best first, with ties in no useful order. With a
  // `filter`, only its rows. The archives may have a row twice, and `is_fresh` tells them apart.
  struct Found : TextHit {
    bool is_fresh = false;
  };
  std::vector<Found> Search(const std::string& query, std::size_t limit,
                            const std::string* filter) const;

 private:
  struct JoinedFile;

  [[noreturn]] void Fail() const;

  const TextLibrary* library_;
  RowRange range_;
  std::int64_t documents_ = 0;
  std::shared_ptr<JoinedFile> joined_;
  std::unique_ptr<TextLibrary::Reader, void (*)(TextLibrary::Reader*)> reader_;
};

}  // namespace lakesift
