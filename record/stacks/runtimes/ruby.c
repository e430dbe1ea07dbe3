/*
 * Ruby's own interpreter, CRuby. The VM lists its ractors, and each of those its threads. A thread
 * points to the execution context of the fiber that it runs, whose control frames lie in an array
 * from the innermost upwards. A frame of Ruby code points to an instruction sequence, which has the
 * label, the path and the lines. Methods written in C are left to their machine frames.
 *
 * The offsets for 3.1 and 3.2 are those of the rb_mjit_min_header that they install. Later versions
 * install none, and theirs can be read off rb_vm_mark(), rb_ractor_thread_list(), ubf_select() and
 * rb_iseq_line_no(). They hold for x86-64 with glibc, since some follow a pthread_mutex_t.
 */
#include <stdio.h>

#include "base/escape.h"
#include "record/stacks/runtimes/interpreter.h"
#include "record/stacks/runtimes/ruby_hidden.h"
#include "record/stacks/runtimes/runtime.h"

/* Offsets and sizes in bytes. */
struct ruby_layout {
    uint32_t major, minor;
    struct {
        int32_t node, threads;
    } ractor;
    struct {
        int32_t context, native, id;
    } thread; /* `id` is in the native thread, if there is one */
    int32_t frame_size;
    int32_t lines;        /* `insns_info`, in the sequence's body */
    int32_t short_string; /* where the text of an embedded string starts */
};

static const struct ruby_layout layouts[] = {
    {3, 1, {568, 304}, {40, 0, 80}, 64, 120, 16},  {3, 2, {568, 304}, {48, 40, 8}, 64, 112, 24},
    {3, 3, {432, 256}, {48, 40, 16}, 56, 112, 24}, {3, 4, {432, 256}, {48, 40, 16}, 56, 112, 24},
    {4, 0, {368, 184}, {48, 40, 16}, 56, 112, 24},
};

/* The same in all of them. */
enum {
    VM_RACTORS = 8,
    CONTEXT_STACK = 0,
    CONTEXT_STACK_WORDS = 8,
    CONTEXT_FRAME = 16,
    FRAME_COUNTER = 0,
    FRAME_SEQUENCE = 16,
    FRAME_ENVIRONMENT = 32, /* whose first word is the frame's flags */
    SEQUENCE_BODY = 16,
    BODY_WORDS = 4,
    BODY_INSTRUCTIONS = 8,
    BODY_PATH = 64,
    BODY_LABEL = 80,
    LINES_COUNT = 16,
    LINES_INDEX = 24,
    LINE_ENTRY_SIZE = 12,
    STRING_LENGTH = 16,
    STRING_TEXT = 24,
    SHORT_ARRAY_ITEMS = 16,
    ARRAY_ITEMS = 32,
};

/* In the first word of an object, and in a frame's flags. */
enum {
    TYPE_MASK = 0x1f,
    TYPE_STRING = 0x05,
    INTERNAL_TYPE_MASK = 0xf01f,
    TYPE_SEQUENCE = 0x701a,
    IS_LONG_STRING = 0x2000,
    IS_SHORT_ARRAY = 0x2000,
    SHORT_LENGTH_SHIFT = 14, /* 3.1 keeps an embedded string's length here */
    SHORT_LENGTH_MASK = 31,

    FRAME_KIND_MASK = 0x7fff0001,
    FRAME_IS_DUMMY = 0x79990001,
    FRAME_IS_ENTRY = 0x20,
    FRAME_IS_C = 0x80,
};

/*
 * The index says for each word of the instructions how many line entries start at or before it.
 * For the first words that is a number of 7 bits, nine to a 64-bit word. Then come blocks, each
 * with the count so far and, further on, a bit for each word that starts an entry.
 */
enum {
    DIRECT_WORDS = 54,
    DIRECT_SIZE = 48,
    BLOCK_SHIFT = 9,
    BLOCK_WORDS = 1 << BLOCK_SHIFT,
    BLOCK_SIZE = 80,
    BLOCK_BITS = 16,
};

