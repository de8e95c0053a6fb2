#include "analysis/health/doctor.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "analysis/health/advice.h"
#include "analysis/health/culprits.h"
#include "analysis/query/field_text.h"
#include "audit/check.h"
#include "base/text.h"
#include "binary/pe_image.h"
#include "profile/facts.h"

namespace cairn {
namespace {

constexpr double kLeastRepairedPercent = 2;
constexpr std::string_view kWrongUnwindInfo = "wrong_unwind_info";
constexpr std::string_view kRestrictedUnwinder = "restricted_unwinder";
constexpr std::string_view kUseDefaultUnwinder = "record with the default --unwinder";

bool BlamesUnwindInfo(StackEnd end) {
  return end == StackEnd::kBadReturnAddress || end == StackEnd::kDidNotAdvance ||
         end == StackEnd::kUnknownRegister || end == StackEnd::kBadExpression;
}

class Doctor {
 public:
  Doctor(const Profile& profile, const StackBreaks& breaks, const SearchPaths& paths)
      : profile_(profile),
        breaks_(breaks),
        paths_(paths),
        foreign_(facts::Text(profile, facts::kCapture).empty()) {}

  bool foreign() const { return foreign_; }

  Diagnosis Examine(const Culprit& culprit) {
    Diagnosis found{.function = "[unknown]",
                    .stacks = culprit.stacks,
                    .weight = culprit.weight,
                    .repaired = culprit.repaired};
    StackEnd end = Commonest(culprit.ends);
    if (!culprit.frames.empty()) {
      const FrameId frame = Commonest(culprit.frames);
      found.function = profile_.NameOf(culprit.function);
      found.module = profile_.modules[profile_.frames[frame].module].identity.FileName();
      found.source = profile_.strings[profile_.LinesOf(frame).front().file];
      if (end == StackEnd::kCutElsewhere) {
        const bool generated = profile_.KindOf(frame) == ModuleKind::kGenerated;
        end = generated ? StackEnd::kGeneratedCode : StackEnd::kNoUnwindInfo;
        found.probable = true;
      }
    }
    found.probable |= culprit.signs.contains(Break::kSameDepth);
    found.evidence = Evidence(culprit);
    if (HasSignedCallers(culprit)) return ExplainSigned(std::move(found));
    const bool sound = !culprit.frames.empty() &&
                       (end == StackEnd::kNoUnwindInfo || BlamesUnwindInfo(end)) &&
                       ConsultBinary(Commonest(culprit.frames), end, found);
    if (end == StackEnd::kGeneratedCode && LeftOut("code")) {
      found.cause = kRestrictedUnwinder;
      found.detail = "generated code is walked by reading it, which --unwinder did not allow";
      found.fix = kUseDefaultUnwinder;
    } else if (!sound) {
      Explain(end, found);
    } else if (end == StackEnd::kNoUnwindInfo || LeftOut("go") || LeftOut("cfi")) {
      ExplainSound(found);
    } else {
      found.cause = "unknown";
      found.detail =
          "the cause is unknown: the function's unwind info is right, so an inner frame or the "
          "stack itself was not as it should be";
    }
    return found;
  }

 private:
  bool LeftOut(std::string_view source) const {
    const std::string allowed(facts::Text(profile_, facts::kUnwinder));
    return !allowed.empty() && allowed != "auto" && allowed.find(source) == std::string::npos;
  }

  // Null if the frame's code is not at hand.
  BinaryCheck* CheckOf(const Frame& frame) {
    const ModuleIdentity& identity = profile_.modules[frame.module].identity;
    if (identity.kind != ModuleKind::kFile || frame.Has(Frame::kFileOffset)) return nullptr;
    const auto [entry, added] = checks_.try_emplace(frame.module);
    if (added) entry->second = BinaryCheck::Find(identity, paths_);
    return entry->second.get();
  }

