#!/usr/bin/env bats
# Calls and actors on the stand-in GPUs.

load helpers
load ../e2e/gpus

@test "a call with a GPU gets a fresh worker, and an actor keeps its own" {
    python <<'EOF'
def where(_=None):
    return os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"]
class Model:
    where = where
with cgsched.Executor() as pool:
    warm, devices = pool.submit(where).result()
    equal(devices, "")
    data = pool.put(bytes(1 << 20))
    seen = [pool.options(gpus=0.5).submit(where, data).result() for _ in range(3)]
    assert len({warm, *(pid for pid, _ in seen)}) == 4 and all(is_gone(pid) and gpu for pid, gpu in seen)
    error = pool.options(gpus=1).submit(lambda: 1 / 0)
    assert isinstance(pool.submit(str, error).exception(), ZeroDivisionError)
    equal(pool.options(gpus=1).submit(lambda: pool.submit(where).result()[1]).result(), "")

    def compute():
        with open(os.environ["NVML"] + "/0.pids", "a") as file:
            print(os.getpid(), 100, 50, file=file)
        time.sleep(999)
    contains(pool.options(gpu_mem=8, mem=1 << 30).submit(compute).exception(), "gpu_mem=8 means 8 bytes")

    model = pool.options(gpus=2).actor(Model)
    (_, devices), = {model.where().result() for _ in range(3)}
    equal(sorted(devices.split(",")), ["0", "1"])  # their order depends on whether a device filter hides others
EOF
}
