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
// A thread of the process that is not exiting: the main one, if that still runs.
std::optional<uint32_t> LiveThreadOf(uint32_t pid);
// Whether the process began before `time`, and is not exiting.
bool HasRunSince(uint32_t pid, Nanoseconds time);
// These leave out the recorder.
Target AllProcesses();
// All that have exactly this name, or a program of it. Throws an Error if there is none.
std::vector<uint32_t> ProcessesNamed(const std::string& name);
Target ProcessesWithDescendants(std::span<const uint32_t> pids, const FollowedTasks& left_out = {});

std::string TaskFile(TaskId task, std::string_view name);

// Gives `ingest` the records that would have announced them. Tasks that are gone are skipped.
std::optional<std::string> ThreadName(TaskId task);
void AnnounceMappings(uint32_t pid, Nanoseconds time, Ingest& ingest);
void AnnounceTasks(std::span<const TaskId> tasks, Nanoseconds time, Ingest& ingest);

}  // namespace cairn
