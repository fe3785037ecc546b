#include "daemon/exec/local/delay.h"

#include "daemon/exec/local/run.h"

#define FIRST_DELAY (10 * USEC_PER_MSEC)
#define RETRIES_AT_ONCE 64 /* so that a long shortage costs little, however many wait */

static void on_delay_over(void *userdata) {
    Local *local = userdata;
    if (!local->ready)
        return;
    if (!TAKE(local->delayed_again, false))
        local->delay.wait = 0;

    Link due;
    list_init(&due);
    for (unsigned n = 0; n < RETRIES_AT_ONCE && !list_is_empty(&local->delayed); n++)
        list_append(&due, &LIST_POP(&local->delayed, Run, link)->link);
    LIST_DRAIN (run, &due, Run, link)
        run_give_up(run);
    /* The timer runs once more even if none is left, to learn whether these were delayed again. */
    if (local->delay.wait > 0 || !list_is_empty(&local->delayed))
        backoff_start(&local->delay, local->config.loop, FIRST_DELAY, on_delay_over, local);
}

void delay_resume(Local *local) {
    if (!list_is_empty(&local->delayed))
        timer_start(&local->delay.timer, local->config.loop, 0, on_delay_over, local);
}

void delay_start(Local *local, Attempt *attempt, int cause) {
    Run *run = run_new(local, "", PHASE_DELAYED);
    run->attempt = attempt;
    run->exit.cause = cause;
    attempt->start_sent = false;
    attempt->executor_data = run;
    local->delayed_again = true;
    if (attempt->stop >= STOP_TERMINATE || attempt->provisional)
        run_give_up(run);
    else if (!timer_is_started(&local->delay.timer))
        backoff_start(&local->delay, local->config.loop, FIRST_DELAY, on_delay_over, local);
}
