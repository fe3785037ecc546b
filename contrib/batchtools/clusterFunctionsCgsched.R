# Cluster functions that run batchtools' jobs as tasks of cgsched. In batchtools.conf.R:
#
#   source("/usr/share/cgsched/batchtools/clusterFunctionsCgsched.R")
#   cluster.functions = makeClusterFunctionsCgsched()
#
# `args` go to every `cgsched submit`. Jobs that run on Slurm need an `fs.latency`, in seconds.

makeClusterFunctionsCgsched = function(args = character(0L), cgsched = "cgsched", fs.latency = 0) {
  checkmate::assertCharacter(args, any.missing = FALSE)
  checkmate::assertString(cgsched)

  # Each resource's flag, and the unit in which batchtools gives it.
  flags = list(
    ncpus = c("--cpus", ""), memory = c("--mem", "M"), walltime = c("--time", "s"),
    ngpus = c("--gpus", ""), priority = c("--priority", ""), on = c("--on", ""),
    partition = c("--partition", ""), account = c("--account", ""), node = c("--node", "")
  )

  # Data and messages are kept apart: a command that succeeds may still warn.
  run = function(...) {
    messages = tempfile()
    on.exit(unlink(messages))
    output = suppressWarnings(system2(cgsched, shQuote(c(...)), stdout = TRUE, stderr = messages))
    status = attr(output, "status")
    list(status = max(status, 0L), output = output, messages = readLines(messages))
  }

  runOrStop = function(...) {
    result = run(...)
    if (result$status != 0L)
      stop(paste(result$messages, collapse = "\n"), call. = FALSE)
    result$output
  }

  resourceFlags = function(resources) {
    vapply(intersect(names(flags), names(resources)), function(name) {
      value = format(resources[[name]], scientific = FALSE, decimal.mark = ".")
      paste0(flags[[name]][1L], "=", value, flags[[name]][2L])
    }, "")
  }

  submitJob = function(reg, jc) {
    result = run(
      "submit", "--group=batchtools", paste0("--name=", jc$job.name),
      paste0("--output=", path.expand(jc$log.file)), args, resourceFlags(jc$resources), "--",
      file.path(R.home("bin"), "Rscript"), "-e", "batchtools::doJobCollection(commandArgs(TRUE))",
      path.expand(jc$uri)
    )
    if (result$status != 0L)
      return(batchtools::cfHandleUnknownSubmitError("cgsched", result$status, result$messages))
    batchtools::makeSubmitJobResult(status = 0L, batch.id = result$output)
  }

  # batchtools treats a job in neither list as expired, so the two cover every unfinished state.
  listJobs = function(states) {
    table = runOrStop("list", "--csv", paste0("--state=", states))
    utils::read.csv(text = table, colClasses = "character")$id
  }

  batchtools::makeClusterFunctions(
    name = "cgsched",
    submitJob = submitJob,
    killJob = function(reg, batch.id) runOrStop("cancel", batch.id),
    listJobsQueued = function(reg) listJobs("waiting,ready,paused"),
    listJobsRunning = function(reg) listJobs("running,cancelling"),
    store.job.collection = TRUE,
    fs.latency = fs.latency,
    # killJobs() goes one by one. Cancelled together, their grace times overlap and none starts.
    hooks = list(pre.kill = function(reg, tab, ...) {
      ids = unique(tab$batch.id)
      for (some in split(ids, seq_along(ids) %/% 5000L))
        run("cancel", "--no-wait", some)
    })
  )
}
