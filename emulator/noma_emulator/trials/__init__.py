"""Trials: the emulator's frames, with the first devices on boards and checked against their twins.

>>> from noma_emulator import trial
>>> trial(agent="ucb", virtual_boards=2).result.throughput
"""
