// libFuzzer on one target: `fuzzer --target=NAME CORPUS_FOLDER [libFuzzer's flags]`, or with files
// in the place of the folder to run only those. `fuzzer` alone lists the targets.
#include <fmt/format.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "harness.h"

namespace {

const lakesift::fuzz::Target* chosen = nullptr;

void WriteSeeds(const std::filesystem::path& folder) {
  for (int number = 0; const std::string& seed : chosen->seeds()) {
    std::ofstream(folder / fmt::format("seed-{}", number++), std::ios::binary) << seed;
  }
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  static std::vector<char*> arguments(*argv, *argv + *argc);
  const auto targets = lakesift::fuzz::AllTargets();
  for (const auto* target : targets) {
    if (*argc > 1 && arguments[1] == fmt::format("--target={}", target->name)) chosen = target;
  }
  if (chosen == nullptr) {
    for (const auto* target : targets) fmt::print("{}\n", target->name);
    std::exit(*argc > 1 ? 2 : 0);
  }
  lakesift::fuzz::Prepare(*chosen);
  if (*argc > 2 && std::filesystem::is_directory(arguments[2])) {
    WriteSeeds(arguments[2]);
    static std::string max_length = fmt::format("-max_len={}", chosen->max_input_bytes);
    arguments.insert(arguments.begin() + 3, max_length.data());
  }
  *argc = static_cast<int>(arguments.size());
  *argv = arguments.data();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  lakesift::fuzz::Run(*chosen, lakesift::AsText({data, size}));
  return 0;
}
