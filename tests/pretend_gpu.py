"""CUDA GPUs made of the CPU, so that device placement is checked without a GPU.

A tensor is on a GPU when its storage carries that GPU's number. The arithmetic is the CPU's, so
nothing here can tell about cuDNN, autocast, CUDA graphs, NCCL, other threads or other processes.
"""

import os
from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten
INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
WAITS_FOR_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


def gpu_of(tensor):
    """The number of the GPU that holds this tensor, or None for the CPU."""
    return getattr(tensor.untyped_storage(), "gpu", None)


def device_of(tensor):
    return torch.device("cpu") if gpu_of(tensor) is None else torch.device("cuda", gpu_of(tensor))


def tensors_in(*values):
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from tensors_in(*value)


def first_gpu(tensors):
    return next((gpu for gpu in map(gpu_of, tensors) if gpu is not None), None)


class PretendGPUs:
    """The GPUs that torch sees within `plugged_in`. Each draws from a random generator of its own.

    Attributes:
        free_bytes: what each GPU says that it has free.
        reads: how often the host has waited for a GPU's values.
        pinned_copies: how many tensors went to a GPU from pinned memory.
        used: the numbers of the GPUs that have computed something.
    """

    def __init__(self, count=1, free_bytes=2**34):
        self.free_bytes, self.reads, self.pinned_copies, self.used = free_bytes, 0, 0, set()
        self.generators = [torch.Generator().manual_seed(number) for number in range(count)]
        self.current = 0
        self.calling_on = None  # Torch's own code makes its scratch tensors on the GPU of the call under way.

    @contextmanager
    def plugged_in(self):
        answers = {
            "is_available": lambda: True,
            "device_count": lambda: len(self.generators),
            "current_device": lambda: self.current,
            "set_device": lambda device: setattr(self, "current", self.number(device)),
            "get_device_name": lambda device=None: f"Pretend GPU {self.number(device)}",
            "get_device_capability": lambda device=None: (8, 0),
            "is_bf16_supported": lambda including_emulation=True: True,
            "mem_get_info": lambda device=None: (self.free_bytes, self.free_bytes),
            "manual_seed": lambda seed: self.generator().manual_seed(seed),
            "manual_seed_all": lambda seed: [generator.manual_seed(seed) for generator in self.generators],
            "initial_seed": lambda: self.generator().initial_seed(),
            "get_rng_state": lambda device=None: self.generator(device).get_state(),
            "set_rng_state": lambda state, device=None: self.generator(device).set_state(state),
            "get_rng_state_all": lambda: [generator.get_state() for generator in self.generators],
            "set_rng_state_all": lambda states: list(map(torch.Generator.set_state, self.generators, states)),
            "is_current_stream_capturing": lambda: False,
            "synchronize": lambda device=None: setattr(self, "reads", self.reads + 1),
            "empty_cache": lambda: None,
        }
        with (
            patch.multiple(torch.cuda, **answers),
            patch.object(torch._C, "_cuda_clearCublasWorkspaces", lambda: None, create=True),
            patch.object(torch.accelerator, "current_accelerator", lambda check_available=False: None),
            patch.dict(os.environ),  # Lightning sets CUDA_DEVICE_ORDER.
            _Placement(self),
            _Kernels(self),
        ):
            yield self

    def number(self, device=None):
        """Which GPU a device names, or None for the CPU."""
        device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device or "cuda")
        if device.type != "cuda":
            return None
        if (device.index or 0) >= len(self.generators):
            raise RuntimeError(f"CUDA error: invalid device ordinal {device.index}")
        return self.current if device.index is None else device.index

    def generator(self, device=None):
        return self.generators[self.number(device)]

    def count_copy(self, source, target_gpu):
        self.reads += gpu_of(source) is not None and target_gpu is None
        self.pinned_copies += getattr(source.untyped_storage(), "pinned", False) and target_gpu is not None


