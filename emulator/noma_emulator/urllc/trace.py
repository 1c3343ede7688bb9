"""Streams the scored frames of a run to a CSV file, with a row for each user."""

from typing import IO

import numpy as np

from noma_host.urllc.block import Block

HEADER = "frame,user,subchannel,gain,share,bits,error"


class Trace:
    """Only `oma-aware` has the further column `symbols`, as the others' follow from the rest."""

    def __init__(self, file: IO[str], scheduler: str, is_new: bool = True) -> None:
        self._file, self._symbols = file, scheduler == "oma-aware"
        if is_new:
            file.write(HEADER + ",symbols" * self._symbols + "\n")

    def record(self, block: Block) -> None:
        """Write the frames that have just been decoded."""
        rows = int(block.span[0])
        frames, users = np.indices((rows, block.cell.users))
        grant = map(block.by_user, (block.subchannels, block.gains, block.shares))
        outcome = map(block.by_user, (block.errors, block.symbols)[: 1 + self._symbols])
        columns = frames + block.first, users, *grant, block.sizes[:rows], *outcome
        line = ",".join(["%r"] * len(columns)) + "\n"
        values = zip(*(column.ravel().tolist() for column in columns), strict=True)
        self._file.write("".join([line % each for each in values]))
