/*
 * Reads a HotSpot JVM from outside. Its frames are on the thread's stack, of which there is a copy
 * from the time of the event. What they mean is in the JVM's memory, which is read some time later:
 *
 *     a program counter -> the blob of the code cache that holds it -> the size of its frame, and
 *     the scopes (a method and a bytecode index each) that the compiler recorded for that place
 *
 *     a frame of the interpreter -> its Method -> the class, the name, the file and the lines
 *
 * Answers are kept. Since the JVM frees and reuses both kinds of memory, one serves an event only
 * if its source was seen unchanged after that event. A class that is unloaded may be followed by
 * one that looks just like it, so a method that is first found after an unloading serves no event
 * from before that. Nothing that is read can be trusted.
 */
#ifndef RECORD_STACKS_RUNTIMES_HOTSPOT_JVM_H
#define RECORD_STACKS_RUNTIMES_HOTSPOT_JVM_H

#include "base/buffer.h"
#include "base/map.h"
#include "symbolize/elf/file.h"
#include "symbolize/unwind/expression.h"

/* What the JVM's tables tell: a field's offset, a static field's address, or a type's size. */
enum jvm_fact {
    JVM_VERSION,
    JVM_HEAPS,
    JVM_ARRAY_LENGTH,
    JVM_ARRAY_DATA,
    JVM_HEAP_MEMORY,
    JVM_HEAP_SEGMENT_MAP,
    JVM_HEAP_SEGMENT_SHIFT,
    JVM_SPACE_LOW,
    JVM_SPACE_HIGH,
    JVM_BLOCK_USED,
    JVM_BLOCK_SIZE,
    JVM_BLOB_NAME,
    JVM_BLOB_CODE_BEGIN,
    JVM_BLOB_CODE_END,
    JVM_BLOB_FRAME_COMPLETE,
    JVM_BLOB_FRAME_WORDS,
    JVM_NMETHOD_METHOD,
    JVM_NMETHOD_ID,
    JVM_NMETHOD_ENTRY,
    JVM_NMETHOD_STUBS,
    JVM_NMETHOD_DEOPT_HANDLER,
    JVM_NMETHOD_DEOPT_MH_HANDLER,
    JVM_NMETHOD_ORIGINAL_PC,
    JVM_NMETHOD_METADATA,
    JVM_NMETHOD_SCOPES,
    JVM_NMETHOD_PCS,
    JVM_NMETHOD_PCS_END,
    JVM_PC_OFFSET,
    JVM_PC_SCOPE,
    JVM_PC_SIZE,
    JVM_METHOD_CONST,
    JVM_CONST_POOL,
    JVM_CONST_FLAGS,
    JVM_CONST_CODE_SIZE,
    JVM_CONST_NAME,
    JVM_CONST_WORDS,
    JVM_CONST_SIZE,
    JVM_POOL_HOLDER,
    JVM_POOL_FILE,
    JVM_POOL_SIZE,
    JVM_CLASS_NAME,
    JVM_SYMBOL_LENGTH,
    JVM_SYMBOL_BODY,
    JVM_ARCHIVE_START,
    JVM_ARCHIVE_END,
    JVM_COUNTERS,
    JVM_COUNTERS_FIRST,
    JVM_COUNTER_SIZE,
    JVM_COUNTER_NAME,
    JVM_COUNTER_VALUE,
    JVM_FLAGS,
    JVM_FLAG_SIZE,
    JVM_FLAG_NAME,
    JVM_FLAG_VALUE,
    JVM_FACT_COUNT,
};

/* The values of the symbols that lead to the tables. */
enum jvm_export {
    EXPORT_FIELDS,
    EXPORT_FIELD_STRIDE,
    EXPORT_FIELD_TYPE,
    EXPORT_FIELD_NAME,
    EXPORT_FIELD_IS_STATIC,
    EXPORT_FIELD_OFFSET,
    EXPORT_FIELD_ADDRESS,
    EXPORT_TYPES,
    EXPORT_TYPE_STRIDE,
    EXPORT_TYPE_NAME,
    EXPORT_TYPE_SIZE,
    EXPORT_COUNT,
};

