#include "formats/perf/local_names.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <sys/utsname.h>

#include "base/file_descriptor.h"
#include "formats/perf/record_types.h"
#include "symbols/jit_symbols.h"
#include "symbols/kernel_namer.h"

namespace cairn::perf {
namespace {

constexpr std::string_view kKernelPath = "[kernel.kallsyms]";

bool IsRunningKernel(const Header& header) {
  const auto id = header.build_ids.find(std::string(kKernelPath));
  const std::string notes = ReadFile("/sys/kernel/notes").value_or("");
  if (id == header.build_ids.end() || notes.empty()) return LocalNames::RanHere(header);
  return absl::BytesToHexString(notes).find(id->second) != std::string::npos;
}

void NameFrame(ProfileBuilder& builder, FrameId id, std::string_view name, ModuleAddress start) {
  const Line line{builder.AddFunction(name, builder.profile().frames[id].module, start)};
  builder.NameFrame(id, {&line, 1});
}

}  // namespace

bool LocalNames::RanHere(const Header& header) {
  utsname host{};
  return uname(&host) == 0 &&
         (header.kernel_release.empty() || header.kernel_release == host.release);
}

void LocalNames::AddKernelMapping(Bytes record) {
  constexpr size_t kMmap2Bytes = 32;
  ByteReader in = BodyOf(record);
  const auto [task, start, size, offset] = in.Read<std::array<uint64_t, 4>>();
  if (HeaderOf(record).type == PERF_RECORD_MMAP2) in.Take(kMmap2Bytes);
  const std::string_view path = in.CString();
  if (!path.starts_with(kKernelPath)) return;
  kernel_text_ = {ModuleAddress(start), ModuleAddress(start + size)};
  anchor_ = path.substr(kKernelPath.size());
  anchor_address_ = offset;
}

void LocalNames::AddUserMapping(const MapRecord& map) {
  if (!map.path.starts_with("//anon") && !map.path.starts_with("[anon")) return;
  if (const auto& generated = ingest_.StateOf({map.pid, map.pid}).process->code.generated)
    pid_of_generated_[ingest_.builder().AddModule(generated->identity())] = map.pid;
}

void LocalNames::NameKernel() {
  ProfileBuilder& builder = ingest_.builder();
  const Profile& profile = builder.profile();
  std::vector<FrameId> frames;
  for (FrameId id = 0; id < profile.frames.size(); ++id) {
    if (profile.KindOf(id) == ModuleKind::kKernel) frames.push_back(id);
  }
  if (frames.empty() || anchor_address_ == 0 || !IsRunningKernel(header_)) return;
  std::string kallsyms = ReadFile("/proc/kallsyms").value_or("");
  const size_t anchor = kallsyms.find(fmt::format(" {}\n", anchor_));
  if (anchor == std::string::npos) return;
  const uint64_t now = std::strtoull(&kallsyms[kallsyms.rfind('\n', anchor) + 1], nullptr, 16);
  if (now == 0) return;
  const uint64_t moved = now - anchor_address_;
  KernelNamer namer(std::move(kallsyms));
  for (const FrameId id : frames) {
    const ModuleAddress address = profile.frames[id].inside();
    // After a reboot, the kernel's modules are elsewhere.
    if (moved != 0 && !kernel_text_.Contains(address)) continue;
    const AddressNames names = namer.Name(address + moved);
    if (names.function_start) {
      NameFrame(builder, id, names.lines[0].function, *names.function_start - moved);
    }
  }
}

void LocalNames::NameGeneratedCode() {
  ProfileBuilder& builder = ingest_.builder();
  std::map<ModuleId, std::vector<FrameId>> frames;
  for (FrameId id = 0; id < builder.profile().frames.size(); ++id) {
    const ModuleId module = builder.profile().frames[id].module;
    if (pid_of_generated_.contains(module)) frames[module].push_back(id);
  }
  for (const auto& [module, ids] : frames) {
    const FileDescriptor map =
        OpenRegularFile(fmt::format("/tmp/perf-{}.map", pid_of_generated_[module]));
    if (!map) continue;
    const JitSymbols symbols = JitSymbols::FromPerfMap(ReadToEnd(map).value_or(""));
    for (const FrameId id : ids) {
      const auto* symbol = symbols.Find(builder.profile().frames[id].inside(), UINT64_MAX);
      if (symbol != nullptr) NameFrame(builder, id, symbol->name, symbol->range.start);
    }
  }
}

void LocalNames::Apply() {
  NameKernel();
  if (RanHere(header_)) NameGeneratedCode();
}

}  // namespace cairn::perf
