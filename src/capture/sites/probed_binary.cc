#include "capture/sites/probed_binary.h"

#include <elf.h>
#include <sys/stat.h>

#include <set>

#include "base/error.h"
#include "capture/events/uprobes.h"

namespace cairn {
namespace {

std::vector<std::string> NeededBy(const ElfImage& image) try {
  std::vector<std::string> names;
  const Section* dynamic = image.FindSection(".dynamic");
  const Section* strings = image.FindSection(".dynstr");
  if (dynamic == nullptr || strings == nullptr) return names;
  for (ByteReader in(dynamic->stored, "the dynamic section"); !in.done();) {
    const auto entry = in.Read<Elf64_Dyn>();
    if (entry.d_tag != DT_NEEDED) continue;
    ByteReader name(strings->stored, "a library's name");
    name.Seek(entry.d_un.d_val);
    names.emplace_back(name.CString());
  }
  return names;
} catch (const Error&) {
  return {};
}

ProbedBinary::Pointer TryLocate(const std::string& name) try {
  return ProbedBinary::Open(LocateBinary(name));
} catch (const Error&) {
  return nullptr;
}

}  // namespace

ProbedBinary::Pointer ProbedBinary::Open(const std::string& path) {
  FileDescriptor file = OpenRegularFile(path);
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) FailWithErrno("cannot open {}", path);
  auto image = std::make_unique<ElfImage>(MappedFile::Private(file), path);
  if (ArchitectureOf(image->machine()) != &HostArchitecture())
    Fail("{} is for another kind of processor, or has 32 bits", path);
  return std::make_shared<ProbedBinary>(
      ProbedBinary{std::move(file), {status.st_dev, status.st_ino}, std::move(image)});
}

ProbedBinary::Pointer ProbedBinary::TryOpen(const std::string& path) try {
  return Open(path);
} catch (const Error&) {
  return nullptr;
}

ProbedBinary::Pointer ProbedBinary::MappedBy(uint32_t pid, const BinaryMapping& mapping) {
  const ModuleIdentity& wanted = mapping.module->identity();
  if (wanted.kind != ModuleKind::kFile) return nullptr;
  // The first also leads to a file that has been deleted, and the last outlives the process.
  for (const std::string& path : {fmt::format("/proc/{}/map_files/{:x}-{:x}", pid,
                                              mapping.range.start.value, mapping.range.end.value),
                                  fmt::format("/proc/{}/root{}", pid, wanted.path), wanted.path}) {
    Pointer binary = TryOpen(path);
    if (binary && binary->image->build_id() == wanted.build_id) return binary;
  }
  return nullptr;
}

std::vector<ProbedBinary::Pointer> ProbedBinary::Libraries() const {
  constexpr size_t kMostLibraries = 512;
  std::vector<Pointer> libraries;
  std::set<std::string> seen;
  for (std::vector<std::string> pending = NeededBy(*image);
       !pending.empty() && seen.size() < kMostLibraries;) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    Pointer library = seen.insert(name).second ? TryLocate(name) : nullptr;
    if (!library) continue;
    std::ranges::move(NeededBy(*library->image), std::back_inserter(pending));
    libraries.push_back(std::move(library));
  }
  return libraries;
}

std::optional<FileOffset> ProbedBinary::OffsetOf(ModuleAddress address) const {
  const Segment* segment = image->SegmentAt(address);
  if (segment == nullptr) return std::nullopt;
  return segment->offset + (address - segment->range.start);
}

}  // namespace cairn
