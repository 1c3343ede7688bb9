"""Trains one PPO policy for all devices of a small cell, and compares it on other seeds.

pip install "noma-aloha[pettingzoo]" stable-baselines3 supersuit
"""

import numpy as np
import supersuit
import torch
from stable_baselines3 import PPO

from noma_emulator import run
from noma_emulator.pettingzoo import parallel_env

CELL = {"devices": 12, "frames": 200}
ACTIONS, EPISODES, SEED = 13, 20, 1000


def wrapped(env):
    """Show each device its last four frames, with the action as one of 13 flags."""
    flags = np.eye(ACTIONS, dtype=np.float32)
    env = supersuit.observation_lambda_v0(env, lambda seen, _: np.append(flags[seen[0]], seen[1]))
    return supersuit.pettingzoo_env_to_vec_env_v1(supersuit.frame_stack_v1(env, 4))


def throughput(policy):
    """Return the mean over the first runs of SEED."""
    env, total = wrapped(parallel_env(seed=SEED, **CELL)), 0
    seen, _ = env.reset()
    for _ in range(EPISODES * CELL["frames"]):
        seen, acks, *_ = env.step(policy(seen))
        total += acks.sum()
    return total / (EPISODES * CELL["frames"] * 4)


torch.set_num_threads(1)
torch.manual_seed(0)
np.random.seed(0)
cells = supersuit.concat_vec_envs_v1(wrapped(parallel_env(**CELL)), 8, 0, "stable_baselines3")
cells.venv.reset(seed=0)  # Each copy gets a seed of its own. PPO(seed=...) fails on SuperSuit.
model = PPO("MlpPolicy", cells, n_steps=200, batch_size=1200, n_epochs=4, learning_rate=2e-3)
model.learn(500_000)

print(f"PPO     {throughput(lambda seen: model.predict(seen)[0]):.3f} packets per slot")
print(f"random  {throughput(lambda seen: np.random.randint(ACTIONS, size=len(seen))):.3f}")
for agent in "ucb", "hold", "share":
    print(f"{agent:7} {run(agent=agent, runs=EPISODES, seed=SEED, **CELL).throughput.mean():.3f}")
