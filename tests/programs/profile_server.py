"""Usage: profile_server.py FOLDER [PORT [CERTIFICATE_AND_KEY [CLIENT_CA]]]

A stand-in for a Pyroscope server and an OTLP receiver, on loopback. It prints its port, and checks
each request more strictly than they do. In FOLDER:

    mode       how to answer: ok, hang, close, slow, mute, partial, "limit BYTES", or "STATUS [RETRY_AFTER]"
    requests   a line of JSON for each request
    accepted   the same for each profile that was taken
    faults     what was wrong with any request
    N.pb.gz    Pyroscope's profiles
"""

import collections
import gzip
import http.server
import itertools
import json
import pathlib
import re
import ssl
import sys
import threading
import time
import traceback

from opentelemetry.proto.collector.profiles.v1development import profiles_service_pb2 as service

FOLDER = pathlib.Path(sys.argv[1])
LOCK = threading.Lock()
NUMBERS = itertools.count()


def note(name, entry):
    with LOCK, open(FOLDER / name, "a") as file:
        print(json.dumps(entry), file=file)


class Dictionary:
    """Checks each index that is looked up, and that every entry is."""

    def __init__(self, message):
        self.tables = {field.name[:-6]: getattr(message, field.name) for field in message.DESCRIPTOR.fields}
        self.used = collections.defaultdict(lambda: {0})
        for name, table in self.tables.items():
            entries = [e if isinstance(e, str) else e.SerializeToString() for e in table]
            assert entries and not entries[0], f"entry 0 of {name} is not empty"
            assert len(set(entries)) == len(entries), f"{name} has duplicates"

    def __call__(self, name, index):
        assert 0 <= index < len(self.tables[name]), f"{name} {index} is out of range"
        self.used[name].add(index)
        return self.tables[name][index]

    def attributes(self, indices):
        entries = [self("attribute", index) for index in indices]
        return {self("string", entry.key_strindex): plain(entry.value) for entry in entries}

    def frames(self, stack):
        for index in self("stack", stack).location_indices:
            location = self("location", index)
            mapping = self("mapping", location.mapping_index)
            self("string", mapping.filename_strindex)
            self.attributes(mapping.attribute_indices)
            assert mapping.memory_start <= location.address <= mapping.memory_limit
            kind = self.attributes(location.attribute_indices)["profile.frame.type"]
            assert location.lines
            for line in location.lines:
                function = self("function", line.function_index)
                self("string", function.filename_strindex)
                yield self("string", function.name_strindex), kind


def plain(value):
    return getattr(value, value.WhichOneof("value"))


def read_otlp(body):
    request = service.ExportProfilesServiceRequest.FromString(body)
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size, "it has unknown fields"
    find = Dictionary(request.dictionary)
    for resource in request.resource_profiles:
        labels = {entry.key: plain(entry.value) for entry in resource.resource.attributes}
        assert len(labels) == len(resource.resource.attributes)
        for profile in (profile for scope in resource.scope_profiles for profile in scope.profiles):
            assert len(profile.profile_id) == 16 and profile.duration_nano > 0
            stacks, kinds = collections.Counter(), set()
            for sample in profile.samples:
                find("link", sample.link_index)
                assert set(find.attributes(sample.attribute_indices)) == {"thread.id", "thread.name"}
                frames = list(find.frames(sample.stack_index))
                (value,) = sample.values
                stacks[";".join(name for name, _ in reversed(frames))] += value
                kinds.update(kind for _, kind in frames)
            types = [
                find("string", index)
                for one in (profile.sample_type, profile.period_type)
                for index in (one.type_strindex, one.unit_strindex)
            ]
            yield {
                "id": profile.profile_id.hex(),
                "labels": labels,
                "type": ":".join(types),
                "period": profile.period,
                "time": profile.time_unix_nano,
                "stacks": stacks,
                "kinds": sorted(kinds),
            }
    for name, table in find.tables.items():
        assert len(find.used[name]) == len(table), f"{name} has unused entries"


def varints(data):
    value = shift = 0
    for at, byte in enumerate(data):
        value |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            yield value, at + 1
            value = shift = 0


def fields(data):
    """Pyroscope's classes are in no package, so its messages are read by their wire format."""
    found, data = collections.defaultdict(list), memoryview(data)
    while data:
        numbers = varints(data)
        (key, _), (value, end) = next(numbers), next(numbers)
        assert key & 7 in (0, 2)
        size = value if key & 7 else 0
        found[key >> 3].append(bytes(data[end : end + size]) if key & 7 else value)
        data = data[end + size :]
    return found


