"""Streams the transmissions of a one-run batch to a CSV file."""

from typing import IO

from noma_emulator.aloha.frame.batch import Sends

HEADER = "frame,device,slot,level,gain,ack\n"


class Trace:
    def __init__(self, file: IO[str], levels: int, header: bool = True) -> None:
        self._file, self._levels = file, levels
        if header:
            file.write(HEADER)

    def record(self, frame: int, sends: Sends) -> None:
        levels = self._levels
        columns = sends.indices, sends.actions - 1, sends.gains, sends.acks
        rows = zip(*(column.tolist() for column in columns), strict=True)
        self._file.write(
            "".join([f"{frame},{i},{a // levels},{a % levels},{g!r},{k}\n" for i, a, g, k in rows])
        )
