#!/usr/bin/env bats
# A program that is built with the real MPICH.

load helpers

@test "the ranks of an MPI program find one another under srun and mpirun, and none waits for a dead one" {
    cat >sum.c <<'END'
#include <mpi.h>
#include <stdio.h>
#include <string.h>
int main(int argc, char **argv) {
    int rank, size, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argv[1] && rank == 1)
        return strcmp(argv[1], "abort") == 0 ? MPI_Abort(MPI_COMM_WORLD, 7) : 5;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d ranks sum to %d\n", size, sum);
    return MPI_Finalize();
}
END
    mpicc.mpich -o sum sum.c
    sbatch --wait -n 2 -o out --wrap 'set -e; srun ./sum; srun -O -n 4 --mpi=pmi2 ./sum; srun -n 1 ./sum; mpirun.mpich ./sum'
    equal "$(grep ranks out | paste -sd,)" '2 ranks sum to 1,4 ranks sum to 6,1 ranks sum to 0,2 ranks sum to 1'

    run -7 srun -n 2 ./sum abort
    run ! srun -n 2 ./sum crash
    contains "$output" 'task 1: Exited with exit code 5'
    # shellcheck disable=SC2016
    run ! srun -n 2 sh -c '[ $SLURM_PROCID = 1 ] || exec ./sum'
    contains "$output" 'its MPI program'
}
