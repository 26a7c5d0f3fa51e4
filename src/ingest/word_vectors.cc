// GloVe and word2vec text: on each line a word, then its vector's numbers after spaces. word2vec
// starts with a line that has the number of words and their vectors' length.
#include <algorithm>
#include <optional>
#include <vector>

#include "base/text.h"
#include "ingest/bad_value.h"
#include "ingest/input.h"
#include "ingest/scalar_text.h"
#include "ingest/text_formats.h"

namespace lakesift::ingest {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

// A word may itself be a number, so the line's first item is never one of the vector's.
struct WordLine {
  explicit WordLine(std::string_view line) : word(Trim(line)) {
    const char* end = word.data() + word.size();
    for (std::size_t gap = word.find_last_of(" \t");
         gap != kNone && IsPlainNumber(word.substr(gap + 1)); gap = word.find_last_of(" \t")) {
      vector = {word.data() + gap + 1, end};
      word = Trim(word.substr(0, gap));
      ++numbers;
    }
  }

  std::string_view word;
  std::string_view vector;
  std::int64_t numbers = 0;
};

struct Header {
  std::int64_t words = 0;
  std::int64_t dimension = 0;
};

// Whole numbers between tabs could be a header, such as of years.
bool EndsWithVector(const WordLine& line) {
  return line.numbers > 1 && line.vector.find_first_of(" .") != kNone;
}

// "#" and "#tag" may be words, and a line with tabs may be the header of a TSV file.
bool IsComment(std::string_view line) {
  if (!line.starts_with('#') || line.find('\t') != kNone) return false;
  const WordLine split(line);
  return !EndsWithVector(split) || split.word.find(' ') != kNone;
}

// The lines by which the format is detected, after any leading comments.
std::vector<std::string_view> FirstLines(std::string_view text) {
  constexpr std::size_t kSampleLines = 16;  // Enough to outvote a few words such as "," or "1".
  std::vector<std::string_view> lines;
  for (text = Trim(text); !text.empty() && lines.size() < kSampleLines;) {
    const std::string_view line = FirstLine(text);
    if (!lines.empty() || !IsComment(line)) lines.push_back(line);
    text = Trim(text.substr(line.size()));
  }
  return lines;
}

// Two integers could also be a vector, but then the next line would be as long.
std::optional<Header> FindHeader(const std::vector<std::string_view>& lines) {
  if (lines.size() < 2) return std::nullopt;
  const WordLine first(lines[0]);
  const WordLine second(lines[1]);
  const std::optional<std::int64_t> words = ParseInt64(first.word);
  const std::optional<std::int64_t> dimension = ParseInt64(first.vector);
  if (!words || dimension != second.numbers || (dimension == 1 && IsPlainNumber(second.word))) {
    return std::nullopt;
  }
  return Header{*words, *dimension};
}

// Whether a line could not as well be a bare vector, a comment or a row of CSV.
bool IsPlainlyWordVector(std::string_view line) {
  const WordLine split(line);
  return EndsWithVector(split) && !StartsWithVector(line) && !line.starts_with('#') &&
         (split.word.size() == 1 || split.word.find_first_of(",;|\t") == kNone);
}

class WordVectorReader {
 public:
  explicit WordVectorReader(TextStream& text)
      : text_(text), header_(FindHeader(FirstLines(text.Upcoming()))) {
    for (SkipSpace(); IsComment(FirstLine(text_.Upcoming())); SkipSpace()) text_.SkipLine();
    if (!header_) return;
    header_line_ = text_.line();
    dimension_ = header_->dimension;
    text_.SkipLine();
  }

  bool operator()(Record& record) {
    SkipSpace();
    if (text_.Peek() == TextStream::kEnd) {
      if (!header_ || header_->words == words_) return false;
      throw text_.FailAt(header_line_,
                         fmt::format("this says that {} words follow, but {} do; if the file "
                                     "is meant to be a part, remove the line",
                                     header_->words, words_));
    }
    record.Clear();
    record.line = text_.line();
    line_.clear();
    text_.AppendUntil(kLineEnds, line_);
    const WordLine split(line_);
    if (dimension_ == 0) dimension_ = split.numbers;
    if (split.numbers != dimension_) {
      throw text_.Fail(fmt::format("expected a word and {} numbers, but {} has {} after it",
                                   dimension_, Excerpt(split.word), split.numbers));
    }
    record.nodes = {{.kind = NodeKind::kObject, .span = 3},
                    {.kind = NodeKind::kString,
                     .key = record.Store(kWordColumn),
                     .text = record.Store(split.word)},
                    {.kind = NodeKind::kCell,
                     .key = record.Store(kBareVectorColumn),
                     .text = record.Store(split.vector)}};
    ++words_;
    return true;
  }

 private:
  void SkipSpace() {
    while (IsSpace(text_.Peek())) text_.Get();
  }

  TextStream& text_;
  std::optional<Header> header_;
  std::int64_t header_line_ = 0;
  std::int64_t dimension_ = 0;
  std::int64_t words_ = 0;
  std::string line_;
};

}  // namespace

bool StartsWithWordVectors(std::string_view text) {
  const std::vector<std::string_view> lines = FirstLines(text);
  if (FindHeader(lines)) return true;
  return !lines.empty() && EndsWithVector(WordLine(lines[0])) &&
         2 * std::ranges::count_if(lines, IsPlainlyWordVector) >= std::ssize(lines);
}

RecordReader MakeWordVectorReader(TextStream& text) { return WordVectorReader(text); }

}  // namespace lakesift::ingest
