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

void Interpreters::NoteProgram(const ProcessState& process) {
  Tell([&](InterpreterReaders& readers) {
    readers.Publish(process.pid(), process.interpreter.get());
  });
  if (process.interpreter && !obstacle_.empty())
    WarnOnce("Python frames are left out: " + obstacle_);
}

void Interpreters::Attach(ProcessState& process, Interpreter interpreter) {
  process.interpreter = std::make_shared<Interpreter>(std::move(interpreter));
  NoteProgram(process);
}

void Interpreters::NoteMapping(ProcessState& process, const BinaryMapping& mapping) {
  if (!is_enabled_) return;
  const BinaryRuntimes& runtimes = mapping.module->runtimes();
  const auto in_process = [&](std::optional<ModuleAddress> address) {
    return address ? mapping.range.start + (*address - mapping.module_start) : ProcessAddress();
  };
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
    NoteProgram(process);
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
