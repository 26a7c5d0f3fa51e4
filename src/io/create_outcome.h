// The errors of FileSystem::CreateIfAbsent that tell whether the file was created.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "lakesift/error.h"

namespace lakesift {

// The store refused every try, so the file was not created and will not appear later.
class CreateRefused : public Error {
 public:
  explicit CreateRefused(const Error& cause) : Error(cause) {}
};

// The file may exist, or may still appear, so whatever it refers to must stay.
class UnknownOutcome : public Error {
 public:
  UnknownOutcome(const std::string& path, std::string_view cause)
      : Error(ErrorKind::kIo,
              fmt::format("it is unknown whether {} was written, so look before trying again: {}",
                          path, cause)) {}
};

}  // namespace lakesift
