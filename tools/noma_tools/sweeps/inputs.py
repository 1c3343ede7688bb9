"""The copies of a sweep's files that its folder keeps, so that it can be made again anywhere."""

from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any

from noma_emulator.config.files import with_files
from noma_emulator.config.resolved import Resolved
from noma_emulator.config.settings import read_text
from noma_emulator.config.sheets import Sheet, read_sheet
from noma_emulator.shell.fingerprint import file_digest
from noma_emulator.urllc import trained
from noma_host.errors import InputError
from noma_tools.sweeps.grid import Grid


def files_of(scenarios: Iterable[Resolved], only_firmware: bool = False) -> dict[str, str]:
    """Return the files that some scenarios use. The firmware's alone are in a folder."""
    files: dict[str, str] = {}
    for name, text in (item for each in scenarios for item in each.files().items()):
        if only_firmware and "/" not in name:
            continue
        if file_digest(name, files.setdefault(name, text)) != file_digest(name, text):
            raise InputError(
                f"a saved agent and one of today's need different versions of {name}. Give each a "
                "sweep of its own."
                if "/" in name
                else f"two different files are named {name}. Rename one."
            )
    return files


def inputs_of(grid: Grid) -> tuple[dict[str, Any], dict[str, str]]:
    """Return a sweep's settings with each file's name under inputs/, and each one's text.

    A file that no point uses is kept too, as the settings still name it. Different files of one
    name go into the subfolders 2, 3 and so on.
    """
    files = files_of((p.scenario for p in grid.points if p.scenario), only_firmware=True)
    texts: dict[str, str] = {}  # By lower-case name, for file systems that ignore case.

    def copied(key: str, value: Any) -> str:
        path = Path(str(value).strip())
        if key == "trained" and path.is_dir():
            path /= trained.NAME
        if not isinstance(value, Sheet) and not path.is_file():
            return str(value)
        if key in ("positions", "arrivals"):
            sheet = read_sheet(value if isinstance(value, Sheet) else path)
            path, text = Path(sheet.name), sheet.text
        else:
            text = read_text(path)
        names = (f"{n}/{path.name}" if n > 1 else path.name for n in count(1))
        name = next(name for name in names if texts.setdefault(name.lower(), text) == text)
        files[name] = text
        return name

    return with_files(grid.table, copied), files
