/* A capture's stored filter and marks, on two lines, against a program that uses both. */
#include <stdlib.h>
#include <string.h>

#include "dlang/compile.h"
#include "dlang/slice/slice.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct d_source source = {
    'n', "",
    "entry /execname == \"a\" && (arg0 > 3 || pid == 1)/ { self->t = 1; }"
    "entry /self->t && arg1 < 9UL/ { self->t = 0; }",
    0};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct d_program *program;
    struct error error;
    if (!program)
        program = d_compile(&(struct d_request){&source, .source_count = 1}, &error);
    struct slicer *slicer = program ? slicer_open(program, &error) : NULL;
    char *filter = strndup((const char *)data, size);
    if (!slicer || !filter)
        abort();
    char *marks = filter + strcspn(filter, "\n");
    if (*marks)
        *marks++ = '\0';
    const struct slice_probe probe = {4,       "syscall",        "vmlinux",     "read",
                                      "entry", .filter = filter, .marks = marks};
    bool is_covered;
    if (!slice_covers(slicer, &probe, 1, &is_covered, &error) || (!*filter && !is_covered))
        abort();
    free(filter);
    slicer_close(slicer);
    return 0;
}
