#!/bin/bash
cat >program.py <<'END'
import multiprocessing
if __name__ == "__main__":
    with multiprocessing.get_context("fork").Pool(3) as pool:
        print(pool.map(abs, range(-3, 3)))
END
exec python3 -B program.py
