"""Finding the socket at the other end of a connection, by which the proxy knows who calls."""

import os
import socket
import sys

import pytest

from pi_core.system import procfs, socket_diag

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells")


@pytest.mark.parametrize("host", ["127.0.0.1", "::ffff:127.0.0.1"])  # Java connects in the second way
def test_the_kernel_and_its_table_name_the_socket_that_connected(host):
    if ":" in host and not socket.has_dualstack_ipv6():
        pytest.skip("this machine has no IPv6")
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        with socket.create_connection(address), socket.create_connection((host, address[1])) as client:
            port, inode = client.getsockname()[1], os.fstat(client.fileno()).st_ino
            assert socket_diag.inode_of_connection(("127.0.0.1", port), address) == inode
            assert procfs.inode_of_connection(port, address[1]) == inode


def test_a_listener_is_not_taken_for_a_connection_from_its_port():
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        assert socket_diag.inode_of_connection(one.getsockname(), other.getsockname()) == 0
