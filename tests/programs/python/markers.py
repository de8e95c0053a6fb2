"""Does some of the standard library's work, and now and then calls getppid and prints its frames."""

import json
import os
import sys
import traceback

STACKS = []
CALLS = 0


def mark():
    frames = (os.getppid(), traceback.extract_stack(), traceback.walk_stack(sys._getframe()))
    codes = reversed([frame.f_code for frame, _ in frames[2]])
    names = [getattr(code, "co_qualname", code.co_name) for code in codes]
    STACKS.append([[name, at.filename, at.lineno or 0] for name, at in zip(names, frames[1])])


def on_event(frame, event, argument):
    global CALLS
    CALLS += 1
    if CALLS % 211 == 0:
        mark()


def work():
    import argparse
    import ast
    import contextlib
    import dataclasses
    import difflib
    import email.parser
    import io
    import pprint
    import re
    import tokenize

    source = open(contextlib.__file__).read()
    re.compile(r"(\w+|[a-f]{2,})(?=y)$")
    argparse.ArgumentParser(description="größe ✓").format_help()
    list(tokenize.generate_tokens(io.StringIO(source[:5000]).readline))
    pprint.pformat([ast.dump(node) for node in ast.parse(source).body[:6]])
    list(difflib.ndiff(source.splitlines()[:30], source.splitlines()[10:40]))
    email.parser.Parser().parsestr("Subject: a\nTo: b\n\n" + source).as_string()
    dataclasses.make_dataclass("Made", ["a", "b"], order=True)(1, 2).__repr__()


class Größe:
    def 測定(self):
        mark()


mark()
Größe().測定()
sys.setprofile(on_event)
work()
sys.setprofile(None)
json.dump(STACKS, sys.stdout)