  // Returns whether the binary clears the function.
  bool ConsultBinary(FrameId id, StackEnd& end, Diagnosis& found) {
    const Frame& frame = profile_.frames[id];
    BinaryCheck* check = frame.Has(Frame::kNoAddress) ? nullptr : CheckOf(frame);
    if (check == nullptr) return false;
    const std::optional<Finding> finding = check->CheckAt(frame.inside());
    // The recorder's audit can find a contradiction that this check does not.
    if (!finding && found.repaired && end != StackEnd::kNoUnwindInfo) return false;
    if (!finding) {
      found.evidence.emplace_back("the binary has unwind info for it that agrees with its code");
      return true;
    }
    const bool missing = finding->problem == Finding::Problem::kMissing;
    end = missing ? StackEnd::kNoUnwindInfo : StackEnd::kBadReturnAddress;
    found.probable = false;
    found.evidence.push_back(fmt::format("the binary confirms it, at {:#x}-{:#x}: {}",
                                         finding->range.start.value, finding->range.end.value,
                                         finding->detail));
    if (found.source.empty()) found.source = finding->source_file;
    if (finding->is_simd) {
      found.evidence.emplace_back("it is SIMD code, probably hand-written assembly");
    }
    found.directives = absl::StrSplit(finding->FixIn(), '\n', absl::SkipEmpty());
    return false;
  }

  bool HasSignedCallers(const Culprit& culprit) const {
    const auto is_signed = [&](FrameId frame) { return breaks_.IsSignedAddress(frame); };
    return 2 * static_cast<size_t>(std::ranges::count_if(culprit.garbage, is_signed)) >
           culprit.garbage.size();
  }

  static Diagnosis ExplainSigned(Diagnosis found) {
    found.cause = "signed_return_address";
    found.probable = true;
    found.detail =
        "probable cause: the return addresses carry aarch64's pointer authentication codes, and "
        "the tool did not strip them";
    found.fix =
        "record with Cairn or a newer version of the tool, or build with -mbranch-protection=none";
    return found;
  }

  // The binary is not at fault, so the way in which the stacks were walked is.
  void ExplainSound(Diagnosis& found) const {
    found.cause = foreign_ ? TextOf(StackEnd::kCutElsewhere).token : kRestrictedUnwinder;
    found.probable = foreign_;
    found.detail = foreign_ ? "probable cause: the tool did not use the function's unwind info; it "
                              "may follow frame pointers, or copy too little of the stack"
                            : "the function has unwind info, but none that --unwinder allowed";
    found.fix = foreign_ ? "record with Cairn; or build with -fno-omit-frame-pointer, or have the "
                           "tool copy more of the stack"
                         : kUseDefaultUnwinder;
  }

  void Explain(StackEnd end, Diagnosis& found) const {
    found.cause = BlamesUnwindInfo(end) ? kWrongUnwindInfo : TextOf(end).token;
    const Advice advice = AdviceFor(profile_, end);
    found.detail = advice.cause;
    found.fix = advice.fix;
    const bool missing = end == StackEnd::kNoUnwindInfo;
    if (HasWindowsName(found.module) && (missing || BlamesUnwindInfo(end))) {
      found.detail = missing
                         ? "the function has no unwind info: its .pdata entry is missing, as is "
                           "usual for assembly that is declared with a plain PROC"
                         : "the function's .pdata and .xdata do not describe its frame";
      found.fix =
          "declare it with PROC FRAME, describe each step of its prologue with .pushreg, "
          ".allocstack, .setframe or .savexmm128, and end the prologue with .endprolog (in GNU "
          "assembly: .seh_proc to .seh_endprologue). If the code is vendored, fix it upstream";
    } else if (missing) {
      found.detail = "the function has no unwind info: its CFI is missing from .eh_frame";
      found.fix =
          "in assembly, put it between .cfi_startproc and .cfi_endproc, and describe each change "
          "to the stack with .cfi_def_cfa_offset, .cfi_def_cfa_register and .cfi_offset; build C "
          "and C++ with -fasynchronous-unwind-tables";
      if (found.probable) {
        found.fix += ". If the tool follows frame pointers, build with -fno-omit-frame-pointer";
      }
    } else if (found.repaired) {
      found.detail = "the function's unwind info is wrong: its machine code contradicts it";
    } else if (end == StackEnd::kDepthLimit && foreign_) {
      found.fix =
          "raise the tool's depth limit (for perf, kernel.perf_event_max_stack), or record with "
          "Cairn; `cairn butterfly` merges such stacks, and --rejoin grafts some";
    }
    if (found.probable) found.detail = "probable cause: " + found.detail;
  }

