#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace cairn {

// The numbers are stored in recordings.
enum class ModuleKind : uint8_t {
  kFile = 0,
  kVdso = 1,
  kKernel = 2,
  kGenerated = 3,  // Executable memory with no binary behind it.
  kUnknown = 4,    // An address outside all executable memory.
  kPython = 5,     // A file of Python source.
  kJava = 6,       // One of source for the JVM, by its path in its package.
  kJavaScript = 7,
  kRuby = 8,
  kPhp = 9,
  kPerl = 10,
};
inline constexpr ModuleKind kLastModuleKind = ModuleKind::kPerl;

// Whether its frames come from an interpreter's records, and are no machine code.
constexpr bool IsInterpreted(ModuleKind kind) { return kind >= ModuleKind::kPython; }

struct Language {
  ModuleKind kind;
  std::string_view name;
  std::string_view suffix;  // Of its frames' names.
  std::string_view title;
};

// In the order of their kinds.
inline constexpr std::array<Language, 6> kLanguages = {
    {{ModuleKind::kPython, "python", "_[py]", "Python"},
     {ModuleKind::kJava, "java", "_[java]", "Java"},
     {ModuleKind::kJavaScript, "javascript", "_[js]", "JavaScript"},
     {ModuleKind::kRuby, "ruby", "_[rb]", "Ruby"},
     {ModuleKind::kPhp, "php", "_[php]", "PHP"},
     {ModuleKind::kPerl, "perl", "_[pl]", "Perl"}}};

// Of a kind that IsInterpreted.
constexpr size_t LanguageIndexOf(ModuleKind kind) {
  return static_cast<size_t>(kind) - static_cast<size_t>(kLanguages.front().kind);
}

constexpr const Language& LanguageOf(ModuleKind kind) {
  return kLanguages.at(LanguageIndexOf(kind));
}

// What is needed to find a module again, on this machine or another.
struct ModuleIdentity {
  ModuleKind kind = ModuleKind::kFile;
  std::string path;
  // Lower-case hex, or empty. For the kernel it is the boot ID, since its addresses move each boot.
  std::string build_id;
  // Tells apart the builds of a file that has no build ID. Zero when the file could not be read.
  uint32_t fingerprint = 0;

  // Every Python package has an __init__.py, so that comes with its folder.
  std::string_view FileName() const {
    size_t slash = path.rfind('/');
    if (kind == ModuleKind::kPython && slash > 0 && path.ends_with("/__init__.py"))
      slash = path.rfind('/', slash - 1);
    return std::string_view(path).substr(slash + 1);
  }
  auto operator<=>(const ModuleIdentity&) const = default;
};

}  // namespace cairn
