#!/usr/bin/env bats
# reads, writes, after_tree, every and Retry's options, through the Python package and so libcgsched.

load helpers

@test "a call with files runs again only for a new input, new arguments or an edit of its module" {
    echo 3 >in
    printf '%s\n' 'def scale(k):' '    n = k * int(open("in").read())' \
        '    print(n, file=open("out", "w"), flush=True)' '    return n' >steps.py
    local program='
import steps
with cgsched.Executor() as executor:
    future = executor.options(reads="in", writes=[pathlib.Path("out")]).submit(steps.scale, int(open("k", "rb", 0).read()))
    print(future.result(), future.record().get("changed"))'
    attempt() {
        echo "$1" >k
        python -W ignore <<<"$program" | tail -n 1
    }
    equal "$(attempt 2)" "6 [b'it has no earlier success']"
    equal "$(attempt 2)" '6 None'
    contains "$(attempt 3)" '9 ['
    sed -i 's/k \*/100 + k */' steps.py
    equal "$(attempt 3)" "109 [b'the input steps.py changed']"
}

@test "reads from an iterator hold for each task, with none left out" {
    touch a.in b.in
    python <<'EOF'
with cgsched.Executor() as executor:
    step = executor.options(reads=pathlib.Path().glob("*.in"))
    for _ in range(2):
        future = step.submit(["true"])
        future.result()
        equal(len(future.record()["reads"]), 2)
EOF
}

@test "after_tree takes a future, and Client makes a series and retries downstream" {
    python <<'EOF'
with cgsched.Executor() as executor:
    split = executor.submit("cgsched submit --cpus 0 --shell 'until [ -e go ]; do sleep 0.02; done; echo $N >part'", env={"N": "1"})
    total = executor.submit('cp part "$CGSCHED_RESULT"', after_tree=split)
    split.result()
    equal(total.record()["state"], "waiting")
    write("go", "")
    equal(total.result(), b"1\n")

    client = executor.client
    client.call("Retry", {"ids": split.id, "downstream": True, "changes": {"env": ["N=2"]}})
    client.call("Wait", {"ids": total.id})
    equal(written("part"), "2\n")
    equal(total.record()["attempt"], 2)

    with raises(TypeError):
        executor.submit("true", every="1d")
    first = int(time.time()) + 3600
    [(series, _)] = client.call("Submit", {"argv": ["true"], "every": "1d", "begin": first})["ids"]
    equal(client.call("List", {"ids": series})["tasks"][0]["next_run_at"], first)
EOF
}
