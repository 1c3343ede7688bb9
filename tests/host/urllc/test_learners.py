import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chisquare

from noma_host.jit.stages import Program
from noma_host.urllc.block import Block
from noma_host.urllc.cell import DEEP, LEARNERS, TABLES, Cell, Learning
from noma_host.urllc.learning import moves, network
from noma_host.urllc.learning.tables import TableLearner
from noma_host.urllc.learning.training import pay
from noma_host.urllc.learning.walk import Walk

LIGHT = Cell(20, 5, 5, 100, 20, 100, False, 10.0, 500.0, 4.0, 1e13)
STATES = [c for c in itertools.product(range(2, 6), repeat=5) if sum(c) == 20]

# A corridor of five states, (2, 6) to (6, 2). Action 1 goes left and action 2 goes right.
# Staying at the left end pays 1 / (1 - 0.8) = 5, and leaving for the right 0.8^3 * 4 / 0.2 = 10.2.
CORRIDOR = replace(LIGHT, users=8, subchannels=2, cluster_cap=6)
PAYS = [1.0, 0.0, 0.0, 0.0, 4.0]
ALLOWED = [[0, 2], [0, 1, 2], [0, 1, 2], [0, 1, 2], [0, 1]]
LEARNING = Learning("paper", 300, 20, 0.8, 0.1, 0.5, 0.5, 0.1, 16, 1e-2, 1e-3, 1000, 32, 5, 10)


def walk_the_corridor(name, learning):
    """Train a learner on PAYS. Return it, its walk, and each episode's (s, a, r, s', a')."""
    block = Block(CORRIDOR, name, np.array([7], np.uint64), learning.steps, 1)
    walk, reward = Walk(block), np.zeros(1)
    if name == DEEP:
        deep = pytest.importorskip("noma_host.urllc.learning.deep")
        learner = deep.DeepLearner(walk, learning, reward)
    else:
        learner = TableLearner(name, walk, learning, reward)
    begin = Program([walk.restart(), learner.evaluate, walk.choose(1)])
    act, learn = Program([*learner.before, walk.move()]), Program(learner.after)
    episodes = []
    for frame in range(learning.episodes * learning.steps):
        block.first[0] = frame
        if frame % learning.steps == 0:
            walk.epsilon[0] = learning.epsilon_in(len(episodes))
            begin.run(0, 1)
            episodes.append([])
        pair = walk.counts[0] - 2, walk.action[0]
        act.run(0, 1)
        reward[0] = PAYS[walk.counts[0] - 2]
        learn.run(0, 1)
        episodes[-1].append((*pair, reward[0], walk.counts[0] - 2, walk.action[0]))
        learner.pause(frame + 1, (frame + 1) % learning.steps == 0)
    return learner, walk, episodes


@pytest.mark.parametrize("name", LEARNERS)
def test_a_learner_gives_up_a_near_reward_for_the_larger_far_one(name):
    learner, walk, _ = walk_the_corridor(name, LEARNING)
    policy = []
    for state, allowed in enumerate(ALLOWED):
        walk.counts[:] = state + 2, 6 - state
        Program([learner.evaluate]).run(0, 1)
        policy.append(max(allowed, key=walk.values.__getitem__))
    assert policy == [2, 2, 2, 2, 0]


@pytest.mark.parametrize("name", TABLES)
def test_a_table_follows_the_textbook_update(name):
    learner, _, episodes = walk_the_corridor(name, replace(LEARNING, episodes=10, steps=60))
    table = np.zeros((5, 3))
    for episode in episodes:
        traces = np.zeros((5, 3))
        for state, action, reward, after, following in episode:
            ahead = table[after, ALLOWED[after]].max() if name == "q" else table[after, following]
            traces[state, action] = 1
            table += 0.1 * (reward + 0.8 * ahead - table[state, action]) * traces
            traces *= 0.8 * 0.5 if name == "sarsa-lambda" else 0
    np.testing.assert_allclose(learner.weights, table.ravel(), atol=1e-9)


