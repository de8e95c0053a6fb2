#include "machine/binaries/binary.h"

#include "binary/pe_image.h"
#include "machine/workers.h"

namespace cairn {
namespace {

std::atomic<uint64_t> last_binary_serial = 0;

ModuleAddress AddressOf(const NameRequest& request, const Image* image) {
  if (!request.is_file_offset || image == nullptr) return request.address;
  return image->AddressOfMapping(FileOffset(request.address.value), 1).value_or(request.address);
}

// A few instructions may come before a function's unwind info. They then run on into it.
bool StartsAnotherFunction(ModuleRules& rules, ModuleAddress symbol, ModuleRange described) {
  constexpr uint64_t kMostBytesBeforeInfo = 64;
  if (described.start - symbol > kMostBytesBeforeInfo || rules.TableFunctionAt(symbol)) return true;
  for (ModuleAddress at = symbol; at < described.start;) {
    const std::optional<Instruction> instruction = rules.architecture().DecodeAt(rules.image(), at);
    if (!instruction || !instruction->FallsThrough()) return true;
    at = instruction->range.end;
  }
  return false;
}

}  // namespace

Binary::Binary(ModuleIdentity identity, BinaryRuntimes runtimes)
    : identity_(std::move(identity)),
      serial_(++last_binary_serial),
      runtimes_(std::move(runtimes)) {}

const PeImage* Binary::pe_image() const { return dynamic_cast<const PeImage*>(image()); }

std::unique_lock<std::mutex> Binary::LockCode() {
  std::unique_lock lock = TryLockCode();
  if (lock) return lock;
  const Workers::Waiting waiting;
  lock.lock();
  return lock;
}

ModuleRules* Binary::Rules() {
  if (!has_loaded_rules()) {
    rules_ = LoadRules();
    has_loaded_rules_.store(true, std::memory_order_release);
  }
  return rules_;
}

void Binary::NameFromRules(ModuleAddress address, AddressNames& names) {
  ModuleRules* rules = Rules();
  if (rules == nullptr) return;
  // A symbol without a size ends, at the latest, where unwind info shows another function's entry.
  if (const auto own = names.may_be_neighbours ? rules->TableFunctionAt(address) : std::nullopt;
      own && own->start > names.function_start &&
      StartsAnotherFunction(*rules, *names.function_start, *own)) {
    names = {};
  }
  std::string& function = names.lines.front().function;
  const bool is_entry = rules->entry_routine().Contains(address);
  if (!names.function_start && (function.empty() || is_entry)) {
    if (const auto range = rules->FunctionAt(address))
      names.function_start = std::max(range->start, names.end_of_named_code);
  }
  if (is_entry) function = "_start";
}

FoundNames Binary::Name(std::span<const NameRequest> requests) {
  const std::lock_guard names_lock(names_mutex_);
  const std::unique_lock throughout =
      NamingNeedsCodeLock() ? LockCode() : std::unique_lock<std::mutex>();
  FoundNames found;
  std::shared_ptr<Namer> namer = OpenNamer();
  const bool has_code = image() != nullptr && !ChangedOnDisk();
  bool any_nameless = false;
  for (const NameRequest& request : requests) {
    const ModuleAddress address = AddressOf(request, image());
    AddressNames& names = found.names.emplace_back(namer ? namer->Name(address) : AddressNames());
    if (has_code) {
      const std::unique_lock briefly = throughout ? std::unique_lock<std::mutex>() : LockCode();
      NameFromRules(address, names);
    }
    any_nameless |= names.lines.front().function.empty();
  }
  found.problems = NamingProblems();
  if (namer) found.advice = namer->Problem();
  if (any_nameless && found.advice.empty()) found.advice = NamingAdvice();
  namer = nullptr;
  AfterNaming();
  return found;
}

}  // namespace cairn
