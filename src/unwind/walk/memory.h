#pragma once

#include <optional>
#include <vector>

#include "base/address.h"
#include "base/byte_reader.h"
#include "base/stack_end.h"

namespace cairn {

// The memory of the thread that is being walked.
class Memory {
 public:
  virtual ~Memory() = default;

  virtual std::optional<uint64_t> ReadWord(ProcessAddress address) const = 0;
  virtual StackEnd WhyUnreadable(ProcessAddress /*address*/) const {
    return StackEnd::kUnreadableStack;
  }
};

// Pieces of stack that were copied when an event fired. It does not own the bytes.
class StackCopy : public Memory {
 public:
  struct Piece {
    ProcessAddress start;
    Bytes bytes;
  };

  // `limited` says that the copy may have stopped before the top of the stack.
  StackCopy(std::vector<Piece> pieces, bool limited);

  std::optional<uint64_t> ReadWord(ProcessAddress address) const override;
  StackEnd WhyUnreadable(ProcessAddress address) const override;
  const std::vector<Piece>& pieces() const { return pieces_; }
  bool limited() const { return limited_; }

 private:
  Bytes BytesAt(ProcessAddress address) const;

  std::vector<Piece> pieces_;
  bool limited_;
};

}  // namespace cairn
