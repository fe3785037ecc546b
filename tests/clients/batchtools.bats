#!/usr/bin/env bats
# The real batchtools, with its own functions and template for Slurm.

load helpers

@test "batchtools runs jobs and an array, tells queued from running, and kills" {
    cat >batchtools.conf.R <<'END'
cluster.functions = makeClusterFunctionsSlurm("slurm-simple", scheduler.latency = 0, fs.latency = 0)
default.resources = list(walltime = 600, memory = 500, ncpus = 1)
sleep = 0.2
END
    cat >program.R <<'END'
library(batchtools)
options(batchtools.progress = FALSE)
reg = makeRegistry("registry")
batchMap(function(x) { cat("at", x, "\n"); if (x > 3) Sys.sleep(999); stopifnot(x != 3); x^2 }, 1:5)

submitJobs(data.frame(job.id = 1:3, chunk = 1L), list(chunks.as.arrayjobs = TRUE))
stopifnot(!waitForJobs(), identical(unlist(reduceResultsList()), c(1, 4)), findErrors()$job.id == 3L)
stopifnot(any(grepl("at 2", getLog(2L))))

submitJobs(4:5, list(ncpus = 2))
while (!identical(findRunning()$job.id, 4L)) Sys.sleep(0.1)
stopifnot(identical(findQueued()$job.id, 5L), nrow(findExpired()) == 0L)
stopifnot(killJobs(5L)$killed, killJobs(4L)$killed)
END
    Rscript program.R 3>&-
    wait_until states_are 'done' 'done' 'done' cancelled cancelled
    equal "$(cgsched show --json 4 | jq -c '.limits | [.cpus, .memory, .time]')" '[2,1048576000,600]'
}
