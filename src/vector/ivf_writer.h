// Writes IVF index files, in paimon-vindex's format.
#pragma once

#include <memory>
#include <span>

#include "base/context.h"
#include "base/ids.h"
#include "io/file_system.h"
#include "vector/distance.h"
#include "vector/ivf_checksum.h"
#include "vector/ivf_encoder.h"

namespace lakesift {

std::unique_ptr<IvfEncoder> MakeFlatEncoder(const IvfShape& shape);

// Puts each vector in the list of its nearest centroid and writes the whole file, on all threads,
// without closing `out`. `encoder` was made for these centroids and this many vectors, which are
// finite, and for cosine normalised. Their ids ascend. The checksum leaves out lists that keep
// their vectors.
IvfChecksum WriteIvfFile(IvfEncoder& encoder, VectorRows centroids, VectorRows vectors,
                         std::span<const LocalId> ids, OutputStream& out, Context& context);

}  // namespace lakesift
