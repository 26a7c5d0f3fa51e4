// Which certificate authorities HTTPS trusts.
#pragma once

#include <string>

namespace lakesift {

struct CaBundle {
  std::string file;    // Of PEM certificates. Empty leaves the choice to the TLS library.
  std::string source;  // What chose the file, for messages.
};

// The file that the environment names, or else `of_profile`, in the AWS tools' order. Without one,
// a self-contained install takes the system's file, or its own if the system has none.
CaBundle ChooseCaBundle(const std::string& of_profile);

}  // namespace lakesift
