#include "expr/lexer.h"

#include <algorithm>

#include "base/ascii.h"
#include "base/errors.h"
#include "base/text.h"
#include "base/utf8.h"
#include "types/decimal_scanner.h"

namespace lakesift {
namespace {

// Bounds the memory of parsing, and keeps every offset within 32 bits.
constexpr std::size_t kMaxTextBytes = std::size_t{16} << 20;
constexpr int kExcerptCharacters = 24;  // On each side of the position.

bool IsBlank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
bool IsControl(char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7f'; }
bool StartsWord(char c) { return IsLetter(c) || c == '_' || !IsAscii(c); }
bool ContinuesWord(char c) { return StartsWord(c) || IsDigit(c) || c == '$'; }

// What to write in place of another language's operator, with which `text` starts.
std::string_view HintForOperator(std::string_view text) {
  if (text.starts_with("||")) {
    return "; write AND, OR or NOT. Strings cannot be joined, but there are contains and "
           "starts_with";
  }
  if (text.starts_with("&&")) return "; write AND, OR or NOT, and for arrays array_has_any";
  if (text.starts_with('@')) return "; for arrays write array_has_all";
  if (text.starts_with('~') || text.starts_with("!~")) return "; for a pattern write regexp_like";
  return text.find_first_of("!&|") == 0 ? "; write AND, OR or NOT" : "";
}

std::size_t FirstInvalidByte(std::string_view text) {
  std::size_t offset = 0;
  while (offset < text.size()) {
    const CodePoint next = FirstCodePoint(text.substr(offset));
    if (!next.is_valid()) break;
    offset += next.size;
  }
  return offset;
}

}  // namespace

bool Token::Is(std::string_view keyword) const {
  return kind == TokenKind::kWord && std::ranges::equal(text, keyword, {}, ToLower);
}

Lexer::Lexer(std::string_view sql) : sql_(sql) {
  if (sql.size() > kMaxTextBytes) {
    throw InvalidArgument("invalid filter: its {} bytes exceed the limit of 16 MiB", sql.size());
  }
  if (!IsValidUtf8(sql)) {
    const std::size_t valid = FirstInvalidByte(sql);
    throw FilterError(sql.substr(0, valid), valid, "the text is not valid UTF-8");
  }
}

Token Lexer::Next() {
  SkipBlanks();
  const std::size_t start = offset_;
  const TokenKind kind = Scan();
  return {kind, static_cast<std::uint32_t>(start), sql_.substr(start, offset_ - start)};
}

bool Lexer::Skip(char expected) {
  if (At(offset_) != expected) return false;
  ++offset_;
  return true;
}

void Lexer::SkipBlanks() {
  while (true) {
    const char c = At(offset_);
    if (IsBlank(c)) {
      ++offset_;
    } else if (c == '-' && At(offset_ + 1) == '-') {
      offset_ = std::min(sql_.find_first_of("\r\n", offset_), sql_.size());
    } else if (c == '/' && At(offset_ + 1) == '*') {
      const std::size_t end = sql_.find("*/", offset_ + 2);
      if (end == std::string_view::npos) throw FilterError(sql_, offset_, "unclosed comment");
      offset_ = end + 2;
    } else {
      return;
    }
  }
}

TokenKind Lexer::Scan() {
  if (offset_ == sql_.size()) return TokenKind::kEnd;
  const char c = sql_[offset_];
  if (ToLower(c) == 'x' && At(offset_ + 1) == '\'') {
    ++offset_;
    ScanQuoted();
    return TokenKind::kBinary;
  }
  if (StartsWord(c)) {
    while (ContinuesWord(At(offset_))) ++offset_;
    return TokenKind::kWord;
  }
  if (IsDigit(c) || (c == '.' && IsDigit(At(offset_ + 1)))) {
    ScanNumber();
    return TokenKind::kNumber;
  }
  if (c == '\'' || c == '"' || c == '`') {
    ScanQuoted();
    return c == '\'' ? TokenKind::kString : TokenKind::kQuotedName;
  }
  return ScanSymbol();
}

TokenKind Lexer::ScanSymbol() {
  const std::size_t start = offset_++;
  const char c = sql_[start];
  switch (c) {
    case '?':
      return TokenKind::kParameter;
    case '(':
      return TokenKind::kOpen;
    case ')':
      return TokenKind::kClose;
    case '[':
      return TokenKind::kOpenBracket;
    case ']':
      return TokenKind::kCloseBracket;
    case '.':
      return TokenKind::kDot;
    case ',':
      return TokenKind::kComma;
    case '=':
    case '<':
    case '>':
      if (c == '<' && Skip('>')) return TokenKind::kNotEqual;
      Skip('=');
      return TokenKind::kComparison;
    case '+':
      return TokenKind::kPlus;
    case '-':
      if (!Skip('>')) return TokenKind::kMinus;
      Skip('>');
      return TokenKind::kArrow;
    case '*':
    case '/':
    case '%':
      return TokenKind::kMultiplicative;
    default:
      if (c == '!' && Skip('=')) return TokenKind::kNotEqual;
      if (c == ':' && Skip(':')) return TokenKind::kDoubleColon;
      throw FilterError(sql_, start,
                        IsControl(c) ? fmt::format("unexpected character U+{:04X}", int{c})
                                     : fmt::format("unexpected \"{}\"{}", c,
                                                   HintForOperator(sql_.substr(start, 2))));
  }
}

void Lexer::ScanQuoted() {
  const std::size_t start = offset_;
  const char quote = sql_[offset_++];
  do {
    const std::size_t end = sql_.find(quote, offset_);
    if (end == std::string_view::npos) {
      throw FilterError(sql_, start, quote == '\'' ? "unclosed string" : "unclosed quoted name");
    }
    offset_ = end + 1;
  } while (Skip(quote));
}

void Lexer::ScanNumber() {
  const std::size_t start = offset_;
  TextScanner in(sql_.substr(start));
  TakeUnsignedDecimal(in);
  offset_ = sql_.size() - in.rest().size();
  if (ContinuesWord(At(offset_)) || At(offset_) == '.') {
    throw FilterError(sql_, start, "malformed number");
  }
}

bool IsBareName(std::string_view name) {
  return !name.empty() && StartsWord(name.front()) && std::ranges::all_of(name, ContinuesWord) &&
         !IsAnyOf(name, {"and", "or", "not", "true", "false", "null"});
}

std::string Unquote(std::string_view quoted) {
  const char quote = quoted.front();
  std::string_view rest = quoted.substr(1, quoted.size() - 2);
  std::string text;
  for (std::size_t at = rest.find(quote); at != std::string_view::npos; at = rest.find(quote)) {
    text += rest.substr(0, at + 1);
    rest.remove_prefix(at + 2);
  }
  text += rest;
  return text;
}

Error FilterError(std::string_view sql, std::size_t offset, std::string_view cause) {
  std::size_t begin = offset;
  std::size_t end = offset;
  for (int i = 0; i < kExcerptCharacters; ++i) {
    if (begin > 0) begin = PreviousCodePoint(sql, begin);
    if (end < sql.size()) end = NextCodePoint(sql, end);
  }
  std::string excerpt(sql.substr(begin, end - begin));
  std::ranges::replace_if(excerpt, IsControl, ' ');
  const std::size_t before = CountCodePoints(sql.substr(0, offset));
  return InvalidArgument("invalid filter at position {} ({}{}{}): {}", before + 1,
                         begin > 0 ? "..." : "", excerpt, end < sql.size() ? "..." : "", cause);
}

}  // namespace lakesift
