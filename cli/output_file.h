#pragma once

#include <string>

namespace lakesift::cli {

// While it lives, Print writes to a file. A regular file appears, or is replaced, only by Finish.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void Finish();

 private:
  void Require(bool succeeded) const;

  std::string path_;
  std::string target_;     // What `path_` names, behind any links.
  std::string temporary_;  // Beside the target. Empty for a pipe or a device, and once finished.
  unsigned mode_ = 0;
  int descriptor_ = -1;
};

}  // namespace lakesift::cli
