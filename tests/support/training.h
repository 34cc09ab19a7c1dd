/* Small solvers in the working directory, for the tests of training. */
#ifndef TESTS_SUPPORT_TRAINING_H
#define TESTS_SUPPORT_TRAINING_H

#include "support/testing.h"
#include "train/solver.h"

/* Random data, dropout, BatchNorm, a frozen and a shared parameter: all that a snapshot must hold.
 * The layers with weights are "first", "norm", "second", "twin" and "last". */
extern const char training_net[];

/* Writes solver.prototxt: `fields`, and a net.prototxt, CPU mode and a seed. */
void training_write(const char *net, const char *fields);

/* Settings whose log goes to training_log(), which each call starts afresh. A note starts "W ". */
cdo_settings training_settings(void);
const char *training_log(void);
#define assert_logged(text) training_check_log(__FILE__, __LINE__, text)
void training_check_log(const char *file, int line, const char *text);

/* Creates a solver from solver.prototxt, unless options name another, solves and destroys it. */
cdo_status training_solve(cdo_solver_options options, cdo_error *err);

bool same_bytes(const char *path, const char *other_path);

#endif
