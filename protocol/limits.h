/* The fixed limits that docs/reference/limits.md states. */
#pragma once

#define LIMIT_COMMAND_BYTES (4 << 20) /* for the arguments, and as much for the environment */
#define LIMIT_LABEL_BYTES 1024        /* a name, group or key */
#define LIMIT_ROWS_BYTES (256 << 20)  /* the values of one sweep */
#define LIMIT_FILLED_BYTES (16 << 20) /* what one row's values add to a task's options */
#define LIMIT_COLUMNS 256
#define LIMIT_BATCH 1000000                  /* values of each column that one task gets */
#define LIMIT_LISTED_RESULT_BYTES (64 << 10) /* a result that List gives in a task's record */
#define LIMIT_SCRIPT_BYTES (4 << 20)         /* a script that is stored with a task */
#define LIMIT_TAG_BYTES (16 << 10)           /* all of a task's tags */
#define LIMIT_DECLARED_PATHS 10000           /* for --reads, and as many for --writes */
#define LIMIT_FOLDER_FILES 1000000           /* below one of those */
#define LIMIT_REQUEST_TASKS 4000000
#define LIMIT_REQUEST_STEPS 200000
#define LIMIT_EDGES 1000000 /* ranges in one list of ids, and inputs of one task */
#define LIMIT_PREREQUISITES 100000000
#define LIMIT_CONDITIONS 1000 /* of one submit, in "when" and "when-any" */
#define LIMIT_NESTING 1000
#define LIMIT_RETRIES 1000
#define LIMIT_REPLICAS 4096
#define LIMIT_CALL_BYTES (16 << 20)  /* for a call, and as much for its answer */
#define LIMIT_STDIN_BYTES (16 << 20) /* input that is stored with a task */
#define LIMIT_INHERITED_FDS 128      /* of a foreground task, besides its standard three */
#define LIMIT_GPUS 64
#define LIMIT_COUNTED 13 /* kinds of counted resource */
#define LIMIT_BOOKINGS 64
#define LIMIT_QUEUES 256 /* and as many groups */
