#pragma once

#include <string_view>

namespace cairn {

// A file of the viewer's page, embedded in the binary.
struct PageFile {
  std::string_view name;
  std::string_view content;

  std::string_view MediaType() const;
};

// Null if the page has no such file.
const PageFile* FindPageFile(std::string_view name);

}  // namespace cairn