typedef bool jvm_reader(void *context, uint64_t address, void *bytes, size_t size);

/* Set the first three members, and leave the rest zero. One thread at a time may use it. */
struct jvm {
    jvm_reader *read; /* what was there at some time since `now` */
    jvm_reader *read_afresh;
    void *context;
    uint32_t version;
    uint64_t facts[JVM_FACT_COUNT];
    bool has_all_scopes; /* not only at calls and safepoints: -XX:+DebugNonSafepoints */

    uint64_t unload_counter; /* the address of the count of unloaded classes, or 0 */
    uint64_t unload_count, unloaded_at;

    uint64_t time;   /* of the event; a kept answer must have been checked since */
    uint64_t now;    /* 0 forbids reading */
    bool has_missed; /* an answer was needed that takes reading */
    struct map sites, methods;
    size_t kept_size;
};

/* tables.c */

/* Learns the facts. `bias` was added to the library's addresses. False for an unknown version. */
bool jvm_read_tables(struct jvm *jvm, const struct elf_file *library, uint64_t bias);
/* The same once the symbols are read. */
bool jvm_read_exported(struct jvm *jvm, const uint64_t exports[EXPORT_COUNT]);
/* Looks at the count of unloaded classes. Gives the time at which it was last seen to change. */
uint64_t jvm_last_unloading(struct jvm *jvm);
/* A number of at most 8 bytes, or 0 if it cannot be read. */
uint64_t jvm_number(const struct jvm *jvm, uint64_t address, size_t size);
uint64_t jvm_number_afresh(const struct jvm *jvm, uint64_t address, size_t size);
/* A C string, cut to fit, or an empty one. */
void jvm_string(const struct jvm *jvm, uint64_t address, char *text, size_t size);

/* code.c */

struct java_method {
    uint64_t checked_at, identity, since;
    uint64_t code, code_size; /* its bytecodes */
    const char *name, *path;  /* NULL if there was no method */
    const uint8_t *lines;
    size_t lines_size;
    char bytes[];
};

struct java_call {
    uint32_t name, path; /* offsets in the site's text */
    uint32_t line;
};

enum site_kind {
    SITE_UNKNOWN,
    SITE_STUB,
    SITE_INTERPRETER,
    SITE_COMPILED,
};

/* One place in the code cache. Its text starts with the name of the stub or of the outer method. */
struct java_site {
    uint64_t checked_at, identity, since;
    uint64_t blob, start, end;
    uint64_t callee; /* of a direct call that ends here, or 0 */
    enum site_kind kind;
    uint32_t frame_size;  /* with the return address; less in a prologue or an epilogue */
    uint32_t original_pc; /* where a deoptimized frame has its true return address */
    bool is_deoptimized;  /* the JVM has put this address in place of that one */
    bool has_saved_rbp;   /* just below the return address */
    bool follows_call, has_own_scope;
    const char *text;
    uint32_t call_count;
    struct java_call calls[]; /* innermost first */
};

/* Both give NULL for what is not known. An answer lasts until it is asked for at a later time. */
const struct java_site *jvm_site(struct jvm *jvm, uint64_t address, bool is_return_address);
const struct java_method *jvm_method(struct jvm *jvm, uint64_t address);
/* 0 if it is not known. */
uint32_t jvm_line(const struct jvm *jvm, const struct java_method *method, uint64_t bytecode);
/* Frees all answers. */
void jvm_forget(struct jvm *jvm);

/* frames.c */

struct java_step {
    bool is_interpreted;
    const struct java_method *method; /* that the interpreter runs; NULL if it is not known */
    uint32_t line;
};

/* Turns a frame of x86-64 at a site into its caller's. `step` is filled in also on failure. */
bool jvm_step(struct jvm *jvm, const struct java_site *site, struct frame_state *frame,
              bool is_interrupted, struct java_step *step);
/* Asks for all that the Java frames from this one outwards will need. */
void jvm_read_ahead(struct jvm *jvm, struct frame_state frame, bool is_interrupted);

#endif
