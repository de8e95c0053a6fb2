#include "server/http_server.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <httplib.h>
#include <sys/random.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/json.h"
#include "server/page.h"

namespace cairn {
namespace {

using httplib::Request;
using httplib::Response;

constexpr const char* kLoopback = "127.0.0.1";
constexpr size_t kMaxBodyBytes = 1 << 20;
// A browser keeps up to six connections, and each holds a thread.
constexpr size_t kThreads = 24;

std::string RandomToken() {
  std::array<uint8_t, 16> bytes{};
  if (getentropy(bytes.data(), bytes.size()) != 0) FailWithErrno("cannot make a random token");
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

// It takes the same time wherever they differ.
bool HasSecretPrefix(std::string_view text, std::string_view secret) {
  if (text.size() < secret.size()) return false;
  unsigned difference = 0;
  for (size_t i = 0; i < secret.size(); ++i) difference |= text[i] ^ secret[i];
  return difference == 0;
}

// Any port will do, since `ssh -L` may forward another.
bool IsLoopback(std::string_view host) {
  const size_t colon = host.rfind(':');
  if (colon != std::string::npos &&
      host.find_first_not_of("0123456789", colon + 1) == std::string::npos) {
    host = host.substr(0, colon);
  }
  return host == kLoopback || host == "localhost" || host == "[::1]";
}

// A provider keeps httplib from compressing, which on loopback only costs time.
void Send(Response& response, int status, std::string_view type, std::string body) {
  response.status = status;
  const size_t size = body.size();
  response.set_content_provider(
      size, std::string(type),
      [body = std::move(body)](size_t offset, size_t length, httplib::DataSink& sink) {
        return offset + length <= body.size() && sink.write(body.data() + offset, length);
      });
}

void Refuse(Response& response, int status, const std::string& reason) {
  response.set_header("Connection", "close");
  Send(response, status, "text/plain; charset=utf-8", reason + "\n");
}

// Empty if the request may go on.
std::string Objection(const Request& request, const std::string& token) {
  const std::string host = request.get_header_value("Host");
  if (request.get_header_value_count("Host") != 1 || !IsLoopback(host)) {
    return "The viewer answers only as 127.0.0.1 or localhost.";
  }
  if (request.has_header("Origin") && request.get_header_value("Origin") != "http://" + host) {
    return "The viewer answers only its own page.";
  }
  if (!HasSecretPrefix(request.path, "/" + token + "/")) {
    return "This address lacks the viewer's token, which changes with each run. Open the URL that "
           "`cairn view` printed; to restore a bookmark, add its part from # on.";
  }
  // httplib's limit on a body holds only for one of a known length that is not compressed.
  if (request.has_header("Transfer-Encoding") || request.has_header("Content-Encoding") ||
      (request.method != "GET" && request.method != "HEAD" &&
       !request.has_header("Content-Length"))) {
    return "A request's body needs a Content-Length, and no encoding.";
  }
  return "";
}

void Answer(const HttpServer::Answerer& answerer, const std::string& name, const Request& request,
            Response& response) {
  const auto fail = [&](int status, std::string_view reason) {
    Send(response, status, "application/json", Json::Object({{"error", reason}}).Dump());
  };
  try {
    Send(response, 200, "application/json", answerer(name, request.body));
  } catch (const Error& error) {
    fail(400, error.what());
  } catch (const std::bad_alloc&) {
    fail(500, "out of memory; select fewer events");
  } catch (const std::exception& error) {
    fail(500, error.what());
  }
}

}  // namespace

HttpServer::HttpServer(uint16_t port, Answerer answerer)
    : server_(std::make_unique<httplib::Server>()), token_(RandomToken()), port_(port) {
  using Handled = httplib::Server::HandlerResponse;
  server_->new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  server_->set_payload_max_length(kMaxBodyBytes);
  server_->set_keep_alive_max_count(1000);
  server_->set_tcp_nodelay(true);
  // The default is SO_REUSEPORT, with which a second server would share the port unnoticed.
  server_->set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  server_->set_default_headers(
      {{"Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
       {"X-Content-Type-Options", "nosniff"},
       {"Referrer-Policy", "same-origin"},
       {"Cache-Control", "no-store"}});
  const size_t prefix = token_.size() + 2;
  server_->set_pre_routing_handler([this, prefix](const Request& request, Response& response) {
    if (const std::string reason = Objection(request, token_); !reason.empty()) {
      Refuse(response, 403, reason);
      return Handled::Handled;
    }
    if (request.method == "POST") return Handled::Unhandled;
    const std::string name = request.path.substr(prefix);
    const PageFile* file = FindPageFile(name.empty() ? "index.html" : name);
    if (file != nullptr && (request.method == "GET" || request.method == "HEAD")) {
      Send(response, 200, file->MediaType(), std::string(file->content));
    } else {
      Refuse(response, 404, "The viewer has no such page.");
    }
    return Handled::Handled;
  });
  server_->Post("/[0-9a-f]{32}/api/([a-z_]{1,32})",
                [answerer = std::move(answerer)](const Request& request, Response& response) {
                  Answer(answerer, request.matches[1], request, response);
                });
  if (port == 0) port_ = server_->bind_to_any_port(kLoopback);
  if (port_ < 0 || (port != 0 && !server_->bind_to_port(kLoopback, port))) {
    Fail("cannot listen on {}:{}: {}; choose another --port, or leave it out", kLoopback, port,
         ErrnoText(errno));
  }
}

HttpServer::~HttpServer() = default;

std::string HttpServer::Url() const {
  return fmt::format("http://{}:{}/{}/", kLoopback, port_, token_);
}

void HttpServer::Serve() {
  server_->listen_after_bind();
  FailWithErrno("the viewer's server stopped");
}

}  // namespace cairn
