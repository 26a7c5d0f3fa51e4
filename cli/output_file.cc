#include "output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

#include "lakesift/error.h"
#include "terminal.h"

namespace lakesift::cli {
namespace {

mode_t ModeOfNewFiles() {
  const mode_t mask = umask(0);
  umask(mask);
  return DEFFILEMODE & ~mask;
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  struct stat existing{};
  const bool exists = stat(path_.c_str(), &existing) == 0;
  Require(exists || errno == ENOENT);
  if (exists && !S_ISREG(existing.st_mode)) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY);
  } else {
    Require(!exists || access(path_.c_str(), W_OK) == 0);
    const std::filesystem::path target =
        exists ? std::filesystem::canonical(path_) : std::filesystem::path(path_);
    target_ = target;
    mode_ = exists ? existing.st_mode & ACCESSPERMS : ModeOfNewFiles();
    temporary_ = target.parent_path() / ".lakesift-XXXXXX";
    descriptor_ = mkostemp(temporary_.data(), O_CLOEXEC);
  }
  Require(descriptor_ >= 0);
  PrintTo(descriptor_, path_);
}

OutputFile::~OutputFile() {
  PrintToStandardOutput();
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::Finish() {
  if (temporary_.empty()) return;
  fchmod(descriptor_, mode_);  // Some file systems have no modes.
  Require(fsync(descriptor_) == 0);
  Require(std::rename(temporary_.c_str(), target_.c_str()) == 0);
  temporary_.clear();
}

void OutputFile::Require(bool succeeded) const {
  if (succeeded) return;
  throw Error(ErrorKind::kIo, path_ + ": " + std::generic_category().message(errno));
}

}  // namespace lakesift::cli
