#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "base/staged_file.h"

namespace cairn {

// One line on standard error. Control characters are taken out.
void Complain(std::string_view message);
void Warn(std::string_view message);
// The format is "text", "json", "csv", "sarif", or one of export's.
void WarnIfNameMisleads(const std::string& path, std::string_view format);

// Where results go: standard output, or the file that -o names.
class Output {
 public:
  // An empty path or "-" is standard output. Throws an Error if the file cannot be made. An earlier
  // file stays as it is until Finish.
  explicit Output(const std::string& path = "");

  // Bytes as they are.
  void Write(std::string_view bytes);
  // Text, which may hold names from a profile: it is made printable, and cut to a terminal's width.
  void Line(std::string_view text = "");
  // The same, but never cut.
  void Prose(std::string_view text);
  void Heading(std::string_view text);
  // A heading and rows. Each column but the last is aligned to the right.
  // Lines are cut at the terminal's edge, unless they are to be `whole`.
  void Columns(const std::vector<std::vector<std::string>>& lines, bool whole = false);
  void Print(const Json& document);
  // Throws an Error if anything could not be written.
  void Finish();

 private:
  std::FILE* File();

  std::string name_ = "the output";
  std::optional<StagedFile> staged_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> owned_{nullptr, std::fclose};
  std::FILE* file_ = stdout;
  size_t width_ = SIZE_MAX;
  bool bold_ = false;
};

// Prints a document that ends in a list, without holding the list in memory.
class JsonList {
 public:
  JsonList(Json document, std::string_view key, Output& out);

  void Push(const Json& item);
  void Finish() { out_.Write("]}\n"); }

 private:
  Output& out_;
  bool empty_ = true;
};

}  // namespace cairn
