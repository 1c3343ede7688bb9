"""A scheduler by its name, or a user's by its file. Reading one runs none of its code."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType

from noma_emulator.agents.source import Source, parse
from noma_emulator.config.settings import read_text
from noma_host.errors import unknown
from noma_host.urllc.cell import SCHEDULERS

NO_FUNCTION = "a scheduler's file must define schedule(gains, bits)"


@dataclass(frozen=True)
class SchedulerFile(Source):
    saved_helpers: tuple[Source, ...] = ()
    path: str = field(default="", compare=False)

    def __str__(self) -> str:
        return self.name

    def code(self) -> CodeType:
        with self.compiling():
            return compile(parse(self.source, self.name), self.name, "exec")


def find_scheduler(name: object) -> str | SchedulerFile:
    if isinstance(name, SchedulerFile):
        return name
    text = str(name).strip()
    if text.lower().endswith(".py"):
        file = SchedulerFile(Path(text).name, read_text(Path(text)), path=os.path.abspath(text))
        if "schedule" not in file.code().co_names:
            raise file.fault(None, NO_FUNCTION)
        return file
    if (plain := text.lower().replace("_", "-")) not in SCHEDULERS:
        beside = [f"{text}.py"] if os.path.isfile(f"{text}.py") else []
        raise unknown("scheduler", text, [*SCHEDULERS, *beside])
    return plain
