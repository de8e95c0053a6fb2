#include "runtimes/hotspot/jvm.h"

#include "base/error.h"
#include "runtimes/hotspot/layout.h"
#include "unwind/architecture.h"

namespace cairn::hotspot {
namespace {

constexpr std::string_view kInterpreter = "Interpreter";

// Time in a hidden method would otherwise pass for its caller's own.
void AddUnlessHidden(std::shared_ptr<const Method> method, int32_t bytecode, bool is_leaf,
                     std::vector<RuntimeFrame>& frames) {
  if (!method->is_hidden || is_leaf) frames.push_back({std::move(method), bytecode});
}

// The tables are filled in as the library is loaded, and the code heaps are made some time after.
std::optional<VmStructs> ReadOnceStarted(const TableVariables& variables, uint64_t bias,
                                         const Remote& remote) try {
  VmStructs structs(variables, bias, remote);
  // The second name is that of versions up to 8, which must get as far as being refused.
  if (remote.Read(structs.FirstOf({"CodeCache::_high_bound", "CodeCache::_heap"})) == 0)
    return std::nullopt;
  return structs;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

bool CanBeReadHere() { return !HostArchitecture().HasLinkRegister(); }

std::unique_ptr<Jvm> Jvm::Attach(const TableVariables& variables, uint64_t bias, Remote remote,
                                 uint32_t serial) {
  std::optional<VmStructs> structs = ReadOnceStarted(variables, bias, remote);
  if (!structs) return nullptr;
  if (!CanBeReadHere()) Fail("Cairn reads them only on x86-64");
  const uint32_t version = KnownVersionOf(*structs, remote);
  std::optional<cairn_hotspot_process> process = DescribeForReader(*structs, remote);
  if (!process) return nullptr;
  process->serial = serial;
  return std::unique_ptr<Jvm>(new Jvm(*std::move(structs), std::move(remote), version, *process));
}

Jvm::Jvm(VmStructs structs, Remote remote, uint32_t version, const cairn_hotspot_process& process)
    : structs_(std::move(structs)),
      remote_(std::move(remote)),
      version_(version),
      process_(process),
      stepper_(process, remote_),
      methods_(structs_, remote_, version, stepper_, process.pauses != 0) {}

std::optional<std::string> Jvm::WholeNameOf(uint32_t tid, std::string_view start) {
  const std::lock_guard lock(mutex_);
  return thread_names_.WholeNameOf(tid, start);
}

bool Jvm::IsInCodeHeap(ProcessAddress address) {
  const std::lock_guard lock(mutex_);
  return stepper_.IsInCodeHeap(address);
}

Stepper::Step Jvm::StepFrom(const Registers& registers, const Memory& stack, bool is_exact,
                            bool has_java_callee) {
  const std::lock_guard lock(mutex_);
  return stepper_.From(registers, stack, is_exact, has_java_callee);
}

Jvm::Meaning Jvm::OfInterpreted(const cairn_hotspot_frame& frame, std::optional<Counts> counts) {
  std::shared_ptr<const Method> method = methods_.At(frame.subject, counts);
  if (!method->bytecodes.empty() && !method->bytecodes.Contains(ProcessAddress(frame.position)))
    Fail("an interpreted frame is not in its method");
  const uint64_t start = method->bytecodes.start.value;
  const uint32_t in_register = frame.detail - static_cast<uint32_t>(start);
  const uint64_t bytecode = frame.detail != 0 && in_register < method->bytecodes.size()
                                ? in_register
                                : frame.position - start;
  Meaning meaning{std::string(kInterpreter)};
  const int32_t position = method->bytecodes.empty() ? -1 : static_cast<int32_t>(bytecode);
  AddUnlessHidden(std::move(method), position, frame.depth == 0, meaning.frames);
  return meaning;
}

const CompiledMethod& Jvm::CompiledMethodOf(const cairn_hotspot_frame& frame) {
  constexpr size_t kMostBytes = 64 << 20;
  if (const auto found = compiled_.find(frame.detail); found != compiled_.end())
    return *found->second;
  auto method =
      std::make_unique<CompiledMethod>(frame, process_.layout, structs_, remote_, version_);
  if ((compiled_bytes_ += method->CountBytes()) > kMostBytes) {
    compiled_.clear();
    compiled_bytes_ = method->CountBytes();
  }
  return *(compiled_[frame.detail] = std::move(method));
}

Jvm::Meaning Jvm::OfCompiled(const cairn_hotspot_frame& frame, bool is_exact,
                             std::optional<Counts> counts) {
  const CompiledMethod& compiled = CompiledMethodOf(frame);
  Meaning meaning{.has_sure_caller = compiled.Confirms(frame, is_exact)};
  for (const auto [address, bytecode] : compiled.ScopesAt(frame, is_exact)) {
    std::shared_ptr<const Method> method = methods_.At(address, counts);
    const bool is_leaf = is_exact && meaning.name.empty();
    meaning.name = method->name;
    AddUnlessHidden(std::move(method), bytecode, is_leaf, meaning.frames);
  }
  return meaning;
}

Jvm::Meaning Jvm::OfStub(const cairn_hotspot_frame& frame) const {
  if (frame.kind == CAIRN_HOTSPOT_BARRIER)
    return {.name = "return barrier", .may_hide_callers = true};
  if (frame.shape == CAIRN_HOTSPOT_LINKED) return {"call_stub"};
  const std::string name = remote_.Text(remote_.Read(frame.subject + process_.layout.blob_name));
  return {.name = name, .may_hide_callers = name.find("continuation") != std::string::npos};
}

std::shared_ptr<const Jvm::Meaning> Jvm::MeaningOf(const cairn_hotspot_frame& frame, bool is_exact,
                                                   std::optional<Counts> counts) try {
  constexpr size_t kMostMeanings = 300'000;
  const std::lock_guard lock(mutex_);
  if (frame.kind == CAIRN_HOTSPOT_BETWEEN_METHODS)
    return std::make_shared<Meaning>(Meaning{std::string(kInterpreter)});
  if (frame.kind == CAIRN_HOTSPOT_INTERPRETED)
    return std::make_shared<Meaning>(OfInterpreted(frame, counts));
  if (meanings_.size() == kMostMeanings) meanings_.clear();
  std::shared_ptr<const Meaning>& meaning =
      meanings_[{frame.position, frame.detail, frame.shape, is_exact}];
  if (meaning) return meaning;
  if (frame.kind == CAIRN_HOTSPOT_COMPILED)
    return meaning = std::make_shared<Meaning>(OfCompiled(frame, is_exact, counts));

  return meaning = std::make_shared<Meaning>(OfStub(frame));
} catch (const Error&) {
  const bool is_stub = !RunsMethods(frame);
  // The shape of an interrupted frame was only presumed.
  return std::make_shared<Meaning>(Meaning{.is_unread = !is_stub,
                                           .may_hide_callers = frame.shape == CAIRN_HOTSPOT_UNKNOWN,
                                           .has_sure_caller = is_stub || !is_exact});
}

}  // namespace cairn::hotspot
