/* Makes SQLite's writes or allocations fail on cue, on every thread. */
#pragma once

#include <stdbool.h>

enum fault {
    FAULT_WRITE,
    FAULT_KILL, /* of the process, in the middle of a write */
    FAULT_ALLOCATION
};

/* Both need every connection to be closed. */
int faults_set_up(void **state);
int faults_tear_down(void **state);
#define FAULT_TEST(function) \
    cmocka_unit_test_setup_teardown(function, faults_set_up, faults_tear_down)

/* Lets `spared` operations through, and then fails one, or all of them if it is `lasting`. */
void faults_arm(enum fault fault, long spared, bool lasting);

/* Returns whether anything was made to fail. */
bool faults_disarm(void);
