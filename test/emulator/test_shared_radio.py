import pytest

from ocp_sim.emulator import RadioShare


def second_of(share, unicast, broadcast=0):
    """Offer this many packets in each 10 ms. Return how many arrive in a second, and how many may leave."""
    arrived = 0
    replies = 0
    for tick in range(500):
        if tick % 5 == 0:
            for is_broadcast in [False] * unicast + [True] * broadcast:
                share.offer(tick, is_broadcast)
        packets, room = share.exchange(0.002)
        arrived += len(packets)
        replies += room
    return arrived, replies


@pytest.mark.parametrize(("vehicles", "arrived", "replies"), [(1, 200, 1000), (4, 200, 250), (8, 125, 125)])
def test_vehicles_get_equal_shares_and_what_does_not_fit_waits(vehicles, arrived, replies):
    assert second_of(RadioShare(vehicles), unicast=2) == pytest.approx((arrived, replies), abs=1)


def test_a_broadcast_takes_one_exchange_from_the_whole_radio():
    arrived, replies = second_of(RadioShare(8), unicast=1, broadcast=1)
    assert (arrived, 8 * replies) == pytest.approx((200, 1000 - 100), abs=8)
