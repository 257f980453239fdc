import random

from kcli import TopicPartition
from kcli.client.consumer.group.assignors import (
    MemberSubscription,
    assign_ranges,
    assign_round_robin,
    assign_sticky,
)


def shares(assignor, members, **counts):
    found = assignor(members, counts)
    return {member: " ".join(map(str, partitions)) for member, partitions in found.items()}


def test_ranges_give_the_first_members_what_is_over():
    members = [
        MemberSubscription("b", None, "xy"),
        MemberSubscription("a", None, "xy"),
        MemberSubscription("c", None, ["gone"]),
    ]
    assert shares(assign_ranges, members, x=3, y=3, unread=2) == {
        "a": "x-0 x-1 y-0 y-1",
        "b": "x-2 y-2",
        "c": "",
    }


def test_round_robin_passes_over_members_that_do_not_read_a_topic():
    members = [
        MemberSubscription("a", None, ["x"]),
        MemberSubscription("b", None, ["x", "y"]),
        MemberSubscription("c", None, [*"xyz"]),
    ]
    assert shares(assign_round_robin, members, x=1, y=2, z=3, unread=2) == {
        "a": "x-0",
        "b": "y-0",
        "c": "y-1 z-0 z-1 z-2",
    }


def test_static_members_come_first_by_their_own_names():
    members = [
        MemberSubscription("a", None, ["x"]),
        MemberSubscription("b", "two", ["x"]),
        MemberSubscription("c", "one", ["x"]),
    ]
    for assignor in (assign_ranges, assign_round_robin):
        assert shares(assignor, members, x=3) == {"c": "x-0", "b": "x-1", "a": "x-2"}


def settled(topics, held, counts):
    """Run rounds until nothing is withheld. None may take what another still holds."""
    for _ in range(4):
        members = [
            MemberSubscription(name, None, read, held.get(name, ()), 1)
            for name, read in topics.items()
        ]
        shares = assign_sticky(members, counts)
        for name, share in shares.items():
            assert not any(
                set(share) & set(held.get(other, ())) for other in topics.keys() - {name}
            )
            assert all(topic in topics[name] for topic, _ in share)
        if shares == held:
            break
        held = shares
    wanted = {topic for read in topics.values() for topic in read}
    everything = [TopicPartition(t, index) for t in sorted(wanted) for index in range(counts[t])]
    assert sorted(p for share in shares.values() for p in share) == everything
    return shares


def test_sticky_shares_are_even_and_move_little_as_members_come_and_go():
    for seed in range(300):
        rng, held = random.Random(seed), {}
        counts = {topic: rng.randint(1, 9) for topic in "abc"}
        for _ in range(5):
            names = rng.sample("uvwxyz", rng.randint(1, 6))
            topics = {
                name: rng.sample("abc", 3 if seed % 2 else rng.randint(1, 3)) for name in names
            }
            before, held = held, settled(topics, held, counts)
            for name, share in held.items():
                rivals = [held[n] for n in names if any(t in topics[n] for t, _ in share)]
                assert all(len(share) <= len(rival) + 1 for rival in rivals), f"seed {seed}"
                kept = set(share) & set(before.get(name, ()))
                assert not seed % 2 or len(kept) == min(len(share), len(before.get(name, ())))
