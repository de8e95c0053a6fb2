#include "audit/cfi_directives.h"

#include <absl/strings/str_replace.h>
#include <dwarf.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/byte_writer.h"

namespace cairn {
namespace {

std::string NameOf(Register number, const Architecture& architecture) {
  return fmt::format("{}{}", architecture.register_prefix, architecture.register_names[number]);
}

// No directive can say "through a register", so the DWARF is given as bytes.
std::string Escape(ByteWriter& instruction, const Formula& formula, bool load,
                   const std::string& what, const Architecture& architecture) {
  ByteWriter expression;
  expression.Write<uint8_t>(DW_OP_breg0 + formula.base).Sleb(formula.offset);
  if (load) expression.Write<uint8_t>(DW_OP_deref);
  if (formula.addend != 0)
    expression.Write<uint8_t>(DW_OP_consts).Sleb(formula.addend).Write<uint8_t>(DW_OP_plus);
  instruction.Uleb(expression.size()).Append(expression.bytes());
  const std::string sum =
      fmt::format("{}{:+}", architecture.register_names[formula.base], formula.offset);
  return fmt::format(".cfi_escape {:#04x} /* {} = {}{} */", fmt::join(instruction.bytes(), ", "),
                     what, formula.kind == Formula::Kind::kLoad ? "[" + sum + "]" : sum,
                     formula.addend != 0 ? fmt::format("{:+}", formula.addend) : "");
}

std::string ForCfa(const Formula& from, const Formula& to, const Architecture& architecture) {
  if (to.kind == Formula::Kind::kLoad) {
    return Escape(ByteWriter().Write<uint8_t>(DW_CFA_def_cfa_expression), to, true, "CFA",
                  architecture);
  }
  if (from.kind == to.kind && from.base == to.base)
    return fmt::format(".cfi_def_cfa_offset {}", to.offset);
  return fmt::format(".cfi_def_cfa {}, {}", NameOf(to.base, architecture), to.offset);
}

std::string ForRegister(Register number, const Formula& to, const Architecture& architecture) {
  const std::string name = NameOf(number, architecture);
  if (!to.defined()) return ".cfi_undefined " + name;
  if (to == Formula::Value(number)) return ".cfi_restore " + name;
  if (to.base == kCfa) return fmt::format(".cfi_offset {}, {}", name, to.offset);
  if (to == Formula::Value(to.base))
    return fmt::format(".cfi_register {}, {}", name, NameOf(to.base, architecture));
  const uint8_t operation =
      to.kind == Formula::Kind::kLoad ? DW_CFA_expression : DW_CFA_val_expression;
  return Escape(ByteWriter().Write(operation).Uleb(number), to, false,
                std::string(architecture.register_names[number]), architecture);
}

Formula FormulaOf(const Rule& rule, Register number) {
  if (const Formula* formula = rule.Find(number)) return *formula;
  return (rule.lost & Bit(number)) != 0 ? Formula() : Formula::Value(number);
}

}  // namespace

std::vector<std::string> CfiDirectives(const Rule& from, const Rule& to,
                                       const Architecture& architecture) {
  std::vector<std::string> directives;
  if (from.cfa != to.cfa) directives.push_back(ForCfa(from.cfa, to.cfa, architecture));
  if (from.return_address != to.return_address) {
    const Register column = architecture.HasLinkRegister()
                                ? architecture.entry_rule.return_address.base
                                : architecture.pc;
    directives.push_back(ForRegister(column, to.return_address, architecture));
  }
  for (Register number = 0; number < architecture.pc; ++number) {
    if (FormulaOf(from, number) != FormulaOf(to, number)) {
      directives.push_back(ForRegister(number, FormulaOf(to, number), architecture));
    }
  }
  return directives;
}

std::string ForNasm(const std::string& directive, const Architecture& architecture) {
  std::vector<std::pair<std::string, std::string>> changes = {
      {".cfi_", "cfi_"}, {"/*", ";"}, {" */", ""}};
  for (Register number = 0; number <= architecture.pc; ++number)
    changes.emplace_back(NameOf(number, architecture), std::to_string(number));
  const size_t first = directive.find(architecture.register_prefix);
  const std::string comment =
      first == std::string::npos
          ? ""
          : "  ; " + directive.substr(first + 1, directive.find(',') - first - 1);
  return absl::StrReplaceAll(directive, changes) + comment;
}

}  // namespace cairn
