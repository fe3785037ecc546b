/* `cgsched reserve`: books a window of time, lists the bookings, or gives one up. */
#include "cli/args/flags.h"
#include "cli/args/moment.h"
#include "cli/output/amounts.h"
#include "cli/output/format.h"
#include "cli/output/json.h"
#include "cli/output/message.h"

#define RANGES_IN_MESSAGE 10
#define LONGEST_DAY (USEC_PER_SEC * 60 * 60 * 25)

static int print_bookings(Invocation *invocation) {
    static const Column columns[] = {
        {.title = "ID", .right = true},
        {.title = "FROM"},
        {.title = "UNTIL"},
        {.title = "BOOKS"},
        {.title = "FOR"},
        {.title = "REASON", .shrinks = true, .optional = true},
    };
    _cleanup_record_ cgsched_record *reply = NULL;
    int r = cgsched_resources(invocation->client, &reply);
    if (r < 0)
        return client_error(invocation->client, r);
    if (invocation->json) {
        json_print_array(reply, "bookings");
        return EXIT_SUCCESS;
    }
    if (cgsched_record_count(reply, "bookings") == 0)
        message("there are no bookings");

    _cleanup_table_ Table table = TABLE_OF(columns);
    const cgsched_record *booking;
    for (size_t i = 0; (booking = cgsched_record_at(reply, "bookings", i)); i++) {
        _cleanup_buffer_ Buffer amounts = {0};
        int64_t uid = cgsched_record_int(booking, "for", -1);
        format_amounts(booking, &amounts);
        table_addf(&table, COLOUR_NONE, "%" PRId64, cgsched_record_int(booking, "id", 0));
        table_add(&table, COLOUR_NONE,
                  format_moment(cgsched_record_double(booking, "begin", 0)).text);
        table_add(&table, COLOUR_NONE,
                  format_moment(cgsched_record_double(booking, "until", 0)).text);
        table_add(&table, COLOUR_NONE, amounts.data ?: "the whole machine");
        table_add(&table, COLOUR_NONE, uid < 0 ? "nobody" : format_user(uid).text);
        table_add(&table, COLOUR_DIM, cgsched_record_string(booking, "reason"));
    }
    return EXIT_SUCCESS;
}

static int cancel_booking(Invocation *invocation) {
    Error error;
    if (set_checked(invocation->request, "id", flag_value(invocation, "cancel"), &error) < 0)
        return usage_error("--cancel: %s", error.message);
    int r = cgsched_unreserve(invocation->client, invocation->request, NULL);
    return r < 0 ? client_error(invocation->client, r) : EXIT_SUCCESS;
}

/* A delay counts from now in both. But "--until 06:00" is the first 06:00 after the start. */
static int read_window(Invocation *invocation) {
    const char *from = flag_value(invocation, "from"), *until = flag_value(invocation, "until");
    usec_t now = clock_now(CLOCK_REALTIME), begin = now, end;
    bool is_clock = strchr(until, ':') && until[strspn(until, "0123456789:")] == '\0';
    Error error;
    if (from && parse_moment(from, now, &begin, &error) < 0)
        return usage_error("--from: %s", error.message);
    /* Today's date means now. An earlier one is a slip, and would close the machine at once. */
    if (begin + LONGEST_DAY < now)
        return usage_error("--from: %s is in the past\nto begin now, leave --from out", from);
    if (parse_moment(until, is_clock ? MAX(begin, now) : now, &end, &error) < 0)
        return usage_error("--until: %s", error.message);
    if (cgsched_options_set_double(invocation->request, "begin", usec_to_seconds(begin)) < 0 ||
        cgsched_options_set_double(invocation->request, "until", usec_to_seconds(end)) < 0)
        return usage_error("the window is too far ahead");
    return EXIT_SUCCESS;
}

static int book(Invocation *invocation) {
    _cleanup_record_ cgsched_record *reply = NULL;
    _cleanup_buffer_ Buffer overrunning = {0};
    int r = read_window(invocation);
    if (r != EXIT_SUCCESS)
        return r;
    if ((r = cgsched_reserve(invocation->client, invocation->request, &reply)) < 0)
        return client_error(invocation->client, r);

    if (invocation->json)
        json_print(json_from_record(reply));
    else
        printf("%" PRId64 "\n", cgsched_record_int(reply, "id", 0));
    if (!invocation->json && isatty(STDERR_FILENO))
        message("booked from %s until %s",
                format_moment(cgsched_record_double(reply, "begin", 0)).text,
                format_moment(cgsched_record_double(reply, "until", 0)).text);
    format_ids(reply, "overrunning", RANGES_IN_MESSAGE, &overrunning);
    if (overrunning.size > 0)
        message("already running, and may still be when it begins: %s\n"
                "they are not stopped; 'cgsched cancel --all-users --requeue' would do that",
                overrunning.data);
    return EXIT_SUCCESS;
}

static int run_reserve(Invocation *invocation) {
    static const char *const details[] = {"from", "until", "cpus", "mem", "gpus", "for", "reason"};
    bool has_details = false;
    for (size_t i = 0; i < ELEMENTSOF(details); i++)
        has_details |= flag_given(invocation, details[i]);
    if (flag_given(invocation, "cancel"))
        return has_details ? usage_error("--cancel takes no other flag")
                           : cancel_booking(invocation);
    if (has_details && !flag_given(invocation, "until"))
        return usage_error("until when? Give --until, such as 18:00, 2031-05-01T08:00 or 2d");
    return has_details ? book(invocation) : print_bookings(invocation);
}

static int read_beneficiary(cgsched_options *options, const char *value, Error *error) {
    return set_user(options, "for", value, error);
}

static const FlagGroup reserve_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            VALUED("from", 0, "WHEN", KIND_TEXT,
                   "its start: 2h, 22:00, 2031-05-01T08:00 (default now)", .local = true),
            VALUED("until", 0, "WHEN", KIND_TEXT, "its end; a delay counts from now",
                   .local = true),
            VALUED("gpus", 0, "N", KIND_TEXT, "book so many GPUs, and not the whole machine"),
            VALUED("cpus", 0, "N", KIND_TEXT, "likewise CPUs"),
            VALUED("mem", 0, "SIZE", KIND_TEXT, "likewise memory"),
            VALUED("for", 0, "USER", KIND_USER, "whose tasks may use it (default: nobody's)",
                   .read = read_beneficiary),
            VALUED("reason", 0, "TEXT", KIND_TEXT, "say why, to those who wait"),
            VALUED("cancel", 0, "ID", KIND_TEXT, "give a booking up", .local = true),
            {0},
        },
};

COMMAND(reserve) = {
    .name = "reserve",
    .section = SECTION_SCHEDULER,
    .summary = "Book resources for a window of time, or stop for maintenance",
    .description = "Until it begins, only tasks whose time limit ends before it may take what it "
                   "needs. The booking's id is printed. With no flag, the bookings are listed.",
    .groups = {&reserve_flags},
    .examples = {{"cgsched reserve --from 22:00 --until 06:00 --reason 'new driver'", NULL},
                 {"cgsched reserve --from tomorrow --until 3d --gpus 4 --for $USER", "a deadline"}},
    .other_names = {"book", "reservation", "maintenance"},
    .run = run_reserve,
};
