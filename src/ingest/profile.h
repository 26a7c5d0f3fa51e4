#pragma once

#include <arrow/type_fwd.h>

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/record.h"

namespace lakesift::ingest {

// How a whole file spells numbers and dates, for values that do not show it themselves.
struct Spelling {
  char decimal = 0;  // As the user gave them.
  std::optional<bool> day_first;
  char delimiter = 0;
  bool has_decimal_points = false;  // In some column of numbers.
  bool has_decimal_commas = false;
};

// What the values of a column, or of a part of one, look like over a whole file.
class Profile {
 public:
  explicit Profile(std::string name = {}) : name_(std::move(name)) {}

  // Throws BadValue for an object with a repeated key or too many keys.
  void Add(const Record& record, const Node& node, const Spelling& spelling);
  // The member's position. It is added if it is new.
  std::size_t AddMember(std::string_view key, std::size_t guess);

  // The narrowest type that keeps every value; Arrow's null type if there are none.
  std::shared_ptr<arrow::DataType> Type(const Spelling& spelling) const;

  const std::string& name() const { return name_; }
  const std::vector<Profile>& members() const { return members_; }
  // Members mostly come in one order, so `guess` is tried first.
  std::optional<std::size_t> FindMember(std::string_view key, std::size_t guess) const;
  // These give a profile of no values if there is no such part.
  const Profile& Member(std::string_view key) const;
  const Profile& Element() const;

  // From the first value that can be read in only one way.
  char decimal() const { return decimal_; }
  std::optional<bool> day_first() const { return day_first_; }

  std::int64_t values() const { return scalars_ + arrays_ + objects_; }
  std::int64_t numbers() const { return numbers_; }
  bool holds_lists() const {
    return arrays_ > 0 || (lists_ > 0 && lists_ * 2 >= scalars_ - empty_lists_);
  }

 private:
  void AddMembers(const Record& record, const Node& object, const Spelling& spelling);
  void AddJsonNumber(std::string_view text);
  void AddText(std::string_view text, bool is_cell, const Spelling& spelling);
  bool AddNumber(std::string_view text, bool is_cell, const Spelling& spelling);
  void AddInteger(std::string_view digits);
  bool AddDateTime(std::string_view text, const Spelling& spelling);
  std::shared_ptr<arrow::DataType> ListType(const Spelling& spelling) const;
  std::shared_ptr<arrow::DataType> NumberType(const Spelling& spelling) const;

  std::string name_;
  std::vector<Profile> members_;
  std::map<std::string, std::size_t, std::less<>> member_positions_;
  std::unique_ptr<Profile> element_;
  std::int64_t last_object_ = 0;  // The last of its parent's objects that had this member.

  std::int64_t objects_ = 0;
  std::int64_t arrays_ = 0;
  std::int64_t scalars_ = 0;  // Missing values are not counted.
  // The scalars, by what they can be read as.
  std::int64_t numbers_ = 0;
  std::int64_t booleans_ = 0;
  std::int64_t date_times_ = 0;
  std::int64_t times_ = 0;
  std::int64_t lists_ = 0;
  std::int64_t empty_lists_ = 0;

  char decimal_ = 0;
  std::array<bool, 2> fractions_{};  // With a decimal point, and with a decimal comma.
  bool plain_number_ = false;        // One that is surely a number, not a string of digits.
  bool code_ = false;
  bool beyond_double_ = false;
  bool beyond_bigint_ = false;
  bool nan_ = false;
  bool fractional_list_ = false;

  std::optional<bool> day_first_;
  bool has_time_ = false;
  bool zoned_ = false;
  bool unzoned_ = false;
  bool nanoseconds_ = false;
};

}  // namespace lakesift::ingest
