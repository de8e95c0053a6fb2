#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/byte_reader.h"

// What Cairn and its PDB module say to each other. Addresses are RVAs.
namespace cairn {

struct PdbLine {
  ModuleRange range;
  std::string_view file;  // It lives as long as the PdbFile.
  uint32_t number = 0;
};

struct PdbInlinedCall {
  size_t depth = 0;  // 1 for a call that the function itself makes.
  std::string name;
  std::vector<PdbLine> lines;
};

struct PdbFunction {
  ModuleRange range;
  std::string name;
  std::vector<PdbInlinedCall> calls;  // Each is followed by those that it makes.
};

// What came from one object file.
struct PdbUnit {
  std::vector<PdbFunction> functions;
  std::vector<PdbLine> lines;
};

// A stretch of the image that the linker took from one object file.
struct PdbContribution {
  ModuleRange range;
  uint32_t unit = 0;
};

struct PdbPublic {
  ModuleAddress address;
  std::string_view name;  // Mangled. It lives as long as the PdbFile.
};

// Damage throws a std::runtime_error.
class PdbFile {
 public:
  virtual ~PdbFile() = default;

  virtual Bytes Guid() = 0;
  virtual uint32_t Age() = 0;
  virtual std::vector<PdbContribution> Contributions() = 0;
  virtual std::vector<PdbPublic> Publics() = 0;
  virtual PdbUnit ReadUnit(uint32_t index) = 0;
};

// The module exports one of these as `cairn_pdb_module`. Failures throw a std::runtime_error.
struct PdbModule {
  static constexpr int kVersion = 2;

  int version = kVersion;
  // The bytes must outlive the result, which the caller deletes.
  PdbFile* (*open)(Bytes bytes) = nullptr;
  // Returns the HTTP status, and throws if there is none. The body of a refusal is not written.
  long (*download)(const std::string& url, int descriptor) = nullptr;
  // Writes the one file of a cabinet.
  void (*unpack)(Bytes cabinet, int descriptor) = nullptr;
};

}  // namespace cairn