def test_lambda_returns_match_a_worked_example():
    deep, returns = pytest.importorskip("noma_host.urllc.learning.deep"), np.zeros(2)
    deep.lambda_returns(np.array([1.0, 2.0]), np.array([10.0, 20.0]), 0.5, 0.25, returns)
    assert returns.tolist() == [0.75 * (1 + 5) + 0.25 * (1 + 1 + 5), 2 + 10]


def test_the_frame_loops_network_is_the_one_that_jax_fits():
    fitting, shapes = pytest.importorskip("noma_host.urllc.learning.fitting"), LIGHT.layers(8)
    weights = np.random.default_rng(0).normal(size=sum(a * b for a, b in shapes))
    walk = Walk(Block(LIGHT, DEEP, np.ones(1, np.uint64), 1, 1))
    net = network.Network(walk, 8, weights, walk.values)
    for scale in (1, 2):
        net.load(scale * weights)
        layers = network.matrices(scale * weights, shapes)
        expected = np.asarray(fitting.values(layers, (np.array(STATES) - 4) / 1.5))
        for state, values in zip(STATES, expected, strict=True):
            walk.counts[:] = state
            Program([net.stage]).run(0, 1)
            np.testing.assert_allclose(walk.values, values, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(("users", "subchannels", "cap"), [(8, 4, 2), (21, 4, 7), (900, 30, 64)])
def test_the_ways_to_fill_clusters_are_a_polynomials_coefficients(users, subchannels, cap):
    table = replace(LIGHT, users=users, subchannels=subchannels, cluster_cap=cap).log_ways()
    ways = np.eye(1, users + 1)[0]  # Times x^2 + ... + x^cap for each sub-channel.
    for row in table[::-1]:
        np.testing.assert_allclose(np.exp(row), ways, rtol=1e-11)
        ways = np.convolve(ways, np.arange(cap + 1) >= 2)[: users + 1]


def test_states_are_counted_numbered_and_drawn_evenly():
    assert (LIGHT.states(), replace(LIGHT, users=25, cluster_cap=7).states()) == (101, 651)
    ways = np.rint(np.exp(LIGHT.log_ways())).astype(int)
    assert [moves.state_number(ways, state) for state in STATES] == list(range(101))
    walk, drawn = Walk(Block(LIGHT, "random", np.ones(1, np.uint64), 1, 1)), Counter()
    restart = Program([walk.restart()])
    for walk.block.first[0] in range(10_000):
        restart.run(0, 1)
        drawn[tuple(walk.counts.tolist())] += 1
    assert sorted(drawn) == STATES
    assert chisquare(list(drawn.values())).pvalue > 1e-3


@pytest.mark.parametrize("state", [(4, 4, 4, 4, 4), (2, 5, 5, 3, 5), (5, 4, 2, 4, 5)])
def test_chance_and_ties_reach_each_feasible_neighbour_equally(state):
    near = {other for other in STATES if np.abs(np.subtract(other, state)).sum() <= 2}
    chances = np.random.default_rng(0).random(200 * len(near))
    for choose in (moves.random_action, lambda *rest: moves.best_action(np.zeros(21), *rest)):
        reached = Counter()
        for chance in chances:
            counts = list(state)
            moves.move(choose(chance, counts, 5), counts)
            reached[tuple(counts)] += 1
        assert set(reached) == near
        assert chisquare(list(reached.values())).pvalue > 1e-3


def test_the_papers_reward_is_the_sum_rate_unless_the_error_rose():
    scores = np.array([[0.2, 50.0], [0.3, 51.0], [0.3, 52.0], [0.1, 53.0]])
    for papers, expected in ((1, [50, 0, 52, 53]), (0, [-0.2, -0.3, -0.3, -0.1])):
        reward, sums = np.zeros(1), np.array([0, 0, np.inf])
        for row in range(4):
            pay(row, papers, scores, reward, sums)
            assert reward[0] == expected[row]
