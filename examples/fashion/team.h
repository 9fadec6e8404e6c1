/* The processes that train together: those that mpirun started, or this one alone. */
#pragma once

#include <wick.h>

typedef struct {
    int rank, size;
} team;

team join_team(void);
void leave_team(team members);

/* Gives every member the tensors of rank 0. */
void copy_from_leader(team members, wk_dict *tensors);

/* Gives every member the mean of all of theirs. */
void average_over_team(team members, wk_dict *tensors);
