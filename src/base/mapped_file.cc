#include "base/mapped_file.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/error.h"
#include "base/shortage.h"

namespace cairn {
namespace {

// A build can overwrite a binary while Cairn has it mapped. Every parser copes with zeros.
void ReplaceLostPage(int signal_number, siginfo_t* info, void* /*context*/) {
  const size_t bytes = getpagesize();
  auto* address = static_cast<char*>(info->si_addr);
  char* page = address - reinterpret_cast<uintptr_t>(address) % bytes;
  if (info->si_code == BUS_ADRERR &&
      mmap(page, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
          MAP_FAILED) {
    return;
  }
  signal(signal_number, SIG_DFL);
  raise(signal_number);
}

bool SurviveTruncation() {
  struct sigaction action{};
  action.sa_sigaction = ReplaceLostPage;
  action.sa_flags = SA_SIGINFO;
  return sigaction(SIGBUS, &action, nullptr) == 0;
}

}  // namespace

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

MappedFile MappedFile::Map(int descriptor, size_t size, int flags, int64_t offset) {
  MappedFile mapped;
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, descriptor, offset);
  if (start != MAP_FAILED) mapped.bytes_ = {static_cast<uint8_t*>(start), size};
  if (start == MAP_FAILED) NoteShortage(errno);
  return mapped;
}

MappedFile MappedFile::Private(const FileDescriptor& file, int64_t offset) {
  [[maybe_unused]] static const bool kHandlerInstalled = SurviveTruncation();
  struct stat status{};
  if (fstat(file.get(), &status) != 0) FailWithErrno("cannot read the file's size");
  MappedFile mapped = Map(file.get(), status.st_size - offset, MAP_PRIVATE | MAP_NORESERVE, offset);
  if (!mapped && status.st_size != 0) FailWithErrno("cannot map the file");
  mapped.status_ = std::make_unique<struct stat>(status);
  return mapped;
}

void MappedFile::Shorten(size_t size) {
  if (mremap(bytes_.data(), bytes_.size(), size, 0) == MAP_FAILED) FailWithErrno("cannot unmap");
  bytes_ = bytes_.first(size);
}

MappedFile MappedFile::Shared(int descriptor, size_t size) {
  return Map(descriptor, size, MAP_SHARED);
}

MappedFile MappedFile::Zeros(size_t size) {
  MappedFile mapped = Map(-1, size, MAP_PRIVATE | MAP_ANONYMOUS);
  if (!mapped && size != 0) FailWithErrno("cannot allocate {} bytes", size);
  return mapped;
}

MappedFile MappedFile::CopyOf(Bytes bytes) {
  MappedFile mapped = Zeros(bytes.size());
  std::ranges::copy(bytes, mapped.data());
  return mapped;
}

}  // namespace cairn
