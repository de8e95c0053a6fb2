#include "runtimes/runtimes.h"

#include "base/error.h"
#include "runtimes/perl/build.h"
#include "runtimes/php/build.h"
#include "runtimes/python/build.h"
#include "runtimes/python/layouts.h"
#include "runtimes/ruby/build.h"
#include "runtimes/v8/build.h"

#define CAIRN_NO_LABELS
#define CAIRN_NO_SPANS
#include "cairn/label.h"
#include "cairn/span.h"

namespace cairn {
namespace {

struct Recogniser {
  bool (*has_interpreter)(const ElfImage&);
  InterpreterBuild (*describe)(const ElfImage&);
};

constexpr std::array<Recogniser, CAIRN_LANGUAGES> kRecognisers = {
    {{python::HasInterpreter, python::Describe},
     {v8::HasInterpreter, v8::Describe},
     {ruby::HasInterpreter, ruby::Describe},
     {php::HasInterpreter, php::Describe},
     {perl::HasInterpreter, perl::Describe}}};

std::optional<InterpreterBuild> RecogniseInterpreter(const ElfImage& image) {
  const std::optional<cairn_language> language = LanguageHeldBy(image);
  if (!language) return std::nullopt;
  InterpreterBuild build;
  try {
    if (language != CAIRN_PYTHON && image.machine() != Machine::kAmd64)
      Fail("Cairn reads them only on x86-64");
    build = kRecognisers.at(*language).describe(image);
  } catch (const Error& error) {
    build.problem = error.what();
  }
  build.description.language = *language;
  return build;
}

}  // namespace

std::optional<cairn_language> LanguageHeldBy(const ElfImage& image) {
  for (size_t language = 0; language < kRecognisers.size(); ++language) {
    if (kRecognisers.at(language).has_interpreter(image))
      return static_cast<cairn_language>(language);
  }
  return std::nullopt;
}

BinaryRuntimes RecogniseRuntimes(const ElfImage& image) {
  const Section* asyncio = image.FindSection(".AsyncioDebug");
  return {.has_labels = image.FindSection(CAIRN_LABEL_NOTE) != nullptr,
          .has_spans = image.FindSection(CAIRN_SPAN_SECTION) != nullptr,
          .interpreter = RecogniseInterpreter(image),
          .asyncio = asyncio != nullptr ? python::ReadTaskLayout(asyncio->stored) : std::nullopt,
          .hotspot = hotspot::Recognise(image),
          .advice = AdviceOn(image)};
}

}  // namespace cairn
