"""The small web service in shop.dtr. Its fault: it flushes a log while it holds a lock."""

import os
import socket
import threading
import time

carts_lock = threading.Lock()


def write_audit(log: int) -> None:
    with carts_lock:
        os.write(log, b"carts are consistent\n")
        os.fsync(log)


def audit() -> None:
    log = os.open("/var/log/audit.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    while True:
        write_audit(log)
        time.sleep(0.1)


def update_cart() -> bytes:
    with carts_lock:
        return b"HTTP/1.0 200 OK\r\n\r\nadded\n"


def serve(listener: socket.socket) -> None:
    while True:
        client, _ = listener.accept()
        with client:
            client.recv(4096)
            client.sendall(update_cart())


threading.Thread(target=audit, daemon=True).start()
serve(socket.create_server(("127.0.0.1", 8000)))
