#include "ingest/profile.h"

#include <arrow/type.h>

#include <algorithm>

#include "base/ascii.h"
#include "base/text.h"
#include "ingest/bad_value.h"
#include "ingest/list_text.h"
#include "ingest/scalar_text.h"
#include "types/units.h"

namespace lakesift::ingest {
namespace {

// Bounds memory where the keys of JSON objects are data, such as ids, and not column names.
constexpr std::size_t kMaxMembers = 10'000;
// A column's values are tried as numbers only until this many were not. One may be a unit or a
// label, which IsAnnotation finds by the count of numbers.
constexpr std::int64_t kMaxNonNumbers = 2;

const Profile& NoValues() {
  static const Profile kNoValues;
  return kNoValues;
}

}  // namespace

void Profile::Add(const Record& record, const Node& node, const Spelling& spelling) {
  switch (node.kind) {
    case NodeKind::kNull:
      break;
    case NodeKind::kCell:
    case NodeKind::kString:
      AddText(Trim(record.View(node.text)), node.kind == NodeKind::kCell, spelling);
      break;
    case NodeKind::kNumber:
      AddJsonNumber(record.View(node.text));
      break;
    case NodeKind::kBoolean:
      ++scalars_;
      ++booleans_;
      break;
    case NodeKind::kArray:
      ++arrays_;
      if (element_ == nullptr) element_ = std::make_unique<Profile>();
      for (const Node& child : Children{node}) element_->Add(record, child, spelling);
      break;
    case NodeKind::kObject:
      if (node.span > 1) AddMembers(record, node, spelling);
      break;
  }
}

void Profile::AddMembers(const Record& record, const Node& object, const Spelling& spelling) {
  ++objects_;
  std::size_t position = 0;
  for (const Node& child : Children{object}) {
    position = AddMember(record.View(child.key), position);
    Profile& member = members_[position++];
    if (member.last_object_ == objects_) {
      throw BadValue("the key {} appears twice in one object", Excerpt(member.name_));
    }
    member.last_object_ = objects_;
    member.Add(record, child, spelling);
  }
}

std::size_t Profile::AddMember(std::string_view key, std::size_t guess) {
  if (const std::optional<std::size_t> found = FindMember(key, guess)) return *found;
  if (members_.size() == kMaxMembers) {
    throw BadValue("there are more columns or keys than the limit of {}", WithCommas(kMaxMembers));
  }
  member_positions_.emplace(key, members_.size());
  members_.emplace_back(std::string(key));
  return members_.size() - 1;
}

std::optional<std::size_t> Profile::FindMember(std::string_view key, std::size_t guess) const {
  if (guess < members_.size() && members_[guess].name_ == key) return guess;
  const auto found = member_positions_.find(key);
  return found == member_positions_.end() ? std::nullopt : std::optional(found->second);
}

const Profile& Profile::Member(std::string_view key) const {
  const std::optional<std::size_t> found = FindMember(key, 0);
  return found ? members_[*found] : NoValues();
}

const Profile& Profile::Element() const { return element_ != nullptr ? *element_ : NoValues(); }

void Profile::AddJsonNumber(std::string_view text) {
  if (text.ends_with("NaN")) {
    nan_ = true;
    return;
  }
  ++scalars_;
  ++numbers_;
  plain_number_ = true;
  if (std::ranges::all_of(text, [](char c) { return c == '-' || IsDigit(c); })) {
    AddInteger(text);
  } else {
    fractions_ = {true, true};
  }
}

void Profile::AddText(std::string_view text, bool is_cell, const Spelling& spelling) {
  if (IsMissing(text)) return;
  ++scalars_;
  if (scalars_ - numbers_ <= kMaxNonNumbers && AddNumber(text, is_cell, spelling)) return;
  if (ParseBool(text, /*loose=*/false)) {
    booleans_ += is_cell ? 1 : 0;
  } else if (AddDateTime(text, spelling)) {
    ++date_times_;
  } else if (std::ranges::count(text.substr(0, 8), ':') == 2 &&
             ReadTimeOfDay(text).value_or(1) % kNanosPerMilli == 0) {
    ++times_;
  } else if (const ListLook look = LookAtList(text); look != ListLook::kNone) {
    ++(look == ListLook::kEmpty ? empty_lists_ : lists_);
    fractional_list_ = fractional_list_ || look == ListLook::kFractions;
  }
}

bool Profile::AddNumber(std::string_view text, bool is_cell, const Spelling& spelling) {
  const auto by_point = spelling.decimal == ',' ? std::nullopt : ReadNumber(text, '.');
  const auto by_comma = spelling.decimal == '.' ? std::nullopt : ReadNumber(text, ',');
  if (!by_point && !by_comma) return false;
  ++numbers_;
  const Number& number = by_point ? *by_point : *by_comma;
  if (decimal_ == 0 && !(by_point && by_comma)) decimal_ = by_point ? '.' : ',';
  fractions_[0] = fractions_[0] || (by_point && by_point->fraction);
  fractions_[1] = fractions_[1] || (by_comma && by_comma->fraction);
  plain_number_ = plain_number_ || (is_cell && !number.is_ambiguous);
  code_ = code_ || number.is_code;
  if (!number.fraction) AddInteger(number.text);
  return true;
}

void Profile::AddInteger(std::string_view digits) {
  // A double holds every integer up to this one, which has 16 digits.
  constexpr std::int64_t kMaxExact = std::int64_t{1} << 53;
  constexpr std::size_t kMaxExactDigits = 16;
  if (digits.size() < kMaxExactDigits) return;
  const std::optional<std::int64_t> value = ParseInt64(digits);
  beyond_bigint_ = beyond_bigint_ || !value;
  beyond_double_ = beyond_double_ || !value || *value > kMaxExact || *value < -kMaxExact;
}

bool Profile::AddDateTime(std::string_view text, const Spelling& spelling) {
  const auto dmy = spelling.day_first == false ? std::nullopt : ReadDateTime(text, true);
  const auto mdy = spelling.day_first == true ? std::nullopt : ReadDateTime(text, false);
  if (!dmy && !mdy) return false;
  const DateTime& date_time = dmy ? *dmy : *mdy;
  if (!day_first_ && !(dmy && mdy)) day_first_ = dmy.has_value();
  has_time_ = has_time_ || date_time.has_time;
  (date_time.zoned ? zoned_ : unzoned_) = true;
  nanoseconds_ = nanoseconds_ || date_time.nanos % 1000 != 0;
  return true;
}

std::shared_ptr<arrow::DataType> Profile::Type(const Spelling& spelling) const {
  if (objects_ > 0) {
    arrow::FieldVector fields;
    for (const Profile& member : members_) {
      fields.push_back(arrow::field(member.name_, member.Type(spelling)));
    }
    return arrow::struct_(fields);
  }
  if (holds_lists()) return ListType(spelling);
  if (scalars_ == 0) return nan_ ? arrow::float64() : arrow::null();
  if (numbers_ == scalars_) return NumberType(spelling);
  if (booleans_ == scalars_) return arrow::boolean();
  if (times_ == scalars_) return arrow::time32(arrow::TimeUnit::MILLI);
  if (date_times_ < scalars_ || (zoned_ && unzoned_)) return arrow::utf8();
  if (!has_time_) return arrow::date32();
  return arrow::timestamp(nanoseconds_ ? arrow::TimeUnit::NANO : arrow::TimeUnit::MICRO,
                          zoned_ ? "UTC" : "");
}

std::shared_ptr<arrow::DataType> Profile::ListType(const Spelling& spelling) const {
  const Profile& element = Element();
  // A stray item in a vector is an error to report, not a reason to store the vector as text.
  const bool numeric = element.plain_number_ && element.numbers_ * 2 > element.values();
  if (fractional_list_ || (numeric && element.fractions_[0])) return arrow::list(arrow::float64());
  if (lists_ > 0 || (numeric && !element.beyond_bigint_)) return arrow::list(arrow::int64());
  return arrow::list(element.Type(spelling));
}

std::shared_ptr<arrow::DataType> Profile::NumberType(const Spelling& spelling) const {
  if (!plain_number_ || code_) return arrow::utf8();
  const bool by_comma = decimal_ != 0 ? decimal_ == ',' : spelling.has_decimal_commas;
  if (fractions_[by_comma ? 1 : 0]) return beyond_double_ ? arrow::utf8() : arrow::float64();
  return beyond_bigint_ ? arrow::utf8() : arrow::int64();
}

}  // namespace lakesift::ingest
