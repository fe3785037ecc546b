/* The file of `srun --multi-prog`, in which each line gives a command to some ranks:
 *
 *     0      ./server
 *     1-3,5  ./client --rank=%t --place=%o 'two words'
 *     *      ./idle
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define MULTI_PROG_MOST_BYTES 60000 /* as in Slurm */

/* Gives the highest rank that a line names, plus one; or 0 if there is only "*". */
int multi_prog_count_ranks(const char *text, uint64_t *ret, Error *error);
/* Appends to a list the words of the rank's line. Only "*" may name a rank that has one already. */
int multi_prog_command(const char *text, uint64_t rank, Buffer *words, Error *error);
