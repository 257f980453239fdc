"""Random members and faults. Checks safety throughout, and then that the group settles."""

import os
import random

import pytest
from kio.schema.errors import ErrorCode as E

from kcli.protocol.errors import ErrorCode
from tests.broker.groups.members import OK, commit_errors
from tests.broker.groups.simulation import Simulation

SEEDS = int(os.environ.get("GROUP_SEEDS", "25"))


class Client:
    """Behaves as a consumer does: joins, syncs, heartbeats, commits, and starts over on errors."""

    def __init__(self, world, instance):
        self.world, chance = world, world.random
        self.member = world.group.member(
            instance=instance,
            version=chance.choice([5, 9] if instance else [0, 3, 4, 9]),
            protocols=dict.fromkeys(chance.choice([["a"], ["a", "b"], ["b", "a"]]), b""),
            session=chance.choice([6, 20]),
            rebalance=chance.choice([8, 30]),
        )
        self.next, self.handle = self.join, None

    def step(self):
        if self.handle is None:
            self.handle = self.next()
        if not self.member.link.is_silent():
            handle, self.handle = self.handle, None
            self.on_error(handle())

    def on_error(self, error):
        if error in (E.unknown_member_id, E.fenced_instance_id):
            self.member.id = ""
        if error != OK:
            self.next = self.join

    def join(self):
        def joined():
            response = self.member.joined()
            members = {each.member_id for each in response.members}
            self.next = lambda: self.sync(dict.fromkeys(members, self.share()))
            return response.error_code

        self.member.send_join()
        return joined

    def share(self):
        return str(self.member.generation).encode()

    def sync(self, shares):
        def synced():
            response = self.member.link.receive()
            # A static member that restarted while silent may have been assigned nothing.
            assert response.error_code != OK or response.assignment in (self.share(), b"")
            self.next = self.work
            return response.error_code

        self.member.start_sync(shares)
        return synced

    def work(self):
        world, member = self.world, self.member
        if world.random.random() < 0.5:
            member.link.send("heartbeat", 4, **member.identity())
            return lambda: member.link.receive().error_code
        offset = world.last_sent = world.last_sent + 1
        identity = member.identity() | {"generation_id_or_member_epoch": member.generation}
        fields = world.group.commit_fields(world.topic, {0: offset}, **identity)
        member.link.send("offset_commit", 9, **fields)

        def committed():
            error = commit_errors(member.link.receive())[0]
            if error == OK:
                world.acknowledged = max(world.acknowledged, offset)
            return error

        return committed


class World:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.sim = Simulation({"group.initial.rebalance.delay.ms": self.random.choice([0, 3000])})
        self.group, self.topic = self.sim.group(), self.sim.create()
        self.clients = [Client(self, instance) for instance in (None, None, "x", "y")]
        self.links = []
        self.last_sent = self.acknowledged = -1

    def replace_client(self):
        index = self.random.randrange(len(self.clients))
        member = self.clients[index].member
        self.links.append(member.link)
        if self.random.random() < 0.5:
            self.links.append(self.group.connect())
            self.links[-1].send("leave_group", 3, members=[member.identity()], **member.identity())
        self.clients[index] = Client(self, member.instance)

    def heal(self):
        self.sim.writer.refusal = ErrorCode.NONE
        self.sim.writer.catch_up()

    def disturb(self):
        sim, chance = self.sim, self.random
        actions = {
            lambda: chance.choice(self.clients).step(): 70,
            lambda: sim.clock.advance(chance.choice([0.1, 1, 1, 3, 10])): 10,
            self.replace_client: 3,
            self.heal: 8,
            lambda: setattr(sim.writer, "lagging", True): 3,
            lambda: setattr(sim.writer, "refusal", ErrorCode.NOT_ENOUGH_REPLICAS): 1,
            lambda: sim.fail_over(keep_tail=chance.random() < 0.5): 1,
        }
        chance.choices(list(actions), actions.values())[0]()

    def check_offset(self):
        if not self.sim.writer.lagging:
            stored = self.group.offsets().get((self.topic.name, 0), -1)
            assert self.acknowledged <= stored <= self.last_sent

    def is_settled(self):
        ids = {client.member.id for client in self.clients}
        working = all(client.next == client.work for client in self.clients)
        return working and self.group.state() == "Stable" and self.group.member_ids() == ids


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_commit_is_lost_no_request_is_forgotten_and_the_group_settles(seed):
    world = World(seed)
    for _ in range(50):
        for _ in range(10):
            world.disturb()
        world.check_offset()

    world.heal()
    for _ in range(120):
        for client in world.clients:
            client.step()
        world.sim.clock.advance(1)
        if world.is_settled():
            break
    assert world.is_settled()
    world.check_offset()

    world.sim.clock.advance(600)
    assert world.group.state() in ("Empty", "Dead")  # With no offsets, it expires.
    assert world.sim.clock.is_idle()
    assert all(reply.done for link in world.links for reply in link.awaited)
