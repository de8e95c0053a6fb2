"""Serves the current folder, and prints its URL. A path such as /503/... gets that status."""

from http.server import HTTPServer, SimpleHTTPRequestHandler


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        first = self.path.split("/")[1]
        if first.isdigit():
            self.send_error(int(first))
        else:
            super().do_GET()


server = HTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}/")
server.serve_forever()
