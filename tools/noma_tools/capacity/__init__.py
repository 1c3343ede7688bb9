"""Capacity: the most devices at which a share of the packets is on time, or delivered.

>>> from noma_tools.capacity import capacity
>>> capacity(agent="aloha", traffic="periodic", period=200, deadline=100)["devices"]
"""

from noma_tools.capacity.running import capacity

__all__ = ["capacity"]
