/* The online CPUs, and opening perf events on them. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

#include "base/array.h"
#include "base/error.h"

typedef ARRAY(int) cpu_list;

/* Reads a list such as "0,2-3,8". */
bool cpus_parse(const char *text, cpu_list *cpus);
MUST_CHECK struct error *cpus_online(cpu_list *cpus);

/* Opens an event that watches everything on one CPU. */
MUST_CHECK struct error *cpus_open_event(struct perf_event_attr *attr, int cpu, int *fd);
