#include "team.h"

#include <stdlib.h>

#include "support/support.h"

/* Starting MPI takes a while, so a process on its own does without it. */
static bool has_company(void) {
    const char *size = getenv("OMPI_COMM_WORLD_SIZE");
    return size && strtol(size, NULL, 10) > 1;
}

#ifdef WITH_MPI
#include <wick/mpi.h>

team join_team(void) {
    team members = {0, 1};
    if (!has_company()) return members;
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided); /* Wick's own threads never call MPI */
    MPI_Comm_rank(MPI_COMM_WORLD, &members.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &members.size);
    return members;
}

void leave_team(team members) {
    if (members.size > 1) MPI_Finalize();
}

void copy_from_leader(team members, wk_dict *tensors) {
    if (members.size > 1) CHECK(wk_mpi_broadcast_dict(tensors, 0, MPI_COMM_WORLD) == WK_OK);
}

void average_over_team(team members, wk_dict *tensors) {
    if (members.size > 1) CHECK(wk_mpi_all_reduce_dict(tensors, WK_MPI_MEAN, MPI_COMM_WORLD) == WK_OK);
}

#else

team join_team(void) {
    if (has_company()) fail("this program was built without MPI: install Open MPI, and build it again");
    return (team){0, 1};
}

void leave_team(team members) { (void)members; }
void copy_from_leader(team members, wk_dict *tensors) { (void)members, (void)tensors; }
void average_over_team(team members, wk_dict *tensors) { (void)members, (void)tensors; }

#endif
