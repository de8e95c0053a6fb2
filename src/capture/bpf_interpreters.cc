#include "capture/bpf_interpreters.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <atomic>

#include "base/error.h"
#include "finishers.skel.h"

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

BpfInterpreters::BpfInterpreters(BpfPrograms& programs, Ingest& ingest)
    : programs_(programs), ingest_(ingest) {
  ingest.interpreters().ReadWith(this);
}

BpfInterpreters::~BpfInterpreters() { ingest_.interpreters().ReadWith(nullptr); }

void BpfInterpreters::Load() {
  if (skeleton_) return;
  const std::string layout = PathInProc(programs_.kernel_layout());
  const bpf_object_open_opts how{.sz = sizeof how, .btf_custom_path = layout.c_str()};
  std::unique_ptr<finishers_bpf, Deleter> skeleton(finishers_bpf__open_opts(&how));
  if (!skeleton) FailToLoadFinishers(errno);
  const bpf_object& walkers = programs_.object();
  skeleton->rodata->settings = programs_.settings();
  bpf_map__set_max_entries(skeleton->maps.readers, programs_.CountSlots());
  for (bpf_map* map : {skeleton->maps.slots, skeleton->maps.rings, skeleton->maps.hand_overs}) {
    const int shared = bpf_object__find_map_fd_by_name(&walkers, bpf_map__name(map));
    if (bpf_map__reuse_fd(map, shared) != 0) FailToLoadFinishers(errno);
  }
  std::vector<bpf_program*> needed;
  for (bpf_program* finisher = nullptr;
       (finisher = bpf_object__next_program(skeleton->obj, finisher)) != nullptr;) {
    const bpf_program* walker =
        bpf_object__find_program_by_name(&walkers, bpf_program__name(finisher));
    bpf_program__set_autoload(finisher, bpf_program__autoload(walker));
    bpf_program__set_expected_attach_type(finisher, bpf_program__expected_attach_type(walker));
    if (bpf_program__autoload(walker)) needed.push_back(finisher);
  }
  if (const int result = finishers_bpf__load(skeleton.get()); result != 0)
    FailToLoadFinishers(-result);
  for (const bpf_program* finisher : needed) {
    const uint32_t key = 0;
    const int program = bpf_program__fd(finisher);
    if (bpf_map_update_elem(bpf_map__fd(FinisherMapOf(walkers, *finisher)), &key, &program,
                            BPF_ANY) != 0)
      FailToLoadFinishers(errno);
  }
  skeleton_ = std::move(skeleton);
  programs_.UseFinishers();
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
}

}  // namespace cairn
