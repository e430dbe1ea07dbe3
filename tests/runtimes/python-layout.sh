#!/bin/sh
# Prints an interpreter's row for record/stacks/runtimes/python.c, from the headers that it installs.
set -eu
include=$("$1" -c 'import sysconfig; print(sysconfig.get_path("include"))')
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cat >"$work/layout.c" <<'END'
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#include "pycore_runtime.h"
#include "pycore_interp.h"
#if PY_MINOR_VERSION >= 14
#include "pycore_interpframe.h"
#elif PY_MINOR_VERSION >= 11
#include "pycore_frame.h"
#endif
#define FRAME(member) offsetof(_PyInterpreterFrame, member)
#define CODE(member) offsetof(PyCodeObject, member)
#define THREAD(member) offsetof(PyThreadState, member)

int main(void)
{
    printf("{%d, %zu, {%zu, ", PY_MINOR_VERSION, offsetof(_PyRuntimeState, interpreters.head),
           offsetof(PyInterpreterState, next));
#if PY_MINOR_VERSION < 11
    printf("%zu}, {%zu, %zu}, {0, 0}, {%zu, %zu, %zu, 0, 0}, ",
           offsetof(PyInterpreterState, tstate_head), THREAD(thread_id), THREAD(frame),
           offsetof(PyFrameObject, f_back), offsetof(PyFrameObject, f_code),
           offsetof(PyFrameObject, f_lasti));
#if PY_MINOR_VERSION == 9
#define co_linetable co_lnotab
#endif
    printf("{%zu, %zu, %zu, %zu, %zu, 0}, ", sizeof(PyCodeObject), CODE(co_name), CODE(co_filename),
           CODE(co_firstlineno), CODE(co_linetable));
#else
    printf("%zu}, {%zu, ", offsetof(PyInterpreterState, threads.head), THREAD(thread_id));
#if PY_MINOR_VERSION < 13
    printf("%zu}, {%zu, %zu}, {%zu, %zu, %zu, ", THREAD(cframe), offsetof(_PyCFrame, current_frame),
           offsetof(_PyCFrame, previous), FRAME(previous), FRAME(f_code), FRAME(prev_instr));
#else
    printf("%zu}, {0, 0}, {%zu, %zu, %zu, ", THREAD(current_frame), FRAME(previous),
           FRAME(f_executable), FRAME(instr_ptr));
#endif
#if PY_MINOR_VERSION == 11
    printf("%zu, %zu}, ", FRAME(owner), FRAME(is_entry));
#else
    printf("%zu, 0}, ", FRAME(owner));
#endif
    printf("{%zu, %zu, %zu, %zu, %zu, %zu}, ", CODE(co_code_adaptive), CODE(co_qualname),
           CODE(co_filename), CODE(co_firstlineno), CODE(co_linetable), CODE(co_code_adaptive));
#endif
    printf("{%zu, %zu}},\n", sizeof(PyASCIIObject), sizeof(PyCompactUnicodeObject));
}
END
"${CC:-cc}" -w -I"$include" -I"$include/internal" -o "$work/layout" "$work/layout.c"
"$work/layout"
