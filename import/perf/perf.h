/* Imports the samples that perf record wrote, to a file or to a pipe. */
#ifndef IMPORT_PERF_PERF_H
#define IMPORT_PERF_PERF_H

#include "import/importer.h"

extern const struct importer perf_importer;

#endif
