#include "ingest/runtimes/interpreters.h"

#include "base/error.h"
#include "base/text.h"

namespace cairn {

void Interpreters::WarnOnce(std::string text) {
  if (warnings_.insert(text).second) builder_.Warn(std::move(text));
}

void Interpreters::Tell(absl::FunctionRef<void(InterpreterReaders&)> call) {
  if (readers_ == nullptr || !obstacle_.empty()) return;
  try {
    call(*readers_);
  } catch (const Error& error) {
    obstacle_ = error.what();
  }
}

void Interpreters::Prepare() {
  if (is_enabled_) Tell(&InterpreterReaders::Load);
}

void Interpreters::PrepareForJava() {
  if (is_enabled_ && hotspot::CanBeReadHere()) Tell(&InterpreterReaders::LoadForJava);
}

// A forked child of a JVM has none of its threads, and runs no Java.
void Interpreters::NoteProgram(ProcessState& process) {
  process.java = nullptr;
  Tell([&](InterpreterReaders& readers) { readers.PublishJvm(process.pid(), nullptr); });
  PublishPython(process);
}

void Interpreters::AttachIfJvmHasStarted(ProcessState& process) {
  if (!process.java || process.java->jvm || !process.code.generated) return;
  JavaRuntime& java = *process.java;
  try {
    if (readers_ == nullptr && obstacle_.empty()) Fail("only the kernel capture reads them");
    PrepareForJava();
    if (!obstacle_.empty()) throw Error(obstacle_);
    const std::shared_ptr<ProcessMemory> memory = processes_.OpenMemory(process.pid());
    if (!memory) return;
    hotspot::Remote remote([memory](ProcessAddress address, std::span<uint8_t> bytes) {
      return memory->Read(address, bytes);
    });
    java.jvm = hotspot::Jvm::Attach(java.library->runtimes().hotspot.value(), java.bias,
                                    std::move(remote), ++last_serial_);
    if (java.jvm) readers_->PublishJvm(process.pid(), &java.jvm->process());
  } catch (const Error& error) {
    if (processes_.are_live())
      WarnOnce(fmt::format("the Java frames of {} are left out: {}",
                           Printable(java.library->identity().path), error.what()));
    process.java = nullptr;
  }
}

std::shared_ptr<hotspot::Sighting> Interpreters::SightingIn(std::span<const uint64_t> section,
                                                            const ProcessState& process) {
  ByteReader in({reinterpret_cast<const uint8_t*>(section.data()), section.size_bytes()},
                "Java frames");
  const auto head = in.Read<cairn_hotspot_section>();
  const std::shared_ptr<hotspot::Jvm> jvm = process.java ? process.java->jvm : nullptr;
  if (!jvm || jvm->process().serial != head.serial) return nullptr;
  auto sighting = std::make_shared<hotspot::Sighting>(hotspot::Sighting{jvm, head.unloadings});
  sighting->frames.reserve(in.remaining() / sizeof(cairn_hotspot_frame));
  while (!in.done()) sighting->frames.push_back(in.Read<cairn_hotspot_frame>());
  return sighting;
}

std::shared_ptr<hotspot::Sighting> Interpreters::SightingNow(const ProcessState& process,
                                                             bool is_held_still) {
  const std::shared_ptr<hotspot::Jvm> jvm = process.java ? process.java->jvm : nullptr;
  if (!jvm) return nullptr;
  return std::make_shared<hotspot::Sighting>(
      hotspot::Sighting{jvm, is_held_still ? jvm->CountUnloadings() : std::nullopt});
}

void Interpreters::PublishPython(const ProcessState& process) {
  Tell([&](InterpreterReaders& readers) {
    readers.Publish(process.pid(), process.interpreter.get());
  });
  if (process.interpreter && !obstacle_.empty())
    WarnOnce("Python frames are left out: " + obstacle_);
}

void Interpreters::Attach(ProcessState& process, Interpreter interpreter) {
  process.interpreter = std::make_shared<Interpreter>(std::move(interpreter));
  PublishPython(process);
}

void Interpreters::NoteMapping(ProcessState& process, const BinaryMapping& mapping) {
  if (!is_enabled_) return;
  const BinaryRuntimes& runtimes = mapping.module->runtimes();
  const auto in_process = [&](std::optional<ModuleAddress> address) {
    return address ? mapping.range.start + (*address - mapping.module_start) : ProcessAddress();
  };
  if (runtimes.hotspot && !process.java) {
    process.java = std::make_shared<JavaRuntime>(
        JavaRuntime{mapping.module, in_process(ModuleAddress()).value});
  }
  if (runtimes.hotspot || mapping.module->is_generated()) AttachIfJvmHasStarted(process);
  if (const std::optional<python::Build>& build = runtimes.python) {
    if (!build->problem.empty()) {
      return WarnOnce(fmt::format("the Python frames of {} are left out: {}",
                                  Printable(mapping.module->identity().path), build->problem));
    }
    const uint64_t runtime = in_process(build->runtime).value;
    if (process.interpreter && process.interpreter->python.runtime == runtime) return;
    const ModuleRange code = mapping.module->image()->CodeExtent();
    Attach(process, {{runtime, ++last_serial_, {}, build->layout},
                     build->loop,
                     {in_process(code.start), in_process(code.end)},
                     in_process(build->find_own_thread),
                     in_process(build->name_allocator)});
  } else if (process.interpreter && process.interpreter->code.Overlaps(mapping.range)) {
    // It has been unloaded.
    process.interpreter = nullptr;
    PublishPython(process);
  }
  if (runtimes.asyncio && process.interpreter) {
    Interpreter interpreter = *process.interpreter;
    interpreter.python.task = *runtimes.asyncio;
    Attach(process, std::move(interpreter));
  }
}

bool Interpreters::Adopt(RuntimeStack& stack, ThreadState& thread) {
  if (!thread.process->interpreter) return false;
  stack.loop = thread.process->interpreter->loop;
  if (!stack.thread_name.empty() && stack.thread_name != thread.recorded->get().name)
    thread.recorded->Rename(builder_, stack.thread_name);
  return true;
}

}  // namespace cairn
