// ORC's run-length encodings, for the streams that must be checked before Arrow's adapter sees
// them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "format/orc/stream.h"

namespace lakesift {

// The most bytes that a run takes, in any encoding.
inline constexpr std::int64_t kLongestRunBytes = 4400;
// The most values that a byte of integer runs, or of byte runs, stands for.
inline constexpr std::int64_t kMostValuesPerByte = 128;

struct IntegerEncoding {
  bool is_v2 = false;
  bool is_signed = false;
};

class IntegerRuns {
 public:
  IntegerRuns(OrcStream stream, IntegerEncoding encoding)
      : stream_(std::move(stream)), encoding_(encoding) {}

  std::int64_t Next() {
    if (next_ == run_.size()) ReadRun();
    return static_cast<std::int64_t>(run_[next_++]);
  }

 private:
  void ReadRun();
  void ReadVersion1(std::uint8_t header);
  void ReadPatched(int width, std::size_t count);
  void ReadDeltas(int width, std::size_t count);
  void Unpack(int width, std::size_t count, std::vector<std::uint64_t>& out);
  std::uint64_t ReadBigEndian(int bytes);
  std::uint64_t Decoded(std::uint64_t stored) const;

  OrcStream stream_;
  IntegerEncoding encoding_;
  std::vector<std::uint64_t> run_;
  std::size_t next_ = 0;
};

class BitRuns {
 public:
  explicit BitRuns(OrcStream stream) : stream_(std::move(stream)) {}

  bool Next() {
    if (bits_left_ == 0) ReadByte();
    return (byte_ >> --bits_left_ & 1) != 0;
  }

 private:
  void ReadByte();

  OrcStream stream_;
  int bytes_left_ = 0;
  bool repeats_ = false;
  std::uint8_t byte_ = 0;
  int bits_left_ = 0;
};

// These write literal runs.
void AppendIntegerRuns(std::span<const std::int64_t> values, IntegerEncoding encoding,
                       std::string& out);
void AppendBitRuns(const std::vector<bool>& bits, std::string& out);

}  // namespace lakesift
