#include "symbols/debuginfod.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <elfutils/debuginfod.h>
#include <re2/re2.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <future>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/library_import.h"
#include "base/text.h"

namespace cairn {
namespace {

// The library brings in curl and TLS, which would slow every start, so it is loaded when needed.
struct Library {
  void* handle = dlopen(DEBUGINFOD_SONAME, RTLD_NOW);
  CAIRN_IMPORT(debuginfod, begin);
  CAIRN_IMPORT(debuginfod, end);
  CAIRN_IMPORT(debuginfod, find_debuginfo);
  CAIRN_IMPORT(debuginfod, set_progressfn);
  CAIRN_IMPORT(debuginfod, set_verbose_fd);
};

uint32_t AllowedSeconds() {
  constexpr uint32_t kUsualSeconds = 60;
  const char* text = std::getenv(DEBUGINFOD_MAXTIME_ENV_VAR);
  uint32_t seconds = 0;
  if (text == nullptr || !absl::SimpleAtoi(text, &seconds)) return kUsualSeconds;
  return seconds > 0 ? seconds : UINT32_MAX;
}

bool IsTimeUp() {
  static const Nanoseconds kDeadline = Now() + AllowedSeconds() * kSecond;
  return Now() >= kDeadline;
}

struct Transfer {
  std::atomic<long> done = 0;
  std::atomic<long> total = 0;
  bool was_given_up = false;
};

thread_local Transfer* current_transfer = nullptr;

// Returns nonzero to give up.
int NoteProgress(debuginfod_client* /*client*/, long done, long total) {
  current_transfer->done = done;
  current_transfer->total = total;
  current_transfer->was_given_up = IsTimeUp();
  return current_transfer->was_given_up ? 1 : 0;
}

// Newer versions of the library report no progress until a server has answered, so the user is
// told from outside it.
int AwaitAloud(std::future<int> pending, const Transfer& transfer, std::string_view name) {
  using namespace std::chrono_literals;
  for (auto pause = 500ms; pending.wait_for(pause) != std::future_status::ready; pause = 3s) {
    const long total = transfer.total;
    fmt::print(
        stderr, "cairn: asking debuginfod for the names of {}{}\n",
        Printable(std::filesystem::path(name).filename().string()),
        total > 0 ? fmt::format(": {} of {}", ByteSize(transfer.done), ByteSize(total)) : "");
  }
  return pending.get();
}

// The library gives the same error for a server that fails as for one that lacks the file. Only
// its log tells them apart. For a download that gave no file; empty if no server failed.
std::string FindServerFailure(const std::string& text) {
  static const RE2 kResponse(R"(server response .*\nurl \d+ (.+))", RE2::Latin1);
  re2::StringPiece rest(text);
  for (std::string failure; RE2::FindAndConsume(&rest, kResponse, &failure);) {
    if (!absl::StrContains(failure, "error: 404")) return failure;
  }
  return absl::StrContains(text, "server response No error") ? "it sent an empty file" : "";
}

// What the library has kept for this build. It does not say where, so this looks in each place
// that it documents.
std::vector<std::filesystem::path> CachedFiles(const std::string& build_id) {
  std::vector<std::filesystem::path> files;
  for (const auto& [variable, folder] : {std::pair(DEBUGINFOD_CACHE_PATH_ENV_VAR, "."),
                                         {"XDG_CACHE_HOME", "debuginfod_client"},
                                         {"HOME", ".cache/debuginfod_client"},
                                         {"HOME", ".debuginfod_client_cache"}}) {
    const char* base = std::getenv(variable);
    if (base == nullptr) continue;
    const auto file = std::filesystem::path(base) / folder / build_id / "debuginfo";
    std::error_code ignored;
    if (std::filesystem::exists(file, ignored)) files.push_back(file);
  }
  return files;
}

// The library remembers every failed download as a file that no server has, with an empty file.
void ForgetMiss(const std::string& build_id) {
  for (const std::filesystem::path& file : CachedFiles(build_id)) {
    std::error_code ignored;
    if (std::filesystem::file_size(file, ignored) == 0) std::filesystem::remove(file, ignored);
  }
}

std::string Explain(int error_number) {
  if (IsTimeUp()) {
    return fmt::format("debuginfod took over {} s, which DEBUGINFOD_MAXTIME can raise",
                       AllowedSeconds());
  }
  if (error_number == ENOENT) return "the debuginfod servers do not have it";
  return fmt::format("debuginfod failed ({})", ErrnoText(error_number));
}

Download OpenDownload(const FileDescriptor& file, const std::string& build_id,
                      std::string_view name) {
  try {
    auto image = std::make_unique<ElfImage>(MappedFile::Private(file), std::string(name));
    if (image->build_id() == build_id) return {std::move(image)};
    return {.failure = "debuginfod sent a file of another build"};
  } catch (const Error&) {
    return {.failure = "debuginfod sent a damaged file"};
  }
}

}  // namespace

bool HasDebugServers() {
  const char* servers = std::getenv(DEBUGINFOD_URLS_ENV_VAR);
  return servers != nullptr &&
         std::string_view(servers).find_first_not_of(' ') != std::string::npos;
}

Download DownloadDebugImage(const std::string& build_id, std::string_view name) {
  constexpr size_t kMostDigits = 128;
  if (!HasDebugServers() || build_id.empty() || build_id.size() > kMostDigits ||
      build_id.find_first_not_of("0123456789abcdef") != std::string::npos) {
    return {};
  }
  static const Library kLibrary;
  // Its first use sets up curl, which only one thread may do.
  [[maybe_unused]] static const bool kReady =
      kLibrary.handle != nullptr && (kLibrary.end(kLibrary.begin()), true);
  if (!kReady) return {.failure = "debuginfod needs " DEBUGINFOD_SONAME ", which is not installed"};
  const std::unique_ptr<debuginfod_client, void (*)(debuginfod_client*)> client(kLibrary.begin(),
                                                                                kLibrary.end);
  if (!client) return {.failure = Explain(ENOMEM)};
  if (IsTimeUp() && CachedFiles(build_id).empty()) return {.failure = Explain(ETIME)};
  kLibrary.set_progressfn(client.get(), NoteProgress);
  const FileDescriptor log(memfd_create("debuginfod", MFD_CLOEXEC));
  kLibrary.set_verbose_fd(client.get(), log.get());
  char* path = nullptr;
  Transfer transfer;
  const auto fetch = [&] {
    current_transfer = &transfer;
    return kLibrary.find_debuginfo(
        client.get(), reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, &path);
  };
  const FileDescriptor file(AwaitAloud(std::async(std::launch::async, fetch), transfer, name));
  const std::unique_ptr<char, void (*)(void*)> cached(path, std::free);
  const std::string logged = ReadFile(PathInProc(log)).value_or("");
  if (std::getenv(DEBUGINFOD_VERBOSE_ENV_VAR) != nullptr) fmt::print(stderr, "{}", logged);
  if (!file) {
    const std::string failure = FindServerFailure(logged);
    if (transfer.was_given_up || !failure.empty()) ForgetMiss(build_id);
    if (transfer.was_given_up || failure.empty()) {
      return {.failure = Explain(-file.get()),
              .is_missing = file.get() == -ENOENT && !transfer.was_given_up};
    }
    return {.failure = fmt::format("debuginfod failed ({})", failure)};
  }
  Download download = OpenDownload(file, build_id, name);
  // Such as a login page, which would else stand in for the file from now on.
  if (!download.image && cached) unlink(cached.get());
  return download;
}

}  // namespace cairn
