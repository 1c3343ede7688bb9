"""Boards on serial ports: finding them, building their firmware, and talking to them.

ports and virtual open a port, link moves messages over it, and remote says what they mean.
messages encodes them, and locating finds a board by its id.
"""
