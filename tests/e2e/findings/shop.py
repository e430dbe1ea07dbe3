"""A web application over PostgreSQL: shop.py SOCKET_DIRECTORY. It prints its port."""

import os
import socket
import struct
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Database:
    """As much of PostgreSQL's protocol as simple queries take."""

    def __init__(self):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(f"{sys.argv[1]}/.s.PGSQL.5432")
        self.answers = self.socket.makefile("rb")
        self.exchange(b"", struct.pack("!I", 3 << 16) + b"user\0tester\0database\0postgres\0\0")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.sendall(b"X\0\0\0\4")
        self.answers.close()
        self.socket.close()

    def exchange(self, kind, body):
        self.socket.sendall(kind + struct.pack("!I", len(body) + 4) + body)
        rows = 0
        while kind != b"Z":
            kind, size = struct.unpack("!cI", self.answers.read(5))
            body = self.answers.read(size - 4)
            assert kind != b"E", body
            rows += kind == b"D"
        return rows

    def count(self, query):
        return self.exchange(b"Q", query.encode() + b"\0")


def write_audit():
    """Flushes for most of a second, however fast the disk is."""
    spent = 0
    with open("audit.log", "wb", 0) as log:
        while spent < 0.7:
            os.pwrite(log.fileno(), bytes(1 << 20), 0)
            start = time.monotonic()
            os.fsync(log.fileno())
            spent += time.monotonic() - start


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        with Database() as database:
            if self.path == "/restock":
                database.count("begin; update stock set n = n + 1")
                self.answer()
                while not database.count("select from pg_locks where not granted"):
                    time.sleep(0.005)
                write_audit()
                database.count("commit")
            else:
                database.count("update stock set n = n - 1" if self.path == "/buy" else "select 1")
                self.answer()

    def answer(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\nok\n")

    def log_message(self, *_):
        pass


with Database() as first:
    first.count("create table stock as select 0 as n")
server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, "is the port", flush=True)
server.serve_forever()
