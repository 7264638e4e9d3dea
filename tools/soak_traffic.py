"""The soak's traffic: users, a damaging relay and a target, on one edge-triggered epoll.

    user -> nhkexd client -> relay -> nhkexd server -> target

What a stream carries and what the relay does to it follow from the seed and its number.
"""

import heapq
import itertools
import select
import socket
import struct
import time
from collections.abc import Callable
from random import Random

from daemons import LOOPBACK, PATIENCE

OPEN_AT_ONCE = 64
LARGEST_STREAM = 1 << 20
HANDSHAKE_BYTES = 2200  # about, in each direction
NUMBER = struct.Struct(">I")  # starts each upload, and tells the target which stream it has
RESET_ON_CLOSE = struct.pack("ii", 1, 0)
FAULTS = ("corrupt", "corrupt", "close", "close between writes", "reset")
# A corrupted length leaves the reader waiting for bytes that never come, until the link ends.
CUT_AFTER_CORRUPTION = 0.25


class Plan:
    def __init__(self, traffic: "Traffic", number: int) -> None:
        self.number = number
        self.random = Random(traffic.seed << 32 | number)
        self.upload = NUMBER.pack(number) + self.payload(traffic.pool)
        self.download = self.payload(traffic.pool)
        self.answer_after_end = self.random.random() < 0.5

    def payload(self, pool: bytes) -> bytes:
        bits = 20 if self.random.random() < 0.02 else 13
        start = self.random.randrange(LARGEST_STREAM)
        return pool[start : start + int(2 ** (bits * self.random.random())) - 1]


class Application:
    """A user's or the target's end of a stream. It judges what it receives."""

    def __init__(self, traffic: "Traffic", sock: socket.socket, plan: Plan | None) -> None:
        self.traffic, self.sock, self.plan = traffic, sock, plan
        self.is_user = plan is not None
        self.received, self.sent = bytearray(), 0
        self.reading = self.writing = True
        traffic.watch(self, sock)

    def pump(self) -> None:
        try:
            self.read()
            self.write()
        except BlockingIOError:
            pass
        except OSError:
            self.end("reset")
        else:
            if not self.reading and not (self.writing and self.plan):
                self.end("closed")

    def read(self) -> None:
        try:
            while self.reading:
                data = self.sock.recv(65536)
                self.received += data
                self.reading = bool(data)
        except BlockingIOError:
            pass
        if not self.plan and len(self.received) >= NUMBER.size:
            self.plan = Plan(self.traffic, NUMBER.unpack_from(self.received)[0])

    def write(self) -> None:
        if not self.plan or not self.writing:
            return
        if not self.is_user and self.plan.answer_after_end and self.reading:
            return
        data = memoryview(self.plan.upload if self.is_user else self.plan.download)
        while self.sent < len(data):
            self.sent += self.sock.send(data[self.sent :])
        self.sock.shutdown(socket.SHUT_WR)
        self.writing = False

    def fault(self, how: str) -> str | None:
        if how == "hung":
            return "neither ended nor was reset"
        if not self.plan:
            return None if self.reading else "ended cleanly before its first bytes"
        expected = self.plan.download if self.is_user else self.plan.upload
        if not expected.startswith(self.received):
            return "delivered wrong bytes"
        if not self.reading and len(self.received) < len(expected):
            return f"ended cleanly after {len(self.received)} of {len(expected)} bytes"
        if how == "reset" and self.plan.number not in self.traffic.damaged:
            return "was reset, though its link was not damaged"
        return None

    def end(self, how: str) -> None:
        traffic = self.traffic
        if fault := self.fault(how):
            name = f"stream {self.plan.number}" if self.plan else f"stream ?{len(traffic.failures)}"
            traffic.failures.setdefault(
                name, f"{fault} at the {'user' if self.is_user else 'target'}"
            )
        if self.is_user:
            traffic.user_ended(self, how)
        traffic.forget(self, self.sock)


class Direction:
    """One way through the relay."""

    def __init__(self, link: "Link", source: socket.socket, sink: socket.socket) -> None:
        self.link, self.source, self.sink = link, source, sink
        self.pending, self.offset = b"", 0
        self.fault, self.fault_at = "", 0
        self.open, self.asleep = True, False

    def pump(self) -> None:
        try:
            while self.open and not self.asleep:
                self.step()
        except BlockingIOError:
            pass

    def step(self) -> None:
        self.pending = self.pending or self.source.recv(65536)
        if not self.pending:
            self.open = False
            self.sink.shutdown(socket.SHUT_WR)
        elif self.fault and self.offset >= self.fault_at:
            self.damage()
        else:
            self.forward()

    def forward(self) -> None:
        random, size = self.link.plan.random, len(self.pending)
        if self.fault and self.fault != "close between writes":
            size = min(size, self.fault_at - self.offset)
        split = self.link.rough and random.random() < 0.5
        sent = self.sink.send(self.pending[: int(size ** random.random()) if split else size])
        self.pending, self.offset = self.pending[sent:], self.offset + sent
        if split:
            self.asleep = True
            self.link.traffic.later(0.02 * random.random() ** 4, self.wake)

    def wake(self) -> None:
        self.asleep = False
        self.link.pump()

    def damage(self) -> None:
        link, fault, self.fault = self.link, self.fault, ""
        link.traffic.damaged.add(link.plan.number)
        if fault == "corrupt":
            flipped = self.pending[0] ^ 1 << link.plan.random.randrange(8)
            self.pending = bytes([flipped]) + self.pending[1:]
            link.traffic.later(CUT_AFTER_CORRUPTION, lambda: link.end("closed"))
        else:
            link.end("reset" if fault == "reset" else "closed")


