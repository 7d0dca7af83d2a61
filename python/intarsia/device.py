"""The devices that a model can be loaded onto."""

from dataclasses import dataclass

from intarsia import _core


@dataclass(frozen=True)
class Device:
    """A compute device. `backend` is its id in `load`'s `backends`, such as "opencl:0". `memory` is in bytes."""

    backend: str
    name: str
    kind: str
    driver: str
    memory: int


def devices(backend: str = "opencl") -> list[Device]:
    """Returns the devices of `backend`, default first. Raises Error naming the missing component if there are none."""
    return [Device(*fields) for fields in _core.devices(backend)]
