"""A strict stand-in for CuPy that computes with NumPy on the CPU. It is not a GPU run.

It offers only functions and keywords that CuPy 14 has, refuses to mix its arrays with host arrays
or to convert them unasked, and counts what would be an upload, a download or a wait for the device.
It says nothing of speed, of device memory or of CUDA's rounding.
"""

import operator
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np


@dataclass
class Traffic:
    uploads: list = field(default_factory=list)
    """The host arrays that were copied."""
    downloaded_bytes: int = 0
    waits: int = 0
    operations: int = 0


traffic = Traffic()


def reset():
    """Start counting afresh, and return the record that will be filled."""
    global traffic
    traffic = Traffic()
    return traffic


class ndarray:
    __array_ufunc__ = None
    __hash__ = None

    def __init__(self, values):
        self.values = np.asarray(values)
        if self.values.dtype.kind not in "biuf":
            raise TypeError(f"a device array cannot hold {self.values.dtype}")

    shape = property(lambda self: self.values.shape)
    size = property(lambda self: self.values.size)
    ndim = property(lambda self: self.values.ndim)
    dtype = property(lambda self: self.values.dtype)
    T = property(lambda self: ndarray(self.values.T))

    def __array__(self, *_, **__):
        raise TypeError("implicit conversion of a device array to a host array")

    def __len__(self):
        return len(self.values)

    def __iter__(self):
        if self.ndim < 2:
            raise TypeError("a loop over the elements of a device array")
        return map(ndarray, self.values)

    def __getitem__(self, key):
        return ndarray(self.values[_index(key)])

    def __setitem__(self, key, value):
        traffic.operations += 1
        self.values[_index(key)] = _operand(value)

    def get(self):
        traffic.waits += 1
        traffic.downloaded_bytes += self.values.nbytes
        return self.values.copy()

    def tolist(self):
        return self.get().tolist()

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())


def _operand(value):
    if isinstance(value, ndarray):
        return value.values
    if isinstance(value, np.ndarray | list | range):
        raise TypeError(f"a host {type(value).__name__} was given to a device operation")
    return tuple(map(_operand, value)) if isinstance(value, tuple) else value


def _index(key):
    parts = key if isinstance(key, tuple) else (key,)
    if any(isinstance(part, slice) and isinstance(part.stop, ndarray) for part in parts):
        raise TypeError("a device scalar was given as the bound of a slice")
    arrays = [part for part in parts if isinstance(part, ndarray)]
    traffic.operations += bool(arrays)
    traffic.waits += sum(part.dtype == bool for part in arrays)
    return _operand(key)


def _simulate(function, keywords="", arrays=1, waits=0):
    """Wrap `function`, whose first `arrays` arguments must be device arrays."""

    def call(*args, **options):
        if unknown := options.keys() - set(keywords.split()):
            raise TypeError(f"{function.__name__} is not known to take {unknown} in CuPy")
        if not all(isinstance(argument, ndarray) for argument in args[:arrays]):
            raise TypeError(f"{function.__name__} needs device arrays")
        traffic.operations += 1
        traffic.waits += waits
        result = function(*map(_operand, args), **{k: _operand(v) for k, v in options.items()})
        return tuple(map(ndarray, result)) if isinstance(result, tuple) else ndarray(result)

    call.keywords = keywords.split()
    return call


def _join(function):
    join = _simulate(function, "axis", arrays=0)

    def call(parts, **options):
        if not all(isinstance(part, ndarray) for part in parts):
            raise TypeError(f"{function.__name__} needs device arrays")
        return join(tuple(parts), **options)

    return call


def _empty(shape, dtype=float, order="C"):
    """CuPy's pool hands out used memory, so a cell that is never written must spoil the result."""
    return np.full(shape, np.nan if np.dtype(dtype).kind == "f" else 127, dtype, order)


def asarray(values, dtype=None):
    if isinstance(values, ndarray):
        return ndarray(np.asarray(values.values, dtype))
    traffic.uploads.append(values)
    return ndarray(np.array(values, dtype))


def get_default_memory_pool():
    return SimpleNamespace(free_all_blocks=lambda: None)


_BINARY = "add sub mul truediv floordiv mod pow and or lshift rshift"
for _name in f"{_BINARY} matmul lt le gt ge eq ne neg invert".split():
    _function = getattr(operator, f"__{_name}__")
    setattr(ndarray, f"__{_name}__", _simulate(_function))
    if _name in f"{_BINARY} matmul".split():
        setattr(ndarray, f"__r{_name}__", _simulate(lambda a, b, f=_function: f(b, a)))
    if _name in _BINARY.split():
        setattr(ndarray, f"__i{_name}__", _simulate(getattr(operator, f"__i{_name}__")))

METHODS = {
    **dict.fromkeys(("all", "argmax", "max"), "axis"),
    **dict.fromkeys(("clip", "copy", "reshape", "view"), ""),
    "astype": "copy",
    "mean": "axis dtype",
    "repeat": "axis",
    "sum": "axis keepdims",
}
for _name, _keywords in METHODS.items():
    setattr(ndarray, _name, _simulate(getattr(np.ndarray, _name), _keywords))

abs, cosh, exp, expm1, isnan, log, log1p, maximum, minimum, rint, sqrt, tanh = (
    _simulate(getattr(np, name), "out")
    for name in "abs cosh exp expm1 isnan log log1p maximum minimum rint sqrt tanh".split()  # noqa: SIM905
)
count_nonzero, diff, sort, tile, where = map(
    _simulate, (np.count_nonzero, np.diff, np.sort, np.tile, np.where)
)
arange, eye, ones, zeros = (
    _simulate(function, "dtype", arrays=0) for function in (np.arange, np.eye, np.ones, np.zeros)
)
concatenate, hstack, stack = map(_join, (np.concatenate, np.hstack, np.stack))
add = SimpleNamespace(at=_simulate(lambda *args: np.add.at(*args) or 0, arrays=3))
ascontiguousarray = _simulate(np.ascontiguousarray, "dtype")
clip = _simulate(np.clip, "out")
cumsum = _simulate(np.cumsum, "dtype")
dot = _simulate(np.dot, arrays=2)
empty = _simulate(_empty, "order", arrays=0)
repeat = _simulate(np.repeat, "axis")
searchsorted = _simulate(np.searchsorted, "side", arrays=2)
take = _simulate(np.take, "axis", arrays=2)
# These must learn the size of their result. `bincount` also checks for negative codes.
bincount = _simulate(np.bincount, "weights minlength", waits=2)
flatnonzero = _simulate(np.flatnonzero, waits=1)
unique = _simulate(np.unique, "return_inverse", waits=1)

cuda = SimpleNamespace(
    runtime=SimpleNamespace(
        getDeviceCount=lambda: 1, getDeviceProperties=lambda _: {"name": b"a simulation"}
    )
)

float32, float64, int32, int64 = np.float32, np.float64, np.int32, np.int64
uint8, uint32, inf = np.uint8, np.uint32, np.inf
