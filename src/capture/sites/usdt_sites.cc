#include "capture/sites/usdt_sites.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>
#include <unistd.h>

#include <map>
#include <set>

#include "base/error.h"
#include "base/near_matches.h"
#include "capture/events/uprobes.h"
#include "capture/sites/probed_binary.h"
#include "capture/sites/usdt_notes.h"

namespace cairn {
namespace {

Site SiteOfNote(const ProbedBinary::Pointer& binary, const UsdtNote& note, Site::Role role,
                std::span<const ProbeSpec::Argument> arguments) {
  Site site{binary, note.address, role, ParseOperands(note, *binary->image), note.semaphore};
  site.values.resize(arguments.size(), {.is_known = false});
  for (size_t i = 0; i < arguments.size(); ++i) {
    SiteValue& value = site.values[i];
    value.is_field = !arguments[i].name.empty();
    if (arguments[i].type.bytes != 0) value.type = arguments[i].type;
    if (value.is_field && value.type.field == FieldType::kText)
      value.place.text = CAIRN_TEXT_TO_ZERO;
  }
  return site;
}

// lld and mold let two segments map one page of the file. In a new process, the kernel then counts
// the probe in the wrong one.
bool HasSemaphoreInSharedPage(const Site& site) {
  const std::optional<FileOffset> offset =
      site.semaphore.value != 0 ? site.binary->OffsetOf(site.semaphore) : std::nullopt;
  const uint64_t page = getpagesize();
  return offset && std::ranges::any_of(site.binary->image->segments(), [&](const Segment& segment) {
           return segment.writable && segment.range.end <= site.semaphore &&
                  !segment.range.empty() &&
                  (segment.offset.value + segment.range.size() - 1) / page == offset->value / page;
         });
}

[[noreturn]] void RefuseProbe(const ElfImage& image, const std::string& wanted,
                              const std::set<std::string>& names) {
  if (names.empty()) Fail("{} has no USDT probes", image.path());
  std::string advice = DidYouMean(wanted, std::vector(names.begin(), names.end()));
  if (advice.empty()) advice = fmt::format("; it has: {}", fmt::join(names, ", "));
  Fail("{} has no USDT probe {}{}", image.path(), wanted, advice);
}

// The second is empty unless they are a pair.
std::pair<std::string, std::string> ChooseProbes(const std::string& subject,
                                                 const std::set<std::string>& names) {
  std::string provider;
  std::string first;
  std::string second;
  if (RE2::FullMatch(subject, R"(([^:]+:)(.+)\.\.(.+))", &provider, &first, &second))
    return {provider + first, provider + second};
  if (names.contains(subject)) return {subject, ""};
  for (const char* joint : {"__", "_"}) {
    for (const char* start : {"start", "begin", "entry"}) {
      for (const char* done : {"done", "end", "return"}) {
        first = subject + joint + start;
        second = subject + joint + done;
        if (names.contains(first) && names.contains(second)) return {first, second};
      }
    }
  }
  return {subject, ""};
}

}  // namespace

SiteRecipe FindUsdtSites(ProbeSpec spec) {
  const ProbedBinary::Pointer binary = ProbedBinary::Open(LocateBinary(spec.binary));
  const ElfImage& image = *binary->image;
  const std::vector<UsdtNote> notes = ReadUsdtNotes(image);
  const auto name_of = [](const UsdtNote& note) { return note.provider + ":" + note.name; };
  std::set<std::string> names;
  for (const UsdtNote& note : notes) names.insert(name_of(note));
  // DTrace, and so many manuals, write a dash for two underscores.
  auto [start, done] = ChooseProbes(spec.subject, names);
  if (!names.contains(start))
    std::tie(start, done) = ChooseProbes(absl::StrReplaceAll(spec.subject, {{"-", "__"}}), names);
  if (!names.contains(start)) RefuseProbe(image, start, names);
  if (!done.empty() && !names.contains(done)) RefuseProbe(image, done, names);
  if (start == done) Fail("a pair needs two probes, and not {} twice", start);

  size_t count = 0;
  for (const UsdtNote& note : notes) {
    if (name_of(note) == start) count = std::max(count, ParseOperands(note, image).size());
  }
  std::vector<ProbeSpec::Argument> arguments(count);
  for (size_t i = 0; i < count; ++i) arguments[i].name = fmt::format("arg{}", i + 1);
  if (spec.arguments) arguments = *spec.arguments;
  if (arguments.size() > count)
    Fail("{} has {} arguments, and not {}", start, count, arguments.size());
  spec.arguments = arguments;

  using enum Site::Role;
  SiteRecipe recipe{done.empty() ? SiteRecipe::Form::kMoments : SiteRecipe::Form::kPairs,
                    spec.Fields()};
  for (const UsdtNote& note : notes) {
    if (name_of(note) == start)
      recipe.sites.push_back(SiteOfNote(binary, note, done.empty() ? kMoment : kStart, arguments));
    if (name_of(note) == done) recipe.sites.push_back(SiteOfNote(binary, note, kDone, {}));
  }
  if (std::ranges::any_of(recipe.sites, HasSemaphoreInSharedPage)) {
    recipe.warning = fmt::format(
        "the semaphore of {} shares a page of {} with other data, so it is set only in processes "
        "that run already; attach with -p, or link with -z separate-loadable-segments",
        start, image.path());
  }
  return recipe;
}

std::vector<Site> FindSpanSites(const ProbedBinary::Pointer& binary) try {
  using enum Site::Role;
  const ProbeSpec::Argument key{"key", {FieldType::kAddress, 8}};
  const ProbeSpec::Argument text{"text", {FieldType::kText, 8}};
  const std::map<std::string, std::pair<Site::Role, std::vector<ProbeSpec::Argument>>> known = {
      {"span_begin", {kSpanBegin, {key, text}}},
      {"span_end", {kSpanEnd, {key}}},
      {"mark", {kMark, {text}}},
      {"tag", {kTag, {text, text}}},
      {"pause", {kPause, {}}},
      {"resume", {kResume, {}}},
      {"save", {kSave, {text}}}};
  std::vector<Site> sites;
  for (const UsdtNote& note : ReadUsdtNotes(*binary->image)) {
    const auto found = known.find(note.name);
    if (note.provider == "cairn" && found != known.end())
      sites.push_back(SiteOfNote(binary, note, found->second.first, found->second.second));
  }
  return sites;
} catch (const Error&) {
  return {};
}

}  // namespace cairn
