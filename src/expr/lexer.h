// Splits a filter's text into tokens.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "lakesift/error.h"

namespace lakesift {

enum class TokenKind : std::uint8_t {
  kEnd,
  kWord,        // A keyword or a bare name.
  kQuotedName,  // "x" or `x`.
  kString,
  kBinary,  // X'00ff'.
  kNumber,  // Without a sign.
  kParameter,
  kOpen,
  kClose,
  kOpenBracket,
  kCloseBracket,
  kComma,
  kDot,
  kDoubleColon,
  kArrow,       // -> or ->>.
  kComparison,  // =, ==, <, <=, > or >=.
  kNotEqual,
  kPlus,
  kMinus,
  kMultiplicative,  // *, / or %.
};

struct Token {
  TokenKind kind = TokenKind::kEnd;
  std::uint32_t offset = 0;  // In bytes.
  std::string_view text;     // As written, with any quotes.

  // `keyword` is in lower case.
  bool Is(std::string_view keyword) const;
};

class Lexer {
 public:
  // Checks the text's size and encoding. Tokens point into `sql`.
  explicit Lexer(std::string_view sql);

  // Repeats kEnd after the last token.
  Token Next();

 private:
  char At(std::size_t offset) const { return offset < sql_.size() ? sql_[offset] : '\0'; }
  bool Skip(char expected);
  void SkipBlanks();
  TokenKind Scan();
  TokenKind ScanSymbol();
  void ScanQuoted();
  void ScanNumber();

  std::string_view sql_;
  std::size_t offset_ = 0;
};

// Whether `name` reads as a column's name without quotes.
bool IsBareName(std::string_view name);

// What stands between a token's quotes, with doubled quotes made single.
std::string Unquote(std::string_view quoted);

// A kInvalidArgument that gives the cause, the character at byte `offset` and the text around it.
Error FilterError(std::string_view sql, std::size_t offset, std::string_view cause);

}  // namespace lakesift