enum {
    MAX_TEXT = 1024
};

/* The size of a text is a part of its own, which follows it. */
enum part {
    PART_NAME,
    PART_NAME_SIZE,
    PART_PATH,
    PART_PATH_SIZE,
    PART_LINES,
    PART_INDEX,
    PART_INSTRUCTIONS
};

/* The script */

enum {
    RACTORS = SCRIPT_FIRST_FREE,
    RACTOR,
    THREADS,
    THREAD,
    FRAME,
    FRAMES_END,
    FLAGS,
    BODY,
    LAST_PATH,
    OBJECT,
    SIZE,
    A,
    B
};

enum place {
    NEXT_RACTOR,
    NEXT_THREAD,
    AT_FRAME,
    IN_FRAME,
    NAME_IS_LONG,
    NAME_FOUND,
    PATH_IS_LONG,
    PATH_FOUND,
    PATHS_ARE_SHORT,
    AT_PATH,
    PATH_COPIED,
    BODY_COPIED,
    NEXT_FRAME,
    WHOLE,
    BROKEN,
};

static void jump_if_flag(struct script *s, int flags, int32_t flag, enum place place)
{
    script_jump_if(s, STEP_IF_ANY_BIT, flags, SCRIPT_ZERO, flag, place);
}

/* Leaves the object's flags in A. */
static void compare_type(struct script *s, enum step_code test, int32_t mask, int32_t type,
                         enum place place)
{
    script_load(s, 4, A, OBJECT, 0);
    script_compute(s, STEP_SET, B, A, 0);
    script_compute(s, STEP_AND, B, SCRIPT_ZERO, mask);
    script_jump_if(s, test, B, SCRIPT_ZERO, type, place);
}

/* Both lists are rings through their heads. A thread's node is its first member. */
static void find_thread(struct script *s, const struct ruby_layout *layout)
{
    script_try(s, 8, RACTORS, SCRIPT_ROOT, 0);
    script_jump_if_zero(s, RACTORS, WHOLE);
    script_compute(s, STEP_ADD, RACTORS, SCRIPT_ZERO, VM_RACTORS);
    script_compute(s, STEP_SET, RACTOR, RACTORS, 0);
    script_label(s, NEXT_RACTOR);
    script_load(s, 8, RACTOR, RACTOR, 0);
    script_jump_if_zero(s, RACTOR, WHOLE);
    script_jump_if(s, STEP_IF_EQUAL, RACTOR, RACTORS, 0, WHOLE);
    script_compute(s, STEP_SET, THREADS, RACTOR, layout->ractor.threads - layout->ractor.node);
    script_compute(s, STEP_SET, THREAD, THREADS, 0);
    script_label(s, NEXT_THREAD);
    script_load(s, 8, THREAD, THREAD, 0);
    script_jump_if(s, STEP_IF_EQUAL, THREAD, THREADS, 0, NEXT_RACTOR);
    if (layout->thread.native) {
        script_load(s, 8, A, THREAD, layout->thread.native);
        script_jump_if_zero(s, A, NEXT_THREAD);
    }
    script_load(s, 8, A, layout->thread.native ? A : THREAD, layout->thread.id);
    script_jump_if(s, STEP_IF_OTHER_THREAD, SCRIPT_THREAD_POINTER, A, 0, NEXT_THREAD);
}

static void find_frames(struct script *s, const struct ruby_layout *layout)
{
    script_load(s, 8, OBJECT, THREAD, layout->thread.context);
    script_load(s, 8, FRAME, OBJECT, CONTEXT_FRAME);
    script_load(s, 8, FRAMES_END, OBJECT, CONTEXT_STACK_WORDS);
    script_compute(s, STEP_MULTIPLY, FRAMES_END, SCRIPT_ZERO, 8);
    script_load(s, 8, A, OBJECT, CONTEXT_STACK);
    script_compute(s, STEP_ADD, FRAMES_END, A, 0);
    script_jump_if_zero(s, FRAME, NEXT_THREAD);
}

