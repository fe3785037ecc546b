#!/usr/bin/env bats
# The cluster functions, with the real batchtools.

load ../e2e/helpers

# Runs the R code on stdin with a new registry, in a folder whose name has a space.
with_registry() {
    mkdir 'my project'
    cd 'my project' || return
    cgsched start --cpus 2 --mem 4G
    cat >batchtools.conf.R <<EOF
source("$SOURCE_ROOT/contrib/batchtools/clusterFunctionsCgsched.R")
cluster.functions = makeClusterFunctionsCgsched()
sleep = 0.2
EOF
    cat - /dev/fd/4 4<&0 >test.R <<'EOF'
library(batchtools)
options(batchtools.progress = FALSE, warn = 2)
reg = makeRegistry("a registry")
until = function(condition) while (!condition()) Sys.sleep(0.1)
EOF
    Rscript test.R
}

@test "jobs and chunks run with their resources, and have logs and errors" {
    with_registry <<'EOF'
batchMap(function(x) { cat("out", x, "\n"); message("err ", x); stopifnot(x != 4); x^2 }, 1:4)
submitJobs(data.frame(job.id = 1:3, chunk = 1L), list(ncpus = 2, memory = 1000, walltime = 100000))
submitJobs(4L)
stopifnot(!waitForJobs())
stopifnot(identical(unlist(reduceResultsList()), c(1, 4, 9)), findErrors()$job.id == 4L)
log = getLog(2L)
stopifnot(any(grepl("out 2", log)), any(grepl("err 2", log)), !any(grepl("out 3", log)))
EOF
    equal "$(cgsched list --json --all | jq length)" 2
    equal "$(cgsched show --json 1 | jq -c '.limits | [.cpus, .memory, .time]')" '[2,1048576000,100000]'
}

@test "killJobs leaves nothing, and the jobs can be submitted again" {
    with_registry <<'EOF'
batchMap(function(x) {
  if (!file.exists("again")) {
    system(sprintf("setsid sh -c 'echo $$ >pid%d; exec sleep 999' &", x))
    Sys.sleep(999)
  }
  x
}, 1:4)
submitJobs()
until(function() isTRUE(all(file.size(c("pid1", "pid2")) > 0)))
system("cgsched pause 4")
stopifnot(identical(findRunning()$job.id, 1:2), identical(findQueued()$job.id, 3:4))
stopifnot(nrow(findExpired()) == 0L)

killed = killJobs()
stopifnot(identical(killed$job.id, 1:4), killed$killed, nrow(findOnSystem()) == 0L)
stopifnot(system("cgsched wait --timeout 0 1-4") == 1L)
file.create("again")
submitJobs()
stopifnot(waitForJobs(), identical(unlist(reduceResultsList()), 1:4))
EOF
    is_gone "$(<pid1)"
    is_gone "$(<pid2)"
    equal "$(echo pid*)" 'pid1 pid2'
}

@test "a refused submit stops with the reason, and a job past its time limit expires" {
    with_registry <<'EOF'
batchMap(Sys.sleep, 999)
refusal = tryCatch(submitJobs(resources = list(ncpus = 64)), error = conditionMessage)
stopifnot(grepl("64", refusal), nrow(findSubmitted()) == 0L)
submitJobs(resources = list(walltime = 1))
until(function() nrow(findExpired()) == 1L)
EOF
    equal "$(outcome 1)" 'failed timeout'
}
