// What the targets for IVF and DiskANN files do with one.
#pragma once

#include "base/byte_reader.h"

namespace lakesift::fuzz {

// Searches the file and decodes its vectors. The input is the size of the shard's range, less one
// (u16) | how it is searched (u8) | the file.
void UseVindexFile(ByteReader input);

}  // namespace lakesift::fuzz
