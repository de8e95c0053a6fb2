#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace httplib {
class Server;
}

namespace cairn {

// Serves the page at /TOKEN/ and answers POST /TOKEN/api/NAME, on loopback only.
class HttpServer {
 public:
  // Takes a name and a JSON body, and returns JSON or throws. Several threads call it at once.
  using Answerer = std::function<std::string(const std::string& name, const std::string& body)>;

  // Port 0 is any free one. Throws an Error if it cannot listen.
  HttpServer(uint16_t port, Answerer answerer);
  ~HttpServer();

  std::string Url() const;
  // It returns only by throwing.
  [[noreturn]] void Serve();

 private:
  std::unique_ptr<httplib::Server> server_;
  std::string token_;
  int port_;
};

}  // namespace cairn
