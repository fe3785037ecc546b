#!/bin/bash
cat >program.py <<'END'
from multiprocessing import shared_memory
block = shared_memory.SharedMemory(create=True, size=16)
block.buf[0] = 7
print(block.buf[0])
block.close()
block.unlink()
END
exec python3 -B program.py
