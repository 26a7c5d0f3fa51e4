// Writes a Predicate as SQL of the same meaning, in the forms that people write.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/utf8.h"
#include "expr/evaluate.h"
#include "expr/expression_leaf.h"
#include "expr/lexer.h"
#include "expr/like_pattern.h"
#include "expr/predicate.h"
#include "expr/value_set.h"

namespace lakesift {
namespace {

using Kind = Predicate::Kind;

// Explain shows this many items of a list, and counts the rest.
constexpr std::size_t kMaxListed = 12;
// Among other ranges, a run of up to this many integers is listed value by value.
constexpr int kMaxListedRun = 8;

struct Sql {
  std::string text;
  Kind kind = Kind::kTest;  // Of the outermost operator.
};

// Keeps the first items of a list, and counts the rest.
class ShortList {
 public:
  template <typename Make>
  void Add(const Make& make) {
    if (++size_ <= kMaxListed) items_.push_back(make());
  }

  std::size_t size() const { return size_; }
  const Sql& front() const { return items_.front(); }

  // With parentheses around the items that need them beside `kind`.
  std::string Join(std::string_view separator, Kind kind) const {
    std::string text;
    for (const Sql& item : items_) {
      if (!text.empty()) text += separator;
      text += item.kind == Kind::kTest || item.kind == kind ? item.text : "(" + item.text + ")";
    }
    if (size_ == items_.size()) return text;
    return fmt::format("{}{}... {} more", text, separator,
                       WithCommas(static_cast<std::int64_t>(size_ - items_.size())));
  }

  Sql Connect(Kind kind) const {
    if (size_ == 0) return {kind == Kind::kAnd ? "TRUE" : "FALSE"};
    if (size_ == 1) return front();
    return {Join(kind == Kind::kAnd ? " AND " : " OR ", kind), kind};
  }

 private:
  std::vector<Sql> items_;
  std::size_t size_ = 0;
};

std::string NameToSql(const Field& field) {
  if (field.id == kComputedFieldId) return field.name;
  std::string sql;
  std::string_view rest = field.name;
  for (std::size_t level = 0; level <= field.parents.size(); ++level) {
    const std::string_view name =
        level == field.parents.size() ? rest : rest.substr(0, rest.find('.'));
    rest.remove_prefix(std::min(name.size() + 1, rest.size()));
    if (level > 0) sql += '.';
    sql += IsBareName(name) ? std::string(name) : Quote(name, '"');
  }
  return sql;
}

std::string ValueToSql(const Value& value, const DataType& type) {
  if (const auto* text = std::get_if<std::string>(&value); text != nullptr && !IsValidUtf8(*text)) {
    return ToSqlLiteral(value, {.kind = TypeKind::kBinary});
  }
  const std::string sql = ToSqlLiteral(value, type);
  const auto* number = std::get_if<double>(&value);
  return number != nullptr && !std::isfinite(*number) ? "'" + sql + "'" : sql;
}

// Writes a set as an OR of its ranges or, where that is shorter, as an AND that excludes its gaps.
class SetWriter {
 public:
  SetWriter(const Field& field, const ValueSet& set)
      : type_(field.type),
        name_(NameToSql(field)),
        step_(StepOf(field.type)),
        set_(set),
        denies_(HasNoOuterBounds(set)) {}

  Sql Write() const {
    ShortList terms;
    if (HasAllValues(set_)) {
      terms.Add([&] { return Sql{name_ + " IS NOT NULL"}; });
    } else if (!set_.ranges.empty()) {
      terms.Add(
          [&] { return WriteRanges(denies_ ? Complement(set_, type_).ranges : set_.ranges); });
    }
    if (set_.includes_null) terms.Add([&] { return Sql{name_ + " IS NULL"}; });
    return terms.Connect(Kind::kOr);
  }

 private:
  std::string_view Not() const { return denies_ ? "NOT " : ""; }

  std::string Show(const Value& value) const { return ValueToSql(value, type_); }

  bool IsShortRun(const ValueRange& range) const {
    return step_ != 0 && !IsNull(range.low) && !IsNull(range.high) &&
           std::get<Int128>(range.high) <
               std::get<Int128>(range.low) + Int128{step_} * kMaxListedRun;
  }

  Sql WriteRanges(const std::vector<ValueRange>& ranges) const {
    ShortList values;
    ShortList terms;
    for (const ValueRange& range : ranges) {
      if (IsPoint(range)) {
        values.Add([&] { return Sql{Show(range.low)}; });
      } else if (ranges.size() > 1 && IsShortRun(range)) {
        for (Int128 value = std::get<Int128>(range.low); value <= std::get<Int128>(range.high);
             value += step_) {
          values.Add([&] { return Sql{Show(value)}; });
        }
      } else {
        terms.Add([&] { return WriteRange(range); });
      }
    }
    if (values.size() > 0) terms.Add([&] { return WriteValues(values); });
    return terms.Connect(denies_ ? Kind::kAnd : Kind::kOr);
  }

