/*
 * Kernel code keeps its offsets, which any copy of that kernel would tell, and each of its files
 * moves to a base that the key decides. So sym() and func() still work, and the layout is hidden.
 */
#include <ctype.h>

#include "base/glob.h"
#include "edit/redact/redactor.h"
#include "format/probes.h"
#include "format/thread.h"

enum {
    LAST_ERRNO = 4095
};

void redact_thread(struct redactor *redactor, struct capture_thread *thread)
{
    thread->incarnation = redact_number(redactor, thread->incarnation);
    thread->space = redact_number(redactor, thread->space);
    for (enum thread_fact fact = 0; fact < THREAD_FACT_COUNT; fact++) {
        const struct thread_member *member = &thread_members[fact];
        if (thread_member_is_stored_text(member)) {
            const char *text = capture_thread_text(thread, fact);
            capture_thread_set_text(thread, fact, redact_text(redactor, text));
        } else if (member->secret == SECRET_KERNEL_ADDRESS) {
            uint64_t address = capture_thread_number(thread, fact);
            if (address)
                capture_thread_set_number(thread, fact, redact_kernel_address(redactor, address));
        }
    }
}

/* A buffer keeps its length, and is filled with letters that depend on all of it. */
static void add_filler(struct redactor *redactor, const struct capture_blob *blob)
{
    uint64_t seed = siphash(redactor->key, blob->bytes, blob->size), letters = 0;
    for (uint32_t i = 0; i < blob->size; i++, letters /= 26) {
        if (i % 12 == 0)
            letters = redact_number(redactor, seed + i);
        buffer_add_char(&redactor->text, (char)('a' + letters % 26));
    }
}

void redact_blob(struct redactor *redactor, struct capture_blob *blob, bool is_text)
{
    if (is_text)
        redactor_add_tokens(redactor, &redactor->text, blob->bytes, blob->size);
    else
        add_filler(redactor, blob);
    blob->bytes = redactor_keep_result(redactor, &redactor->text);
    blob->size = (uint32_t)strlen(blob->bytes);
}

void redact_file(struct redactor *redactor, struct capture_file *file)
{
    if (file->kind == FILE_KERNEL)
        file->code_count = 0;
    else
        file->path = redact_module(redactor, file->path);
}

/* These names come from a process's memory, where a program may have made them from its data. */
void redact_function(struct redactor *redactor, struct capture_function *function)
{
    function->name = redact_text(redactor, function->name);
    function->path = redact_text(redactor, function->path);
}

/* The offsets of BPF programs are their addresses. They all move by one secret distance. */
static uint64_t hide_offset(const struct redactor *redactor, uint64_t offset)
{
    if (offset >> 56 != 0xff)
        return offset;
    return (offset + (redact_number(redactor, UINT64_MAX) << 12)) << 16 >> 16;
}

void redact_frame(struct redactor *redactor, struct capture_frame *frame)
{
    if (frame->file > 0)
        frame->offset = hide_offset(redactor, frame->offset);
    else if (frame->offset >> 56 == 0xff)
        frame->offset = redact_kernel_address(redactor, frame->offset);
}

/*
 * How runtimes name generated code. Each pattern says which names it is for, and how the part that
 * stays is found: it runs from the start to the first `end` after `skip` bytes. The rest names a
 * script, or quotes a regular expression. The first row that matches counts.
 */
static const struct jit_naming {
    const char *pattern;
    size_t skip;
    char end;
} jit_namings[] = {
    {"RegExp*", 0, ':'},
    {"JS:*", 0, ' '},
    {"LazyCompile:*", 0, ' '},
    {"Function:*", 0, ' '},
    {"Script:*", 0, ' '},
    {"Eval:*", 0, ' '},
    {"InterpretedFunction:*", 0, ' '},
    {"Builtin:*", 0, ' '},
    {"BytecodeHandler:*", 0, ' '},
    {"py::*", 4, ':'},
};