/* Copies the text of the String at OBJECT. */
static void copy_string(struct script *s, const struct ruby_layout *layout, enum part part,
                        enum place is_long, enum place found)
{
    compare_type(s, STEP_IF_UNEQUAL, TYPE_MASK, TYPE_STRING, BROKEN);
    script_load(s, 8, SIZE, OBJECT, STRING_LENGTH);
    jump_if_flag(s, A, IS_LONG_STRING, is_long);
    if (layout->short_string == STRING_LENGTH) {
        script_compute(s, STEP_SET, SIZE, A, 0);
        script_compute(s, STEP_SHIFT_RIGHT, SIZE, SCRIPT_ZERO, SHORT_LENGTH_SHIFT);
        script_compute(s, STEP_AND, SIZE, SCRIPT_ZERO, SHORT_LENGTH_MASK);
    }
    script_compute(s, STEP_ADD, OBJECT, SCRIPT_ZERO, layout->short_string);
    script_jump(s, found);
    script_label(s, is_long);
    script_load(s, 8, OBJECT, OBJECT, STRING_TEXT);
    script_label(s, found);
    script_copy(s, part, OBJECT, SIZE);
    script_value(s, (int)part + 1, SIZE);
}

/* A path is a String, or an Array of the path as given and the real one. */
static void copy_path(struct script *s, const struct ruby_layout *layout)
{
    script_load(s, 8, OBJECT, BODY, BODY_PATH);
    script_jump_if(s, STEP_IF_EQUAL, OBJECT, LAST_PATH, 0, PATH_COPIED);
    script_compute(s, STEP_SET, LAST_PATH, OBJECT, 0);
    compare_type(s, STEP_IF_EQUAL, TYPE_MASK, TYPE_STRING, AT_PATH);
    script_compute(s, STEP_ADD, OBJECT, SCRIPT_ZERO, SHORT_ARRAY_ITEMS);
    jump_if_flag(s, A, IS_SHORT_ARRAY, PATHS_ARE_SHORT);
    script_load(s, 8, OBJECT, OBJECT, ARRAY_ITEMS - SHORT_ARRAY_ITEMS);
    script_label(s, PATHS_ARE_SHORT);
    script_load(s, 8, OBJECT, OBJECT, 0);
    script_label(s, AT_PATH);
    copy_string(s, layout, PART_PATH, PATH_IS_LONG, PATH_FOUND);
    script_label(s, PATH_COPIED);
}

static void copy_lines(struct script *s, const struct ruby_layout *layout)
{
    script_load(s, 8, OBJECT, BODY, layout->lines);
    script_load(s, 4, SIZE, BODY, layout->lines + LINES_COUNT);
    script_compute(s, STEP_MULTIPLY, SIZE, SCRIPT_ZERO, LINE_ENTRY_SIZE);
    script_copy_spare(s, PART_LINES, OBJECT, SIZE);
    script_load(s, 8, OBJECT, BODY, layout->lines + LINES_INDEX);
    script_load(s, 4, SIZE, BODY, BODY_WORDS);
    script_compute(s, STEP_ADD, SIZE, SCRIPT_ZERO, BLOCK_WORDS - 1 - DIRECT_WORDS);
    script_compute(s, STEP_SHIFT_RIGHT, SIZE, SCRIPT_ZERO, BLOCK_SHIFT);
    script_compute(s, STEP_MULTIPLY, SIZE, SCRIPT_ZERO, BLOCK_SIZE);
    script_compute(s, STEP_ADD, SIZE, SCRIPT_ZERO, DIRECT_SIZE);
    script_copy_spare(s, PART_INDEX, OBJECT, SIZE);
}

