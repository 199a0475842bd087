"""Launch a kernel from a cubin, time it, and read back what it wrote."""

import array
import ctypes
import enum
import math
import random
import statistics
import struct
from collections.abc import Sequence
from typing import Any

from cuda.bindings import driver

THREADS = 3 << 20  # a multiple of every block size
PASSES = 32  # `n`, the trip count that the cost estimate assumes for a loop without a constant bound
LAUNCHES = 21
_WORDS = THREADS + (1 << 16)


class Buffer(enum.Enum):
    INPUT = enum.auto()  # floats from 0 to 1
    OUTPUT = enum.auto()  # starts as a copy of the input
    ZEROS = enum.auto()


Field = Buffer | int | float
Argument = Field | Sequence[Field]  # a sequence is a struct
USUAL: Sequence[Argument] = (Buffer.INPUT, Buffer.OUTPUT, PASSES, [index / 64 for index in range(64)])


def checked(result: tuple[Any, ...]) -> Any:
    if result[0] != driver.CUresult.CUDA_SUCCESS:
        raise SystemExit(f"CUDA failed: {result[0].name}")
    return result[1] if len(result) == 2 else result[1:]


class Gpu:
    def __init__(self) -> None:
        checked(driver.cuInit(0))
        device = checked(driver.cuDeviceGet(0))
        checked(driver.cuCtxSetCurrent(checked(driver.cuDevicePrimaryCtxRetain(device))))
        self.name = checked(driver.cuDeviceGetName(80, device)).partition(b"\0")[0].decode()
        self.arch = "sm_{}{}".format(*(self._capability(device, part) for part in ("MAJOR", "MINOR")))
        generator = random.Random(1)
        values = array.array("f", (generator.random() * 0.999 for _ in range(_WORDS)))
        self._buffers = {buffer: checked(driver.cuMemAlloc(4 * _WORDS)) for buffer in Buffer}
        checked(driver.cuMemcpyHtoD(self._buffers[Buffer.INPUT], values, 4 * _WORDS))
        checked(driver.cuMemsetD32(self._buffers[Buffer.ZEROS], 0, _WORDS))

    @staticmethod
    def _capability(device: Any, part: str) -> Any:
        attribute = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{part}")
        return checked(driver.cuDeviceGetAttribute(attribute, device))

    def _packed(self, argument: Argument) -> ctypes.Array[ctypes.c_char]:
        fields = argument if isinstance(argument, Sequence) else [argument]
        layout = "".join({Buffer: "P", int: "i", float: "f"}[type(field)] for field in fields)
        values = [int(self._buffers[field]) if isinstance(field, Buffer) else field for field in fields]
        return ctypes.create_string_buffer(struct.pack(f"{layout}0P", *values))

    def run(
        self, cubin: bytes, kernel: str, block: int, arguments: Sequence[Argument] = USUAL, threads: int = THREADS
    ) -> tuple[float, "array.array[float]"]:
        """Return the median milliseconds of a launch, and the output of one block, which races with no other."""
        image = cubin
        if cubin[16] == 1:  # relocatable
            link = checked(driver.cuLinkCreate(0, [], []))
            kind = driver.CUjitInputType.CU_JIT_INPUT_CUBIN
            checked(driver.cuLinkAddData(link, kind, cubin, len(cubin), b"", 0, [], []))
            image = checked(driver.cuLinkComplete(link))[0]
        function = checked(driver.cuModuleGetFunction(checked(driver.cuModuleLoadData(image)), kernel.encode()))
        values = [self._packed(argument) for argument in arguments]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))

        def launch(blocks: int) -> None:
            checked(driver.cuLaunchKernel(function, blocks, 1, 1, block, 1, 1, 0, 0, ctypes.addressof(pointers), 0))

        start = checked(driver.cuEventCreate(0))
        stop = checked(driver.cuEventCreate(0))
        times = []
        for _ in range(LAUNCHES):
            self._reset_output()
            checked(driver.cuEventRecord(start, 0))
            launch(threads // block)
            checked(driver.cuEventRecord(stop, 0))
            checked(driver.cuEventSynchronize(stop))
            times.append(checked(driver.cuEventElapsedTime(start, stop)))
        self._reset_output()
        launch(1)
        return statistics.median(times), self.contents(Buffer.OUTPUT)

    def _reset_output(self) -> None:
        checked(driver.cuMemcpyDtoD(self._buffers[Buffer.OUTPUT], self._buffers[Buffer.INPUT], 4 * _WORDS))

    def contents(self, buffer: Buffer) -> "array.array[float]":
        values = array.array("f", bytes(4 * _WORDS))
        checked(driver.cuMemcpyDtoH(values, self._buffers[buffer], 4 * _WORDS))
        return values

    def agree(self, expected: "array.array[float]", got: "array.array[float]", tolerance: float) -> bool:
        """Outputs agree if something was written, and it is the same but for rounding."""
        if expected.tobytes() == self.contents(Buffer.INPUT).tobytes():
            return False
        pairs = zip(expected, got, strict=True)
        return expected.tobytes() == got.tobytes() or all(math.isclose(a, b, rel_tol=tolerance) for a, b in pairs)
