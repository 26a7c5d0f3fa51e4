// Readers of the compressed IVF kinds. Each takes a file whose magic and version have been checked,
// and throws kCorrupt for a field or section that does not fit it.
//
// Their codecs' estimates are never NaN. Being estimates, they may lie outside the metric's range.
#pragma once

#include "io/file.h"
#include "vector/ivf_codec.h"

namespace lakesift {

IvfPreamble ReadSqPreamble(const FileReader& file);
IvfPreamble ReadPqPreamble(const FileReader& file);
IvfPreamble ReadRqPreamble(const FileReader& file);

}  // namespace lakesift
