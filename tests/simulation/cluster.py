"""A simulated cluster, and what can be done to it."""

from kcli.config.node import NodeConfig
from tests.simulation.nodes import BrokerProcess, ControllerProcess, RaftDisk

SETTINGS = {
    "broker.heartbeat.interval.ms": 400,
    "broker.session.timeout.ms": 1500,
    "controller.quorum.election.timeout.ms": 800,
    "leader.imbalance.check.interval.seconds": 3,
    "metadata.log.max.record.bytes.between.snapshots": 600,
    "group.min.session.timeout.ms": 1000,
    "offsets.topic.num.partitions": 1,
    "replica.fetch.max.bytes": 300,
    "replica.high.watermark.checkpoint.interval.ms": 1500,
    "replica.lag.time.max.ms": 1200,
    "transaction.state.log.num.partitions": 1,
}


class Cluster:
    def __init__(self, world, folder, brokers, controllers, settings, metadata=()):
        self.world, self._folder = world, folder
        self.broker_ids = list(range(1, brokers + 1))
        self.controller_ids = list(range(1001, 1001 + controllers))
        voters = ",".join(f"{each}@node{each}:9092" for each in self.controller_ids)
        common = SETTINGS | settings | {"controller.quorum.voters": voters}
        roles = dict.fromkeys(self.broker_ids, ("broker", "PLAINTEXT"))
        roles |= dict.fromkeys(self.controller_ids, ("controller", "CONTROLLER"))
        self._configs = {
            node: NodeConfig(
                common
                | {"node.id": node, "process.roles": role, "listeners": f"{name}://node{node}:9092"}
            )
            for node, (role, name) in roles.items()
        }
        self.raft_disks = {each: RaftDisk(metadata) for each in self.controller_ids}
        self.processes = {}
        for node in roles:
            self.start(node)

    def start(self, node):
        if node in self.processes and self.processes[node].is_alive:
            return
        config = self._configs[node]
        if node in self.raft_disks:
            self.processes[node] = ControllerProcess(self.world, config, self.raft_disks[node])
            return
        process = self.processes[node] = BrokerProcess(self.world, config, self._folder / str(node))
        process.broker.lifecycle.failed.then(lambda error: self._failed(process, error))

    def brokers(self):
        return [self.processes[n] for n in self.broker_ids if self.processes[n].is_alive]

    def controllers(self):
        return [self.processes[n] for n in self.controller_ids if self.processes[n].is_alive]

    def metadata(self):
        """What a controller has on its disk."""
        return list(self.raft_disks[self.controller_ids[0]].synced)

    def close(self):
        for process in self.brokers():
            process.kill()

    def _failed(self, process, error):
        # Behind a cut, the controller may not yet know that the broker's last run has ended.
        assert "Another running broker" in str(error), error
        process.call_later(0, process.kill)
        self.world.after(500, lambda: self.start(process.node_id))
