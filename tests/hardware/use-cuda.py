"""Prints the UUID of each GPU that CUDA can use. Given a file, it then holds memory on the first,
writes its pid to the file, and waits to be killed."""

import ctypes
import os
import signal
import sys
import uuid

cuda = ctypes.CDLL("libcuda.so.1")
count = ctypes.c_int(0)
if cuda.cuInit(0) == 0:
    cuda.cuDeviceGetCount(ctypes.byref(count))

for device in range(count.value):
    raw = ctypes.create_string_buffer(16)
    assert cuda.cuDeviceGetUuid(raw, device) == 0
    print(f"GPU-{uuid.UUID(bytes=raw.raw)}", flush=True)

if len(sys.argv) > 1:
    context, memory = ctypes.c_void_p(), ctypes.c_uint64()
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(1 << 28)) == 0
    with open(sys.argv[1], "w", encoding="ascii") as file:
        print(os.getpid(), file=file)
    signal.pause()
