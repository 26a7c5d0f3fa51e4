// Input: the size of the shard's range | how it is searched | a DiskANN file, without the padding
// that follows its header.
#include <algorithm>
#include <cmath>

#include "base/byte_writer.h"
#include "harness.h"
#include "vector/diskann_file.h"
#include "vindex_use.h"

namespace lakesift::fuzz {
namespace {

constexpr std::size_t kPrefixBytes = 3;
constexpr std::uint64_t kPageBytes = 4096;
constexpr std::uint32_t kSeedRows = 30;

void Use(ByteReader input) {
  std::string padded(AsText(input.rest()));
  padded.insert(std::min<std::size_t>(padded.size(), kPrefixBytes + kDiskAnnHeaderBytes),
                kDiskAnnCodebookOffset - kDiskAnnHeaderBytes, '\0');
  UseVindexFile({AsBytes(padded), input.path()});
}

struct Shape {
  std::uint32_t metric = 0;
  std::vector<std::uint32_t> bounds;
  std::uint32_t bits = 0;
  bool packs_ids = false;
  bool interleaved = false;

  std::uint32_t dimension() const { return bounds.back(); }
  std::uint32_t chunks() const { return static_cast<std::uint32_t>(bounds.size() - 1); }
};

void AppendWords(std::string& out, std::initializer_list<std::uint32_t> words) {
  for (const std::uint32_t word : words) AppendLe(out, word);
}

std::string Codebook(const Shape& shape) {
  std::string out = "DPQ1";
  AppendWords(out, {1, shape.dimension(), shape.chunks(), shape.bits, 1U << shape.bits,
                    shape.chunks() + 1, 0});
  for (const std::uint32_t bound : shape.bounds) AppendLe(out, bound);
  for (std::uint32_t i = 0; i < shape.dimension() << shape.bits; ++i)
    AppendLe(out, std::sin(static_cast<float>(i)));
  return out;
}

// The rows from 2 on, shuffled.
std::string RowIds(const Shape& shape) {
  constexpr std::uint64_t kLeast = 2;
  const std::uint32_t width = shape.packs_ids ? 5 : 64;
  const std::uint64_t base = shape.packs_ids ? kLeast : 0;
  std::string out;
  AppendWords(out, {shape.packs_ids ? 1U : 0U, width});
  for (const std::uint64_t field : {std::uint64_t{kSeedRows}, base, std::uint64_t{0}})
    AppendLe(out, field);
  std::string packed((kSeedRows * width + 7) / 8, '\0');
  for (std::size_t bit = 0; bit < kSeedRows * width; ++bit) {
    const std::uint64_t step = kLeast + bit / width * 7 % kSeedRows - base;
    packed[bit / 8] |= static_cast<char>((step >> (bit % width) & 1) << (bit % 8));
  }
  return out + packed;
}

// The sections that lakesift does not read are zeros.
std::string Seed(const Shape& shape, std::size_t way) {
  constexpr std::uint32_t kHalfFloats = 2;
  const std::uint32_t vector_bytes = 2 * shape.dimension();
  std::string codes(kSeedRows * ((shape.chunks() * shape.bits + 7) / 8), '\0');
  for (std::size_t i = 0; i < codes.size(); ++i) codes[i] = static_cast<char>(i % 13);

  std::string body;
  std::string table;
  const auto end = [&] { return kPageBytes + body.size(); };
  const auto add = [&](const std::string& section) {
    AppendLe<std::uint64_t>(table, end());
    AppendLe<std::uint64_t>(table, section.size());
    body += section;
  };
  add(Codebook(shape));
  add(RowIds(shape));
  add(codes);
  add(std::string(4 * kSeedRows, '\0'));
  add(std::string(8 * ((kSeedRows + 15) / 16) + 4 * kSeedRows, '\0'));
  body.resize((body.size() + kPageBytes - 1) / kPageBytes * kPageBytes);
  add(std::string(kPageBytes, '\0'));
  add(std::string(shape.interleaved ? 0 : kSeedRows * vector_bytes, '\0'));

  std::string seed;
  AppendLe<std::uint16_t>(seed, kSeedRows + 5);
  seed.append(Choice(way)).append("DANN");
  AppendWords(seed, {1, 256, shape.interleaved ? 0b111101U : 0b11111U, shape.dimension(),
                     shape.metric, kSeedRows, 0, 0, 4, 4});
  AppendLe(seed, 1.2F);
  AppendWords(seed, {42, 0, shape.chunks(), shape.bits, 4096, 4, 3, kHalfFloats, vector_bytes, 7});
  AppendLe<std::uint64_t>(seed, end());
  seed += table;
  seed.resize(kPrefixBytes + kDiskAnnHeaderBytes);
  return seed + body;
}

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (std::uint32_t metric = 0; metric < 3; ++metric) {
    for (const Shape& shape :
         {Shape{metric, {0, 2, 3}, 8, true, false}, Shape{metric, {0, 3, 5, 7}, 4, true, true},
          Shape{metric, {0, 1, 2}, 4, false, false}, Shape{metric, {0, 1}, 8, false, true}}) {
      seeds.push_back(Seed(shape, seeds.size() % 3));
    }
  }
  return seeds;
}

}  // namespace

const Target kDiskAnn{"diskann", 12288, Use, Seeds};

}  // namespace lakesift::fuzz
