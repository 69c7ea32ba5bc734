"""A stand-in for a GPU: torch's spare device type, named `pretend`, whose memory and kernels are the CPU's.

    python tests/pretend_accelerator.py SCRIPT ARGS...

As on CUDA, an operation raises if it mixes tensors of the device with tensors of the host. Each place where CUDA
would make the host wait is noted in `WAITS`. It shows nothing about speed, memory, mixed precision or races.
Registering the device cannot be undone, so it needs a process of its own.
"""

import os
import runpy
import sys
import traceback
from collections import Counter
from pathlib import Path

import torch
from torch.utils import backend_registration
from torch.utils._pytree import tree_flatten, tree_map_only

NAME = "pretend"
WAITS = []  # "what, at file:line", in order
OPERATIONS = Counter()

# The host needs these results' values, if only to know how much to allocate.
_DATA_DEPENDENT = ("_local_scalar_dense", "equal", "nonzero", "masked_select", "bincount", "_unique", "unique_")
_TAKES_INDICES = ("index", "index_put_", "_index_put_impl_")
_LIBRARY = torch.library.Library("aten", "IMPL")


def _is_ours(thing):
    return isinstance(thing, torch.Tensor | torch.UntypedStorage) and thing.device.type == NAME


def _disguise(host_storage):
    storage = torch._C._construct_storage_from_data_pointer(
        host_storage.data_ptr(), torch.device(NAME, 0), host_storage.nbytes()
    )
    storage.real = host_storage  # which also keeps the memory alive
    return storage


def _bind(tensor, storage, like):
    """Give `tensor` this storage and the geometry of `like`, out of sight of autograd and of our own kernels."""
    with torch._C._AutoDispatchBelowADInplaceOrView():
        keys = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
        torch.ops.aten.set_.source_Storage_storage_offset.redispatch(
            keys, tensor, storage, like.storage_offset(), like.shape, like.stride()
        )
    return tensor


def _note_wait(what):
    frames = (f for f in reversed(traceback.extract_stack()) if not f.filename.startswith((__file__, *torch.__path__)))
    frame = next(frames)
    WAITS.append(f"{what}, at {Path(frame.filename).name}:{frame.lineno}")


def _apply_cudas_rules(name, args, kwargs):
    if name == "copy_":
        if _is_ours(args[0]) != _is_ours(args[1]) and not (args[2:] and args[2]):
            _note_wait("a blocking copy")
        return
    if name in _TAKES_INDICES and _is_ours(args[0]):
        if any(index is not None and (index.dtype == torch.bool or not _is_ours(index)) for index in args[1]):
            _note_wait("an index that is a mask or on the host")
        args = [args[0], *args[2:]]
    if name.startswith(_DATA_DEPENDENT) or (name == "repeat_interleave" and kwargs.get("output_size") is None):
        _note_wait(name)
    written = args[0] if name.endswith("_") else kwargs.get("out")
    for leaf in tree_flatten((args, kwargs))[0]:
        if isinstance(leaf, torch.Tensor) and not _is_ours(leaf) and (leaf.ndim or leaf is written):
            raise RuntimeError(f"Expected all tensors to be on the same device, but {name} got {NAME}:0 and cpu")


def _kernel_for(operator):
    name = operator.overloadpacket.__name__
    wants_tensor = [isinstance(argument.type, torch.TensorType) for argument in operator._schema.arguments]

    def kernel(*args, **kwargs):
        OPERATIONS[name] += 1
        _apply_cudas_rules(name, args, kwargs)
        originals = {}

        def to_host(thing):
            if isinstance(thing, torch.device):
                return torch.device("cpu")
            if isinstance(thing, torch.UntypedStorage):
                return getattr(thing, "real", thing)
            twin = thing
            if _is_ours(thing):
                twin = _bind(torch.empty(0, dtype=thing.dtype), thing.untyped_storage().real, thing)
            originals[id(twin)] = thing
            return twin

        def to_device(result):
            tensor = originals.get(id(result))  # an operation in place returns its argument
            if tensor is None:
                tensor = torch._C._acc.create_empty_tensor((0,), result.dtype)
            return _bind(tensor, _disguise(result.untyped_storage()), result) if _is_ours(tensor) else tensor

        args, kwargs = tree_map_only((torch.Tensor, torch.UntypedStorage, torch.device), to_host, (args, kwargs))
        # Scalar tensors that torch made from Python numbers arrive as numbers again, which only another overload takes.
        has_number = any(wanted and not torch.is_tensor(arg) for wanted, arg in zip(wants_tensor, args, strict=False))
        return tree_map_only(
            torch.Tensor, to_device, (operator.overloadpacket if has_number else operator)(*args, **kwargs)
        )

    return kernel


class _DeviceModule(backend_registration._DummyBackendModule):
    get_rng_state = staticmethod(lambda device=None: torch.get_rng_state())
    set_rng_state = staticmethod(lambda state, device=None: torch.set_rng_state(state))
    get_amp_supported_dtype = staticmethod(lambda: [torch.bfloat16, torch.float16])


def install():
    backend_registration._setup_privateuseone_for_python_backend(NAME, _DeviceModule())
    has = torch._C._dispatch_has_kernel_for_dispatch_key
    for qualified in torch._C._dispatch_get_all_op_names():
        if not qualified.startswith("aten::") or has(qualified, "CompositeImplicitAutograd"):
            continue
        name, overload, *_ = *qualified.removeprefix("aten::").split("."), "default"
        if has(qualified, "CPU") or name == "copy_" or name.startswith("_foreach_"):
            operator = getattr(getattr(torch.ops.aten, name), overload)
            _LIBRARY.impl(operator, _kernel_for(operator), "PrivateUse1")

    # A device defined in Python has no allocator, so each use of one is answered here.
    stock_clone = torch.UntypedStorage.clone
    torch.UntypedStorage.clone = lambda self: _disguise(self.real.clone()) if _is_ours(self) else stock_clone(self)
    torch.serialization.register_package(
        1, lambda storage: None, lambda storage, location: _disguise(storage) if NAME in location else None
    )
    torch.Tensor.pin_memory = lambda self, device=None: self
    torch._C._accelerator_isAllocatorInitialized = lambda: False

    torch.autograd.set_multithreading_enabled(False)  # the backward pass then has our call stack
    os.environ["ACCELERATE_TORCH_DEVICE"] = f"{NAME}:0"


if __name__ == "__main__":
    install()
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
    print(f"{OPERATIONS.total():,} operations on the device, and {len(WAITS):,} waits for it")
