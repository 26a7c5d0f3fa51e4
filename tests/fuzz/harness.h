// What the fuzz targets share. Their programs are linked so that a CRC-32 is 0, which lets a
// changed input past all checksums, and so that all files are those of memory_files.h.
#pragma once

#include <cstddef>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_reader.h"
#include "lakesift/error.h"

namespace lakesift::fuzz {

struct Target {
  std::string_view name;
  std::size_t max_input_bytes = 0;
  // Parses the input and uses the result. Anything but a return or an Error is a finding.
  void (*use)(ByteReader input) = nullptr;
  // Valid inputs, which `use` takes without an Error.
  std::vector<std::string> (*seeds)() = nullptr;
  // Whether it reads tables of tests/data. Their checksums are real, so only those of tasks are 0.
  bool reads_tables = false;
};

extern const Target kAvro;
extern const Target kBinaryRow;
extern const Target kBitmap;
extern const Target kBlob;
extern const Target kBTree;
extern const Target kCast;
extern const Target kCompanion;
extern const Target kDeletionVector;
extern const Target kDiskAnn;
extern const Target kImport;
extern const Target kIvf;
extern const Target kMetadata;
extern const Target kOrc;
extern const Target kParquet;
extern const Target kPredicate;
extern const Target kTasks;
extern const Target kTextArchive;

std::span<const Target* const> AllTargets();

// Sets up the engine, with one thread and a small cache. Comes before the target's functions.
void Prepare(const Target& target);

// Returns the message of the Error that refused the input, or else an empty string.
std::string Run(const Target& target, std::string_view input);

// One of `count` things, by the input's next byte.
inline std::size_t Choose(ByteReader& input, std::size_t count) {
  return input.ReadLe<std::uint8_t>("a choice") % count;
}
inline std::string Choice(std::size_t number) { return {static_cast<char>(number)}; }

// For steps in which even an Error is a finding, such as reading back what was written.
template <typename Call>
auto MustSucceed(const Call& call) {
  try {
    return call();
  } catch (const Error& error) {
    throw std::logic_error(error.what());
  }
}

}  // namespace lakesift::fuzz
