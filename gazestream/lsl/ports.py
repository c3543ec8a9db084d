"""Keeps outlets to this machine: closed to other hosts, and visible to every LSL program here.

liblsl listens on all interfaces, asks for no password, and has no setting against that. So its sockets are
looked up among the process's own, and tied to the loopback interface.
"""

import functools
import ipaddress
import re
import socket
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import pylsl

_DISCOVERY_PORT = 16571
_FIRST_OUTLET_PORT = 16572
_USUAL_PORTS = 32
_IP_BOUND_IF, _IPV6_BOUND_IF = 25, 125  # macOS
_IP_IFLIST, _IP_ADD_IFLIST, _WINDOWS_LOOPBACK = 28, 29, 1  # Windows, where IPv6 has the same numbers
_WINDOWS_HANDLES = range(4, 2**16, 4)


def can_close() -> bool:
    """Whether outlets are known to be closed here. The ways for Windows and macOS are used, but unproven."""
    return sys.platform == "linux" and _tying_works()


def keep_to_this_machine(outlet: pylsl.StreamOutlet) -> None:
    """Call this as soon as the outlet exists."""
    xml = outlet.get_info().as_xml()
    data_ports, service_ports = (
        {int(port) for port in re.findall(rf"<v[46]{kind}_port>([1-9]\d*)<", xml)}
        for kind in ("data", "service")
    )
    ports = {socket.SOCK_STREAM: data_ports, socket.SOCK_DGRAM: {*service_ports, _DISCOVERY_PORT}}
    for sock in _own_sockets() if _tying_works() else ():
        with suppress(OSError):  # Another thread may have closed it.
            host, port = sock.getsockname()[:2]
            if port not in ports.get(sock.type, ()) or ipaddress.ip_address(host).is_loopback:
                continue
            if ipaddress.ip_address(host).is_unspecified:
                _tie_to_loopback(sock)
            elif sock.type == socket.SOCK_STREAM:  # Someone has connected in the moment that it was open.
                sock.shutdown(socket.SHUT_RDWR)
    _relay().ports |= service_ports


def _own_sockets() -> Iterator[socket.socket]:
    numbers: Iterable[int] = _WINDOWS_HANDLES
    if sys.platform != "win32":
        numbers = [int(path.name) for path in Path("/dev/fd").iterdir()]
    for number in numbers:
        try:
            sock = socket.socket(fileno=number)
        except OSError:
            continue
        try:
            if sock.family in (socket.AF_INET, socket.AF_INET6):
                yield sock
        finally:
            sock.detach()


def _tie_to_loopback(sock: socket.socket) -> None:
    ipv6 = sock.family == socket.AF_INET6
    level = socket.IPPROTO_IPV6 if ipv6 else socket.IPPROTO_IP
    if sys.platform == "win32":
        sock.setsockopt(level, _IP_IFLIST, 1)
        sock.setsockopt(level, _IP_ADD_IFLIST, _WINDOWS_LOOPBACK)
    elif sys.platform == "darwin":
        sock.setsockopt(level, _IPV6_BOUND_IF if ipv6 else _IP_BOUND_IF, socket.if_nametoindex("lo0"))
    else:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")


@functools.cache
def _tying_works() -> bool:
    """Whether the system takes the option, and still lets this machine's programs in."""
    try:
        with (
            socket.create_server(("127.0.0.1", 0)) as server,
            socket.socket(type=socket.SOCK_DGRAM) as datagrams,
        ):
            datagrams.bind(("127.0.0.1", 0))
            datagrams.settimeout(2)
            _tie_to_loopback(server)
            _tie_to_loopback(datagrams)
            socket.create_connection(server.getsockname(), 2).close()
            datagrams.sendto(b"?", datagrams.getsockname())
            datagrams.recv(1)
    except OSError:
        return False
    return True


class _Relay:
    """Passes a search for streams on to every outlet of this machine. Each answers the searcher itself.

    Before version 1.18, liblsl asks this machine at one shared port, where only a single socket hears it.
    """

    def __init__(self) -> None:
        self.ports = frozenset(range(_FIRST_OUTLET_PORT, _FIRST_OUTLET_PORT + _USUAL_PORTS))
        listener = socket.socket(type=socket.SOCK_DGRAM)
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            if sys.platform == "darwin":
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            listener.bind(("127.0.0.1", _DISCOVERY_PORT))
        except OSError:  # Some other program has the port to itself.
            listener.close()
            return
        threading.Thread(target=self._run, args=(listener,), name="LSL searches", daemon=True).start()

    def _run(self, listener: socket.socket) -> None:
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.bind(("127.0.0.1", 0))
            while True:
                query = listener.recv(65535)
                for port in self.ports if query.startswith(b"LSL:shortinfo") else ():
                    with suppress(OSError):
                        sender.sendto(query, ("127.0.0.1", port))


@functools.cache
def _relay() -> _Relay:
    return _Relay()
