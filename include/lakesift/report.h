#pragma once

#include <string>
#include <utility>

namespace lakesift {

// The result of Explain, Info, Check or Expire, as text for people and as JSON for programs.
class Report {
 public:
  Report(std::string text, std::string json) : text_(std::move(text)), json_(std::move(json)) {}

  const std::string& ToString() const { return text_; }
  // One JSON object. Later releases add keys, and keep the existing ones.
  const std::string& ToJson() const { return json_; }

 private:
  std::string text_;
  std::string json_;
};

}  // namespace lakesift
