#pragma once

#include <string>

#include "base/byte_reader.h"
#include "base/clock.h"

namespace cairn::etl {

// What a record is: the kernel's group << 8 | opcode. Groups from 0x80 stand for other providers.
enum class Hook : uint16_t {
  kFileHeader = 0x0000,
  kDiskRead = 0x010a,
  kDiskWrite = 0x010b,
  kDiskReadInit = 0x010c,
  kDiskWriteInit = 0x010d,
  kDiskFlush = 0x010e,
  kDiskFlushInit = 0x010f,
  kFaultTransition = 0x020a,
  kFaultDemandZero = 0x020b,
  kFaultCopyOnWrite = 0x020c,
  kFaultGuard = 0x020d,
  kFaultHard = 0x020e,
  kFaultAccess = 0x020f,
  kHardFault = 0x0220,
  kVirtualAlloc = 0x0262,
  kVirtualFree = 0x0263,
  kProcessStart = 0x0301,
  kProcessEnd = 0x0302,
  kProcessAtStart = 0x0303,
  kProcessAtEnd = 0x0304,
  kImageLoad = 0x030a,
  kProcessDefunct = 0x0327,
  kFileName = 0x0400,
  kFileNameCreate = 0x0420,
  kFileNameDelete = 0x0423,
  kFileNameRundown = 0x0424,
  kThreadStart = 0x0501,
  kThreadEnd = 0x0502,
  kThreadAtStart = 0x0503,
  kThreadAtEnd = 0x0504,
  kSwitch = 0x0524,
  kCompactSwitches = 0x0525,
  kReadyThread = 0x0532,
  kThreadName = 0x0548,
  kSample = 0x0f2e,
  kCounterSample = 0x0f2f,
  kSyscallEnter = 0x0f33,
  kSyscallExit = 0x0f34,
  kThreadedDpc = 0x0f42,
  kInterrupt = 0x0f43,
  kDpc = 0x0f44,
  kTimerDpc = 0x0f45,
  kIntervalSet = 0x0f48,
  kIntervalAtStart = 0x0f49,
  kIntervalAtEnd = 0x0f4a,
  kHeapCreate = 0x1020,
  kHeapAlloc = 0x1021,
  kHeapRealloc = 0x1022,
  kHeapDestroy = 0x1023,
  kHeapFree = 0x1024,
  kImageUnload = 0x1402,
  kImageAtStart = 0x1403,
  kImageAtEnd = 0x1404,
  kImageLoadInGroup = 0x140a,
  kStack = 0x1820,
  kStackKeyCreate = 0x1822,
  kStackKeyEvict = 0x1823,
  kStackKeyRundown = 0x1824,
  kKernelStackKey = 0x1825,
  kUserStackKey = 0x1826,
  kPdbIdentity = 0x8024,
  kManagedMethod = 0x8100,
  kOther = 0xffff,
};

inline constexpr uint32_t kNoTask = UINT32_MAX;

struct Record {
  uint64_t ticks = 0;
  Bytes payload;
  uint64_t offset = 0;  // Of its buffer in the file.
  uint32_t pid = kNoTask;
  uint32_t tid = kNoTask;
  Hook hook = Hook::kOther;
  uint16_t cpu = 0;
  uint8_t version = 0;
  uint8_t pointer_bytes = 8;
};

// Reads a record's payload. Reading past its end throws an Error.
class Payload : public ByteReader {
 public:
  explicit Payload(const Record& record)
      : ByteReader(record.payload, "its payload"), pointer_bytes_(record.pointer_bytes) {}

  uint32_t U32() { return Read<uint32_t>(); }
  uint64_t U64() { return Read<uint64_t>(); }
  uint64_t Pointer() { return pointer_bytes_ == sizeof(uint64_t) ? U64() : U32(); }
  void SkipPointers(size_t count) { Take(count * pointer_bytes_); }
  // UTF-16, up to a zero or the end.
  std::string WideText();

 private:
  size_t pointer_bytes_;
};

}  // namespace cairn::etl
