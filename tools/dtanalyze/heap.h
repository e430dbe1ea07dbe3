/* Fits the C library's heap to a process that starts, fills some megabytes and ends. */
#ifndef TOOLS_DTANALYZE_HEAP_H
#define TOOLS_DTANALYZE_HEAP_H

/* Call it before any thread starts, and free() the result, which may be NULL, at the end. */
void *heap_prepare(void);

#endif
