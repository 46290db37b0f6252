"""Facts count as published only when the stream has each of them."""

import pytest
from nats.errors import Error as NatsError

from planloop._stack.programs import NATS
from planloop_ledger.engine.outbox import _publish
from planloop_ledger.store.tasks import Outgoing
from planloop_runtime.bus import streams
from planloop_runtime.bus.connection import connect
from planloop_runtime.settings import Settings
from tests.support.real_servers import free_port, serving


async def test_a_fact_that_the_stream_refuses_amid_others_is_noticed_and_sent_again(tmp_path):
    port, monitor = free_port(), free_port()
    command = [
        NATS.ensure(Settings().cache, print),
        "-a",
        "127.0.0.1",
        "-p",
        port,
        "-m",
        monitor,
        "-js",
        "-sd",
        tmp_path,
    ]
    bodies = ["{}", "x" * 2000, "{}", "{}"]
    rows = [Outgoing(n, f"id{n}", "planning.warned", "trace", None, body) for n, body in enumerate(bodies)]
    with serving(command, {}, tmp_path, f"http://127.0.0.1:{monitor}/healthz"):
        bus = await connect(f"nats://127.0.0.1:{port}", "test")
        stream = {"name": streams.FACTS, "subjects": ["planning.warned"]}
        await bus.jetstream.add_stream(**stream, max_msg_size=1000)
        with pytest.raises(NatsError, match="size"):
            await _publish(bus, rows)
        await bus.jetstream.update_stream(**stream, max_msg_size=-1)
        await _publish(bus, rows)
        assert (await bus.jetstream.stream_info(streams.FACTS)).state.messages == len(rows)
        await bus.close()
