// JSON as programs write it, which includes Python's NaN and Infinity. Numbers keep their digits.
//
// No library reads all that is accepted here. nlohmann's SAX parser and simdjson refuse NaN and
// Infinity; they and RapidJSON refuse a raw tab in a string, `#` comments, and numbers beyond a
// double's range, which a STRING column keeps.
#include <charconv>

#include "base/utf8.h"
#include "ingest/bad_value.h"
#include "ingest/text_formats.h"
#include "types/decimal_scanner.h"

namespace lakesift::ingest {
namespace {

constexpr int kMaxDepth = 32;  // Bounds the recursion.
constexpr CharSet kStringStops("\"\\\r\n");
constexpr CharSet kSingleQuotedStops("'\\\r\n");
constexpr CharSet kWordStops(",:[]{}\" \t\r\n");

// JSON's numbers, and Python's NaN and Infinity.
bool IsJsonNumber(std::string_view word) {
  TextScanner in(word);
  in.Skip('-');
  if (in.rest() == "NaN" || in.rest() == "Infinity") return true;
  const ScannedDecimal number = TakeUnsignedDecimal(in);
  const bool leading_zero = number.whole.size() > 1 && number.whole[0] == '0';
  return in.AtEnd() && !number.whole.empty() && !leading_zero &&
         (!number.has_point || !number.fraction.empty());
}

Error Expected(TextStream& text, std::string_view wanted) {
  const std::string_view rest = text.Upcoming();
  return text.Fail(fmt::format("invalid JSON: expected {} but found {}", wanted,
                               rest.empty() ? "the end of the file" : Excerpt(FirstLine(rest))));
}

class JsonParser {
 public:
  // With `single_quotes`, a string value may also be as Python prints it.
  JsonParser(TextStream& text, Record& record, bool single_quotes = false)
      : text_(text), record_(record), single_quotes_(single_quotes) {}

  void ParseValue(Extent key, int depth) {
    SkipSpaceAndComments(text_);
    text_.CheckRowSize(record_.nodes.size() * sizeof(Node));
    if (text_.Skip('{')) {
      ParseContainer({.kind = NodeKind::kObject, .key = key}, '}', depth);
    } else if (text_.Skip('[')) {
      ParseContainer({.kind = NodeKind::kArray, .key = key}, ']', depth);
    } else if (text_.Skip('"')) {
      record_.nodes.push_back({.kind = NodeKind::kString, .key = key, .text = ParseString('"')});
    } else if (single_quotes_ && text_.Skip('\'')) {
      record_.nodes.push_back({.kind = NodeKind::kString, .key = key, .text = ParseString('\'')});
    } else {
      ParseWord(key);
    }
  }

 private:
  void ParseContainer(const Node& node, char close, int depth) {
    if (depth == kMaxDepth) {
      throw text_.Fail(fmt::format("JSON is nested beyond the limit of {} levels", kMaxDepth));
    }
    const std::size_t index = record_.nodes.size();
    record_.nodes.push_back(node);
    SkipSpaceAndComments(text_);
    while (!text_.Skip(close)) {
      ParseValue(node.kind == NodeKind::kObject ? ParseKey() : Extent{}, depth + 1);
      SkipSpaceAndComments(text_);
      if (!text_.Skip(',') && text_.Peek() != close) {
        const std::string wanted = fmt::format("\",\" or \"{}\"", close);
        throw Expected(text_,
                       text_.line() == record_.line
                           ? wanted
                           : fmt::format("{} in the row from line {}", wanted, record_.line));
      }
      SkipSpaceAndComments(text_);
    }
    record_.nodes[index].span = static_cast<std::uint32_t>(record_.nodes.size() - index);
  }

  Extent ParseKey() {
    if (!text_.Skip('"')) throw Expected(text_, "a key in double quotes");
    const Extent key = ParseString('"');
    SkipSpaceAndComments(text_);
    if (!text_.Skip(':')) throw Expected(text_, "\":\"");
    return key;
  }

