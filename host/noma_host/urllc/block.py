"""A block of frames: what the users bring to each, what they are granted, and how they fare.

A stage's first argument is a row of the block. A row's grants have a position for each user.
A cluster's positions are adjacent, with the weakest received signal first: SIC starts at the end.
No result depends on the number of rows.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noma_firmware.packets import next_size
from noma_host import draws
from noma_host.arrays import Counts, Floats, Indices, Ints, Keys
from noma_host.channel import path_gain, ring_distance
from noma_host.jit.stages import Program, Stage
from noma_host.urllc import decoding
from noma_host.urllc.cell import ORTHOGONAL, Cell, sees_gains

_CACHED_GAINS = 1 << 16


def _place(
    epoch: int, keys: Keys, inner: float, outer: float, gain: float, exponent: float, means: Floats
) -> None:
    for user in range(len(keys)):
        means[user] = path_gain(ring_distance(keys[user], epoch, inner, outer), gain, exponent)


def _fade(frame: int, span: Ints, keys: Keys, means: Floats, fades: Floats) -> None:
    for user in range(len(means)):
        for subchannel in range(fades.shape[1]):
            key, mean, gains = keys[user, subchannel], means[user], fades[user, subchannel]
            for row in range(span[0]):
                gains[row] = mean * draws.exponential(key, frame + row, draws.FADE)


def _arrive(frame: int, span: Ints, generators: Any, low: int, high: int, sizes: Counts) -> None:
    for row in range(span[0]):
        for user in range(sizes.shape[1]):
            sizes[row, user] = next_size(generators[:, user], low, high)


def _draw_swaps(frame: int, span: Ints, keys: Keys, swaps: Indices) -> None:
    """Draw, for a Fisher-Yates shuffle, a number from 0 to each user's own."""
    for user in range(len(keys)):
        key, choices, picks = keys[user], np.uint64(user + 1), swaps[user]
        for row in range(span[0]):
            word = draws.bits(key, frame + row, draws.SHUFFLE) >> np.uint64(32)
            picks[row] = (word * choices) >> np.uint64(32)


class Block:
    """The arrays of up to `rows` frames. `key`, an array of one, stands for all their draws."""

    def __init__(self, cell: Cell, scheduler: str, key: Keys, period: int, rows: int) -> None:
        self.cell, self.key, self.period = cell, key, period
        users, aware = cell.users, sees_gains(scheduler)
        paths = cell.subchannels if cell.independent_fading else 1
        drawn = paths if aware else 1
        self.rows = rows = max(1, min(rows, period, _CACHED_GAINS // (users * drawn)))
        self._shared = int(scheduler not in ORTHOGONAL)
        self.first = np.zeros(1, np.int64)
        """The frame in row 0."""
        self.span = np.zeros(1, np.int64)
        """The rows in use."""

        numbers = np.arange(users, dtype=np.uint64)
        self.user_keys: Keys = draws.child_key(draws.bits(key, 0, draws.IDENTITY), numbers)
        path_keys = draws.bits(self.user_keys, 0, draws.SLOT_GAIN)[:, None]
        self.fade_keys: Keys = draws.child_key(path_keys, np.arange(paths, dtype=np.uint64))
        self.generators = np.array(draws.generator_words(self.user_keys), np.int32)
        """[word, user], so that the users' draws vectorise."""

        self.mean_gains = np.zeros(users)
        self.fades = np.zeros((users, drawn, rows))
        """[user, sub-channel, row]: gains, of as many sub-channels as the scheduler can tell."""
        self.sizes = np.zeros((rows, users), np.int32)
        self.swaps = np.zeros((users, rows), np.uint32)

        self.users, self.subchannels = np.zeros((2, rows, users), np.uint32)
        self.gains, self.shares, self.errors = np.zeros((3, rows, users))
        self.symbols = np.full((rows, users), float(cell.blocklength))
        self.grants = decoding.Grants(
            self.users, self.subchannels, self.gains, self.shares, self.symbols
        )
        self.scores = np.zeros((rows, 2))
        """[row]: the mean error, and the sum rate in bits a symbol."""

        place = Stage(
            _place,
            keys=self.user_keys,
            inner=cell.inner_radius_m,
            outer=cell.outer_radius_m,
            gain=cell.unit_gain,
            exponent=cell.path_loss_exponent,
            means=self.mean_gains,
        )
        self._place = Program([place])
        stage = partial(Stage, span=self.span)
        stages = [
            stage(
                _arrive,
                generators=self.generators,
                low=cell.min_bits,
                high=cell.max_bits,
                sizes=self.sizes,
            )
        ]
        if drawn == paths:
            stages += [stage(_fade, keys=self.fade_keys, means=self.mean_gains, fades=self.fades)]
        if not aware:
            stages += [stage(_draw_swaps, keys=self.user_keys, swaps=self.swaps)]
        self._draw = Program(stages)

    def draw(self, frame: int, stop: int) -> int:
        """Fill rows from `frame`, the next not yet drawn, towards `stop`. Return how many."""
        epoch, offset = divmod(frame, self.period)
        if not offset:
            self._place.run(epoch, epoch + 1)
        self.first[0] = frame
        self.span[0] = rows = min(self.rows, stop - frame, self.period - offset)
        self._draw.run(frame, frame + 1)
        return rows

    def brought(self, row: int) -> tuple[Floats, Ints]:
        """Return new arrays of a row's gains [user, sub-channel] and sizes, if those are seen."""
        gains = np.empty((self.cell.users, self.cell.subchannels))
        gains[:] = self.fades[:, :, row]
        return gains, self.sizes[row].astype(np.int64)

    def arrays(self) -> list[NDArray[Any]]:
        """Return those of the stages that draw."""
        return [*self._place.arrays(), *self._draw.arrays()]

    def scoring(self, span: Ints) -> list[Stage]:
        """Return the stages that turn the grants of span[0] rows into errors and scores."""
        sinrs, bits, nats = np.zeros((3, *self.errors.shape))
        shared, grants, errors = self._shared, self.grants, self.errors
        stage = partial(Stage, span=span)
        return [
            stage(
                decoding.receive,
                shared=shared,
                grants=grants,
                sizes=self.sizes,
                sinrs=sinrs,
                bits=bits,
            ),
            stage(
                decoding.decode,
                users=self.cell.users,
                sinrs=sinrs.ravel(),
                symbols=self.symbols.ravel(),
                bits=bits.ravel(),
                errors=errors.ravel(),
                nats=nats.ravel(),
            ),
            stage(
                decoding.cascade,
                shared=shared,
                blocklength=self.cell.blocklength,
                subchannels=self.subchannels,
                errors=errors,
                nats=nats,
                scores=self.scores,
            ),
        ]

    def by_user(self, by_position: Any) -> NDArray[Any]:
        """Return the rows in use of an array by position, with a column for each user."""
        rows = int(self.span[0])
        ordered: NDArray[Any] = np.empty_like(by_position[:rows])
        np.put_along_axis(ordered, self.users[:rows], by_position[:rows], axis=1)
        return ordered
