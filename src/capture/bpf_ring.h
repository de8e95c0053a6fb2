#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <vector>

#include "base/mapped_file.h"

namespace cairn {

// The reading end of a BPF ring buffer. libbpf's reader cannot drain one ring alone, and chases the
// writer record by record, which takes cache lines from the recorded program.
class BpfRing {
 public:
  BpfRing(int descriptor, size_t bytes);

  // Visits the records that wait, until `visit` returns false.
  void Drain(absl::FunctionRef<bool(Bytes)> visit);

 private:
  struct Unmapper {
    size_t bytes;
    void operator()(uint8_t* start) const;
  };

  MappedFile consumer_;
  // A page with its position, and then the data. The kernel maps these only for reading.
  std::unique_ptr<uint8_t, Unmapper> producer_;
  std::vector<uint8_t> joined_;
};

}  // namespace cairn
