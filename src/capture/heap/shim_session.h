#pragma once

#include <linux/futex.h>

#include <string>
#include <thread>

#include "base/mapped_file.h"
#include "capture/heap/shim_file.h"
#include "shim/protocol.h"

namespace cairn {

// The shim's image and the memory that it shares with the recorder. Programs reach both by their
// paths, so they inherit no descriptor.
class ShimSession {
 public:
  ShimSession(size_t max_depth, bool command_lines, uint32_t sample_interval);
  ~ShimSession() { Close(); }

  // The value of LD_PRELOAD for the command.
  std::string Preload() const;
  const ShimFile& image() const { return image_; }
  // Programs are traced from Open until Close, or until the recorder dies.
  void Open();
  void Close();

  heap::Session& shared() const { return *reinterpret_cast<heap::Session*>(memory_.data()); }
  // How many lanes have their rings in the file.
  uint32_t lanes() const { return lanes_; }
  const uint8_t* BytesAt(size_t offset) const { return memory_.data() + offset; }
  // It becomes readable when a thread rings the bell, and stays so until AnswerBell.
  int descriptor() const { return rung_.get(); }
  void RingBell();
  void AnswerBell();

 private:
  void Listen();

  FileDescriptor file_;
  MappedFile memory_;
  uint32_t lanes_ = heap::kMaxLanes;
  ShimFile image_;
  FileDescriptor rung_;
  // This thread turns the bell into a descriptor, and owns the futex that shows the recorder alive.
  std::thread listener_;
  std::atomic<bool> closing_ = false;
  robust_list_head owned_{};
  robust_list owned_entry_{};
};

}  // namespace cairn