static void copy_frame(struct script *s, const struct ruby_layout *layout)
{
    script_load(s, 8, OBJECT, FRAME, FRAME_SEQUENCE);
    script_function(s, OBJECT, BODY_COPIED);
    compare_type(s, STEP_IF_UNEQUAL, INTERNAL_TYPE_MASK, TYPE_SEQUENCE, BROKEN);
    script_load(s, 8, BODY, OBJECT, SEQUENCE_BODY);
    script_load(s, 8, A, BODY, BODY_INSTRUCTIONS);
    script_value(s, PART_INSTRUCTIONS, A);
    script_load(s, 8, OBJECT, BODY, BODY_LABEL);
    copy_string(s, layout, PART_NAME, NAME_IS_LONG, NAME_FOUND);
    copy_path(s, layout);
    copy_lines(s, layout);
    script_label(s, BODY_COPIED);
    script_load(s, 8, A, FRAME, FRAME_COUNTER);
    script_value(s, ITEM_FRAME, A);
}

static void walk_frames(struct script *s, const struct ruby_layout *layout)
{
    script_jump(s, AT_FRAME);
    script_label(s, IN_FRAME);
    script_load(s, 8, A, FRAME, FRAME_ENVIRONMENT);
    script_load(s, 4, FLAGS, A, 0);
    jump_if_flag(s, FLAGS, FRAME_IS_C, NEXT_FRAME);
    script_compute(s, STEP_SET, A, FLAGS, 0);
    script_compute(s, STEP_AND, A, SCRIPT_ZERO, FRAME_KIND_MASK);
    script_jump_if(s, STEP_IF_EQUAL, A, SCRIPT_ZERO, FRAME_IS_DUMMY, NEXT_FRAME);
    copy_frame(s, layout);
    script_compute(s, STEP_AND, FLAGS, SCRIPT_ZERO, FRAME_IS_ENTRY);
    script_jump_if_zero(s, FLAGS, NEXT_FRAME);
    script_value(s, ITEM_ENTRY, SCRIPT_ZERO);
    script_label(s, NEXT_FRAME);
    script_compute(s, STEP_ADD, FRAME, SCRIPT_ZERO, layout->frame_size);
    script_label(s, AT_FRAME);
    script_jump_if(s, STEP_IF_BELOW, FRAME, FRAMES_END, 0, IN_FRAME);
    script_jump(s, WHOLE);
}

/* Names and lines */

static void read_text(const struct frame_part *part, struct buffer *text)
{
    if (part[1].value <= part->size)
        buffer_add(text, part->bytes, utf8_cut((const char *)part->bytes, part[1].value, MAX_TEXT));
}

/* How many line entries start at or before a word of the instructions. 0 if that is unknown. */
static uint64_t count_entries(const struct frame_part *index, uint64_t word)
{
    if (word < DIRECT_WORDS)
        return frame_part_number(index, word / 9 * 8, 8) >> word % 9 * 7 & 0x7f;
    uint64_t block = DIRECT_SIZE + (word - DIRECT_WORDS) / BLOCK_WORDS * BLOCK_SIZE;
    uint64_t count = frame_part_number(index, block, 4);
    for (uint64_t bit = 0, last = (word - DIRECT_WORDS) % BLOCK_WORDS; bit <= last; bit += 64) {
        uint64_t bits = frame_part_number(index, block + BLOCK_BITS + bit / 8, 8);
        count += (uint64_t)__builtin_popcountll(last - bit < 64 ? bits << (63 - last % 64) : bits);
    }
    return count;
}

/* The program counter has moved past the instruction that runs, unless none has started. */
static bool describe(const void *layout, const struct frame_part parts[ITEM_PARTS],
                     uint64_t position, struct frame_description *description)
{
    (void)layout;
    const struct frame_part *lines = &parts[PART_LINES];
    uint64_t word = MAX_OF((position - parts[PART_INSTRUCTIONS].value) / 8, 1U) - 1;
    uint64_t count = lines->size == LINE_ENTRY_SIZE ? 1 : count_entries(&parts[PART_INDEX], word);
    read_text(&parts[PART_NAME], &description->name);
    read_text(&parts[PART_PATH], &description->path);
    if (count > 0)
        description->line = (uint32_t)MAX_OF(
            (int32_t)frame_part_number(lines, (count - 1) * LINE_ENTRY_SIZE, 4), 0);
    return true;
}

