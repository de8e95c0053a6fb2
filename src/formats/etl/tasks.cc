#include "formats/etl/tasks.h"

#include <fmt/core.h>

namespace cairn::etl {
namespace {

void SkipUser(Payload& in) {
  ByteReader ahead = in;
  if (ahead.Read<uint32_t>() == 0) {
    in.U32();
    return;
  }
  in.SkipPointers(2);
  const uint8_t authorities = in.Take(sizeof(uint64_t))[1];
  in.Take(authorities * sizeof(uint32_t));
}

// Windows passes one string, and this is how its C library splits it. Quotes join words. Before a
// quote, each pair of backslashes stands for one, and an odd one makes the quote a plain character.
// In the program's name, a backslash is always itself.
std::vector<std::string> SplitWindowsCommandLine(std::string_view text) {
  std::vector<std::string> words;
  for (size_t at = 0; (at = text.find_first_not_of(" \t", at)) != std::string_view::npos;) {
    std::string& word = words.emplace_back();
    size_t backslashes = 0;
    for (bool quoted = false; at < text.size() && (quoted || (text[at] != ' ' && text[at] != '\t'));
         ++at) {
      if (text[at] != '"') {
        word += text[at];
        backslashes = text[at] == '\\' && words.size() > 1 ? backslashes + 1 : 0;
        continue;
      }
      word.resize(word.size() - (backslashes + 1) / 2);
      if (std::exchange(backslashes, 0) % 2 == 1) {
        word += '"';
      } else if (quoted && text.substr(at + 1).starts_with('"')) {
        word += text[++at];
      } else {
        quoted = !quoted;
      }
    }
  }
  return words;
}

}  // namespace

void Tasks::LearnProcess(const Record& record) {
  Payload in(record);
  in.SkipPointers(1);
  const auto [pid, parent, session, status] = in.Read<std::array<uint32_t, 4>>();
  if (record.version >= 3) in.SkipPointers(1);
  if (record.version >= 4) in.U32();
  SkipUser(in);
  ProcessEntry& process = record.hook == Hook::kProcessStart ? processes_.Begin(pid, record.ticks)
                                                             : ProcessAt(pid, record.ticks);
  if (!process.name.empty()) return;
  process.name = in.CString();
  process.parent = parent;
  process.command_line = SplitWindowsCommandLine(in.WideText());
}

void Tasks::LearnThread(const Record& record) {
  Payload in(record);
  const auto [pid, tid] = in.Read<std::array<uint32_t, 2>>();
  ThreadEntry& thread = record.hook == Hook::kThreadStart ? threads_.Begin(tid, record.ticks)
                                                          : threads_.FindOrAdd(tid, record.ticks);
  if (thread.pid == kNoTask) thread.pid = pid;
  const size_t before_name = record.hook == Hook::kThreadName ? 0 : 7 * record.pointer_bytes + 8;
  in.Take(std::min(before_name, in.remaining()));
  if (std::string name = in.WideText(); !name.empty()) thread.name = std::move(name);
}

bool Tasks::Learn(const Record& record) {
  const Hook hook = record.hook;
  if ((hook >= Hook::kProcessStart && hook <= Hook::kProcessAtEnd) ||
      hook == Hook::kProcessDefunct) {
    LearnProcess(record);
    return true;
  }
  if ((hook >= Hook::kThreadStart && hook <= Hook::kThreadAtEnd) || hook == Hook::kThreadName) {
    LearnThread(record);
    return true;
  }
  return false;
}

ThreadId Tasks::ThreadAt(uint32_t tid, uint64_t ticks, uint32_t pid) {
  ThreadEntry& thread = threads_.FindOrAdd(tid, ticks);
  if (thread.id) return *thread.id;
  if (thread.pid != kNoTask) pid = thread.pid;
  if (tid == 0) pid = 0;
  ProcessEntry& process = ProcessAt(pid, ticks);
  if (process.name.empty())
    process.name = pid == 0 ? "Idle" : (pid == kNoTask ? "unknown" : fmt::format(":{}", pid));
  if (!process.id)
    process.id = builder_.AddProcess({.pid = pid,
                                      .name = process.name,
                                      .parent = process.parent,
                                      .command_line = process.command_line});
  process_of_.push_back(&process);
  return *(thread.id = builder_.AddThread(
               {tid, *process.id, thread.name.empty() ? process.name : thread.name}));
}

}  // namespace cairn::etl
