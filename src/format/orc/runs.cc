#include "format/orc/runs.h"

#include <algorithm>
#include <array>

#include "base/byte_writer.h"
#include "format/orc/protobuf.h"

namespace lakesift {
namespace {

// A repeated value is written at least so often.
constexpr int kLeastRepeats = 3;
constexpr std::size_t kMostLiterals = 128;

// The kinds of run in version 2, by their first two bits.
enum RunKind : std::uint8_t { kShortRepeat, kDirect, kPatchedBase, kDelta };

// The bit widths of version 2, by their codes.
constexpr std::array<int, 32> kWidths = {1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11,
                                         12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22,
                                         23, 24, 26, 28, 30, 32, 40, 48, 56, 64};

}  // namespace

void IntegerRuns::ReadRun() {
  run_.clear();
  next_ = 0;
  const std::uint8_t header = stream_.ReadByte();
  if (!encoding_.is_v2) return ReadVersion1(header);
  const int kind = header >> 6;
  if (kind == kShortRepeat) {
    run_.assign((header & 7) + kLeastRepeats, Decoded(ReadBigEndian((header >> 3 & 7) + 1)));
    return;
  }
  const int width_code = header >> 1 & 31;
  const std::size_t count = ((header & 1) << 8 | stream_.ReadByte()) + 1;
  if (kind == kPatchedBase) return ReadPatched(kWidths[width_code], count);
  if (kind == kDelta) return ReadDeltas(width_code == 0 ? 0 : kWidths[width_code], count);
  Unpack(kWidths[width_code], count, run_);
  for (std::uint64_t& value : run_) value = Decoded(value);
}

void IntegerRuns::ReadVersion1(std::uint8_t header) {
  if (header >= 0x80) {
    for (int i = header; i < 0x100; ++i) run_.push_back(Decoded(stream_.ReadVarint()));
    return;
  }
  const auto delta = static_cast<std::int8_t>(stream_.ReadByte());
  run_.push_back(Decoded(stream_.ReadVarint()));
  for (int i = 1; i < header + kLeastRepeats; ++i) run_.push_back(run_.back() + delta);
}

// Narrow offsets from a base, and a list that adds the high bits of the few wide ones.
void IntegerRuns::ReadPatched(int width, std::size_t count) {
  const std::uint8_t third = stream_.ReadByte();
  const std::uint8_t fourth = stream_.ReadByte();
  const int base_bytes = (third >> 5) + 1;
  const int patch_width = kWidths[third & 31];
  const auto entry_width = std::ranges::lower_bound(kWidths, patch_width + (fourth >> 5) + 1);
  if (entry_width == kWidths.end() || width == 64)
    throw Corrupt("{}: an ORC stream has patches that are too wide", stream_.path());
  std::uint64_t base = ReadBigEndian(base_bytes);
  const std::uint64_t sign = std::uint64_t{1} << (8 * base_bytes - 1);
  if ((base & sign) != 0) base = 0 - (base ^ sign);
  Unpack(width, count, run_);
  std::vector<std::uint64_t> patches;
  Unpack(*entry_width, fourth & 31, patches);
  std::uint64_t position = 0;
  for (const std::uint64_t entry : patches) {
    position += entry >> patch_width;
    if (position >= count)
      throw Corrupt("{}: an ORC stream has a patch outside its run", stream_.path());
    run_[position] |= (entry & ((std::uint64_t{1} << patch_width) - 1)) << width;
  }
  for (std::uint64_t& value : run_) value += base;
}

// A width of 0 repeats the first delta. Otherwise the later deltas have its sign.
void IntegerRuns::ReadDeltas(int width, std::size_t count) {
  run_.push_back(Decoded(stream_.ReadVarint()));
  const std::uint64_t delta = UnZigZag(stream_.ReadVarint());
  while (run_.size() < (width == 0 ? count : std::min<std::size_t>(count, 2)))
    run_.push_back(run_.back() + delta);
  const std::size_t known = run_.size();
  Unpack(width, count - known, run_);
  const bool descends = static_cast<std::int64_t>(delta) < 0;
  for (std::size_t i = known; i < count; ++i)
    run_[i] = descends ? run_[i - 1] - run_[i] : run_[i - 1] + run_[i];
}

void IntegerRuns::Unpack(int width, std::size_t count, std::vector<std::uint64_t>& out) {
  unsigned __int128 bits = 0;
  int held = 0;
  for (std::size_t i = 0; i < count; ++i) {
    for (; held < width; held += 8) bits = bits << 8 | stream_.ReadByte();
    held -= width;
    out.push_back(static_cast<std::uint64_t>(bits >> held) & (~std::uint64_t{0} >> (64 - width)));
  }
}

std::uint64_t IntegerRuns::ReadBigEndian(int bytes) {
  std::uint64_t value = 0;
  for (int i = 0; i < bytes; ++i) value = value << 8 | stream_.ReadByte();
  return value;
}

std::uint64_t IntegerRuns::Decoded(std::uint64_t stored) const {
  return encoding_.is_signed ? UnZigZag(stored) : stored;
}

void BitRuns::ReadByte() {
  const bool starts_run = bytes_left_ == 0;
  if (starts_run) {
    const std::uint8_t header = stream_.ReadByte();
    repeats_ = header < 0x80;
    bytes_left_ = repeats_ ? header + kLeastRepeats : 0x100 - header;
  }
  if (starts_run || !repeats_) byte_ = stream_.ReadByte();
  --bytes_left_;
  bits_left_ = 8;
}

void AppendIntegerRuns(std::span<const std::int64_t> values, IntegerEncoding encoding,
                       std::string& out) {
  constexpr int kWidestCode = kWidths.size() - 1;
  while (!values.empty()) {
    const std::size_t count = std::min(values.size(), kMostLiterals);
    if (encoding.is_v2) out.push_back(static_cast<char>(kDirect << 6 | kWidestCode << 1));
    out.push_back(static_cast<char>(encoding.is_v2 ? count - 1 : 0x100 - count));
    for (const std::int64_t value : values.first(count)) {
      const std::uint64_t stored = encoding.is_signed ? ZigZag(value) : value;
      encoding.is_v2 ? AppendBe(out, stored) : AppendVarint(out, stored);
    }
    values = values.subspan(count);
  }
}

void AppendBitRuns(const std::vector<bool>& bits, std::string& out) {
  const std::size_t bytes = (bits.size() + 7) / 8;
  for (std::size_t i = 0; i < bytes; ++i) {
    if (i % kMostLiterals == 0)
      out.push_back(static_cast<char>(0x100 - std::min(bytes - i, kMostLiterals)));
    int byte = 0;
    for (std::size_t bit = 8 * i; bit < 8 * i + 8; ++bit)
      byte = byte << 1 | (bit < bits.size() && bits[bit] ? 1 : 0);
    out.push_back(static_cast<char>(byte));
  }
}

}  // namespace lakesift
