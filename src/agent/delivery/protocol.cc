#include "agent/delivery/protocol.h"

#include <absl/strings/str_replace.h>
#include <libdeflate.h>

#include <ranges>

#include "agent/labels.h"
#include "base/text.h"

namespace cairn {
namespace {

struct LabelName {
  std::string ProcessLabels::* value;
  std::string_view in_pyroscope;
  std::string_view in_otlp;
};

constexpr auto kLabelNames = std::to_array<LabelName>({
    {&ProcessLabels::host, "host", "host.name"},
    {&ProcessLabels::service, "service_name", "service.name"},
    {&ProcessLabels::program, "process_name", "process.executable.name"},
    {&ProcessLabels::unit, "systemd_unit", "systemd.unit"},
    {&ProcessLabels::container, "container", "container.id"},
    {&ProcessLabels::container_name, "container_name", "k8s.container.name"},
    {&ProcessLabels::pod, "pod", "k8s.pod.name"},
    {&ProcessLabels::pod_namespace, "namespace", "k8s.namespace.name"},
    {&ProcessLabels::command_line, "command_line", "process.command_line"},
});

}  // namespace

std::vector<PlaceLine> LinesOfPlace(const Profile& profile, Shipment::Place place) {
  if (const auto* text = std::get_if<std::string_view>(&place)) return {{std::string(*text)}};
  std::vector<PlaceLine> lines;
  for (const Line& line : profile.LinesOf(std::get<FrameId>(place)) | std::views::reverse) {
    lines.push_back({ValidUtf8(profile.NameOf(line.function)),
                     ValidUtf8(profile.strings[line.file]), line.number});
  }
  return lines;
}

std::map<std::string, std::string> LabelsFor(const Load& load, ProcessId process,
                                             ServerOptions::Kind kind) {
  const bool is_otlp = kind == ServerOptions::Kind::kOtlp;
  const auto name_of = [&](const LabelName& name) {
    return std::string(is_otlp ? name.in_otlp : name.in_pyroscope);
  };
  const Profile& profile = load.shipment.profile();
  ProcessLabels own = ProcessLabels::Of(profile.processes[process], profile);
  if (!load.options.sends_command_lines) own.command_line.clear();
  std::map<std::string, std::string> labels;
  for (const LabelName& name : kLabelNames) {
    if (!(own.*name.value).empty()) labels[name_of(name)] = AsLabelValue(own.*name.value);
  }
  for (const auto& [key, value] : load.options.labels) {
    const auto* known = std::ranges::find_if(kLabelNames, [&, &word = key](const LabelName& name) {
      return word == name.in_pyroscope || word == name.in_otlp;
    });
    if (known != kLabelNames.end()) {
      labels[name_of(*known)] = value;
    } else {
      // Older versions of Pyroscope refuse a dot.
      labels[is_otlp ? key : absl::StrReplaceAll(key, {{".", "_"}})] = value;
    }
  }
  return labels;
}

std::string Gzipped(std::string_view bytes) {
  // A request has many small profiles, and setting this up takes longer than packing one.
  constexpr int kLevel = 4;
  thread_local const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)>
      kPacker(libdeflate_alloc_compressor(kLevel), libdeflate_free_compressor);
  if (!kPacker) throw std::bad_alloc();
  std::string packed(libdeflate_gzip_compress_bound(kPacker.get(), bytes.size()), 0);
  packed.resize(libdeflate_gzip_compress(kPacker.get(), bytes.data(), bytes.size(), packed.data(),
                                         packed.size()));
  return packed;
}

}  // namespace cairn
