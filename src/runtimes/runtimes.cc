#include "runtimes/runtimes.h"

#include "runtimes/python/layouts.h"

#define CAIRN_NO_LABELS
#include "cairn/label.h"

namespace cairn {

BinaryRuntimes RecogniseRuntimes(const ElfImage& image) {
  const Section* asyncio = image.FindSection(".AsyncioDebug");
  return {.has_labels = image.FindSection(CAIRN_LABEL_NOTE) != nullptr,
          .python = python::Recognise(image),
          .asyncio = asyncio != nullptr ? python::ReadTaskLayout(asyncio->stored) : std::nullopt,
          .hotspot = hotspot::Recognise(image)};
}

}  // namespace cairn
