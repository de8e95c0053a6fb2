#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <span>

#include "agent/options.h"

namespace cairn {

struct HttpAnswer {
  bool succeeded() const { return status / 100 == 2; }

  int status = 0;    // Zero if none came. The body then says why.
  std::string body;  // Its start.
  std::string content_type;
  Nanoseconds retry_after = 0;
  bool has_timed_out = false;
};

// Posts to one URL, over a connection that it keeps. It follows no redirect, which could take the
// secrets elsewhere. One thread at a time may use it.
class HttpClient {
 public:
  // Throws an Error if the URL, a file of the options, or libcurl is unusable. The options must
  // outlive it.
  HttpClient(const ServerOptions& server, std::string_view path, const DeliveryOptions& options);

  const std::string& url() const { return url_; }
  // `gives_up` is asked at least once a second.
  HttpAnswer Post(std::span<const std::string> headers, const std::string& body,
                  absl::FunctionRef<bool()> gives_up);

 private:
  std::vector<std::string> UsersHeaders() const;

  const ServerOptions& server_;
  const DeliveryOptions& options_;
  std::string url_;
  std::shared_ptr<void> handle_;
};

}  // namespace cairn
