#include "ingest/list_text.h"

#include <algorithm>

#include "base/ascii.h"
#include "base/text.h"
#include "ingest/bad_value.h"
#include "ingest/base64_floats.h"
#include "ingest/scalar_text.h"
#include "ingest/text_stream.h"

namespace lakesift::ingest {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
constexpr CharSet kSeparators(",; \t\r\n");
constexpr CharSet kFractionMarks(".eE");

bool StripPair(std::string_view& text, char open, char close) {
  if (text.size() < 2 || text.front() != open || text.back() != close) return false;
  text = Trim(text.substr(1, text.size() - 2));
  return true;
}

// The length of a leading name, such as `np.float32`.
std::size_t NameSize(std::string_view text) {
  if (text.empty() || !IsLetter(text[0])) return 0;
  const auto in_name = [](char c) { return IsLetter(c) || IsDigit(c) || c == '.' || c == '_'; };
  return std::ranges::find_if_not(text, in_name) - text.begin();
}

// Removes what surrounds the items. False if there were no brackets.
bool StripBrackets(std::string_view& text) {
  text = Trim(text);
  if (!StripPair(text, '\'', '\'')) StripPair(text, '"', '"');
  if (const std::size_t name = NameSize(text); name > 0) {
    std::string_view call = text.substr(name);
    if (StripPair(call, '(', ')') && call.starts_with('[')) {
      // array([...], dtype=float32)
      const std::size_t close = call.rfind(']');
      if (close == kNone) return false;
      if (close + 1 < call.size() && call.find('=', close) == kNone) return false;
      text = call.substr(0, close + 1);
    } else if (EqualsIgnoreCase(text.substr(0, name), "array")) {
      text = Trim(text.substr(name));
    }
  }
  if (StripPair(text, '[', ']')) {
    StripPair(text, '[', ']');  // A matrix of one row.
    return true;
  }
  return StripPair(text, '{', '}') || StripPair(text, '(', ')');
}

// Removes the first item from `rest`, and with it the `np.float32(` and `)` around its number.
std::string_view EatItem(std::string_view& rest) {
  const auto end = std::ranges::find_if(rest, [](char c) { return kSeparators.Has(c); });
  const std::string_view item(rest.begin(), end);
  rest.remove_prefix(item.size());
  if (!item.ends_with(')')) return item;
  std::string_view argument = item.substr(NameSize(item));
  return argument.size() < item.size() && StripPair(argument, '(', ')') ? argument : item;
}

// Removes a separator from `rest`, and returns it: ',', ';', or ' ' for only white space.
char EatSeparator(std::string_view& rest) {
  char separator = ' ';
  while (!rest.empty() && (IsSpace(rest[0]) || (separator == ' ' && kSeparators.Has(rest[0])))) {
    if (!IsSpace(rest[0])) separator = rest[0];
    rest.remove_prefix(1);
  }
  return separator;
}

bool IsEllipsis(std::string_view item) { return item.ends_with("...") || item.ends_with("\u2026"); }

// Whether the items are digits joined in pairs by a bare comma, as in "0,5, 1,25".
bool HasDecimalCommas(const std::vector<std::string_view>& items) {
  if (items.size() < 4 || items.size() % 2 != 0) return false;
  for (std::size_t i = 1; i < items.size(); ++i) {
    const bool joined = items[i].data() == items[i - 1].data() + items[i - 1].size() + 1;
    if (joined != (i % 2 == 1) || (joined && !std::ranges::all_of(items[i], IsDigit))) return false;
  }
  return true;
}

}  // namespace

void SplitList(std::string_view text, std::vector<std::string_view>& items) {
  items.clear();
  std::string_view rest = text;
  StripBrackets(rest);
  char separator = 0;
  bool mixed = false;
  while (!rest.empty()) {
    std::string_view item = EatItem(rest);
    if (!StripPair(item, '"', '"')) StripPair(item, '\'', '\'');
    if (item.empty()) throw BadValue("{} has an empty item", Excerpt(text));
    if (IsEllipsis(item)) {
      throw BadValue(
          "{} was abbreviated with \"...\" when it was printed, so values are lost; save the "
          "vectors with .tolist(), or as Parquet or .npy",
          Excerpt(text));
    }
    if (item.starts_with('[') || item.ends_with(']')) {
      throw BadValue("{} is not one list of numbers: check its brackets", Excerpt(text));
    }
    items.push_back(item);
    const char next = EatSeparator(rest);
    if (rest.empty()) break;
    mixed = mixed || (separator != 0 && next != separator);
    separator = next;
  }
  if (mixed || HasDecimalCommas(items)) {
    throw BadValue("{} mixes separators; write a list with decimal points, as [0.5, 1.5]",
                   Excerpt(text));
  }
}

std::vector<float> ReadFloats(std::string_view text) {
  if (CountBase64Floats(text) > 0) return ReadBase64Floats(text);
  std::vector<std::string_view> items;
  SplitList(text, items);
  std::vector<float> values(items.size());
  std::ranges::transform(items, values.begin(), ToFloat);
  return values;
}

ListLook LookAtList(std::string_view text) {
  // Every text cell is looked at, so only this many items are parsed. Without brackets a list needs
  // that many, which keeps a pair of coordinates text.
  constexpr int kItemsToCheck = 4;
  const bool tuple = text.starts_with('(');
  const bool bracketed = StripBrackets(text);
  if (text.empty()) return bracketed ? ListLook::kEmpty : ListLook::kNone;
  // "(12.5)" and "(1,200)" are an accountant's negative numbers.
  if (tuple && text.find(", ") == kNone) return ListLook::kNone;
  int count = 0;
  int numbers = 0;
  for (std::string_view rest = text; !rest.empty() && count < kItemsToCheck; ++count) {
    const std::string_view item = EatItem(rest);
    if (IsPlainNumber(item)) {
      ++numbers;
    } else if (!IsEllipsis(item) && !IsMissing(item)) {
      return ListLook::kNone;
    }
    EatSeparator(rest);
  }
  if (numbers == 0) return ListLook::kNone;
  if (!bracketed) {
    const bool vector = numbers == kItemsToCheck && std::ranges::count(text, '.') >= kItemsToCheck;
    return vector ? ListLook::kFractions : ListLook::kNone;
  }
  const bool fractions = std::ranges::any_of(text, [](char c) { return kFractionMarks.Has(c); });
  return fractions ? ListLook::kFractions : ListLook::kIntegers;
}

}  // namespace lakesift::ingest
