"""Trains PPO as the base station, and compares it on the frames of another seed.

pip install "noma-aloha[gymnasium]" stable-baselines3
python train_gymnasium.py counts     # or: gains
"""

import sys

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from noma_emulator import urllc
from noma_emulator.gymnasium import ScheduledEnv

SEES = sys.argv[1] if sys.argv[1:] else "counts"
SCORED = {"frames": 20_000, "seed": 1000}


def mean_error(policy):
    env, over = ScheduledEnv(sees=SEES, **SCORED), False
    seen, _ = env.reset()
    while not over:
        seen, _, _, over, _ = env.step(policy(seen))
    return env.result().mean_error[0]


torch.set_num_threads(1)
cells = VecNormalize(make_vec_env(ScheduledEnv, 16, env_kwargs={"sees": SEES}), gamma=0.6)
model = PPO("MlpPolicy", cells, n_steps=250, batch_size=500, n_epochs=5, gamma=0.6, seed=0)
model.learn(200_000)

learned = mean_error(lambda seen: model.predict(cells.normalize_obs(seen), deterministic=True)[0])
print(f"PPO       {learned:.2e} mean error")
print(f"random    {mean_error(lambda seen: model.action_space.sample()):.2e}")
for name in "balanced", "greedy":
    print(f"{name:9} {urllc.run(scheduler=name, **SCORED).mean_error[0]:.2e}")