  Sql WriteValues(const ShortList& values) const {
    if (values.size() == 1) {
      return {fmt::format("{} {} {}", name_, denies_ ? "<>" : "=", values.front().text)};
    }
    return {fmt::format("{} {}IN ({})", name_, Not(), values.Join(", ", Kind::kTest))};
  }

  bool IsPrefixRange(const ValueRange& range) const {
    if (type_.kind != TypeKind::kString || !range.includes_low || range.includes_high) return false;
    const auto* low = std::get_if<std::string>(&range.low);
    return low != nullptr && IsValidUtf8(*low) && PrefixRange(*low).high == range.high;
  }

  ValueRange AsWritten(ValueRange range) const {
    if (auto* low = std::get_if<Int128>(&range.low); low != nullptr && range.low_written_open) {
      *low -= step_;
      range.includes_low = false;
    }
    if (auto* high = std::get_if<Int128>(&range.high); high != nullptr && range.high_written_open) {
      *high += step_;
      range.includes_high = false;
    }
    return range;
  }

  Sql WriteRange(const ValueRange& stored) const {
    if (IsPrefixRange(stored)) {
      const LikePattern pattern = LikePattern::Around(std::get<std::string>(stored.low),
                                                      /*any_before=*/false, /*any_after=*/true);
      return {fmt::format("{} {}{}", name_, Not(), pattern.ToSql())};
    }
    const ValueRange range = AsWritten(stored);
    if (!IsNull(range.low) && !IsNull(range.high) && range.includes_low && range.includes_high) {
      return {
          fmt::format("{} {}BETWEEN {} AND {}", name_, Not(), Show(range.low), Show(range.high))};
    }
    ShortList sides;
    const auto add_side = [&](const Value& bound, bool included, bool above) {
      if (IsNull(bound)) return;
      sides.Add([&] {
        return Sql{fmt::format("{} {}{} {}", name_, above != denies_ ? ">" : "<",
                               included != denies_ ? "=" : "", Show(bound))};
      });
    };
    add_side(range.low, range.includes_low, /*above=*/true);
    add_side(range.high, range.includes_high, /*above=*/false);
    return sides.Connect(denies_ ? Kind::kOr : Kind::kAnd);
  }

  const DataType& type_;
  std::string name_;
  std::int64_t step_;
  const ValueSet& set_;
  bool denies_;
};

// For a computed BOOLEAN, such as `a < b`, which reads badly before `= TRUE`.
Sql WriteOutcomeTest(const ColumnTest& test) {
  const std::string& name = test.field.name;
  const bool if_true = Passes(test, Int128{1});
  const bool if_null = Passes(test, Value());
  const bool is_enclosed = name.ends_with(')');
  const std::string operand = is_enclosed ? name : "(" + name + ")";
  if (if_true == Passes(test, Int128{0}))
    return {operand + (if_null ? " IS NULL" : " IS NOT NULL")};
  if (if_null) return {operand + (if_true ? " IS NOT FALSE" : " IS NOT TRUE")};
  return {if_true ? name : "NOT " + operand};
}

Sql WriteTest(const ColumnTest& test) {
  if (test.field.id == kComputedFieldId && test.field.type.kind == TypeKind::kBoolean) {
    return WriteOutcomeTest(test);
  }
  if (const auto* set = std::get_if<ValueSet>(&test.test)) {
    return SetWriter(test.field, *set).Write();
  }
  const std::string name = NameToSql(test.field);
  if (const auto* like = std::get_if<PatternTest>(&test.test)) {
    return {fmt::format("{} {}{}", name, like->negated ? "NOT " : "", like->pattern->ToSql())};
  }
  const auto& contains = std::get<ContainsTest>(test.test);
  if (contains.elements.empty() && !contains.negated) {
    return {fmt::format("array_contains({}, NULL) IS NOT FALSE", name)};
  }
  ShortList values;
  for (const Value& element : contains.elements) {
    values.Add([&] { return Sql{ValueToSql(element, test.field.type.children.front().type)}; });
  }
  const std::string_view negation = contains.negated ? "NOT " : "";
  if (values.size() > 1) {
    return {
        fmt::format("{}array_has_any({}, [{}])", negation, name, values.Join(", ", Kind::kTest))};
  }
  return {fmt::format("{}array_contains({}, {})", negation, name,
                      values.size() == 0 ? "NULL" : values.front().text)};
}

Sql Write(const Predicate& predicate) {
  if (predicate.kind == Kind::kTest) return WriteTest(*predicate.test);
  if (predicate.kind == Kind::kExpression) return Write(predicate.expression->test());
  ShortList terms;
  for (const Predicate& child : predicate.children) terms.Add([&] { return Write(child); });
  return terms.Connect(predicate.kind);
}

}  // namespace

std::string ToSql(const Predicate& predicate) { return Write(predicate).text; }

}  // namespace lakesift