  void ParseWord(Extent key) {
    Node node{.key = key, .text = {.begin = record_.text.size()}};
    text_.AppendUntil(kWordStops, record_.text);
    node.text.end = record_.text.size();
    const std::string_view word = record_.View(node.text);
    if (word.empty()) throw Expected(text_, "a value");
    if (IsJsonNumber(word)) {
      node.kind = NodeKind::kNumber;
    } else if (word == "true" || word == "false") {
      node.kind = NodeKind::kBoolean;
    } else if (word != "null") {
      throw text_.Fail(fmt::format("invalid JSON: {} is not a value", Excerpt(word)));
    }
    record_.nodes.push_back(node);
  }

  Extent ParseString(char quote) {
    const std::size_t begin = record_.text.size();
    while (true) {
      text_.AppendUntil(quote == '"' ? kStringStops : kSingleQuotedStops, record_.text);
      if (text_.Skip(quote)) return {begin, record_.text.size()};
      if (!text_.Skip('\\')) throw text_.Fail("invalid JSON: a string is not closed on its line");
      if (text_.Skip(quote)) {
        record_.text += quote;
      } else {
        ParseEscape();
      }
    }
  }

  void ParseEscape() {
    constexpr std::string_view kEscapes = "\"\\/bfnrt";
    constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
    if (!text_.Skip('u')) {
      const std::size_t found = kEscapes.find(static_cast<char>(text_.Peek()));
      if (found == std::string_view::npos) throw Expected(text_, "an escape after \"\\\"");
      text_.Get();
      record_.text += kMeanings[found];
      return;
    }
    char32_t code_point = ParseHex();
    if ((code_point & 0xF800) == 0xD800) {
      const char32_t low = text_.Skip('\\') && text_.Skip('u') ? ParseHex() : 0;
      if (code_point >= 0xDC00 || (low & 0xFC00) != 0xDC00) {
        throw text_.Fail("invalid JSON: a \\u escape is only half of a character");
      }
      code_point = 0x10000 + ((code_point & 0x3FF) << 10 | (low & 0x3FF));
    }
    AppendCodePoint(static_cast<std::int32_t>(code_point), record_.text);
  }

  char32_t ParseHex() {
    char32_t value = 0;
    for (int i = 0; i < 4; ++i) {
      const auto c = static_cast<char>(text_.Peek());
      unsigned digit = 0;
      if (std::from_chars(&c, &c + 1, digit, 16).ec != std::errc()) {
        throw Expected(text_, "four hexadecimal digits after \"\\u\"");
      }
      text_.Get();
      value = value * 16 + digit;
    }
    return value;
  }

  TextStream& text_;
  Record& record_;
  bool single_quotes_;
};

}  // namespace

void SkipSpaceAndComments(TextStream& text) {
  for (int c = text.Peek();; c = text.Peek()) {
    if (IsSpace(c)) {
      text.Get();
    } else if (c == '/' || c == '#' || c == '`') {
      text.Get();
      if (c != '#' && text.Peek() != c) {
        throw text.Fail(fmt::format("\"{}\" is out of place", static_cast<char>(c)));
      }
      text.SkipLine();
    } else {
      return;
    }
  }
}

RecordReader MakeJsonReader(TextStream& text) {
  return [&text, in_array = false](Record& record) mutable {
    SkipSpaceAndComments(text);
    while (text.Skip(in_array ? ']' : '[')) {
      in_array = !in_array;
      SkipSpaceAndComments(text);
    }
    if (text.Peek() == TextStream::kEnd && !in_array) return false;
    if (text.Peek() != '{') {
      throw Expected(text, in_array ? "an object for each row, then \"]\"," : "an object");
    }
    record.Clear();
    record.line = text.line();
    JsonParser(text, record).ParseValue({}, 0);
    SkipSpaceAndComments(text);
    text.Skip(',');
    return true;
  };
}

Record ParseJson(std::string_view json) {
  TextStream text("its text", json);
  Record record{.line = 1};
  try {
    JsonParser(text, record, /*single_quotes=*/true).ParseValue({}, 0);
    SkipSpaceAndComments(text);
    if (text.Peek() != TextStream::kEnd) throw Expected(text, "nothing more");
  } catch (const Error& error) {
    throw BadValue("{} must be JSON; in {}", Excerpt(json), error.what());
  }
  return record;
}

}  // namespace lakesift::ingest
