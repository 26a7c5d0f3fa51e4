// The command runs Python for what only Python has: Ray, and the libraries of Vortex and Lance.
#pragma once

#include <string>
#include <vector>

namespace lakesift::cli {

// The words that run a module: by LAKESIFT_PYTHON, else the python beside this program, else
// python3 on PATH.
std::vector<std::string> PythonCommand(const std::string& module);

// Names that Python in LAKESIFT_PYTHON, so that the engine looks for the full-text library among
// its packages. Must come before any thread starts.
void ExportPython();

}  // namespace lakesift::cli
