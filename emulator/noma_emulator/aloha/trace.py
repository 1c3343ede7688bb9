"""Streams the transmissions of a one-run batch to a CSV file."""

from typing import IO

import numpy as np

from noma_emulator.aloha.frame.batch import Batch

HEADER = "frame,device,slot,level,gain,ack\n"


class Trace:
    def __init__(self, file: IO[str], levels: int, header: bool = True) -> None:
        self._file, self._levels = file, levels
        if header:
            file.write(HEADER)

    def record(self, batch: Batch) -> None:
        """Write the frame that has just closed."""
        frame, levels = batch.frame - 1, self._levels
        senders = np.flatnonzero(batch.actions)
        columns = senders, batch.actions[senders] - 1, batch.gains[senders], batch.acks[senders]
        rows = zip(*(column.tolist() for column in columns), strict=True)
        self._file.write(
            "".join([f"{frame},{i},{a // levels},{a % levels},{g!r},{k}\n" for i, a, g, k in rows])
        )
