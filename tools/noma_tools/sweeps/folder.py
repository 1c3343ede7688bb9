"""The folder of a job that can be resumed: a sweep, or a search.

KIND.json       a search's format stamp, what was asked, and its `result`: null until the end
points/         a JSON file for each scenario that was run, named by its fingerprint
scenario.toml   the job that makes it again, with its files in inputs/
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from noma_emulator.results import ledger, store
from noma_host.errors import InputError, NomaError

_INDICES = (store.INDEX, store.SWEEP_INDEX, "capacity.json", "tune.json")


@contextmanager
def working_in(folder: Path, job: str) -> Iterator[None]:
    """Keep other jobs out of a folder, and say how to go on if writing fails."""
    store.claim(folder, ())
    try:
        with FileLock(folder / ".lock", timeout=0):
            yield
    except Timeout:
        raise InputError(f"another {job} is running in {folder}") from None
    except OSError as error:
        raise NomaError(
            f"cannot write in {folder}: {error.strerror}. The finished points are kept. Once that "
            "is mended, run the same command to resume."
        ) from None


def write_index(
    folder: Path, name: str, index: Mapping[str, Any], inputs: Mapping[str, str]
) -> None:
    with ledger.locked(folder) as written:
        written.write({name: json.dumps(index, default=str)})
        written.write(inputs, staying=inputs)  # The user may be running from these.


@contextmanager
def searching_in(
    folder: Path,
    kind: str,
    question: Mapping[str, Any],
    scenario: Mapping[str, Any],
    files: Mapping[str, str],
) -> Iterator[dict[str, Any]]:
    """Yield a table for a search's result, and save it at the end.

    A folder that was begun for another `question` is refused, unless that one was refused itself.
    """
    name, inputs = f"{kind}.json", store.input_files(scenario, files)
    index = store.stamp() | {"kind": kind, "question": question}
    index |= {"scenario": scenario, "files": list(files), "result": None}
    with working_in(folder, "search"):
        earlier = _earlier(folder, name)
        if earlier:
            _refuse_another(folder, earlier, json.loads(json.dumps(question)))
        if is_new := not earlier.get("question"):
            write_index(folder, name, index, inputs)
        result: dict[str, Any] = {}
        try:
            yield result
        except InputError:
            if is_new:  # A figure's name, for one, is only checked by the first run.
                write_index(folder, name, index | {"question": None}, inputs)
            raise
        write_index(folder, name, index | {"result": result}, inputs)


def _earlier(folder: Path, name: str) -> dict[str, Any]:
    """Return the index of the search that a folder holds, if any. Refuse all else that it holds."""
    if (folder / name).exists():
        return store.read_index(folder / name)
    for other in (each for each in _INDICES if (folder / each).exists()):
        raise InputError(f"{folder} already holds {other}. Choose another folder.")
    store.claim(folder, ("points", store.SCENARIO, store.INPUTS))
    return {}


def _refuse_another(folder: Path, earlier: Mapping[str, Any], question: Mapping[str, Any]) -> None:
    with store.reading(f"the search in {folder}"):
        if any(earlier[key] != now for key, now in store.stamp().items()):
            raise InputError(
                f"{folder} holds a search of noma-aloha {earlier['version']}, which may draw and "
                "count differently. `noma report` still draws it. Choose another folder."
            )
        asked = earlier["question"] or question
        if keys := [key for key, now in question.items() if asked[key] != now]:
            raise InputError(
                f"{folder} holds a search that differs in its {' and '.join(keys)}. Choose another "
                "folder."
            )
