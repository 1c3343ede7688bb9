"""Each step of the integer agents, against the paper's equations in floating point."""

import math
import random

import numpy as np
import pytest

from noma_firmware import Agent

ONE = 2**24


def reward(action, ack, mu):
    return 1.0 if ack else -mu if action else 0.0


@pytest.mark.parametrize(("alpha", "gamma", "mu"), [(0.1, 0.0, 0.8), (0.5, 0.6, 0.01)])
def test_ucb_always_takes_an_action_with_the_highest_bound(alpha, gamma, mu):
    agent, dice = Agent("ucb", seed=1, alpha=alpha, gamma=gamma, mu=mu), random.Random(0)
    q, taken = np.zeros(13), np.zeros(13)
    for t in range(1, 4000):
        agent.choose()
        bounds = np.where(taken, q + np.sqrt(2 * math.log(t) / taken.clip(1)), np.inf)
        assert bounds[agent.action] >= bounds.max() - 0.005
        ack = agent.action > 0 and dice.random() < agent.action / 14
        agent.learn(ack)
        taken[agent.action] += 1
        q[agent.action] += alpha * (
            reward(agent.action, ack, mu) + gamma * q.max() - q[agent.action]
        )


@pytest.mark.parametrize("name", ["q1", "q2"])
@pytest.mark.parametrize(("slots", "levels"), [(4, 3), (3, 1), (1, 4)])
def test_q_learning_always_takes_an_action_with_the_highest_value(name, slots, levels):
    agent, dice = Agent(name, slots, levels, seed=2, gamma=0.5, mu=0.3), random.Random(0)
    tables, state, before = {}, None, (-1, -1)
    start = (before, False, False) if name == "q1" else before
    for _ in range(3000):
        q = tables.setdefault(state or start, np.zeros(1 + slots * levels))
        sent = agent.choose()
        assert q[agent.action] >= q.max() - 0.001
        ack = sent and dice.random() < 0.3
        agent.learn(ack)
        now = (agent.slot, agent.level)
        state = (now, now[0] != before[0], now[1] != before[1]) if name == "q1" else now
        ahead = tables.get(state, np.zeros(1)).max()
        q[agent.action] += 0.1 * (reward(agent.action, ack, 0.3) + 0.5 * ahead - q[agent.action])
        before = now


@pytest.mark.parametrize("name", ["q1", "q2", "ucb", "bap-ql"])
def test_a_tiny_penalty_still_moves_a_value(name):
    agent = Agent(name, seed=3, mu=1e-5)
    while not agent.choose():
        agent.learn(False)
    agent.learn(False)
    assert any(word == pytest.approx(-0.1 * 1e-5 * ONE, abs=1) for word in agent.state)


def test_bap_ql_is_never_idle():
    agent = Agent("bap-ql", seed=4)
    for _ in range(2000):
        assert agent.choose()
        agent.learn(False)


def test_aloha_sends_with_its_probability():
    agent = Agent("aloha", seed=5, p=0.3)
    assert np.mean([agent.choose() for _ in range(20_000)]) == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize("name", ["gradient", "gradient-eps", "bap-ql", "ucb"])
def test_a_learner_finds_the_one_action_that_works(name):
    agent, wins = Agent(name, seed=6), []
    for _ in range(6000):
        agent.choose()
        wins.append(agent.action == 7)
        agent.learn(wins[-1])
    assert np.mean(wins[-1000:]) > 0.9


def test_ucb_with_every_counter_at_its_limit_still_leaves_an_action_that_stops_working():
    agent = Agent("ucb", seed=7)
    agent.state[3] = 2**29
    for action in range(13):
        agent.state[6 + 13 + action], agent.state[6 + 26 + action] = 16, 2**20
    agent.state[6 + 4], agent.state[6 + 9] = ONE, ONE // 100
    for _ in range(200):
        agent.choose()
        agent.learn(agent.action == 9)
    assert agent.action == 9
    assert max(agent.state[2:]) <= 2**29 + 2**24
