// Where Paimon's full-text library is.
#pragma once

#include <string>

namespace lakesift {

// As SetTextLibrary.
void NameTextLibrary(std::string path);

// What to give dlopen. The file need not exist.
std::string TextLibraryPath();

}  // namespace lakesift
