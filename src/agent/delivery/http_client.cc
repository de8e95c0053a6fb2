#include "agent/delivery/http_client.h"

#include <absl/strings/match.h>
#include <curl/curl.h>
#include <re2/re2.h>

#include "base/error.h"
#include "base/file_descriptor.h"
#include "base/library_import.h"
#include "formats/text_input.h"

namespace cairn {
namespace {

// It brings in TLS and some thirty libraries, which would slow the start of every command. Debian
// has a second build of it, under another name.
void* OpenCurl() {
  for (const char* name : {"libcurl.so.4", "libcurl-gnutls.so.4"}) {
    if (void* library = dlopen(name, RTLD_NOW)) return library;
  }
  Fail("delivering to a server needs libcurl; install it: {}", dlerror());
}

struct CurlLibrary {
  void* handle = OpenCurl();
  CAIRN_IMPORT(curl, easy_cleanup);
  CAIRN_IMPORT(curl, easy_getinfo);
  CAIRN_IMPORT(curl, easy_init);
  CAIRN_IMPORT(curl, easy_perform);
  CAIRN_IMPORT(curl, easy_setopt);
  CAIRN_IMPORT(curl, easy_strerror);
  CAIRN_IMPORT(curl, slist_append);
  CAIRN_IMPORT(curl, slist_free_all);
};

const CurlLibrary& Curl() {
  static const CurlLibrary kLibrary;
  return kLibrary;
}

size_t TakeBody(char* bytes, size_t /*one*/, size_t count, void* body) {
  constexpr size_t kMostBytes = 16 << 10;
  std::string& kept = *static_cast<std::string*>(body);
  kept.append(bytes, std::min(count, kMostBytes - kept.size()));
  return count;
}

int AskWhetherToGiveUp(void* gives_up, curl_off_t /*unused*/, curl_off_t /*unused*/,
                       curl_off_t /*unused*/, curl_off_t /*unused*/) {
  return (*static_cast<absl::FunctionRef<bool()>*>(gives_up))() ? 1 : 0;
}

bool IsHeader(const std::string& line) {
  return RE2::FullMatch(line, R"([\w-]+:[ \t]*[!-~][\t -~]*)");
}

// No message quotes a line, which may be a secret.
std::vector<std::string> ReadHeaders(const std::string& path) {
  const FileDescriptor file = OpenRegularFile(path);
  std::optional<std::string> text = file ? ReadToEnd(file) : std::nullopt;
  if (!file && errno == EINVAL) Fail("{} is not a regular file", path);
  if (!text) FailWithErrno("cannot read the headers in {}", path);
  if (HasUtf16Mark(AsBytes(*text))) text = Utf8FromUtf16(AsBytes(*text));
  std::vector<std::string> headers;
  for (TextLines lines(AsBytes(*text));
       const std::optional<std::string_view> line = lines.Next();) {
    if (!IsHeader(headers.emplace_back(*line))) {
      Fail("line {} of {} is no header in ASCII, such as 'Authorization: Bearer TOKEN'",
           lines.number(), path);
    }
  }
  // It may be in the middle of being rewritten, and a request without its secret would be refused.
  if (headers.empty()) Fail("{} has no header", path);
  return headers;
}

}  // namespace

HttpClient::HttpClient(const ServerOptions& server, std::string_view path,
                       const DeliveryOptions& options)
    : server_(server), options_(options) {
  // Any user can read a command line.
  if (RE2::PartialMatch(server.url, "^[^/]*//[^/]*@"))
    throw UsageError("give a password in the Authorization header, and not in the URL");
  std::string port;
  if (!RE2::FullMatch(server.url,
                      R"(((?i)https?://(?:[\w.-]+|\[[^\]]+\])(?::(\d{1,5}))?(?:/[^\s?#]*?)??)/*)",
                      &url_, &port) ||
      std::stoi("0" + port) > UINT16_MAX) {
    throw UsageError(
        "a server's URL is its base, such as http://localhost:4040 or https://HOST/PATH");
  }
  if (!url_.ends_with(path)) url_ += path;
  UsersHeaders();

  const CurlLibrary& curl = Curl();
  handle_.reset(curl.easy_init(), curl.easy_cleanup);
  if (!handle_) Fail("cannot set up libcurl");
  const auto set = [&](CURLoption option, auto value) {
    curl.easy_setopt(handle_.get(), option, value);
  };
  set(CURLOPT_URL, url_.c_str());
  set(CURLOPT_USERAGENT, "cairn/" CAIRN_VERSION);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_ACCEPT_ENCODING, "gzip");
  set(CURLOPT_TIMEOUT_MS, static_cast<int64_t>(options.timeout / kMillisecond));
  set(CURLOPT_WRITEFUNCTION, TakeBody);
  set(CURLOPT_XFERINFOFUNCTION, AskWhetherToGiveUp);
  for (const auto& [option, file] : {std::pair(CURLOPT_CAINFO, options.ca_file),
                                     {CURLOPT_SSLCERT, options.client_certificate},
                                     {CURLOPT_SSLKEY, options.client_key}}) {
    if (file.empty()) continue;
    if (!OpenRegularFile(file)) FailWithErrno("cannot read {}", file);
    set(option, file.c_str());
  }
}

