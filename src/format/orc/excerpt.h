// Decodes rows of an ORC file with Arrow's adapter, which is given only a checked excerpt.
//
// The adapter believes every length that it reads, and crashes on a damaged one. So the wanted part
// of each stream is copied into a small, uncompressed ORC file in memory. On the way, the streams
// that size the adapter's allocations and loops (nulls, lengths and decimal scales) are compared
// with the bytes that exist. Timestamps become plain integers, and CHARs lose their padding.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <span>
#include <string_view>

#include "format/orc/stripe_index.h"

namespace lakesift {

struct ExcerptSource {
  const FileReader& reader;
  OrcCompression compression;
  std::span<const OrcNode> nodes;
  const StripeIndex& stripe;
  bool has_local_instants = false;  // See OrcTimestamps.
  std::string_view subject;         // For errors.
};

// The values of the root's child in `rows` of the stripe, in types that ConformArray takes.
std::shared_ptr<arrow::Array> ReadExcerpt(const ExcerptSource& source, FileRange rows);

}  // namespace lakesift
