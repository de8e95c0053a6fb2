#include "capture/bpf_interpreters.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <atomic>

#include "base/error.h"
#include "java.skel.h"
#include "perl.skel.h"
#include "php.skel.h"
#include "python.skel.h"
#include "ruby.skel.h"
#include "v8.skel.h"

namespace cairn {
namespace {

[[noreturn]] void FailToLoadFinishers(int error_number) {
  Fail("the kernel refused their reader ({}); CAIRN_BPF_LOG=1 shows the reason",
       ErrnoText(error_number));
}

}  // namespace

BpfInterpreters::BpfInterpreters(BpfPrograms& programs, Ingest& ingest)
    : programs_(programs), ingest_(ingest) {
  ingest.interpreters().ReadWith(this);
}

BpfInterpreters::~BpfInterpreters() { ingest_.interpreters().ReadWith(nullptr); }

void BpfInterpreters::LoadCounterparts(bpf_object_skeleton& skeleton,
                                       std::span<const uint32_t> places) {
  const bpf_object& walkers = programs_.object();
  bpf_object* object = *skeleton.obj;
  for (bpf_map* map = nullptr; (map = bpf_object__next_map(object, map)) != nullptr;) {
    if (bpf_map__is_internal(map)) continue;
    const bpf_map* shared = bpf_object__find_map_by_name(&walkers, bpf_map__name(map));
    if (shared == nullptr && first_finishers_ != nullptr)
      shared = bpf_object__find_map_by_name(first_finishers_, bpf_map__name(map));
    if (shared == nullptr) continue;
    if (!bpf_map__autocreate(shared)) {
      bpf_map__set_autocreate(map, false);
    } else if (bpf_map__reuse_fd(map, bpf_map__fd(shared)) != 0) {
      FailToLoadFinishers(errno);
    }
  }
  std::vector<bpf_program*> needed;
  for (bpf_program* program = nullptr;
       (program = bpf_object__next_program(object, program)) != nullptr;) {
    const bpf_program* walker =
        bpf_object__find_program_by_name(&walkers, bpf_program__name(program));
    const bool is_needed =
        bpf_program__autoload(walker) && FinisherMapOf(walkers, *walker) != nullptr;
    bpf_program__set_autoload(program, is_needed);
    bpf_program__set_expected_attach_type(program, bpf_program__expected_attach_type(walker));
    if (is_needed) needed.push_back(program);
  }
  if (const int result = bpf_object__load_skeleton(&skeleton); result != 0)
    FailToLoadFinishers(-result);
  for (const bpf_program* program : needed) {
    const int map = bpf_map__fd(FinisherMapOf(walkers, *program));
    const int descriptor = bpf_program__fd(program);
    for (const uint32_t place : places) {
      if (bpf_map_update_elem(map, &place, &descriptor, BPF_ANY) != 0) FailToLoadFinishers(errno);
    }
  }
}

template <typename Skeleton>
void BpfInterpreters::LoadAs(ReaderKind kind) {
  const std::string layout = PathInProc(programs_.kernel_layout());
  const bpf_object_open_opts how{.sz = sizeof how, .btf_custom_path = layout.c_str()};
  Skeleton* opened = Skeleton::open(&how);
  if (opened == nullptr) FailToLoadFinishers(errno);
  const std::shared_ptr<Skeleton> skeleton(opened, Skeleton::destroy);
  skeleton->rodata->settings = programs_.settings();
  if constexpr (std::is_same_v<Skeleton, java_bpf>) {
    bpf_map__set_max_entries(skeleton->maps.java_sections, programs_.CountSlots());
    // They are built from the same source, so their variables are laid out alike.
    if (bpf_map__reuse_fd(skeleton->maps.bss, programs_.variables_descriptor()) != 0)
      FailToLoadFinishers(errno);
    LoadCounterparts(*skeleton->skeleton, std::array<uint32_t, 1>{CAIRN_JAVA_WALKER});
    jvms_.descriptor = bpf_map__fd(skeleton->maps.jvms);
    readers_.at(kind) = {skeleton};
    programs_.UseJavaWalkers();
  } else {
    bpf_map__set_max_entries(skeleton->maps.readers, programs_.CountSlots());
    std::vector<uint32_t> places = {CAIRN_FIRST_LANGUAGE + kind};
    if (first_finishers_ == nullptr) places.push_back(CAIRN_FINISHER);
    LoadCounterparts(*skeleton->skeleton, places);
    if (first_finishers_ == nullptr) first_finishers_ = skeleton->obj;
    interpreters_.descriptor = bpf_map__fd(skeleton->maps.interpreters);
    readers_.at(kind) = {skeleton, skeleton->bss->lost};
    programs_.UseFinishers();
  }
}

void BpfInterpreters::Load(ReaderKind kind) {
  if (readers_.at(kind).skeleton) return;
  switch (kind) {
    case CAIRN_PYTHON: return LoadAs<python_bpf>(kind);
    case CAIRN_V8: return LoadAs<v8_bpf>(kind);
    case CAIRN_RUBY: return LoadAs<ruby_bpf>(kind);
    case CAIRN_PHP: return LoadAs<php_bpf>(kind);
    case CAIRN_PERL: return LoadAs<perl_bpf>(kind);
    default: return LoadAs<java_bpf>(kind);
  }
}

void BpfInterpreters::Publish(uint32_t pid, ReaderKind kind, const void* description) {
  Load(kind);
  if (bpf_map_update_elem(TableOf(kind).descriptor, &pid, description, BPF_ANY) != 0)
    FailWithErrno("their reader has no room for another process");
  TableOf(kind).pids.insert(pid);
}

void BpfInterpreters::Withdraw(uint32_t pid, ReaderKind kind) {
  if (TableOf(kind).pids.erase(pid) > 0) bpf_map_delete_elem(TableOf(kind).descriptor, &pid);
}

uint64_t BpfInterpreters::LostOf(size_t probe) const {
  uint64_t lost = 0;
  for (const Reader& reader : readers_)
    lost += reader.lost != nullptr ? std::atomic_ref(reader.lost[probe]).load() : 0;
  return lost;
}

void BpfInterpreters::ForgetEnded(Nanoseconds now) {
  if (now < next_sweep_) return;
  next_sweep_ = now + 2 * kSecond;
  for (const ReaderKind kind : {ReaderKind{CAIRN_PYTHON}, kJavaReader}) {
    for (const uint32_t pid : std::vector(TableOf(kind).pids.begin(), TableOf(kind).pids.end())) {
      if (ingest_.binaries().processes().EndedBy(pid)) Withdraw(pid, kind);
    }
  }
}

}  // namespace cairn
