#pragma once

#include <optional>
#include <span>

#include "capture/target.h"
#include "ingest/ingest.h"

// What /proc says about processes that were running before the recorder looked.
namespace cairn {

uint32_t OwnPidNamespace();
bool InFirstPidNamespace();
// False after `unshare --pid` without --mount-proc.
bool ProcShowsOwnNamespace();

// The process that a process or thread ID belongs to. Throws an Error if there is none.
uint32_t ProcessOfId(uint32_t id);
// These leave out the recorder.
Target AllProcesses();
Target ProcessesWithDescendants(std::span<const uint32_t> pids);

// Gives `ingest` the records that would have announced them. Tasks that are gone are skipped.
std::optional<std::string> ThreadName(TaskId task);
void AnnounceMappings(uint32_t pid, Nanoseconds time, Ingest& ingest);
void AnnounceTasks(std::span<const TaskId> tasks, Nanoseconds time, Ingest& ingest);

// The user stack of a thread that is blocked now; absent if it is not.
std::optional<StackKey> StackIfBlocked(TaskId task, bool walk, Ingest& ingest);

}  // namespace cairn
