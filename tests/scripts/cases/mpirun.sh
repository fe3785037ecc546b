#!/bin/bash
cat >sum.c <<'END'
#include <mpi.h>
#include <stdio.h>
int main(void) {
    int rank, sum;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d\n", sum);
    return MPI_Finalize();
}
END
set -e
mpicc.openmpi -o sum sum.c
mpirun.openmpi --allow-run-as-root --oversubscribe --mca btl self,vader --mca oob_tcp_if_include lo \
    -n 3 ./sum </dev/null
rm sum
