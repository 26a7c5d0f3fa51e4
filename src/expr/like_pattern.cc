#include "expr/like_pattern.h"

#include <algorithm>
#include <ranges>

#include "base/ascii.h"
#include "base/utf8.h"

namespace lakesift {
namespace {

constexpr std::size_t kNoMatch = std::string_view::npos;

bool MayHaveCase(char c) { return IsLetter(c) || !IsAscii(c); }

std::size_t SkipCodePoints(std::string_view text, std::size_t offset, std::size_t count) {
  for (; count > 0; --count) {
    if (offset == text.size()) return kNoMatch;
    offset = NextCodePoint(text, offset);
  }
  return offset;
}

}  // namespace

std::optional<LikePattern> LikePattern::Parse(std::string_view pattern, std::string_view escape,
                                              bool ignore_case) {
  LikePattern result;
  result.ignore_case_ = ignore_case && std::ranges::any_of(pattern, MayHaveCase);
  bool escaped = false;
  while (!pattern.empty()) {
    const std::string_view character = pattern.substr(0, NextCodePoint(pattern, 0));
    pattern.remove_prefix(character.size());
    if (!escaped && character == escape) {
      escaped = true;
      continue;
    }
    if (!escaped && character == "%") {
      result.AddAnyText();
    } else if (!escaped && character == "_") {
      result.AddAnyCodePoint();
    } else {
      result.AddText(character);
    }
    escaped = false;
  }
  if (escaped) return std::nullopt;
  return result;
}

LikePattern LikePattern::Around(std::string_view text, bool any_before, bool any_after) {
  LikePattern result;
  if (any_before) result.AddAnyText();
  if (!text.empty()) result.AddText(text);
  if (any_after) result.AddAnyText();
  return result;
}

void LikePattern::AddAnyText() {
  if (segments_.size() == 1 || !segments_.back().empty()) segments_.emplace_back();
}

void LikePattern::AddAnyCodePoint() {
  Segment& segment = segments_.back();
  if (segment.empty() || !segment.back().text.empty()) segment.emplace_back();
  ++segment.back().skipped;
}

void LikePattern::AddText(std::string_view text) {
  Segment& segment = segments_.back();
  if (segment.empty()) segment.emplace_back();
  if (ignore_case_) {
    AppendLowerCase(text, segment.back().text);
  } else {
    segment.back().text += text;
  }
}

std::size_t LikePattern::MatchFrom(const Segment& segment, std::string_view text,
                                   std::size_t begin) {
  for (const Piece& piece : segment) {
    begin = SkipCodePoints(text, begin, piece.skipped);
    if (begin == kNoMatch || !text.substr(begin).starts_with(piece.text)) return kNoMatch;
    begin += piece.text.size();
  }
  return begin;
}

std::size_t LikePattern::MatchSuffix(const Segment& segment, std::string_view text) {
  for (const Piece& piece : std::views::reverse(segment)) {
    if (!text.ends_with(piece.text)) return kNoMatch;
    text.remove_suffix(piece.text.size());
    for (std::size_t i = 0; i < piece.skipped; ++i) {
      if (text.empty()) return kNoMatch;
      text = text.substr(0, PreviousCodePoint(text, text.size()));
    }
  }
  return text.size();
}

std::size_t LikePattern::FindFirst(const Segment& segment, std::string_view text,
                                   std::size_t begin) {
  const Piece& first = segment.front();
  for (; begin < text.size(); begin = NextCodePoint(text, begin)) {
    if (first.skipped == 0) begin = text.find(first.text, begin);
    if (begin == kNoMatch) break;
    if (const std::size_t end = MatchFrom(segment, text, begin); end != kNoMatch) return end;
  }
  return kNoMatch;
}

bool LikePattern::Matches(std::string_view text) const {
  if (!ignore_case_) return MatchesLowered(text);
  std::string lowered;
  lowered.reserve(text.size());
  AppendLowerCase(text, lowered);
  return MatchesLowered(lowered);
}

bool LikePattern::MatchesLowered(std::string_view text) const {
  std::size_t offset = MatchFrom(segments_.front(), text, 0);
  if (segments_.size() == 1) return offset == text.size();
  if (offset == kNoMatch) return false;
  const std::size_t end = MatchSuffix(segments_.back(), text);
  if (end == kNoMatch || end < offset) return false;
  // A segment has a fixed number of code points, so its first match leaves the most for the rest.
  for (std::size_t i = 1; i + 1 < segments_.size() && offset != kNoMatch; ++i) {
    offset = FindFirst(segments_[i], text.substr(0, end), offset);
  }
  return offset != kNoMatch;
}

bool LikePattern::IsLiteral(const Segment& segment) {
  return segment.empty() || (segment.size() == 1 && segment.front().skipped == 0);
}

std::string_view LikePattern::Prefix() const {
  const Segment& first = segments_.front();
  if (ignore_case_ || first.empty() || first.front().skipped > 0) return {};
  return first.front().text;
}

bool LikePattern::IsExact() const {
  return !ignore_case_ && segments_.size() == 1 && IsLiteral(segments_.front());
}

bool LikePattern::IsPrefix() const {
  return !ignore_case_ && segments_.size() == 2 && IsLiteral(segments_.front()) &&
         segments_.back().empty();
}

bool LikePattern::IsSubstring() const {
  return segments_.size() == 3 && segments_.front().empty() && IsLiteral(segments_[1]) &&
         segments_.back().empty();
}

std::string_view LikePattern::LongestLiteral() const {
  std::string_view longest;
  for (const Segment& segment : segments_) {
    for (const Piece& piece : segment) {
      if (piece.text.size() > longest.size()) longest = piece.text;
    }
  }
  return longest;
}

std::string LikePattern::ToSql() const {
  const bool needs_escape = std::ranges::any_of(
      std::views::join(segments_),
      [](const Piece& piece) { return piece.text.find_first_of("%_") != std::string::npos; });
  std::string sql = ignore_case_ ? "ILIKE '" : "LIKE '";
  for (const Segment& segment : segments_) {
    if (&segment != &segments_.front()) sql += '%';
    for (const Piece& piece : segment) {
      sql.append(piece.skipped, '_');
      for (const char c : piece.text) {
        if (needs_escape && (c == '%' || c == '_' || c == '!')) sql += '!';
        sql.append(c == '\'' ? 2 : 1, c);
      }
    }
  }
  return sql + (needs_escape ? "' ESCAPE '!'" : "'");
}

}  // namespace lakesift
