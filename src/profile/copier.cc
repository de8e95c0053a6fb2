#include "profile/copier.h"

namespace cairn {

StringId ProfileCopier::StringOf(StringId id) {
  return strings_.Of(id, [&] { return to_.String(from_.strings[id]); });
}

ModuleId ProfileCopier::ModuleOf(ModuleId id) {
  return modules_.Of(id, [&] {
    const ModuleId module = to_.AddModule(from_.modules[id].identity);
    const std::string& advice = from_.modules[id].naming_advice;
    if (!advice.empty()) to_.SetNamingAdvice(module, advice);
    return module;
  });
}

FrameId ProfileCopier::FrameOf(FrameId id) {
  return frames_.Of(id, [&] {
    std::vector<Line> lines;
    for (const Line& line : from_.LinesOf(id)) {
      const FunctionId function = functions_.Of(line.function, [&] {
        const auto& [name, module, start] = from_.functions[line.function];
        return to_.AddFunction(from_.strings[name], ModuleOf(module), start);
      });
      lines.push_back({function, StringOf(line.file), line.number, line.inlined});
    }
    Frame frame = from_.frames[id];
    frame.module = ModuleOf(frame.module);
    return to_.AddCopiedFrame(frame, lines);
  });
}

StackId ProfileCopier::StackOf(StackId id) {
  for (; id >= kFirstStack && !stacks_.Has(id); id = from_.stacks[id].caller) {
    missing_.push_back(id);
  }
  StackId stack = stacks_.Of(id, [&] { return id; });
  for (; !missing_.empty(); missing_.pop_back()) {
    const FrameId frame = FrameOf(from_.stacks[missing_.back()].frame);
    stack = stacks_.Of(missing_.back(), [&] { return to_.Push(stack, frame); });
  }
  return stack;
}

}  // namespace cairn
