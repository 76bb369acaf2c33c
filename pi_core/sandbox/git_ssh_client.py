"""What git runs in place of `ssh` in the sandbox. pi runs the real one outside, so no key comes in.

It is started as a script, without pi's libraries. Its arguments are the proxy's port, a token, and git's own.
"""

import base64
import json
import os
import socket
import struct
import sys
import threading

TARGET = b"/git-ssh"
FRAME = struct.Struct("!BI")  # a channel, then the length of what follows or the exit status
EXIT, STDOUT, STDERR = 0, 1, 2
FAILED = 255


def _send_input(connection: socket.socket) -> None:
    try:
        while chunk := os.read(0, 1 << 16):
            connection.sendall(chunk)
        connection.shutdown(socket.SHUT_WR)
    except OSError:
        return


def main(port: str, token: str, *arguments: str) -> int:
    connection = socket.create_connection(("127.0.0.1", int(port)))
    credentials = base64.b64encode(f"pi:{token}".encode())
    connection.sendall(
        b"GET %b HTTP/1.1\r\nHost: pi\r\nProxy-Authorization: Basic %b\r\n\r\n" % (TARGET, credentials)
    )
    answer = connection.makefile("rb")
    if b" 200 " not in answer.readline() + answer.readline():
        return FAILED
    connection.sendall(json.dumps([os.environ.get("GIT_PROTOCOL", ""), *arguments]).encode() + b"\n")
    threading.Thread(target=_send_input, args=(connection,), daemon=True).start()
    while len(frame := answer.read(FRAME.size)) == FRAME.size:
        channel, number = FRAME.unpack(frame)
        if channel == EXIT:
            return int(number)
        output = sys.stdout.buffer if channel == STDOUT else sys.stderr.buffer
        output.write(answer.read(number))
        output.flush()
    return FAILED


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
