#include "capture/events/tracefs.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

extern "C" {
#include <traceevent/event-parse.h>
}

#include "base/error.h"
#include "capture/bpf/protocol.h"

namespace cairn {
namespace {

using Storage = TracepointField::Storage;

constexpr const char* kList = "available_events";

FileDescriptor MountDetached() {
  const FileDescriptor context(static_cast<int>(syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC)));
  if (!context ||
      syscall(SYS_fsconfig, context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0) {
    return {};
  }
  return FileDescriptor(
      static_cast<int>(syscall(SYS_fsmount, context.get(), FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY)));
}

FileDescriptor OpenRoot() {
  bool forbidden = false;
  for (const char* path : {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"}) {
    FileDescriptor root(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (root && faccessat(root.get(), kList, R_OK, AT_EACCESS) == 0) return root;
    forbidden |= root && errno == EACCES;
  }
  if (FileDescriptor root = MountDetached()) return root;
  if (forbidden)
    Fail("tracepoints are listed in tracefs, which this user may not read. Run as root");
  Fail(
      "tracepoints are listed in tracefs, which is not mounted. {}: sudo mount -t tracefs nodev "
      "/sys/kernel/tracing",
      geteuid() == 0 ? "Run, or have the container's host run" : "Run as root, or");
}

Storage StorageOf(const tep_format_field& field) {
  const bool is_text = (field.flags & TEP_FIELD_IS_STRING) != 0 &&
                       absl::StrContains(field.type, "char") &&
                       !absl::StrContains(field.type, "unsigned");
  if ((field.flags & TEP_FIELD_IS_DYNAMIC) != 0) {
    if (!is_text) return Storage::kOther;
    return (field.flags & TEP_FIELD_IS_RELATIVE) != 0 ? Storage::kRelativeText : Storage::kText;
  }
  if (is_text) return Storage::kInlineText;
  if ((field.flags & TEP_FIELD_IS_ARRAY) != 0) return Storage::kArray;
  return field.size > 0 && field.size <= 8 ? Storage::kNumber : Storage::kOther;
}

void AddField(const tep_format_field& from, Tracepoint& tracepoint) {
  constexpr uint32_t kMostElements = 16;
  const std::string name = from.name;
  TracepointField field{name, StorageOf(from), static_cast<uint32_t>(from.offset),
                        static_cast<uint32_t>(from.size), (from.flags & TEP_FIELD_IS_SIGNED) != 0};
  field.is_address = (from.flags & TEP_FIELD_IS_POINTER) != 0 || IsAddressName(name);
  if (field.offset + field.size > CAIRN_MAX_PAYLOAD_BYTES) return;
  tracepoint.fixed_bytes = std::max<uint32_t>(tracepoint.fixed_bytes, field.offset + field.size);
  if ((from.flags & (TEP_FIELD_IS_DYNAMIC | TEP_FIELD_IS_RELATIVE)) == TEP_FIELD_IS_DYNAMIC) {
    tracepoint.extent_offset = field.offset;
  }
  if (field.storage == Storage::kRelativeText) tracepoint.fixed_bytes = CAIRN_MAX_PAYLOAD_BYTES;
  if (field.storage == Storage::kNumber || field.IsText()) tracepoint.fields.push_back(field);
  if (field.storage != Storage::kArray || from.arraylen == 0 || from.arraylen > kMostElements)
    return;
  field.storage = Storage::kNumber;
  field.size /= from.arraylen;
  for (uint32_t index = 0; index < from.arraylen && field.size <= 8; ++index) {
    field.name = fmt::format("{}{}", name, index);
    tracepoint.fields.push_back(field);
    field.offset += field.size;
  }
}

Tracepoint ParseFormat(std::string_view name, std::string format) {
  // Only the fields are needed, and not every kernel's print format can be parsed.
  format.resize(std::min(format.size(), format.find("print fmt:")));
  format += "print fmt: \"\"\n";
  const std::unique_ptr<tep_handle, void (*)(tep_handle*)> parser(tep_alloc(), tep_free);
  tep_set_long_size(parser.get(), sizeof(long));
  tep_event* event = nullptr;
  if (tep_parse_format(parser.get(), &event, format.data(), format.size(), "") != 0) {
    Fail("cannot parse the kernel's description of the tracepoint {}", name);
  }
  Tracepoint tracepoint{std::string(name), static_cast<uint64_t>(event->id)};
  for (const auto* field = event->format.fields; field != nullptr; field = field->next) {
    AddField(*field, tracepoint);
  }
  return tracepoint;
}

}  // namespace

const TracepointField* Tracepoint::FindField(std::string_view wanted) const {
  const auto found = std::ranges::find(fields, wanted, &TracepointField::name);
  return found != fields.end() ? &*found : nullptr;
}

const TracepointField& Tracepoint::FieldNamed(std::string_view wanted) const {
  if (const TracepointField* field = FindField(wanted)) return *field;
  Fail("this kernel's tracepoint {} has no field {}", name, wanted);
}

Probe Tracepoint::MakeProbe(bool with_stack) const {
  // The kernel's frames are the same for every system call.
  const bool is_call = name.starts_with("syscalls:") || name.starts_with("raw_syscalls:");
  Probe probe{.name = name,
              .attributes = {.type = PERF_TYPE_TRACEPOINT, .config = id},
              .user_stack = with_stack,
              .kernel_stack = with_stack && !is_call,
              .payload_bytes = fixed_bytes,
              .extent_offset = is_call ? uint16_t{0} : extent_offset};
  probe.attributes.sample_period = 1;
  return probe;
}

std::optional<std::string> Tracefs::Read(const std::string& path) {
  if (!root_) root_ = OpenRoot();
  const FileDescriptor file(openat(root_.get(), path.c_str(), O_RDONLY | O_CLOEXEC));
  return file ? ReadToEnd(file) : std::nullopt;
}

const std::vector<std::string>& Tracefs::Names() {
  if (names_.empty()) {
    names_ = absl::StrSplit(Read(kList).value_or(""), '\n', absl::SkipEmpty());
    std::ranges::sort(names_);
  }
  return names_;
}

std::optional<Tracepoint> Tracefs::Find(std::string_view name) {
  const size_t colon = name.find(':');
  if (colon == std::string_view::npos || name.find('/') != std::string_view::npos)
    return std::nullopt;
  std::optional<std::string> format =
      Read(fmt::format("events/{}/{}/format", name.substr(0, colon), name.substr(colon + 1)));
  if (!format) return std::nullopt;
  return ParseFormat(name, *std::move(format));
}

Tracepoint Tracefs::Get(std::string_view name) {
  if (std::optional<Tracepoint> tracepoint = Find(name)) return *std::move(tracepoint);
  Fail("this kernel has no tracepoint {}", name);
}

}  // namespace cairn
