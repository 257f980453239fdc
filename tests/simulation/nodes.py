"""The real controller and the real broker, with its real logs, as simulated processes."""

import shutil

from kcli.broker.broker import Broker
from kcli.broker.logs import LogManager
from kcli.common.pending import Pending
from kcli.controller.node import ControllerNode
from kcli.controller.raft.log import RaftLog
from kcli.server.controller_apis import controller_dispatcher
from kcli_storage.directory.data_directory import DataDirectory
from kcli_storage.directory.identity import BOOT_FILE
from kcli_storage.segment.files import OpenFiles
from tests.simulation.world import Process
from tests.support.dispatch import StrictSession, pending


def address_of(node_id):
    return (f"node{node_id}", 9092)


class RaftDisk:
    """A write is lost if its process dies before it is synced."""

    def __init__(self, synced):
        self.synced = list(synced)
        self.process = None
        self._log = None

    @property
    def log(self):
        """What a restart would find."""
        self._log = self._log or RaftLog(self.synced)
        return self._log

    def load(self):
        return self.synced

    def save(self, write):
        def sync():
            self.synced.append(write)
            self._log = None

        synced = self.process.in_thread(sync)
        # The process may also die between the sync and hearing of it.
        heard = Pending()
        synced.then(lambda _: self.process.call_later(1, lambda: heard.resolve(None)))
        return heard


class NodeProcess(Process):
    """Requests enter by its `dispatcher` already decoded, as the codec would slow every seed."""

    def serve(self, request, session=None, version=None):
        version = self.dispatcher.apis[request.API].max_version if version is None else version
        _, outcome = self.dispatcher.submit(session or StrictSession(), request, version, "sim")
        return pending(outcome)

    def disconnected(self, session):
        self.dispatcher.disconnect(session)


class ControllerProcess(NodeProcess):
    def __init__(self, world, config, disk):
        super().__init__(world, config.node_id)
        disk.process = self
        links = {voter: self.connect(address) for voter, address in config.voters.items()}
        self.node = ControllerNode(
            config, self, world.random, disk, lambda to, message: links[to].send(message), None
        )
        self.dispatcher = controller_dispatcher(self.node)
        self.raft = self.node.quorum.raft
        world.listening[address_of(self.node_id)] = self


class BrokerProcess(NodeProcess):
    def __init__(self, world, config, path):
        super().__init__(world, config.node_id)
        self.path = path
        self.directory = DataDirectory(path, OpenFiles(64), lambda log: self.logs.flush(log))
        self.logs = LogManager(config, self, [self.directory], self.in_thread)
        self.broker = Broker(
            config, self, world.random, self.connect, config.controller_addresses, self.logs
        )
        self.dispatcher = self.broker.dispatcher
        self.broker.lifecycle.ready.then(self._listen)
        self.broker.start()

    @property
    def is_serving(self):
        return self.is_alive and self.broker.lifecycle.ready.done

    def kill(self):
        self.die()
        self.directory.abandon()

    def lose_power(self):
        self.kill()
        (self.path / BOOT_FILE).write_bytes(b"an earlier boot")

    def lose_disk(self):
        self.kill()
        shutil.rmtree(self.path)

    def stop(self):
        self.die()
        self.logs.close()

    def _listen(self, _):
        self.world.listening[address_of(self.node_id)] = self
