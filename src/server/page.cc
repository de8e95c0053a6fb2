#include "server/page.h"

#include <algorithm>
#include <array>

namespace cairn {

std::string_view PageFile::MediaType() const {
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  return name.ends_with(".css") ? "text/css; charset=utf-8" : "text/html; charset=utf-8";
}

const PageFile* FindPageFile(std::string_view name) {
  static constexpr std::array kFiles = {
#include "page/embedded.inc"
  };
  const auto* found = std::ranges::find(kFiles, name, &PageFile::name);
  return found != kFiles.end() ? found : nullptr;
}

}  // namespace cairn