def read_pyroscope(body):
    unpacked = 0
    for series in map(fields, fields(body)[1]):
        labels = {one[1][0].decode(): one[2][0].decode() for one in map(fields, series[1])}
        assert len(labels) == len(series[1]) <= 30 and labels["__name__"] and labels["service_name"]
        assert all(re.fullmatch(r"[A-Za-z_]\w*", k) and len(v.encode()) <= 2048 for k, v in labels.items())
        for raw in map(fields, series[2]):
            content = gzip.decompress(raw[1][0])
            unpacked += len(content)
            profile = fields(content)
            assert len(profile[2]) <= 16000 and unpacked <= 2_000_000
            texts = [text.decode() for text in profile[6]]
            names = {one[1][0]: texts[one[2][0]] for one in map(fields, profile[5])}
            lines = {one[1][0]: [names[fields(n)[1][0]] for n in one[4]] for one in map(fields, profile[4])}
            stacks = collections.Counter()
            for sample in map(fields, profile[2]):
                frames = [name for location, _ in varints(sample[1][0]) for name in lines[location]]
                assert len(frames) <= 1000 and not sample[3]
                values = [value for value, _ in varints(sample[2][0])]
                stacks[";".join(reversed(frames))] += values[labels["__name__"] != "process_cpu"]
            types = [texts[fields(one)[n][0]] for one in (profile[1][1], profile[11][0]) for n in (1, 2)]
            yield {
                "id": raw[2][0].decode(),
                "labels": labels,
                "type": ":".join(types),
                "period": profile[12][0],
                "time": profile[9][0],
                "stacks": stacks,
                "pprof": raw[1][0],
            }


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", kind="application/x-protobuf", retry_after=None):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        if retry_after:
            self.send_header("Retry-After", retry_after)
        self.end_headers()
        self.wfile.write(body)

    def refuse(self, status, retry_after=None):
        words = b"the stand-in says \x1b[31mno"
        if self.is_otlp:  # A google.rpc.Status.
            self.answer(status, b"\x08\x03\x12" + bytes([len(words)]) + words, retry_after=retry_after)
        else:
            self.answer(status, words, "text/plain", retry_after)

    def read_profiles(self, body):
        if not self.is_otlp:
            assert self.path.endswith("/push.v1.PusherService/Push")
            assert self.headers["Content-Type"] == "application/proto"
            return list(read_pyroscope(body))
        assert self.headers["Content-Type"] == "application/x-protobuf"
        return list(read_otlp(body))

    def do_POST(self):
        self.is_otlp = self.path.endswith("/v1development/profiles")
        protocol = "otlp" if self.is_otlp else "pyroscope"
        body = self.rfile.read(int(self.headers["Content-Length"]))
        sent = len(body)
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        mode, _, detail = (FOLDER / "mode").read_text().strip().partition(" ")
        request = {"protocol": protocol, "path": self.path, "mode": mode, "at": time.monotonic()}
        note("requests", request | {"headers": dict(self.headers), "bytes": sent})
        if mode in ("hang", "close"):
            if mode == "hang":
                self.rfile.read()
            self.close_connection = True
            return
        if mode.isdigit():
            return self.refuse(int(mode), detail)
        if mode == "limit" and len(body) > int(detail):
            return self.refuse(413)
        try:
            profiles = self.read_profiles(body)
        except Exception:
            note("faults", traceback.format_exc())
            return self.refuse(400)
        for profile in profiles:
            if "pprof" in profile:
                (FOLDER / f"{time.time_ns()}-{next(NUMBERS)}.pb.gz").write_bytes(profile.pop("pprof"))
            note("accepted", profile | {"protocol": protocol})
        if mode == "mute":
            self.close_connection = True
            return
        time.sleep(6 if mode == "slow" else 0)
        response = service.ExportProfilesServiceResponse()
        if mode == "partial" and self.is_otlp:
            response.partial_success.rejected_profiles = 1
            response.partial_success.error_message = "one was too old"
        self.answer(200, response.SerializeToString())


server = http.server.ThreadingHTTPServer(("127.0.0.1", int((sys.argv[2:] or [0])[0])), Handler)
if len(sys.argv) > 3:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[3])
    if len(sys.argv) > 4:
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(sys.argv[4])
    server.socket = context.wrap_socket(server.socket, server_side=True)
print(f"port {server.server_port}.", flush=True)
server.serve_forever()
