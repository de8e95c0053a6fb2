#pragma once

#include "formats/etl/stacks.h"
#include "formats/etl/trace.h"

namespace cairn::etl {

// What is known of a trace, for those who make events of its records.
struct Context {
  const Trace& trace;
  ProfileBuilder& builder;
  Tasks tasks{builder};
  Code code{builder, tasks};
  Stacks stacks{builder, code};

  Nanoseconds TimeOf(const Record& record) const { return trace.SinceStart(record.ticks); }
  ThreadId ThreadOf(const Record& record, uint32_t tid) {
    return tasks.ThreadAt(tid, record.ticks, tid == record.tid ? record.pid : kNoTask);
  }
};

// Makes events of one family of records. Each pass gives it all records, in time order.
class EventReader {
 public:
  virtual ~EventReader() = default;

  // Says which records await a stack. False if the record is not of its family.
  virtual bool Prepare(const Record& record) = 0;
  virtual void Read(const Record& record) = 0;
  virtual void Finish(Nanoseconds /*end*/) {}
};

// Samples, faults, and the other events that one record holds whole.
std::unique_ptr<EventReader> SimpleEvents(Context& context);
std::unique_ptr<EventReader> SchedulerEvents(Context& context);
// Disk requests and hard faults.
std::unique_ptr<EventReader> DiskEvents(Context& context);
std::unique_ptr<EventReader> AllocationEvents(Context& context);

}  // namespace cairn::etl
