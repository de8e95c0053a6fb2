#include "runtimes/hotspot/vm_structs.h"

#include "base/error.h"
#include "binary/elf_symbols.h"

namespace cairn::hotspot {

std::optional<TableVariables> Recognise(const ElfImage& image) {
  TableVariables variables;
  for (const std::string name :
       {"Structs", "StructEntryArrayStride", "StructEntryTypeNameOffset",
        "StructEntryFieldNameOffset", "StructEntryIsStaticOffset", "StructEntryOffsetOffset",
        "StructEntryAddressOffset", "Types", "TypeEntryArrayStride", "TypeEntryTypeNameOffset",
        "TypeEntrySizeOffset"}) {
    const std::optional<ModuleRange> variable = FindExport(image, "gHotSpotVM" + name);
    if (!variable) return std::nullopt;
    variables[name] = variable->start;
  }
  if (const auto count = FindVariable(image, "_ZN11JvmtiExport19_redefinition_countE"))
    variables[kRedefinitions] = count->start;
  return variables;
}

VmStructs::VmStructs(const TableVariables& variables, uint64_t bias, const Remote& remote) {
  constexpr uint64_t kMostEntries = 10'000;
  absl::flat_hash_map<std::string, uint64_t> known;
  for (const auto& [name, address] : variables) known[name] = remote.Read(address.value + bias);
  absl::flat_hash_map<uint64_t, std::string> texts;
  const auto for_each_entry = [&](const std::string& table, const auto& visit) {
    const uint64_t stride = known.at(table + "EntryArrayStride");
    for (uint64_t index = 0; index < kMostEntries; ++index) {
      const std::vector<uint8_t> entry =
          remote.Copy(known.at(table + "s") + index * stride, stride);
      const auto word = [&](const char* field) {
        return FieldAt(entry, known.at(table + "Entry" + field + "Offset"));
      };
      const uint64_t type = word("TypeName");
      if (type == 0) return;
      if (!texts.contains(type)) texts[type] = remote.Text(type);
      visit(texts[type], word);
    }
  };
  for_each_entry("Struct", [&](const std::string& type, const auto& word) {
    const bool is_static = static_cast<uint32_t>(word("IsStatic")) != 0;
    values_[type + "::" + remote.Text(word("FieldName"))] = word(is_static ? "Address" : "Offset");
  });
  for_each_entry("Type",
                 [&](const std::string& type, const auto& word) { values_[type] = word("Size"); });
  if (const auto count = variables.find(kRedefinitions); count != variables.end())
    values_[kRedefinitions] = count->second.value + bias;
}

uint64_t VmStructs::FirstOf(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    if (const auto found = values_.find(std::string(name)); found != values_.end())
      return found->second;
  }
  Fail("it does not publish {}", *names.begin());
}

}  // namespace cairn::hotspot
