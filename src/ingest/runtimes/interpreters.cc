#include "ingest/runtimes/interpreters.h"

#include "base/error.h"
#include "base/task_status.h"
#include "base/text.h"
#include "machine/binaries/generated_code.h"
#include "runtimes/reading/entry.h"
#include "runtimes/v8/isolate.h"

namespace cairn {
namespace {

std::string_view TitleOf(const cairn_interpreter& description) {
  return LanguageOf(KindOfLanguage(description.language)).title;
}

ProcessAddress InProcess(const BinaryMapping& mapping, std::optional<ModuleAddress> address) {
  return address ? mapping.range.start + (*address - mapping.module_start) : ProcessAddress();
}

}  // namespace

void Interpreters::WarnOnce(std::string text) {
  if (warnings_.insert(text).second) builder_.Warn(std::move(text));
}

void Interpreters::Tell(ReaderKind kind, absl::FunctionRef<void(InterpreterReaders&)> call) {
  if (readers_ == nullptr || !obstacles_.at(kind).empty()) return;
  try {
    call(*readers_);
  } catch (const Error& error) {
    obstacles_.at(kind) = error.what();
  }
}

void Interpreters::Prepare(ReaderKind kind) {
  if (is_enabled_ && (kind == CAIRN_PYTHON || hotspot::CanBeReadHere()))
    Tell(kind, [&](InterpreterReaders& readers) { readers.Load(kind); });
}

// A forked child of a JVM has none of its threads, and runs no Java.
void Interpreters::NoteProgram(ProcessState& process) {
  process.java = nullptr;
  process.has_constants_paged_in = false;
  if (readers_ != nullptr) readers_->Withdraw(process.pid(), kJavaReader);
  Publish(process);
}

std::optional<Remote> Interpreters::OpenRemote(const ProcessState& process) {
  const std::shared_ptr<ProcessMemory> memory = processes_.OpenMemory(process.pid());
  if (!memory) return std::nullopt;
  return Remote([memory](ProcessAddress address, std::span<uint8_t> bytes) {
    return memory->Read(address, bytes);
  });
}

void Interpreters::AttachIfJvmHasStarted(ProcessState& process) {
  if (!process.java || process.java->jvm || !process.code.generated) return;
  JavaRuntime& java = *process.java;
  try {
    if (!processes_.are_live()) Fail("they can be read only as it runs");
    Prepare(kJavaReader);
    if (!obstacles_[kJavaReader].empty()) throw Error(obstacles_[kJavaReader]);
    std::optional<Remote> remote = OpenRemote(process);
    if (!remote) return;
    java.jvm = hotspot::Jvm::Attach(java.library->runtimes().hotspot.value(), java.bias,
                                    *std::move(remote), ++last_serial_);
    if (java.jvm && readers_ != nullptr)
      readers_->Publish(process.pid(), kJavaReader, &java.jvm->process());
  } catch (const Error& error) {
    if (processes_.are_live())
      WarnOnce(fmt::format("the Java frames of {} are left out: {}",
                           Printable(java.library->identity().path), error.what()));
    process.java = nullptr;
    Advise(process);
  }
}

void Interpreters::CompleteName(ThreadState& thread) {
  constexpr size_t kKernelsBytes = 15;
  constexpr uint8_t kMostTries = 3;
  const Thread& recorded = thread.recorded->get();
  hotspot::Jvm* jvm = thread.process->java->jvm.get();
  if (jvm == nullptr || recorded.name.size() != kKernelsBytes || thread.naming_tries == kMostTries)
    return;
  ++thread.naming_tries;
  const uint32_t own_id = TaskStatusNumber(recorded.tid, "NSpid").value_or(recorded.tid);
  if (const std::optional<std::string> name = jvm->WholeNameOf(own_id, recorded.name)) {
    thread.naming_tries = kMostTries;
    thread.recorded->Rename(builder_, *name);
  }
}

std::shared_ptr<RuntimeStack> Interpreters::Decode(uint64_t reader,
                                                   std::span<const uint64_t> section,
                                                   ThreadState& thread, Nanoseconds time) {
  ByteReader in(BytesOf(section), "an interpreter's frames");
  const auto first =
      in.remaining() >= sizeof(SectionEntry) ? in.Read<SectionEntry>() : SectionEntry();
  if (first.detail != CAIRN_V8) return decoder_.Decode(reader, section);
  const Interpreter* interpreter = thread.process->interpreter.get();
  if (interpreter == nullptr || !interpreter->v8) return nullptr;
  if (!thread.isolate) {
    std::optional<Remote> remote = OpenRemote(*thread.process);
    if (!remote) return nullptr;
    thread.isolate = std::make_shared<v8::Isolate>(interpreter->v8, *std::move(remote));
  }
  const auto is_generated = [&](ProcessAddress address) {
    const ProcessCode& code = thread.process->code;
    const BinaryMapping* mapping = code.Find(address, code.last_change());
    return mapping != nullptr && mapping->module->is_generated();
  };
  return std::make_shared<RuntimeStack>(
      RuntimeStack{.serial = first.number,
                   .gap = {GapOf(ModuleKind::kJavaScript)},
                   .placer = thread.isolate->Decode(in, time, is_generated)});
}

std::shared_ptr<RuntimeStack> Interpreters::UnreadAt(const ProcessState& process,
                                                     Nanoseconds time) {
  const Interpreter* interpreter = process.interpreter.get();
  if (interpreter == nullptr || !interpreter->loop || time >= process.unread_until) return nullptr;
  return std::make_shared<RuntimeStack>(
      RuntimeStack{.is_unread = true,
                   .gap = {GapOf(KindOfLanguage(interpreter->description.language))},
                   .binary = interpreter->binary,
                   .loop = interpreter->loop});
}

std::shared_ptr<hotspot::Sighting> Interpreters::SightingIn(std::span<const uint64_t> section,
                                                            const ProcessState& process) {
  ByteReader in(BytesOf(section), "Java frames");
  const auto head = in.Read<cairn_hotspot_section>();
  const std::shared_ptr<hotspot::Jvm> jvm = process.java ? process.java->jvm : nullptr;
  if (!jvm || jvm->process().serial != head.serial) return nullptr;
  auto sighting = std::make_shared<hotspot::Sighting>(hotspot::Sighting{jvm, head.counts});
  sighting->frames.reserve(in.remaining() / sizeof(cairn_hotspot_frame));
  while (!in.done()) {
    auto frame = in.Read<cairn_hotspot_frame>();
    const bool is_in_heap = frame.shape == CAIRN_HOTSPOT_IN_HEAP;
    if (is_in_heap) frame.shape = CAIRN_HOTSPOT_FULL;
    (is_in_heap ? sighting->in_heap : sighting->frames).push_back(frame);
  }
  return sighting;
}

std::shared_ptr<hotspot::Sighting> Interpreters::SightingNow(const ProcessState& process,
                                                             bool is_held_still) {
  const std::shared_ptr<hotspot::Jvm> jvm = process.java ? process.java->jvm : nullptr;
  if (!jvm) return nullptr;
  return std::make_shared<hotspot::Sighting>(
      hotspot::Sighting{jvm, is_held_still ? jvm->CountsNow() : std::nullopt});
}

void Interpreters::Publish(const ProcessState& process) {
  if (!process.interpreter) {
    if (readers_ != nullptr) readers_->Withdraw(process.pid(), CAIRN_PYTHON);
    return;
  }
  const cairn_interpreter& description = process.interpreter->description;
  Tell(description.language, [&](InterpreterReaders& readers) {
    readers.Publish(process.pid(), description.language, &description);
  });
  if (const std::string& obstacle = obstacles_.at(description.language); !obstacle.empty())
    WarnOnce(fmt::format("{} frames are left out: {}", TitleOf(description), obstacle));
}

void Interpreters::Replace(ProcessState& process, Interpreter interpreter) {
  process.interpreter = std::make_shared<Interpreter>(std::move(interpreter));
  Publish(process);
}

void Interpreters::Attach(ProcessState& process, const BinaryMapping& mapping,
                          const InterpreterBuild& build) {
  const ModuleIdentity& binary = mapping.module->identity();
  const auto leave_out = [&](const cairn_interpreter& description, const ModuleIdentity& of,
                             std::string_view why) {
    WarnOnce(fmt::format("the {} frames of {} are left out: {}", TitleOf(description),
                         Printable(of.path), why));
  };
  if (!build.problem.empty()) return leave_out(build.description, binary, build.problem);
  cairn_interpreter description = build.description;
  description.runtime = InProcess(mapping, ModuleAddress(description.runtime)).value;
  if (const Interpreter* old = process.interpreter.get();
      old != nullptr && old->description.language != description.language) {
    constexpr std::string_view kOnlyOne = "Cairn reads only one interpreter in a process";
    if (old->description.language < description.language)
      return leave_out(description, binary, kOnlyOne);
    leave_out(old->description, *old->binary, kOnlyOne);
  } else if (old != nullptr && (old->description.runtime == description.runtime ||
                                (build.v8 && *old->binary == binary))) {
    // V8 maps its builtins a second time, near its compiled code.
    return;
  }
  description.serial = ++last_serial_;
  const ModuleRange code = mapping.module->image()->CodeExtent();
  Replace(process,
          {description,
           std::make_shared<ModuleIdentity>(binary),
           build.loop,
           {InProcess(mapping, code.start), InProcess(mapping, code.end)},
           build.v8,
           InProcess(mapping, build.find_own_thread),
           InProcess(mapping, build.name_allocator),
           {InProcess(mapping, build.constants.start), InProcess(mapping, build.constants.end)}});
  process.unread_until = obstacles_.at(description.language).empty() ? Now() : 0;
  last_attached_ = std::max(last_attached_, process.unread_until);
}

// A perf map would add nothing to the frames that are read.
void Interpreters::Advise(const ProcessState& process) const {
  const bool is_read =
      process.java ||
      (process.interpreter && (process.advice == nullptr ||
                               obstacles_.at(process.interpreter->description.language).empty()));
  if (process.code.generated)
    process.code.generated->runtime_advice = is_read ? "" : process.advice;
}

void Interpreters::NoteMapping(ProcessState& process, const BinaryMapping& mapping) {
  const BinaryRuntimes& runtimes = mapping.module->runtimes();
  if (runtimes.advice.on_generated_code != nullptr)
    process.advice = runtimes.advice.on_generated_code;
  if (!is_enabled_) return Advise(process);
  if (runtimes.advice.on_work != nullptr && runtimes.advice.entries.empty())
    WarnOnce(runtimes.advice.on_work);
  if (runtimes.hotspot && !process.java) {
    process.java = std::make_shared<JavaRuntime>(
        JavaRuntime{mapping.module, InProcess(mapping, ModuleAddress()).value});
  }
  // With -p, its generated code may be listed before it.
  if (runtimes.hotspot || mapping.module->is_generated()) AttachIfJvmHasStarted(process);
  if (runtimes.interpreter) {
    Attach(process, mapping, *runtimes.interpreter);
  } else if (process.interpreter && process.interpreter->code.Overlaps(mapping.range)) {
    // It has been unloaded.
    process.interpreter = nullptr;
    Publish(process);
  }
  if (runtimes.asyncio && process.interpreter &&
      process.interpreter->description.language == CAIRN_PYTHON) {
    Interpreter interpreter = *process.interpreter;
    interpreter.description.python.task = *runtimes.asyncio;
    Replace(process, std::move(interpreter));
  }
  Advise(process);
}

// Some names lie in the interpreter's binary, whose pages a forked child has only once something
// touches them. A reader in the kernel cannot do that.
void Interpreters::PageInConstants(ProcessState& process) {
  constexpr uint64_t kMostBytes = 16 << 20;
  const ProcessRange constants = process.interpreter->constants;
  if (constants.empty() || std::exchange(process.has_constants_paged_in, true)) return;
  std::vector<uint8_t> bytes(std::min(constants.size(), kMostBytes));
  if (const std::optional<Remote> remote = OpenRemote(process))
    remote->CopySome(constants.start.value, bytes);
}

bool Interpreters::Adopt(RuntimeStack& stack, ThreadState& thread) {
  if (!thread.process->interpreter) return false;
  if (std::ranges::any_of(stack.groups, &RuntimeStack::Group::is_cut))
    PageInConstants(*thread.process);
  stack.loop = thread.process->interpreter->loop;
  stack.binary = thread.process->interpreter->binary;
  if (!stack.thread_name.empty() && stack.thread_name != thread.recorded->get().name)
    thread.recorded->Rename(builder_, stack.thread_name);
  return true;
}

}  // namespace cairn