class Link:
    """A connection through the relay. Half are split and delayed, and 4 in 10 are to be damaged."""

    def __init__(self, traffic: "Traffic", near: socket.socket, far: socket.socket, plan: Plan):
        self.traffic, self.plan, self.socks = traffic, plan, (near, far)
        self.ways = (Direction(self, near, far), Direction(self, far, near))
        random = plan.random
        self.rough = random.random() < 0.5
        if random.random() < 0.4:
            way, data = random.choice(
                list(zip(self.ways, (plan.upload, plan.download), strict=True))
            )
            start = random.choice((0, HANDSHAKE_BYTES - 300))
            way.fault = random.choice(FAULTS)
            way.fault_at = random.randrange(start, HANDSHAKE_BYTES + len(data))
        traffic.watch(self, near, far)

    def pump(self) -> None:
        try:
            for way in self.ways:
                way.pump()
        except OSError:
            self.end("reset")
        if not any(way.open for way in self.ways):
            self.end("closed")

    def end(self, how: str) -> None:
        if self not in self.traffic.started:
            return
        if how == "hung":
            self.traffic.failures.setdefault(f"stream {self.plan.number}", "left its link open")
        for way in self.ways:
            way.open = False
            if how == "reset":
                way.sink.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
        self.traffic.forget(self, *self.socks)


def dial(port: int) -> socket.socket:
    sock = socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sock.connect_ex((LOOPBACK, port))
    return sock


class Traffic:
    def __init__(self, seed: int, server_port: int) -> None:
        self.seed, self.server_port = seed, server_port
        self.pool = Random(seed).randbytes(2 * LARGEST_STREAM)
        self.failures: dict[str, str] = {}
        self.damaged: set[int] = set()
        self.outcomes = {"closed": 0, "reset": 0, "hung": 0}
        self.started: dict[Application | Link, float] = {}  # oldest first
        self.users = 0
        # One user at a time waits for its link, so that the relay knows whose link it has.
        self.dialling: Application | None = None
        self.epoll = select.epoll()
        self.handlers: dict[int, Callable[[], None]] = {}
        self.timers: list[tuple[float, int, Callable[[], None]]] = []
        self.timer_order = itertools.count()
        self.relay_port = self.listen(self.relay)
        self.target_port = self.listen(lambda sock: Application(self, sock, None))

    def listen(self, serve: Callable[[socket.socket], object]) -> int:
        def accept() -> None:
            sock = listener.accept()[0]
            sock.setblocking(False)
            serve(sock)

        listener = socket.create_server((LOOPBACK, 0), backlog=1024)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.epoll.register(listener, select.EPOLLIN)
        self.handlers[listener.fileno()] = accept
        return int(listener.getsockname()[1])

    def relay(self, sock: socket.socket) -> None:
        user, self.dialling = self.dialling, None
        if user and user.plan:
            Link(self, sock, dial(self.server_port), user.plan)
        else:
            sock.close()
            self.failures["the client"] = "dialled without a user"

    def watch(self, owner: Application | Link, *socks: socket.socket) -> None:
        self.started[owner] = time.monotonic()
        for sock in socks:
            self.epoll.register(sock, select.EPOLLIN | select.EPOLLOUT | select.EPOLLET)
            self.handlers[sock.fileno()] = owner.pump

    def forget(self, owner: Application | Link, *socks: socket.socket) -> None:
        del self.started[owner]
        for sock in socks:
            del self.handlers[sock.fileno()]
            sock.close()

    def later(self, seconds: float, action: Callable[[], None]) -> None:
        heapq.heappush(self.timers, (time.monotonic() + seconds, next(self.timer_order), action))

    def user_ended(self, user: Application, how: str) -> None:
        self.users -= 1
        self.outcomes[how] += 1
        if self.dialling is user:
            self.dialling = None

    def turn(self) -> None:
        wait = self.timers[0][0] - time.monotonic() if self.timers else 1
        for fd, _ in self.epoll.poll(max(wait, 0)):
            if handler := self.handlers.get(fd):
                handler()
        now = time.monotonic()
        while self.timers and self.timers[0][0] <= now:
            heapq.heappop(self.timers)[2]()
        oldest = next(iter(self.started), None)
        if oldest and now - self.started[oldest] > PATIENCE:
            oldest.end("hung")

    def run(self, numbers: range, client_ports: list[int]) -> None:
        """Returns when all these streams have ended."""
        for number in numbers:
            while self.dialling or self.users >= OPEN_AT_ONCE:
                self.turn()
            sock = dial(client_ports[number % len(client_ports)])
            self.dialling = Application(self, sock, Plan(self, number))
            self.users += 1
        while self.started:
            self.turn()
