#include "formats/firefox/frames.h"

#include <absl/strings/ascii.h>

#include "formats/foreign_frames.h"
#include "formats/text_input.h"
#include "ingest/pdb_names.h"

namespace cairn::firefox {
namespace {

// For ELF, the code ID is the build ID. For PE, the Breakpad ID is the identity of the PDB.
std::string BuildIdOf(Value lib) {
  const bool has_pdb = lib["debugName"].Text().value_or("").ends_with(".pdb");
  std::string id(lib[has_pdb ? "breakpadId" : "codeId"].Text().value_or(""));
  absl::AsciiStrToLower(&id);
  return IsUsableBuildId(id) ? id : "";
}

}  // namespace

ModuleId Libraries::ModuleOf(Value lib, ModuleKind kind) {
  std::string path(lib["path"].Text().value_or(""));
  if (path.empty()) path = lib["name"].Text().value_or("");
  std::ranges::replace(path, '\\', '/');
  const std::string id = BuildIdOf(lib);
  if (const std::string_view pdb = lib["debugName"].Text().value_or(""); pdb.ends_with(".pdb")) {
    NotePdbName(builder_, id, pdb);
  }
  return builder_.AddModule({kind == ModuleKind::kFile ? ModuleKindOf(path) : kind, path, id});
}

ModuleAddress Libraries::AddressOf(ModuleId module, uint64_t relative) {
  const auto [entry, added] = bases_.try_emplace(module);
  if (added) entry->second = BaseOf(builder_.profile().modules[module].identity, paths_);
  return entry->second + relative;
}

FrameRow BareFrame(ProfileBuilder& builder, std::string_view name) {
  if (const std::optional<uint64_t> address = ParseAddress(name)) {
    return {{ModuleAddress(*address), NamelessModule(builder, ModuleKind::kUnknown)}};
  }
  const ModuleId module = NamelessModule(builder);
  return {{.module = module, .flags = Frame::kNoAddress | Frame::kLabel},
          Line{builder.AddFunction(name, module)},
          EndOfMarker(name)};
}

FrameRow ScriptFrame(ProfileBuilder& builder, std::string_view name, std::string_view script,
                     uint32_t line) {
  const Line place = ScriptLine(builder, name, script, line);
  return {
      {.module = builder.profile().functions[place.function].module, .flags = Frame::kNoAddress},
      place};
}

ModuleAddress BaseOf(const ModuleIdentity& identity, const SearchPaths& paths) {
  if (identity.kind != ModuleKind::kFile || identity.path.empty()) return {};
  const std::unique_ptr<ElfImage> image = FindBinary(identity, paths);
  if (!image || image->segments().empty()) return {};
  return image->segments().front().range.start;
}

}  // namespace cairn::firefox
