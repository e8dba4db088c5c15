/* Makes SQLite's writes or allocations fail on cue, on every thread. */
#pragma once

#include <stdbool.h>

enum fault {
    FAULT_WRITE,
    FAULT_ALLOCATION
};

/* Both need every connection to be closed. */
void faults_install(void);
void faults_remove(void);

/* Lets `spared` operations through, and then fails one, or all of them if it is `lasting`. */
void faults_arm(enum fault fault, long spared, bool lasting);

/* Returns whether anything was made to fail. */
bool faults_disarm(void);
