"""`backoff` against a direct reading of its rule."""

from noma_firmware import Agent


def waits_after_failures(agent, failures):
    waits = []
    for _ in range(failures):
        assert agent.choose()
        agent.learn(False)
        waits.append(agent.may_sleep())
        agent.wait(waits[-1])
    return waits


def test_its_window_doubles_with_each_failure_up_to_the_last_doubling():
    agents = [Agent("backoff", seed=seed, window=3, doublings=2) for seed in range(200)]
    waits = zip(*(waits_after_failures(agent, 4) for agent in agents), strict=True)
    assert [set(each) for each in waits] == [set(range(window)) for window in (3, 6, 12, 12)]


def test_the_next_packet_starts_afresh_even_after_one_was_given_up():
    agent = Agent("backoff", seed=1, window=1)
    agent.queue_changed(2)
    waits_after_failures(agent, 8)
    agent.choose()
    agent.learn(False)
    agent.queue_changed(1)
    assert waits_after_failures(agent, 1) == [0]


def test_a_barred_device_sleeps_for_70_to_130_percent_of_the_barring_time():
    agent, sent, waits = Agent("backoff", seed=1, access=0.25, barring=10), 0, set()
    for _ in range(2000):
        sent += (sends := agent.choose())
        agent.learn(sends)
        waits.add(agent.may_sleep())
        agent.wait(agent.may_sleep())
    assert waits == {0, *range(7, 14)}
    assert abs(sent - 500) < 60  # Three deviations of a binomial.
