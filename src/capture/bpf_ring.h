#pragma once

#include <absl/functional/function_ref.h>

#include <vector>

#include "base/mapped_file.h"

namespace cairn {

// The reading end of a BPF ring buffer. libbpf's reader cannot drain one ring alone, and chases the
// writer record by record, which takes cache lines from the recorded program.
class BpfRing {
 public:
  // The descriptor must stay open.
  BpfRing(int descriptor, size_t bytes);

  // Visits the records that wait, until `visit` returns false.
  void Drain(absl::FunctionRef<bool(Bytes)> visit);

 private:
  void MapUpTo(uint64_t position);

  int descriptor_;
  size_t mapped_bytes_ = 0;  // Of producer_.
  MappedFile consumer_;
  // A page with its position, and then the data. The kernel maps these only for reading.
  MappedFile producer_;
  std::vector<uint8_t> joined_;
};

}  // namespace cairn
