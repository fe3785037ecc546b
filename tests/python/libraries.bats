#!/usr/bin/env bats
# joblib, scikit-learn, Optuna and Dask, as they are.

load helpers

@test "joblib: n_jobs, order, exceptions, timeouts, and each large array stored once" {
    CPUS=4 python -W default <<'EOF'
import multiprocessing, threading
import joblib, numpy, cgsched.joblib
from joblib import Parallel, delayed
def at_once(n):
    write(f"at.{n}", 1)
    until(lambda: all(map(os.path.exists, ["at.0", "at.1"])) or os.path.exists("met"))
    write("met", 1)
    return cgsched.Client().call("Count", {"name": "at_once", "state": "ready,running"})["total"]
def puts():
    return cgsched.Client().call("Count", {"name": "ndarray"})["total"]

with joblib.parallel_backend("cgsched", group="joblib", mem="500M"):
    equal(joblib.effective_n_jobs(-1), 4)
    equal(Parallel()(delayed(pow)(n, 2) for n in range(300)), [n * n for n in range(300)])
    equal(max(Parallel(n_jobs=2, batch_size=1)(delayed(at_once)(n) for n in range(12))), 2)
    with raises(ZeroDivisionError):
        Parallel(n_jobs=2)(delayed(lambda n: 1 / n and time.sleep(999))(n) for n in range(6))
    with raises((TimeoutError, multiprocessing.TimeoutError)):
        Parallel(n_jobs=2, timeout=0.2)(delayed(time.sleep)(999) for _ in range(6))
    equal(cgsched.Client().call("Count", {"group": "joblib", "state": "running,ready"})["total"], 0)
    with raises(TypeError):
        Parallel(n_jobs=2)(delayed(id)(threading.Lock()) for _ in range(2000))

    big = numpy.ones(1 << 18)
    equal(Parallel(n_jobs=2, batch_size=1)(delayed(numpy.sum)(big) for _ in range(8)), [1 << 18] * 8)
    equal(puts(), 1)
    with Parallel(n_jobs=2) as parallel:
        for n in range(2):
            big[0] = n
            equal(parallel(delayed(lambda a: a[0])(big) for _ in range(2)), [n, n])

    # Calls write to the file of a memmap, through any view of it.
    import operator, tempfile
    shared = numpy.memmap("shared", "i4", "w+", offset=12, shape=(3, 4), order="F")
    expected = numpy.zeros((3, 4), "i4")
    views = [lambda a: a, lambda a: a[::-1, 1::2], lambda a: numpy.asarray(a).T[2:], lambda a: a[1]]
    Parallel(n_jobs=2)(delayed(operator.setitem)(view(shared), (0,) * view(shared).ndim, n) for n, view in enumerate(views, 1))
    for n, view in enumerate(views, 1):
        operator.setitem(view(expected), (0,) * view(expected).ndim, n)
    equal(shared.tolist(), expected.tolist())
    private, read_only = (numpy.memmap("shared", "i4", mode, offset=12) for mode in "cr")
    private[0] = 9
    equal(Parallel(n_jobs=2)(delayed(lambda a: (a[0], a.mode))(a) for a in (private, read_only)), [(9, None), (1, "r")])
    with raises(ValueError), tempfile.TemporaryFile() as file:
        Parallel(n_jobs=2)([delayed(len)(numpy.memmap(file, mode="w+", shape=1))])

if not joblib.__version__.startswith("1.2."):
    parallel = Parallel(n_jobs=2, backend="cgsched", return_as="generator", name="given")
    equal(list(parallel(delayed(abs)(-n) for n in range(9))), list(range(9)))
    assert cgsched.Client().call("Count", {"name": "given"})["total"] > 0

    # One that fails leaves the batches of another alone.
    with joblib.parallel_backend("cgsched"):
        other = Parallel(n_jobs=4, return_as="generator", timeout=60)(delayed(written)("go") for _ in range(2))
        with raises(ZeroDivisionError):
            Parallel(n_jobs=4)(delayed(divmod)(1, 0) for _ in range(2))
        write("go", "on")
        equal(list(other), ["on"] * 2)
EOF
    equal "$(cgsched list --json --all --name pow | jq -c 'map(.limits.memory) | unique')" "[$((500 << 20))]"
}

@test "scikit-learn's n_jobs, and an Optuna study, give what they give in one process" {
    python -W default <<'EOF'
import joblib, numpy, optuna, cgsched.joblib
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.svm import SVC
X, y = load_iris(return_X_y=True)
def search(n_jobs):
    return GridSearchCV(SVC(), {"C": [0.01, 1, 100]}, n_jobs=n_jobs).fit(X, y).cv_results_["mean_test_score"]
def forest(n_jobs):
    return RandomForestClassifier(8, random_state=0, n_jobs=n_jobs).fit(X, y).predict_proba(X)
def score(data, c):
    return cross_val_score(SVC(C=c), *data).mean()
def study(evaluate):
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(seed=1))
    trials = [study.ask() for _ in range(6)]
    for trial, value in zip(trials, evaluate([t.suggest_float("C", 1e-3, 10, log=True) for t in trials])):
        study.tell(trial, value)
    return study.best_params, [trial.value for trial in study.trials]
def objective(trial):
    if trial.number % 2:
        raise optuna.TrialPruned
    return score((X, y), trial.suggest_float("C", 0.1, 10))
storage = "sqlite:///study.db?timeout=60"  # by default, one waits only 5 s for the other's lock
def optimize():
    optuna.load_study(study_name="shared", storage=storage).optimize(objective, n_trials=3)

with cgsched.Executor() as pool:
    with joblib.parallel_backend("cgsched", executor=pool):
        scores, votes = search(-1), forest(2)
    assert numpy.array_equal(scores, search(None)) and numpy.allclose(votes, forest(None))
    for name in ("_fit_and_score", "_parallel_build_trees"):
        assert pool.client.call("Count", {"name": name})["done"] > 0, name

    data = pool.put((X, y))
    equal(study(lambda cs: pool.map(score, [data] * 6, cs)), study(lambda cs: [score((X, y), c) for c in cs]))
    shared = optuna.create_study(study_name="shared", storage=storage)
    for future in [pool.submit(optimize) for _ in range(2)]:
        future.result()
    equal(sorted(trial.state.name for trial in shared.trials), ["COMPLETE"] * 3 + ["PRUNED"] * 3)
EOF
}

@test "Dask computes on it" {
    # Dask may look for a network, so it and its workers get one with nothing but loopback.
    unshare --net true || skip "needs a network namespace"
    write_program <<'EOF'
import dask, dask.array, dask.bag, numpy
with cgsched.Executor() as pool:
    grid = numpy.arange(250000.0).reshape(500, 500)
    lazy = dask.array.from_array(grid, chunks=250)
    assert numpy.allclose((lazy @ lazy.T).mean(axis=0).compute(scheduler=pool), (grid @ grid.T).mean(axis=0))
    with dask.config.set(scheduler=pool.options(mem="500M")):
        equal(dask.bag.range(100, 4).map(lambda n: n * n).sum().compute(), 328350)
        assert dask.delayed(os.getpid)().compute() != os.getpid()
        with raises(ZeroDivisionError):
            dask.delayed(lambda: 1 / 0)().compute()
EOF
    unshare --net sh -c 'ip link set lo up && cgsched start --cpus 2 && exec "$@"' - "$TEST_PYTHON" test.py
}
