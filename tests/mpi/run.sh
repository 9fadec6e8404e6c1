#!/usr/bin/env bash
# Usage: run.sh RANKS PROGRAM [ARGUMENT...]
# Runs that many ranks on this machine, even as root or with fewer cores. They talk through shared memory.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 WK_THREADS=1
export ASAN_OPTIONS=detect_leaks=0 # Open MPI keeps memory until the process ends
exec mpirun --host "localhost:$1" -np "$1" --oversubscribe --bind-to none --timeout 120 \
    --mca pml ob1 --mca btl self,vader --mca btl_vader_single_copy_mechanism none \
    --mca oob_tcp_if_include lo --mca plm isolated --mca mpi_yield_when_idle 1 "${@:2}"
