"""Just enough of protobuf to read text files and to write Caffe and UFF models."""

import ast
import re
import struct

TOKEN = re.compile(r"""#.*|"(?:\\.|[^"\\])*"|'[^']*'|[{}]|[\w.+-]+""")


class Message:
    def __init__(self):
        self.fields = []

    def all(self, key):
        return [value for name, value in self.fields if name == key]

    def get(self, key, default=None):
        return next(iter(self.all(key)), default)

    def block(self, key):
        return self.get(key, Message())


def scalar(token):
    """Strings come back in Latin-1, so that any bytes survive."""
    if token[0] in "\"'":
        return ast.literal_eval("b" + token).decode("latin-1")
    if token[0].isalpha():
        return {"true": True, "false": False}.get(token, token)
    return ast.literal_eval(token)


def parse(text):
    tokens = (token for token in TOKEN.findall(text) if token[0] != "#")

    def block():
        message = Message()
        for key in tokens:
            if key == "}":
                break
            token = next(tokens)
            message.fields.append((key, block() if token == "{" else scalar(token)))
        return message

    return block()


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    """An int is a varint, a float is a double, and text or bytes have a length."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    data = value.encode("latin-1") if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def repeated(number, values):
    return b"".join(field(number, value) for value in values)
