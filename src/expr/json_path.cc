#include "expr/json_path.h"

#include <nlohmann/json.hpp>
#include <utility>

namespace lakesift {
namespace {

using Json = nlohmann::json;

// Follows the parser's events. It builds no tree, so any depth of nesting is safe, and a number
// keeps its digits.
class Extractor final : public Json::json_sax_t {
 public:
  Extractor(std::span<const JsonStep> path, bool as_text) : path_(path), as_text_(as_text) {}

  std::optional<std::string> TakeResult() { return std::move(result_); }

  bool null() override {
    if (BeginValue() && !(as_text_ && IsTarget())) Write("null");
    return EndValue();
  }
  bool boolean(bool value) override { return Scalar(value ? "true" : "false"); }
  bool number_integer(std::int64_t value) override { return Scalar(std::to_string(value)); }
  bool number_unsigned(std::uint64_t value) override { return Scalar(std::to_string(value)); }
  bool number_float(double /*value*/, const std::string& text) override { return Scalar(text); }
  bool string(std::string& text) override {
    if (BeginValue()) Write(as_text_ && IsTarget() ? text : Json(text).dump());
    return EndValue();
  }
  bool binary(Json::binary_t& /*bytes*/) override { return false; }

  bool start_object(std::size_t /*size*/) override { return Open("{"); }
  bool start_array(std::size_t /*size*/) override { return Open("["); }
  bool end_object() override { return Close("}"); }
  bool end_array() override { return Close("]"); }

  bool key(std::string& name) override {
    if (state_ == State::kCopying) {
      Separate();
      Write(Json(name).dump() + ":");
    } else if (state_ == State::kSearching && depth_ == entered_) {
      const auto* wanted = std::get_if<std::string>(&path_[entered_ - 1]);
      key_matches_ = wanted != nullptr && *wanted == name;
    }
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  enum class State : std::uint8_t { kSearching, kEntering, kCopying, kDone };

  bool IsTarget() const { return depth_ == path_.size(); }

  void Write(std::string_view text) { result_ ? result_->append(text) : result_.emplace(text); }

  void Separate() {
    if (std::string_view("{[:").find(result_->back()) == std::string_view::npos) Write(",");
  }

  // Whether the value that starts here is the next on the path.
  bool IsOnPath() {
    if (depth_ != entered_) return false;
    if (depth_ == 0) return true;
    if (!in_array_) return key_matches_;
    const auto* wanted = std::get_if<std::int64_t>(&path_[entered_ - 1]);
    return wanted != nullptr && *wanted == next_position_++;
  }

  // Whether the value is part of the result.
  bool BeginValue() {
    if (state_ == State::kCopying) Separate();
    if (state_ == State::kSearching && IsOnPath()) {
      state_ = IsTarget() ? State::kCopying : State::kEntering;
    }
    return state_ == State::kCopying;
  }

  bool EndValue() {
    const bool leaves_path = state_ == State::kEntering || depth_ < entered_;
    if (leaves_path || (state_ == State::kCopying && IsTarget())) state_ = State::kDone;
    return true;
  }

  bool Scalar(std::string_view text) {
    if (BeginValue()) Write(text);
    return EndValue();
  }

  bool Open(std::string_view bracket) {
    if (BeginValue()) Write(bracket);
    ++depth_;
    if (state_ == State::kEntering) {
      state_ = State::kSearching;
      entered_ = depth_;
      in_array_ = bracket == "[";
      next_position_ = 0;
    }
    return true;
  }

  bool Close(std::string_view bracket) {
    if (state_ == State::kCopying) Write(bracket);
    --depth_;
    return EndValue();
  }

  std::span<const JsonStep> path_;
  bool as_text_;
  State state_ = State::kSearching;
  std::size_t depth_ = 0;    // The objects and arrays that are open.
  std::size_t entered_ = 0;  // Those of them that lie on the path.
  // Of the innermost of those.
  bool in_array_ = false;
  bool key_matches_ = false;
  std::int64_t next_position_ = 0;
  std::optional<std::string> result_;
};

}  // namespace

std::optional<std::string> ExtractJson(std::string_view json, std::span<const JsonStep> path,
                                       bool as_text) {
  Extractor extractor(path, as_text);
  return Json::sax_parse(json, &extractor) ? extractor.TakeResult() : std::nullopt;
}

}  // namespace lakesift