std::vector<std::string> HttpClient::UsersHeaders() const {
  std::vector<std::string> headers;
  if (!server_.headers_file.empty()) headers = ReadHeaders(server_.headers_file);
  for (const auto& [name, value] :
       {std::pair("Authorization:", server_.authorization), {"X-Scope-OrgID:", options_.tenant}}) {
    const auto has_name = [&, &own = name](const std::string& header) {
      return absl::StartsWithIgnoreCase(header, own);
    };
    if (value.empty() || std::ranges::any_of(headers, has_name)) continue;
    if (!IsHeader(headers.emplace_back(name + (" " + value))))
      Fail("the value for the header {} must be one line of ASCII", name);
  }
  return headers;
}

HttpAnswer HttpClient::Post(std::span<const std::string> headers, const std::string& body,
                            absl::FunctionRef<bool()> gives_up) {
  std::vector<std::string> lines;
  try {
    lines = UsersHeaders();
  } catch (const Error& error) {
    return {.body = error.what()};
  }
  lines.insert(lines.end(), headers.begin(), headers.end());
  lines.emplace_back("Expect:");  // Otherwise curl asks before it sends a large body.
  const CurlLibrary& curl = Curl();
  curl_slist* list = nullptr;
  for (const std::string& line : lines) list = curl.slist_append(list, line.c_str());

  HttpAnswer answer;
  std::array<char, CURL_ERROR_SIZE> problem{};
  CURL* handle = handle_.get();
  curl.easy_setopt(handle, CURLOPT_HTTPHEADER, list);
  curl.easy_setopt(handle, CURLOPT_POSTFIELDS, body.data());
  curl.easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  curl.easy_setopt(handle, CURLOPT_WRITEDATA, &answer.body);
  curl.easy_setopt(handle, CURLOPT_XFERINFODATA, &gives_up);
  curl.easy_setopt(handle, CURLOPT_ERRORBUFFER, problem.data());
  const CURLcode result = curl.easy_perform(handle);
  curl.easy_setopt(handle, CURLOPT_ERRORBUFFER, nullptr);
  curl.slist_free_all(list);

  // A status counts even if the rest of the answer was lost: the server has decided by then.
  int64_t status = 0;
  curl.easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
  if (status < 200) {
    return {.body = problem[0] != 0 ? problem.data() : curl.easy_strerror(result),
            .has_timed_out = result == CURLE_OPERATION_TIMEDOUT};
  }
  const char* type = nullptr;
  curl_off_t seconds = 0;
  curl.easy_getinfo(handle, CURLINFO_CONTENT_TYPE, &type);
  curl.easy_getinfo(handle, CURLINFO_RETRY_AFTER, &seconds);
  answer.status = static_cast<int>(status);
  answer.content_type = type != nullptr ? type : "";
  constexpr curl_off_t kLongestRetryAfter = 3600;
  answer.retry_after = std::clamp<curl_off_t>(seconds, 0, kLongestRetryAfter) * kSecond;
  return answer;
}

}  // namespace cairn
