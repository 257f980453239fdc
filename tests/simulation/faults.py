"""Draws faults, each of which heals by itself."""

import shutil
from contextlib import suppress
from functools import partial

from kcli.common.pending import start
from kcli.controller.raft.core import Role
from kcli.protocol.messages import alter_partition_reassignments as moves
from kcli.protocol.messages import incremental_alter_configs as configs
from kcli_storage.directory.data_directory import DataDirectory
from kcli_storage.errors import DamagedLogError
from kcli_storage.segment.files import OpenFiles
from tests.storage.damages import WAYS, removed

LONGEST_ELECTION_MS = 4000


class Faults:
    def __init__(self, cluster, checker, client, topic):
        self._cluster, self._checker, self._client, self._topic = cluster, checker, client, topic
        self._world, self._random = cluster.world, cluster.world.random
        self.drawn = []
        self._menu = [self.kill, self.kill, self.stop, self.pause, self.pause, self.isolate]
        self._menu += [self.cut, self.storm, self.kill_every_node, self.change_min_isr]
        self._menu += [self.slow_disk]
        if len(cluster.controller_ids) > 1:
            self._menu += [self.topple]
        self.is_toppling = False
        # A move deletes copies, so with lost tails as well the last one could go.
        is_lossy = self._random.random() < 0.6
        losses = [self.lose_tail, self.lose_tail, self.lose_disk]
        losses += [self.lose_replica, self.damage_replica]
        self._menu += losses if is_lossy else [self.move] * 2

    def strike(self):
        fault = self._random.choice(self._menu)
        self.drawn.append((self._world.now, fault.__name__))
        self._checker.check()
        fault()

    def kill(self, process=None):
        if process := process or self._any(self._cluster.brokers() + self._cluster.controllers()):
            if process.node_id in self._cluster.broker_ids:
                self._checker.note_disk(process)
                process.kill()
            else:
                process.die()
            self._restart_later(process)

    def kill_every_node(self):
        for process in self._cluster.brokers() + self._cluster.controllers():
            self.kill(process)

    def stop(self, then=lambda process: None):
        def finish():
            self._checker.check()
            self._checker.note_disk(process)
            process.stop()
            then(process)
            self._restart_later(process)

        if process := self._any(self._cluster.brokers()):
            process.broker.lifecycle.hand_over().then(lambda _: process.call_later(0, finish))

    def lose_replica(self):
        self._after_clean_stop(lambda folder: removed(folder, self._random))

    def damage_replica(self):
        def harm(folder):
            if segments := sorted(folder.glob("*.log")):
                self._random.choice(WAYS)(self._random.choice(segments), self._random)

        self._after_clean_stop(harm)

    def remove_damaged_logs(self):
        """As an operator does who wants a sound replica to go on."""
        for process in self._cluster.brokers():
            if process.directory.damaged:
                process.stop()
                for topic, index in process.directory.damaged:
                    shutil.rmtree(process.path / f"{topic}-{index}", ignore_errors=True)
                self._cluster.start(process.node_id)

    def lose_tail(self):
        if not (process := self._any(self._cluster.brokers())):
            return
        keys = [key for key in process.directory.logs if self._checker.can_lose(process, key)]
        process.lose_power()
        process.directory = DataDirectory(process.path, OpenFiles(64))
        process.directory.load()
        for log in filter(None, map(process.directory.logs.get, keys)):
            with suppress(DamagedLogError):
                log.truncate(max(0, log.end_offset - self._random.randint(1, 20)))
        self._checker.note_disk(process)
        process.lose_power()
        self._restart_later(process)

    def lose_disk(self):
        process = self._any(self._cluster.brokers())
        if process and all(self._checker.can_lose(process, key) for key in process.directory.logs):
            process.lose_disk()
            self._checker.forget_disk(process)
            self._restart_later(process)

    def pause(self):
        if process := self._any(self._cluster.brokers() + self._cluster.controllers()):
            process.pause()
            self._later(process.resume)

    def cut(self):
        self._cut([self._random.sample(list(self._cluster.processes), 2)])

    def isolate(self):
        nodes = list(self._cluster.processes)
        lonely = self._random.choice(nodes)
        self._cut([(lonely, other) for other in nodes if other != lonely])

    def storm(self):
        self._world.is_stormy = True
        self._later(lambda: setattr(self._world, "is_stormy", False))

    def slow_disk(self):
        if process := self._any(self._cluster.brokers() + self._cluster.controllers()):
            process.hold_disk(self._random.randint(1, 1000))

    def topple(self):
        """Cut off the controllers' leader, then its successor the moment that it wins.

        Their logs then end in entries of different terms, as in the Raft paper's figures 7 and 8.
        The first is back for the third election, whose winner's own entry waits for a slow disk.
        """

        async def run():
            term, cuts = -1, set()
            for _ in range(2):
                if leader := await self._next_controller(Role.LEADER, term):
                    term = leader.raft.log.term
                    others = set(self._cluster.controller_ids) - {leader.node_id}
                    self._world.cuts -= cuts
                    cuts = {frozenset((leader.node_id, other)) for other in others}
                    self._world.cuts |= cuts
                    self.change_min_isr()
                    if self._random.random() < 0.5:
                        leader.call_later(50, partial(self.kill, leader))
            if candidate := await self._next_controller(Role.CANDIDATE, term):
                candidate.hold_disk(300)
                await self._world.sleep(self._random.randint(100, 400))
            self._world.cuts -= cuts
            self.is_toppling = False

        if not self.is_toppling:
            self.is_toppling = True
            start(run())

    def move(self):
        brokers = self._random.sample(self._cluster.broker_ids, self._random.choice([2, 3]))
        replicas = None if self._random.random() < 0.25 else brokers
        partition = moves.ReassignablePartition(partition_index=0, replicas=replicas)
        topic = moves.ReassignableTopic(name=self._topic, partitions=[partition])
        start(self._client.ask_any(moves.AlterPartitionReassignmentsRequest(topics=[topic])))

    def change_min_isr(self):
        value = self._random.choice("12")
        resource = configs.IncrementalAlterConfigsResource(
            resource_type=2,
            resource_name=self._topic,
            configs=[
                configs.IncrementalAlterConfigsAlterableConfig(
                    name="min.insync.replicas", value=value
                )
            ],
        )
        start(self._client.ask_any(configs.IncrementalAlterConfigsRequest(resources=[resource])))

    def _after_clean_stop(self, harm):
        """One broker hands over and stops, or all stop at once and keep their places."""

        def strike(process):
            logs = process.directory.logs
            if keys := [key for key in sorted(logs) if self._checker.can_lose(process, key)]:
                key = self._random.choice(keys)
                harm(logs[key].path)
                self._checker.forget_log(process, key)

        if self._random.random() < 0.5:
            self.stop(strike)
        elif processes := [each for each in self._cluster.brokers() if each.paused_at is None]:
            for process in processes:
                self._checker.note_disk(process)
                process.stop()
                self._restart_later(process)
            strike(self._random.choice(processes))

    async def _next_controller(self, role, after_term):
        for _ in range(LONGEST_ELECTION_MS):
            for process in self._cluster.controllers():
                if process.raft.role is role and process.raft.log.term > after_term:
                    return process
            await self._world.sleep(1)
        return None

    def _any(self, processes):
        running = [process for process in processes if process.paused_at is None]
        return self._random.choice(running) if running else None

    def _later(self, heal):
        longest_ms = self._random.choice([50, 500, 3500])
        self._world.after(self._random.randint(1, longest_ms), heal)

    def _restart_later(self, process):
        self._later(lambda: self._cluster.start(process.node_id))

    def _cut(self, pairs):
        pairs = set(map(frozenset, pairs))
        self._world.cuts |= pairs
        self._later(lambda: self._world.cuts.difference_update(pairs))