  std::string Listed(const std::set<FrameId>& frames) const {
    constexpr size_t kMost = 5;
    std::set<std::string> names;
    for (auto id = frames.begin(); id != frames.end() && names.size() < kMost; ++id) {
      const std::span<const Line> lines = profile_.LinesOf(*id);
      const bool named = !lines.empty() && profile_.functions[lines[0].function].name != 0;
      names.insert(named ? profile_.NameOf(lines[0].function)
                         : fmt::format("{:#x}", profile_.frames[*id].address.value));
    }
    return fmt::format("{}{}", fmt::join(names, ", "), frames.size() > kMost ? ", …" : "");
  }

  std::string Describe(Break::Sign sign, const Culprit& culprit) const {
    const FunctionId root = breaks_.RootOf(Commonest(culprit.threads));
    switch (sign) {
      case Break::kNoCodeAddress:
        return "its callers are in no known code: " + Listed(culprit.garbage);
      case Break::kBareLabels:
        return "labels have no native frames under them: " + Listed(culprit.labels);
      case Break::kOtherRoot:
        if (!breaks_.HasRealStacks(Commonest(culprit.threads)))
          return "none of the thread's stacks has more than two frames";
        return fmt::format("the thread's samples split between roots: the others start at {}",
                           root != StackBreaks::kNoFunction ? profile_.NameOf(root) : "its entry");
      case Break::kSameDepth: break;
    }
    return fmt::format(
        "the stack has the same great depth as others, {} frames, and none is deeper",
        culprit.depth);
  }

  std::vector<std::string> Evidence(const Culprit& culprit) const {
    std::vector<std::string> evidence;
    const auto add = [&](uint64_t count, std::string_view text) {
      evidence.push_back(fmt::format("in {}, {}", Counted(count, "stack"), text));
    };
    for (const auto& [sign, count] : culprit.signs) add(count, Describe(sign, culprit));
    if (culprit.repaired) {
      add(culprit.stacks,
          "Cairn found its caller from the machine code; tools that rely on unwind info break "
          "here");
    } else if (culprit.signs.empty()) {
      for (const auto& [end, count] : culprit.ends) {
        add(count, end == StackEnd::kDepthLimit
                       ? fmt::format("the walk stopped at {} frames", WithCommas(culprit.depth))
                       : fmt::format("the walk stopped here: {}", TextOf(end).cause));
      }
    }
    const ThreadId thread = Commonest(culprit.threads);
    evidence.push_back(fmt::format("{} in thread {}",
                                   culprit.threads.size() > 1 ? "most are" : "all are",
                                   ThreadText(profile_, thread)));
    return evidence;
  }

  const Profile& profile_;
  const StackBreaks& breaks_;
  const SearchPaths& paths_;
  bool foreign_;
  absl::flat_hash_map<ModuleId, std::unique_ptr<BinaryCheck>> checks_;
};

}  // namespace

DoctorReport Diagnose(const View& view, const DoctorOptions& options) {
  return Diagnose(std::span(&view, 1), options);
}

DoctorReport Diagnose(std::span<const View> views, const DoctorOptions& options) {
  const Profile& profile = views.front().profile();
  const StackBreaks breaks(profile);
  const Culprits found(views, breaks);
  Doctor doctor(profile, breaks, options.paths);
  DoctorReport report{found, found.threads, {}, 0, doctor.foreign()};
  for (const Culprit& culprit : found.culprits) {
    if (culprit.repaired && !options.all &&
        Percent(culprit.stacks, report.stacks) < kLeastRepairedPercent) {
      ++report.minor_findings;
    } else {
      report.findings.push_back(doctor.Examine(culprit));
    }
  }
  std::ranges::stable_sort(report.findings, std::greater(), &Diagnosis::weight);
  return report;
}

}  // namespace cairn
