#include "runtimes/perl/build.h"

#include "base/error.h"
#include "binary/elf_symbols.h"
#include "runtimes/reading/machine_code.h"

namespace cairn::perl {
namespace {

// Each version numbers its operations anew, and exports their names.
class Operations {
 public:
  explicit Operations(const ElfImage& image)
      : image_(image), names_(ReadRelocatedWords(image, NeedExport(image, "PL_op_name"))) {}

  uint16_t operator[](std::string_view name) const {
    const std::string wanted = std::string(name) + '\0';
    const auto found = std::ranges::find_if(names_, [&](uint64_t address) {
      return AsText(image_.BytesAt(ModuleAddress(address))).starts_with(wanted);
    });
    if (found == names_.end()) Fail("it has no operation {}", name);
    return found - names_.begin();
  }

 private:
  const ElfImage& image_;
  std::vector<uint64_t> names_;
};

void CheckOptions(const ElfImage& image, bool has_threads) {
  const ModuleRange variable = NeedExport(image, "PL_bincompat_options");
  const std::string_view options = AsText(image.BytesAt(variable.start)).substr(0, variable.size());
  const auto has = [&](std::string_view option) {
    return options.find(option) != std::string_view::npos;
  };
  if (has(" USE_ITHREADS") != has_threads || has(" PERL_RC_STACK") || has(" DEBUG_LEAKING_SCALARS"))
    Fail("it was built with options that lay out its records in another way");
}

// Under a caller in C, an `eval` starts another loop, which then runs the rest of its sub.
std::vector<ModuleRange> FindContinuers(const ElfImage& image, uint16_t entertry) {
  const std::vector<uint64_t> handlers = ReadRelocatedWords(image, NeedExport(image, "PL_ppaddr"));
  const MachineCode code(image);
  const std::optional<ModuleRange> handler =
      entertry < handlers.size() ? code.FunctionAt(ModuleAddress(handlers[entertry]))
                                 : std::nullopt;
  if (!handler) Fail("it has no unwind info");
  return code.CalleesOf(*handler);
}

}  // namespace

bool HasInterpreter(const ElfImage& image) {
  return FindExport(image, "Perl_runops_standard").has_value();
}

InterpreterBuild Describe(const ElfImage& image) {
  if (const int minor = ReadExport<uint8_t>(image, "PL_version"); minor < 36 || minor > 44)
    Fail("it is version 5.{}, and Cairn reads 5.36 to 5.44", minor);
  const Operations ops(image);
  cairn_interpreter description{
      .perl = {.has_threads = 1,
               .nextstate = ops["nextstate"],
               .scope = ops["scope"],
               .leaves = {ops["leavesub"], ops["leavesublv"], ops["return"], ops["leaveeval"],
                          ops["leavetry"]}}};
  if (const std::optional<ModuleRange> stack = FindExport(image, "PL_curstackinfo")) {
    const auto distance = [&](std::string_view name) {
      return static_cast<int32_t>(NeedExport(image, name).start - stack->start);
    };
    description.runtime = stack->start.value;
    description.perl.operation = distance("PL_op");
    description.perl.statement = distance("PL_curcop");
    description.perl.has_threads = 0;
  }
  CheckOptions(image, description.perl.has_threads != 0);
  InterpreterLoop loop{
      .parts = {NeedExport(image, "Perl_runops_standard"), NeedExport(image, "Perl_runops_debug")},
      .matching = InterpreterLoop::Matching::kOneGroupEach,
      .continuers = FindContinuers(image, ops["entertry"])};
  return {.description = description, .loop = std::make_shared<InterpreterLoop>(std::move(loop))};
}

}  // namespace cairn::perl
