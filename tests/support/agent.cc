#include "support/agent.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include "base/file_descriptor.h"

namespace cairn::test {

int FreePort() {
  const FileDescriptor listener(socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* general = reinterpret_cast<sockaddr*>(&address);
  if (bind(listener.get(), general, size) != 0 || getsockname(listener.get(), general, &size) != 0)
    FailWithErrno("cannot find a free port");
  return ntohs(address.sin_port);
}

}  // namespace cairn::test
