#include "capture/bpf_interpreters.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <atomic>

#include "base/error.h"
#include "finishers.skel.h"
#include "java.skel.h"

namespace cairn {
namespace {

[[noreturn]] void FailToLoadFinishers(int error_number) {
  Fail("the kernel refused their reader ({}); CAIRN_BPF_LOG=1 shows the reason",
       ErrnoText(error_number));
}

}  // namespace

void BpfInterpreters::Deleter::operator()(finishers_bpf* skeleton) const {
  finishers_bpf__destroy(skeleton);
}

void BpfInterpreters::Deleter::operator()(java_bpf* skeleton) const { java_bpf__destroy(skeleton); }

BpfInterpreters::BpfInterpreters(BpfPrograms& programs, Ingest& ingest)
    : programs_(programs), ingest_(ingest) {
  ingest.interpreters().ReadWith(this);
}

BpfInterpreters::~BpfInterpreters() { ingest_.interpreters().ReadWith(nullptr); }

void BpfInterpreters::LoadCounterparts(bpf_object_skeleton& skeleton, cairn_counterpart kind) {
  const bpf_object& walkers = programs_.object();
  bpf_object* object = *skeleton.obj;
  for (bpf_map* map = nullptr; (map = bpf_object__next_map(object, map)) != nullptr;) {
    const bpf_map* shared = bpf_map__is_internal(map)
                                ? nullptr
                                : bpf_object__find_map_by_name(&walkers, bpf_map__name(map));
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
    const uint32_t key = kind;
    const int descriptor = bpf_program__fd(program);
    if (bpf_map_update_elem(bpf_map__fd(FinisherMapOf(walkers, *program)), &key, &descriptor,
                            BPF_ANY) != 0)
      FailToLoadFinishers(errno);
  }
}

void BpfInterpreters::Load() {
  if (skeleton_) return;
  const std::string layout = PathInProc(programs_.kernel_layout());
  const bpf_object_open_opts how{.sz = sizeof how, .btf_custom_path = layout.c_str()};
  std::unique_ptr<finishers_bpf, Deleter> skeleton(finishers_bpf__open_opts(&how));
  if (!skeleton) FailToLoadFinishers(errno);
  skeleton->rodata->settings = programs_.settings();
  bpf_map__set_max_entries(skeleton->maps.readers, programs_.CountSlots());
  LoadCounterparts(*skeleton->skeleton, CAIRN_FINISHER);
  skeleton_ = std::move(skeleton);
  programs_.UseFinishers();
}

void BpfInterpreters::LoadForJava() {
  if (java_) return;
  const std::string layout = PathInProc(programs_.kernel_layout());
  const bpf_object_open_opts how{.sz = sizeof how, .btf_custom_path = layout.c_str()};
  std::unique_ptr<java_bpf, Deleter> skeleton(java_bpf__open_opts(&how));
  if (!skeleton) FailToLoadFinishers(errno);
  skeleton->rodata->settings = programs_.settings();
  bpf_map__set_max_entries(skeleton->maps.java_sections, programs_.CountSlots());
  // They are built from the same source, so their variables are laid out alike.
  if (bpf_map__reuse_fd(skeleton->maps.bss, programs_.variables_descriptor()) != 0)
    FailToLoadFinishers(errno);
  LoadCounterparts(*skeleton->skeleton, CAIRN_JAVA_WALKER);
  java_ = std::move(skeleton);
  programs_.UseJavaWalkers();
}

void BpfInterpreters::PublishJvm(uint32_t pid, const cairn_hotspot_process* jvm) {
  if (jvm != nullptr) {
    LoadForJava();
    if (bpf_map_update_elem(bpf_map__fd(java_->maps.jvms), &pid, jvm, BPF_ANY) != 0)
      FailWithErrno("their reader has no room for another process");
    published_jvms_.insert(pid);
  } else if (published_jvms_.erase(pid) > 0) {
    bpf_map_delete_elem(bpf_map__fd(java_->maps.jvms), &pid);
  }
}

uint64_t BpfInterpreters::LostOf(size_t probe) const {
  return skeleton_ ? std::atomic_ref(skeleton_->bss->lost[probe]).load() : 0;
}

void BpfInterpreters::Publish(uint32_t pid, const Interpreter* interpreter) {
  if (interpreter != nullptr) {
    Load();
    if (bpf_map_update_elem(bpf_map__fd(skeleton_->maps.pythons), &pid, &interpreter->python,
                            BPF_ANY) != 0) {
      FailWithErrno("their reader has no room for another process");
    }
    published_.insert(pid);
  } else if (published_.erase(pid) > 0) {
    bpf_map_delete_elem(bpf_map__fd(skeleton_->maps.pythons), &pid);
  }
}

void BpfInterpreters::ForgetEnded(Nanoseconds now) {
  if (now < next_sweep_) return;
  next_sweep_ = now + 2 * kSecond;
  for (const uint32_t pid : std::vector(published_.begin(), published_.end())) {
    if (ingest_.binaries().processes().EndedBy(pid)) Publish(pid, nullptr);
  }
  for (const uint32_t pid : std::vector(published_jvms_.begin(), published_jvms_.end())) {
    if (ingest_.binaries().processes().EndedBy(pid)) PublishJvm(pid, nullptr);
  }
}

}  // namespace cairn