class _Placement(TorchFunctionMode):
    """Python's calls: those that name a device, move a tensor or ask where it is."""

    def __init__(self, gpus):
        super().__init__()
        self.gpus = gpus

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        name = func.__self__.__name__ if func.__name__ == "__get__" else func.__name__
        gpu = first_gpu(tensors_in(*args, *kwargs.values()))
        if gpu is not None:
            answers = {"device": torch.device("cuda", gpu), "is_cuda": True, "is_cpu": False, "get_device": gpu}
            if name in answers:
                return answers[name]
            if name in ("numpy", "__array__"):
                raise TypeError(f"can't convert cuda:{gpu} device type tensor to numpy. Use Tensor.cpu() first.")
            self.gpus.reads += name == "tolist"
        if name in ("to", "cpu", "cuda", "type_as") and isinstance(args[0], Tensor):
            return self.move(name, *args, **kwargs)
        if name == "is_pinned":
            return getattr(args[0].untyped_storage(), "pinned", False)
        if name == "pin_memory" or kwargs.pop("pin_memory", False):
            result = args[0].clone() if name == "pin_memory" else func(*args, **kwargs)
            result.untyped_storage().pinned = True
            return result
        if kwargs.get("device") is None or name == "_parse_to" or str(kwargs["device"]) == "meta":
            return self.call_on(gpu, func, args, kwargs)
        gpu = self.gpus.number(kwargs["device"])
        return self.placed(self.call_on(gpu, func, args, kwargs | {"device": "cpu"}), gpu)

    def call_on(self, gpu, func, args, kwargs):
        before, self.gpus.calling_on = self.gpus.calling_on, gpu
        try:
            return func(*args, **kwargs)
        finally:
            self.gpus.calling_on = before

    def move(self, name, tensor, *args, copy=False, **kwargs):
        if name in ("cpu", "cuda") and not args and "device" not in kwargs:
            args = (name,)
        if args and isinstance(args[0], Tensor):
            args = (device_of(args[0]), args[0].dtype, *args[1:])
        device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
        if device == torch.device("meta"):
            return tensor.to(*args, **kwargs)
        converted = tensor.to(dtype=dtype, copy=copy, memory_format=layout or torch.preserve_format)
        return converted if device is None else self.placed(converted, self.gpus.number(device))

    def placed(self, tensor, gpu):
        if gpu_of(tensor) == gpu:
            return tensor
        self.gpus.count_copy(tensor, gpu)
        copy = tensor.clone()
        copy.untyped_storage().gpu = gpu
        return copy


class _Kernels(TorchDispatchMode):
    """Every operator, those of the backward pass and the optimiser too."""

    def __init__(self, gpus):
        super().__init__()
        self.gpus = gpus

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func is aten.copy_.default:
            self.gpus.count_copy(args[1], gpu_of(args[0]))
            return func(*args, **kwargs)
        operands = list(tensors_in(*args, *kwargs.values()))
        gpu = first_gpu(operands)
        if gpu is not None:
            _refuse_mixed_devices(func, args, operands, gpu)
            self.gpus.reads += _waits_for_values(func, args, kwargs)
        elif not operands or func is aten.lift_fresh.default:
            gpu = self.gpus.calling_on
        if gpu is None:
            return func(*args, **kwargs)
        self.gpus.used.add(gpu)
        if torch.Tag.nondeterministic_seeded in func.tags:
            result = _draw(func, args, kwargs, self.gpus.generators[gpu])
        else:
            result = func(*args, **kwargs)
        for tensor in tensors_in(result):
            tensor.untyped_storage().gpu = gpu
        return result


def _refuse_mixed_devices(func, args, operands, gpu):
    """Beside a GPU's tensors, CUDA takes from the CPU only indices, and scalars that it need not write."""
    indices = args[1] if func.overloadpacket in INDEXING else []
    for tensor in operands:
        scalar = tensor.dim() == 0 and not (func._schema.is_mutable and tensor is args[0])
        allowed = gpu_of(tensor) is None and (scalar or any(tensor is index for index in indices))
        if gpu_of(tensor) != gpu and not allowed:
            raise RuntimeError(
                f"Expected all tensors to be on the same device, but {func} got cuda:{gpu} and {device_of(tensor)}."
            )


def _waits_for_values(func, args, kwargs):
    """True for `item`, and for operators such as `nonzero` whose result's shape depends on values."""
    if func is aten.index.Tensor:
        return any(index.dtype == torch.bool and gpu_of(index) is not None for index in tensors_in(args[1]))
    return bool(WAITS_FOR_VALUES.intersection(func.tags)) and kwargs.get("output_size") is None


def _draw(func, args, kwargs, generator):
    """Run a random operator on the GPU's own stream of numbers, and leave the CPU's as it was."""
    if kwargs.get("generator") is not None:
        raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
    cpu_state = torch.get_rng_state()
    torch.set_rng_state(generator.get_state())
    try:
        return func(*args, **kwargs)
    finally:
        generator.set_state(torch.get_rng_state())
        torch.set_rng_state(cpu_state)
