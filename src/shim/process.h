#pragma once

#include "shim/protocol.h"

// This process's link to the recorder.
namespace cairn::heap {

struct Callers {
  uint64_t start = 0;
  uint64_t bytes = 0;
};

// The kernel clears this in the child of any kind of fork.
struct Image {
  std::atomic<uint32_t> id;
  std::atomic<uint32_t> generation;  // Of its executable mappings.
  std::atomic<uint32_t> own_pid;     // As getpid gives it; zero if seccomp forbids that.
  std::atomic<uint32_t> loads;       // It changes whenever the loader has added a library.
  // Code may have gone, and other code may take its addresses.
  std::atomic<bool> needs_generation;
  std::atomic<bool> sent_command_line;
  Callers shortcut_callers;  // See shortcuts.h.
};

// It is read before the program can rewrite it or forbid system calls. A forked child inherits it.
struct CommandLine {
  size_t size;
  char bytes[kCommandLineBytes];
};

extern ShimSettings g_settings;
extern CommandLine g_command_line;
// Both are null if the recorder could not be reached.
extern Session* g_session;
extern Image* g_image;

void JoinSession();
// Whether seccomp would let a new program get as far as the session.
bool MayJoinSession();
// The image's ID, which the first call after a fork or exec makes.
uint32_t StartImage();
// False in a child of vfork, which borrows its parent's memory and thread.
bool IsOwnProcess();
void RaiseGeneration();
// The shared memory at this offset; null if it cannot be mapped.
uint8_t* SharedBytesAt(size_t offset);
// Its pid is zero if there is no telling by which numbers the recorder knows the thread.
ThreadInfo DescribeThread();

}  // namespace cairn::heap
