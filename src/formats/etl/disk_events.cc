#include "formats/etl/context.h"
#include "formats/input.h"

namespace cairn::etl {
namespace {

// One event for each request, at its start, under the name that Cairn's own recordings give it.
class DiskReader : public EventReader {
 public:
  explicit DiskReader(Context& context) : context_(context) {}

  bool Prepare(const Record& record) override {
    Payload in(record);
    switch (record.hook) {
      case Hook::kFileName:
      case Hook::kFileNameCreate:
      case Hook::kFileNameDelete:
      case Hook::kFileNameRundown: LearnFile(record); return true;
      case Hook::kDiskReadInit:
      case Hook::kDiskWriteInit:
      case Hook::kDiskFlushInit: context_.stacks.Expect(record, record.tid); return true;
      case Hook::kHardFault:
        in.Take(2 * sizeof(uint64_t));
        in.SkipPointers(2);
        context_.stacks.Expect(record, in.U32());
        return true;
      default: return record.hook >= Hook::kDiskRead && record.hook <= Hook::kDiskFlushInit;
    }
  }

  void Read(const Record& record) override {
    switch (record.hook) {
      case Hook::kDiskReadInit:
      case Hook::kDiskWriteInit:
      case Hook::kDiskFlushInit: return Begin(record);
      case Hook::kDiskRead: return Complete(record, "DiskReadInit");
      case Hook::kDiskWrite: return Complete(record, "DiskWriteInit");
      case Hook::kDiskFlush: return Complete(record, "DiskFlushInit");
      case Hook::kHardFault: return AddHardFault(record);
      default: return;
    }
  }

 private:
  void LearnFile(const Record& record) {
    Payload in(record);
    const uint64_t key = in.Pointer();
    const bool begins = record.hook == Hook::kFileNameCreate;
    if (begins || files_.Find(key, record.ticks) == nullptr) {
      files_.Begin(key, begins ? record.ticks : 0) = &record;
    }
  }

  int64_t PathOf(uint64_t key, const Record& record) {
    const Record* const* named = files_.Find(key, record.ticks);
    if (named == nullptr) return 0;
    Payload in(**named);
    in.Pointer();
    return context_.builder.String(in.WideText());
  }

  void Begin(const Record& record) {
    Payload in(record);
    const uint64_t request = in.Pointer();
    const ThreadId thread =
        context_.ThreadOf(record, in.remaining() >= sizeof(uint32_t) ? in.U32() : record.tid);
    begun_[request] = {context_.TimeOf(record), thread, context_.stacks.Intern(record, thread),
                       record.cpu};
  }

  void Complete(const Record& record, std::string_view name) {
    constexpr int64_t kSectorBytes = 512;
    Payload in(record);
    const auto [disk, flags] = in.Read<std::array<uint32_t, 2>>();
    int64_t bytes = 0;
    int64_t sector = 0;
    int64_t path = 0;
    uint64_t request = 0;
    uint64_t ticks = 0;
    if (record.hook == Hook::kDiskFlush) {
      ticks = in.U64();
      request = in.Pointer();
    } else {
      bytes = in.Read<std::array<uint32_t, 2>>()[0];
      sector = in.Read<int64_t>() / kSectorBytes;
      path = PathOf(in.Pointer(), record);
      request = in.Pointer();
      ticks = in.U64();
    }
    ticks = std::min(ticks, record.ticks);
    Event event{context_.trace.SinceStart(record.ticks - ticks), 0,
                EmptyStack(StackEnd::kNotWalked)};
    if (const auto begun = begun_.extract(request)) {
      event = begun.mapped();
    } else {
      event.thread =
          context_.ThreadOf(record, in.remaining() >= sizeof(uint32_t) ? in.U32() : record.tid);
    }
    const std::array<int64_t, 5> values = {
        bytes, static_cast<int64_t>(context_.trace.Length(ticks)),
        context_.builder.String(fmt::format("disk {}", disk)), sector, path};
    event.values = values;
    context_.builder.AddEvent(KindOf(name, {{"device", FieldType::kText}, {"sector"}}), event);
  }

  void AddHardFault(const Record& record) {
    Payload in(record);
    const uint64_t start = std::min(in.U64(), record.ticks);
    in.U64();
    const auto address = static_cast<int64_t>(in.Pointer());
    const int64_t path = PathOf(in.Pointer(), record);
    const auto [tid, bytes] = in.Read<std::array<uint32_t, 2>>();
    const ThreadId thread = context_.ThreadOf(record, tid);
    const std::array<int64_t, 4> values = {
        bytes, static_cast<int64_t>(context_.trace.Length(record.ticks - start)), address, path};
    context_.builder.AddEvent(KindOf("HardFault", {{"address", FieldType::kAddress}}),
                              {context_.trace.SinceStart(start), thread,
                               context_.stacks.Intern(record, thread), record.cpu, values});
  }

  KindId KindOf(std::string_view name, std::vector<Field> fields) {
    fields.insert(fields.begin(), {{std::string(kBytesField), FieldType::kBytes},
                                   {"latency", FieldType::kDuration}});
    fields.push_back({"path", FieldType::kText});
    return FindOrAddKind(context_.builder, {std::string(name), std::move(fields)});
  }

  Context& context_;
  History<const Record*> files_;
  absl::flat_hash_map<uint64_t, Event> begun_;  // By the address of the request.
};

}  // namespace

std::unique_ptr<EventReader> DiskEvents(Context& context) {
  return std::make_unique<DiskReader>(context);
}

}  // namespace cairn::etl