/* A name such as "hot_loop", or a JVM's "void com.example.App.run(int)", has no file in it. */
static bool is_only_a_function(const char *name)
{
    bool is_signature = glob_matches("* *(*)", name);
    for (; *name; name++)
        if (!isalnum((unsigned char)*name) && !strchr(is_signature ? "_$<>.,[]() " : "_$<>", *name))
            return false;
    return true;
}

/* How many bytes at the start of a JIT's name are the function's. An unknown form keeps none. */
static size_t function_size(const char *name)
{
    for (const struct jit_naming *row = jit_namings; row < jit_namings + COUNT_OF(jit_namings);
         row++) {
        if (!glob_matches(row->pattern, name))
            continue;
        size_t size = row->skip + strcspn(name + row->skip, (char[]){row->end, '/', '\0'});
        return size + (name[size] == row->end);
    }
    return is_only_a_function(name) ? strlen(name) : 0;
}

void redact_symbol(struct redactor *redactor, const struct capture_segment *segment,
                   struct capture_symbol *symbol)
{
    symbol->offset = hide_offset(redactor, symbol->offset);
    if (segment->files[symbol->file].kind != FILE_JIT)
        return;
    size_t size = function_size(symbol->name);
    buffer_add(&redactor->text, symbol->name, size);
    redactor_add_tokens(redactor, &redactor->text, symbol->name + size,
                        strlen(symbol->name + size));
    symbol->name = redactor_keep_result(redactor, &redactor->text);
}

static uint64_t moved_start(const struct redactor *redactor, const struct capture_segment *segment,
                            const struct capture_mapping *mapping)
{
    const char *name = segment->files[mapping->file].path;
    uint64_t slot = siphash(redactor->key, name, strlen(name)) % (1 << 22);
    return UINT64_C(0xff8) << 52 | slot << 32 | (uint32_t)hide_offset(redactor, mapping->offset);
}

void redact_mapping(struct redactor *redactor, const struct capture_segment *segment,
                    struct capture_mapping *mapping)
{
    if (mapping->space == CAPTURE_KERNEL_SPACE) {
        uint64_t size = (uint32_t)(mapping->end - mapping->start);
        mapping->start = moved_start(redactor, segment, mapping);
        mapping->end = mapping->start + size;
        mapping->offset = hide_offset(redactor, mapping->offset);
    }
    mapping->space = redact_number(redactor, mapping->space);
}

bool redact_field_is_address(const struct capture_probe *probe, uint32_t field)
{
    for (uint32_t i = field + 1; i < probe->field_count; i++)
        if (probe->fields[i].kind == FIELD_KERNEL_MEMORY && probe->fields[i].address_field == field)
            return true;
    return probe->fields[field].flags & FIELD_IS_KERNEL_ADDRESS;
}

uint64_t redact_integer(struct redactor *redactor, const struct capture_segment *segment,
                        const struct capture_event *event, uint32_t field)
{
    uint64_t value = event->values[field];
    if (event->probe->fields[field].flags & FIELD_IS_NETWORK_ADDRESS)
        return redact_number(redactor, value) >> (value >> 32 ? 0 : 32);
    if (value >> 56 != 0xff || -value <= LAST_ERRNO)
        return value;
    const struct capture_mapping *code =
        capture_find_mapping(segment, CAPTURE_KERNEL_SPACE, value, event->time);
    /* A system call's arguments come from user space, where a negative number is only that. */
    bool may_be_code = !capture_probe_is(event->probe, PROBE_IS_SYSTEM_CALL);
    bool is_address = is_kernel_data_address(value) || redact_field_is_address(event->probe, field);
    if (code && (is_address || may_be_code))
        return moved_start(redactor, segment, code) + (value - code->start);
    bool is_kernel_image = may_be_code && value >> 31 == UINT64_MAX >> 31 && -value >> 24 > 0;
    return is_address || is_kernel_image ? redact_kernel_address(redactor, value) : value;
}
