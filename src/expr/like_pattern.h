// LIKE and ILIKE patterns. Matching takes at most the text's length times the pattern's.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lakesift {

class LikePattern {
 public:
  // `pattern` is valid UTF-8, and `escape` one code point or empty. The result is empty if the
  // pattern ends with an escape character that has nothing to escape.
  static std::optional<LikePattern> Parse(std::string_view pattern, std::string_view escape,
                                          bool ignore_case);
  // Matches `text` itself, with anything before or after it as the flags allow.
  static LikePattern Around(std::string_view text, bool any_before, bool any_after);

  bool Matches(std::string_view text) const;
  // The same, but if the pattern ignores case, `text` has been through AppendLowerCase.
  bool MatchesLowered(std::string_view text) const;

  bool ignores_case() const { return ignore_case_; }
  // What every match starts with, byte for byte.
  std::string_view Prefix() const;
  // Whether the matches are exactly Prefix() itself, or all the strings that start with it.
  bool IsExact() const;
  bool IsPrefix() const;
  // The longest text that every (lowered) match holds, and whether holding it is enough.
  std::string_view LongestLiteral() const;
  bool IsSubstring() const;

  // As in LIKE '%50!%' ESCAPE '!'.
  std::string ToSql() const;

 private:
  // Some `_`, then literal text.
  struct Piece {
    std::size_t skipped = 0;
    std::string text;
  };
  // What stands between two `%`. Only its last piece can lack text.
  using Segment = std::vector<Piece>;

  void AddAnyText();
  void AddAnyCodePoint();
  void AddText(std::string_view text);

  static bool IsLiteral(const Segment& segment);
  // These return the match's other end, or npos.
  static std::size_t MatchFrom(const Segment& segment, std::string_view text, std::size_t begin);
  static std::size_t MatchSuffix(const Segment& segment, std::string_view text);
  static std::size_t FindFirst(const Segment& segment, std::string_view text, std::size_t begin);

  std::vector<Segment> segments_{1};  // Only the first and the last can be empty.
  bool ignore_case_ = false;
};

}  // namespace lakesift
