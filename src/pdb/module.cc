#include <archive.h>
#include <curl/curl.h>
#include <unistd.h>

#include <memory>
#include <stdexcept>

#include "pdb/llvm_pdb_file.h"

namespace cairn {
namespace {

constexpr uint64_t kMaxPdbBytes = uint64_t{8} << 30;
constexpr long kPatienceSeconds = 20;
constexpr long kMaxRedirects = 8;

struct Sink {
  int descriptor = -1;
  uint64_t written = 0;

  bool Write(const char* data, size_t size) {
    written += size;
    return written <= kMaxPdbBytes && write(descriptor, data, size) == static_cast<ssize_t>(size);
  }
};

size_t Receive(char* data, size_t /*one*/, size_t size, void* sink) {
  return static_cast<Sink*>(sink)->Write(data, size) ? size : 0;
}

long Download(const std::string& url, int descriptor) {
  [[maybe_unused]] static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(),
                                                                 &curl_easy_cleanup);
  Sink sink{descriptor};
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(curl.get(), option, value);
  };
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, kMaxRedirects);
  set(CURLOPT_ACCEPT_ENCODING, "");
  set(CURLOPT_USERAGENT, "Cairn");
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, kPatienceSeconds);
  set(CURLOPT_LOW_SPEED_TIME, kPatienceSeconds);
  set(CURLOPT_LOW_SPEED_LIMIT, 1024L);
  set(CURLOPT_WRITEFUNCTION, &Receive);
  set(CURLOPT_WRITEDATA, &sink);
  const CURLcode result = curl_easy_perform(curl.get());
  long status = 0;
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &status);
  if (result == CURLE_OK || result == CURLE_HTTP_RETURNED_ERROR) return status;
  throw std::runtime_error(sink.written > kMaxPdbBytes ? "the file is larger than 8 GB"
                                                       : curl_easy_strerror(result));
}

void Unpack(Bytes cabinet, int descriptor) {
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader(archive_read_new(),
                                                                      &archive_read_free);
  archive_read_support_format_cab(reader.get());
  archive_entry* entry = nullptr;
  if (archive_read_open_memory(reader.get(), cabinet.data(), cabinet.size()) != ARCHIVE_OK ||
      archive_read_next_header(reader.get(), &entry) != ARCHIVE_OK ||
      archive_read_data_into_fd(reader.get(), descriptor) != ARCHIVE_OK) {
    throw std::runtime_error("the compressed PDB is damaged, or the disk is full");
  }
}

}  // namespace
}  // namespace cairn

extern "C" [[gnu::visibility("default")]] const cairn::PdbModule cairn_pdb_module = {
    .open = cairn::OpenWithLlvm, .download = cairn::Download, .unpack = cairn::Unpack};
