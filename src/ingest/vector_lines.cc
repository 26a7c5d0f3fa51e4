// Text files of bare vectors: one to a line, one to a pair of brackets, or a printed matrix.
#include <algorithm>
#include <optional>

#include "base/ascii.h"
#include "base/text.h"
#include "ingest/input.h"
#include "ingest/list_text.h"
#include "ingest/scalar_text.h"
#include "ingest/text_formats.h"

namespace lakesift::ingest {
namespace {

constexpr CharSet kBracketsAndLineEnds("[]{}()\r\n");
constexpr const char* kSeparators = ",; \t";
// With fewer lines, a first column of rising integers is too weak a sign of ids or of a header.
constexpr std::int64_t kMinRowsToSuspectLabels = 3;
// Text that ends within a shorter first line is taken for the whole file.
constexpr std::size_t kMinTruncatedLineBytes = 1024;

std::string_view FirstItem(std::string_view line) {
  return line.substr(0, line.find_first_of(kSeparators));
}

// Whether a line is "0,1,2", which is how pandas names a matrix's columns.
bool CountsFromZero(std::string_view line) {
  std::int64_t count = 0;
  for (; !line.empty(); ++count) {
    const std::string_view item = FirstItem(line);
    if (ParseInt64(item) != count) return false;
    line.remove_prefix(std::min(item.size() + 1, line.size()));
  }
  return count > 1;
}

class VectorReader {
 public:
  explicit VectorReader(TextStream& text) : text_(text) {
    SkipSpaceAndComments(text_);
    const std::string_view start = text_.Upcoming();
    in_matrix_ = start.starts_with('[') && Trim(start.substr(1)).starts_with('[');
    if (in_matrix_) text_.Get();
  }

  bool operator()(Record& record) {
    SkipSpaceAndComments(text_);
    if (in_matrix_ && text_.Skip(']')) {
      in_matrix_ = false;
      SkipSpaceAndComments(text_);
    }
    if (text_.Peek() == TextStream::kEnd) {
      CheckEnd();
      return false;
    }
    record.Clear();
    record.line = text_.line();
    if (in_matrix_ || IsLetter(text_.Peek()) || kBracketsAndLineEnds.Has(text_.Upcoming()[0])) {
      ReadBrackets(record);
    } else {
      text_.AppendUntil(kLineEnds, record.text);
      WatchForLabels(record);
    }
    const Extent value{0, record.text.size()};
    record.nodes = {
        {.kind = NodeKind::kObject, .span = 2},
        {.kind = NodeKind::kCell, .key = record.Store(kBareVectorColumn), .text = value}};
    return true;
  }

 private:
  void ReadBrackets(Record& record) {
    int depth = 0;
    do {
      text_.AppendUntil(kBracketsAndLineEnds, record.text);
      const int c = text_.Get();
      if (c == TextStream::kEnd && depth > 0) {
        throw text_.FailAt(record.line, "a vector's bracket is never closed");
      }
      if (c == TextStream::kEnd) break;
      record.text += static_cast<char>(c);
      if (!IsLineEnd(c)) depth += c == '[' || c == '{' || c == '(' ? 1 : -1;
    } while (depth > 0);
    SkipSpaceAndComments(text_);
    text_.Skip(',');
  }

  void WatchForLabels(const Record& record) {
    const std::optional<std::int64_t> first = ParseInt64(FirstItem(record.text));
    if (plain_rows_++ == 0) {
      first_line_ = record.line;
      header_ = CountsFromZero(record.text);
    } else if (!first || !last_first_ || *first <= *last_first_) {
      ids_ = false;
    }
    last_first_ = first;
    fractions_ = fractions_ || record.text.find('.') != std::string::npos;
  }

  void CheckEnd() const {
    if (in_matrix_) throw text_.Fail("the file ends before its first \"[\" is closed");
    if (!fractions_ || plain_rows_ < kMinRowsToSuspectLabels) return;
    if (header_) {
      throw text_.FailAt(first_line_,
                         "this could be a vector or a header of column numbers; remove it, or put "
                         "each vector in brackets");
    }
    if (ids_) {
      throw text_.FailAt(first_line_,
                         "the first number of each line could be an id or part of the vector; put "
                         "each vector in brackets, under a header if there are other columns");
    }
  }

  TextStream& text_;
  bool in_matrix_ = false;
  // What the lines without brackets have looked like.
  std::int64_t plain_rows_ = 0;
  std::int64_t first_line_ = 0;
  std::optional<std::int64_t> last_first_;
  bool header_ = false;
  bool ids_ = true;
  bool fractions_ = false;
};

}  // namespace

bool StartsWithVector(std::string_view text) {
  if (text.starts_with('[') && Trim(text.substr(1)).starts_with('[')) text = Trim(text.substr(1));
  const std::size_t close = text.find_first_of("]}");
  const std::string_view line = FirstLine(text);
  if (text.starts_with('[') || text.starts_with('{')) {
    if (close == std::string_view::npos) return IsPlainNumber(FirstItem(Trim(text.substr(1))));
    return LookAtList(text.substr(0, close + 1)) != ListLook::kNone;
  }
  if (line.starts_with("array([") || line.starts_with("tensor([")) return true;
  int numbers = 0;
  // The last item may be cut off, if the line goes on beyond the text.
  std::string_view rest = line.size() < text.size() || line.size() < kMinTruncatedLineBytes
                              ? line
                              : line.substr(0, line.find_last_of(kSeparators));
  for (; !rest.empty(); ++numbers) {
    const std::string_view item = FirstItem(rest);
    if (!IsPlainNumber(item)) return false;
    rest.remove_prefix(std::min(rest.find_first_not_of(kSeparators, item.size()), rest.size()));
  }
  return numbers > 1;
}

RecordReader MakeVectorReader(TextStream& text) { return VectorReader(text); }

}  // namespace lakesift::ingest
