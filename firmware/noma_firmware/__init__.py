"""Integer-only MicroPython agents that pick a slot and a level, and learn from one ACK bit."""

from noma_firmware.agent import Agent

__all__ = ["Agent"]
