# shellcheck disable=SC2016 # the root's shell expands these
# The wheel of `make wheel`, and `pip install` of a git URL, in fresh virtual environments.

load helpers

PYTHON=python3-venv

# pip gets the wheel's one dependency from here, so that no test needs a package index.
setup_file() {
    export WHEELS=$BATS_FILE_TMPDIR/wheels
    mkdir "$WHEELS" "$BATS_FILE_TMPDIR/unpacked"
    cd "$BATS_FILE_TMPDIR/unpacked" || return
    "$SOURCE_ROOT/tools/in-debian" trixie "$PYTHON python3-cloudpickle" \
        sh -c 'cp -r /usr/lib/python3/dist-packages/cloudpickle* .'
    find . -name __pycache__ -prune -exec rm -r {} +
    local info=(cloudpickle-*.dist-info)
    touch "${info[0]}/RECORD"
    python3 -m zipfile -c "$WHEELS/${info[0]%.dist-info}-py3-none-any.whl" cloudpickle*
}

INSTALL_AND_WORK='python3 -m venv "$HOME/venv"; PATH=$HOME/venv/bin:$PATH
    python -m pip install --quiet --no-index --find-links . cgsched
    export CGSCHED_DIR=$HOME/scheduler
    "$HOME/venv/bin/python" example.py
    cgsched halt >/dev/null
    ./main-job'

@test "with Debian 11's Python 3.9, an ordinary user in a container installs it and works" {
    cp "$WHEELS"/* .
    run -0 --separate-stderr as_user bullseye "$PYTHON" "$INSTALL_AND_WORK"
    equal "$output" "$EXAMPLE_PRINTS"$'\n'"$MAIN_JOB_PRINTS"
}

@test "with Debian 13's Python, root installs it and works" {
    cp "$WHEELS"/* .
    run -0 --separate-stderr as_root trixie "$PYTHON python3-cloudpickle" "$INSTALL_AND_WORK"
    equal "$output" "$EXAMPLE_PRINTS"$'\n'"$MAIN_JOB_PRINTS"
}

@test "it is one wheel for every Python, typed, with the licences of what it bundles" {
    wheel=(cgsched-*-py3-none-manylinux_2_31_x86_64.whl)
    run -0 python3 -m zipfile -l "${wheel[@]}"
    contains "$output" cgsched/py.typed
    contains "$output" cgsched/_native/share/doc/cgsched/NOTICE
    contains "$output" cgsched/_native/share/doc/cgsched/licenses/LGPL-2.1
}

@test "pip compiles and installs a git URL" {
    git -C "$SOURCE_ROOT" rev-parse HEAD || skip "the source is not a git checkout"
    /usr/bin/python3 -m venv venv
    CFLAGS=-O0 venv/bin/pip install --quiet --no-index --no-cache-dir --find-links "$WHEELS" \
        --find-links /usr/share/python-wheels "git+file://$SOURCE_ROOT"
    run -0 --separate-stderr env PATH=/usr/bin:/bin venv/bin/python example.py
    equal "$output" "$EXAMPLE_PRINTS"
}