/* Finding the interpreter */

bool ruby_use_version(struct interpreter *ruby, uint32_t major, uint32_t minor)
{
    const struct ruby_layout *layout = layouts;
    while (layout->major != major || layout->minor != minor)
        if (++layout == layouts + COUNT_OF(layouts))
            return false;
    ruby->layout = layout;
    ruby->describe = describe;
    find_thread(&ruby->script, layout);
    find_frames(&ruby->script, layout);
    walk_frames(&ruby->script, layout);
    script_finish(&ruby->script, WHOLE, BROKEN);
    return true;
}

enum symbol_name {
    LOOP,
    COLD_LOOP,
    VM,
    VERSION,
    PLATFORM,
    PATCH_LEVEL,
    AT_EXIT,
    EVAL,
    EVAL_MAIN,
    SYMBOL_COUNT
};

static const char *const symbol_names[SYMBOL_COUNT] = {
    [LOOP] = "rb_vm_exec",
    [COLD_LOOP] = "rb_vm_exec.cold",
    [VM] = "ruby_current_vm_ptr",
    [VERSION] = "ruby_api_version",
    [PLATFORM] = "ruby_platform",
    [PATCH_LEVEL] = "ruby_patchlevel",
    [AT_EXIT] = "ruby_vm_at_exit",
    [EVAL] = "rb_iseq_eval",
    [EVAL_MAIN] = "rb_iseq_eval_main",
};

static bool find_loop_and_vm(struct interpreter *ruby, const struct elf_file *file,
                             const struct code_range *symbols)
{
    if (!ruby->root)
        ruby->root = ruby_find_vm(file, symbols[AT_EXIT]);
    if (!ruby->loop.size)
        ruby->loop = ruby_find_loop(file, symbols[EVAL], symbols[EVAL_MAIN]);
    return ruby->root && ruby->loop.size &&
           elf_file_offset_of(file, ruby->loop.start, &ruby->loop_offset);
}

static void identify(struct interpreter *ruby, const struct elf_file *file,
                     const struct code_range *symbols)
{
    uint32_t version[2] = {0};
    int32_t patch_level = 0;
    char platform[32] = "";
    interpreter_read_symbol(file, symbols[VERSION], version, sizeof version);
    interpreter_read_symbol(file, symbols[PATCH_LEVEL], &patch_level, sizeof patch_level);
    interpreter_read_symbol(file, symbols[PLATFORM], platform, sizeof platform - 1);
    bool is_usual =
        strcmp(platform, "x86_64-linux") == 0 || strcmp(platform, "x86_64-linux-gnu") == 0;
    const char *oddity = !is_usual                                ? "another platform's "
                         : patch_level < 0                        ? "a prerelease of "
                         : !find_loop_and_vm(ruby, file, symbols) ? "an unusual build of "
                                                                  : "";
    snprintf(ruby->version, sizeof ruby->version, "%sRuby %u.%u", oddity, version[0], version[1]);
    if (!oddity[0])
        ruby_use_version(ruby, version[0], version[1]);
}

static bool attach(const struct image *image, uint32_t pid, void **state)
{
    struct code_range symbols[SYMBOL_COUNT] = {0};
    (void)pid;
    if (image->binary && interpreter_is_named(image, "ruby"))
        interpreter_find_symbols(image, symbol_names, symbols, SYMBOL_COUNT);
    if (!symbols[VERSION].size || !symbols[PLATFORM].size)
        return true;
    struct interpreter *ruby = *state = malloc(sizeof *ruby);
    if (!ruby)
        return false;
    *ruby = (struct interpreter){symbols[LOOP], symbols[COLD_LOOP], .root = symbols[VM].start,
                                 .known = "Ruby 3.1 to 4.0 for x86-64 with glibc"};
    identify(ruby, binary_file(image->binary), symbols);
    return true;
}

const struct runtime ruby_runtime = {attach, free, .is_interpreter = true};
