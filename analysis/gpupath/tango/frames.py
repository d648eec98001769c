"""The camera's pictures and ring, as the camera benchmark's ring.hpp lays them out."""

import mmap

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
_PAGE = 4096
_COUNT_MASK = 2**48 - 1


def _mix(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    words = words * np.uint64(0x9E3779B97F4A7C15)
    words = (words ^ (words >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return words ^ (words >> np.uint64(32))


def number_of(pixels: Pixels) -> int:
    return int.from_bytes(pixels[0, :8].tobytes(), "little")


def picture(edge: int, seed: int, number: int) -> Pixels:
    steps = np.arange(edge)
    pixels: Pixels = (np.add.outer(steps, steps) * 128 // edge).astype(np.uint8)
    pixels[0, :8] = list(number.to_bytes(8, "little"))
    width = edge // 4
    first = _mix(np.array([(seed + number) % 2**64], np.uint64))
    noise = _mix(np.add(first, np.arange(width * -(-width // 8), dtype=np.uint64), dtype=np.uint64))
    centre = slice((edge - width) // 2, (edge - width) // 2 + width)
    pixels[centre, centre] = noise.view(np.uint8).reshape(width, -1)[:, :width]
    return pixels


class Ring:
    """A view of the file in which the camera's process keeps its frames."""

    def __init__(self, descriptor: int, edge: int, slots: int) -> None:
        memory = np.frombuffer(mmap.mmap(descriptor, 0, prot=mmap.PROT_READ), np.uint8)
        self._state = memory[:8].view(np.uint64)
        self._slots = memory[_PAGE:].reshape(slots, -1)[:, : edge * edge].reshape(slots, edge, edge)

    def made(self) -> int:
        return (int(self._state[0]) & _COUNT_MASK) // 2

    def newest(self) -> Pixels | None:
        """A copy of it, or nothing if the camera overwrote it meanwhile."""
        number = self.made() - 1
        pixels: Pixels = self._slots[number % len(self._slots)].copy()
        begun = ((int(self._state[0]) & _COUNT_MASK) + 1) // 2
        return pixels if begun <= number + len(self._slots) else None
