/*
 * CPython. _PyRuntime lists the interpreters, each of those its threads, and each thread its
 * frames. A frame points to a code object, which has the function's name, its file and a table of
 * lines. All three are copied at every event: a code object can be freed and its address used
 * again at any time, and the process may be gone before the recorder looks.
 *
 * The layouts do not change within a minor version. tests/runtimes/python-layout.sh prints a row of
 * the table from an interpreter's headers.
 */
#include <stdio.h>

#include "record/stacks/runtimes/interpreter.h"
#include "record/stacks/runtimes/runtime.h"

/* Offsets and sizes in bytes. Those that a version lacks are 0. */
struct python_layout {
    int32_t minor;
    int32_t interpreters; /* in _PyRuntimeState */
    struct {
        int32_t next, threads;
    } interpreter;
    struct {
        int32_t id, frame;
    } thread; /* `frame` is `cframe` in 3.11 and 3.12 */
    struct {
        int32_t frame, previous;
    } cframe;
    struct {
        int32_t previous, code, position, owner, is_entry;
    } frame;
    struct {
        int32_t size, name, path, first_line, lines, instructions;
    } code;
    struct {
        int32_t ascii, compact;
    } string; /* the sizes of the two headers */
};

/* clang-format off */
static const struct python_layout layouts[] = {
    {9, 32, {0, 8}, {176, 24}, {0, 0}, {24, 32, 104, 0, 0}, {176, 112, 104, 40, 120, 0}, {48, 72}},
    {10, 32, {0, 8}, {176, 24}, {0, 0}, {24, 32, 96, 0, 0}, {176, 112, 104, 40, 120, 0}, {48, 72}},
    {11, 40, {0, 16}, {152, 56}, {8, 16}, {48, 32, 56, 69, 68}, {184, 128, 112, 72, 136, 184}, {48, 72}},
    {12, 40, {0, 72}, {136, 56}, {0, 8}, {8, 0, 56, 70, 0}, {192, 128, 112, 68, 136, 192}, {40, 56}},
    {13, 632, {7264, 7344}, {152, 72}, {0, 0}, {8, 0, 56, 70, 0}, {200, 128, 112, 68, 136, 200}, {40, 56}},
    {14, 808, {7272, 7344}, {152, 72}, {0, 0}, {8, 0, 56, 74, 0}, {208, 128, 112, 68, 136, 208}, {40, 56}},
};
/* clang-format on */

/* The same in all of them. */
enum {
    THREAD_NEXT = 8,
    OBJECT_TYPE = 8,
    OBJECT_LENGTH = 16,
    TYPE_BASIC_SIZE = 32,
    BYTES_DATA = 32,
    STRING_STATE = 32,
    STATE_KIND_SHIFT = 2, /* the kind is the size of a character */
    STATE_KIND = 7 << STATE_KIND_SHIFT,
    STATE_COMPACT = 1 << 5,
    STATE_ASCII = 1 << 6,
    OWNED_BY_C = 3, /* and above: from 3.12 on, a frame on the C stack that marks an entry */
    INSTRUCTION_SIZE = 2,
};

enum {
    MAX_CHARACTERS = 1024,
    PROLOGUE_REACH = 2048, /* bytes into the loop */
    CHECKED_FRAMES = 32,
};

enum part {
    PART_NAME,
    PART_PATH,
    PART_LINES,
    PART_FIRST_LINE
};

/* The script */

enum {
    INTERPRETER = SCRIPT_FIRST_FREE,
    THREAD,
    CFRAME,
    FRAME,
    CODE,
    LAST_PATH,
    CALLER,
    TURNS,
    SEEN,
    OBJECT,
    SIZE,
    A
};

enum place {
    NEXT_INTERPRETER,
    NEXT_THREAD,
    AT_THREAD,
    MAY_BE_STARTING,
    MARK_FRAME,
    CHECK_FRAME,
    CHECK_ENTRY,
    IS_STARTING,
    CFRAME_FOUND,
    AT_FRAME,
    OWNED_BY_PYTHON,
    NAME_SIZED,
    PATH_SIZED,
    PATH_COPIED,
    CODE_COPIED,
    NEXT_FRAME,
    WHOLE,
    BROKEN,
};

/*
 * A call of the loop makes its cframe the thread's some instructions before it fills it in, and
 * until then the cframe leads to what an earlier call left behind. A sound one leads to an entry
 * frame that follows the previous cframe's frame. If this one does not, the previous one is used.
 * A chain that is long, and neither ends nor repeats, is taken to be sound.
 */
static void skip_starting_call(struct script *s, const struct python_layout *layout)
{
    script_jump_if(s, STEP_IF_BELOW, SCRIPT_IN_LOOP, SCRIPT_ZERO, PROLOGUE_REACH, MAY_BE_STARTING);
    script_jump(s, CFRAME_FOUND);
    script_label(s, MAY_BE_STARTING);
    script_load(s, 8, CALLER, CFRAME, layout->cframe.previous);
    script_jump_if_zero(s, CALLER, CFRAME_FOUND);
    script_load(s, 8, OBJECT, CFRAME, layout->cframe.frame);
    script_compute(s, STEP_SET, TURNS, SCRIPT_ZERO, 0);
    script_label(s, MARK_FRAME);
    script_compute(s, STEP_SET, SEEN, OBJECT, 0);
    script_label(s, CHECK_FRAME);
    script_try(s, 1, A, OBJECT, layout->minor == 11 ? layout->frame.is_entry : layout->frame.owner);
    script_try(s, 8, OBJECT, OBJECT, layout->frame.previous);
    script_jump_if(s, STEP_IF_EQUAL, A, SCRIPT_ZERO, layout->minor == 11 ? 1 : OWNED_BY_C,
                   CHECK_ENTRY);
    script_jump_if(s, STEP_IF_EQUAL, OBJECT, SEEN, 0, IS_STARTING);
    script_compute(s, STEP_ADD, TURNS, SCRIPT_ZERO, 1);
    script_jump_if(s, STEP_IF_EQUAL, TURNS, SCRIPT_ZERO, CHECKED_FRAMES / 2, MARK_FRAME);
    script_jump_if(s, STEP_IF_BELOW, TURNS, SCRIPT_ZERO, CHECKED_FRAMES, CHECK_FRAME);
    script_jump(s, CFRAME_FOUND);
    script_label(s, CHECK_ENTRY);
    script_load(s, 8, A, CALLER, layout->cframe.frame);
    script_jump_if(s, STEP_IF_EQUAL, OBJECT, A, 0, CFRAME_FOUND);
    script_label(s, IS_STARTING);
    script_compute(s, STEP_SET, CFRAME, CALLER, 0);
    script_label(s, CFRAME_FOUND);
}

/* A thread has a state in each interpreter that it has entered. One with no frame is not in use. */
static void find_thread(struct script *s, const struct python_layout *layout)
{
    script_load(s, 8, INTERPRETER, SCRIPT_ROOT, layout->interpreters);
    script_label(s, NEXT_INTERPRETER);
    script_jump_if_zero(s, INTERPRETER, WHOLE);
    script_load(s, 8, THREAD, INTERPRETER, layout->interpreter.threads);
    script_load(s, 8, INTERPRETER, INTERPRETER, layout->interpreter.next);
    script_jump(s, AT_THREAD);
    script_label(s, NEXT_THREAD);
    script_load(s, 8, THREAD, THREAD, THREAD_NEXT);
    script_label(s, AT_THREAD);
    script_jump_if_zero(s, THREAD, NEXT_INTERPRETER);
    script_load(s, 8, A, THREAD, layout->thread.id);
    script_jump_if(s, STEP_IF_OTHER_THREAD, SCRIPT_THREAD_POINTER, A, 0, NEXT_THREAD);
    script_load(s, 8, layout->cframe.previous ? CFRAME : FRAME, THREAD, layout->thread.frame);
    if (layout->cframe.previous) {
        skip_starting_call(s, layout);
        script_load(s, 8, FRAME, CFRAME, layout->cframe.frame);
    }
    script_jump_if_zero(s, FRAME, NEXT_THREAD);
}

/* Copies the str at OBJECT with its header. */
static void copy_string(struct script *s, const struct python_layout *layout, enum part part,
                        enum place sized)
{
    script_try(s, 8, SIZE, OBJECT, OBJECT_LENGTH);
    script_try(s, 1, A, OBJECT, STRING_STATE);
    script_jump_if(s, STEP_IF_ANY_BIT, A, SCRIPT_ZERO, STATE_ASCII, sized);
    script_compute(s, STEP_AND, A, SCRIPT_ZERO, STATE_KIND);
    script_compute(s, STEP_SHIFT_RIGHT, A, SCRIPT_ZERO, STATE_KIND_SHIFT);
    script_compute(s, STEP_MULTIPLY, SIZE, A, 0);
    script_compute(s, STEP_ADD, SIZE, SCRIPT_ZERO, layout->string.compact - layout->string.ascii);
    script_label(s, sized);
    script_compute(s, STEP_ADD, SIZE, SCRIPT_ZERO, layout->string.ascii);
    script_copy(s, part, OBJECT, SIZE);
}

/* The size that an object's type states shows that it is a code object, and of this layout. */
static void copy_code(struct script *s, const struct python_layout *layout)
{
    script_function(s, CODE, CODE_COPIED);
    script_load(s, 8, A, CODE, OBJECT_TYPE);
    script_load(s, 8, A, A, TYPE_BASIC_SIZE);
    script_jump_if(s, STEP_IF_UNEQUAL, A, SCRIPT_ZERO, layout->code.size, BROKEN);
    script_load(s, 8, OBJECT, CODE, layout->code.name);
    copy_string(s, layout, PART_NAME, NAME_SIZED);
    script_load(s, 8, OBJECT, CODE, layout->code.path);
    script_jump_if(s, STEP_IF_EQUAL, OBJECT, LAST_PATH, 0, PATH_COPIED);
    script_compute(s, STEP_SET, LAST_PATH, OBJECT, 0);
    copy_string(s, layout, PART_PATH, PATH_SIZED);
    script_label(s, PATH_COPIED);
    script_load(s, 4, A, CODE, layout->code.first_line);
    script_value(s, PART_FIRST_LINE, A);
    script_load(s, 8, OBJECT, CODE, layout->code.lines);
    script_try(s, 8, SIZE, OBJECT, OBJECT_LENGTH);
    script_compute(s, STEP_ADD, SIZE, SCRIPT_ZERO, BYTES_DATA);
    script_copy_spare(s, PART_LINES, OBJECT, SIZE);
    script_label(s, CODE_COPIED);
}

/* Before 3.11 each frame has a call of the loop to itself. In 3.11 a call has a cframe. */
static void mark_entry(struct script *s, const struct python_layout *layout)
{
    if (layout->minor < 11) {
        script_value(s, ITEM_ENTRY, SCRIPT_ZERO);
    } else if (layout->minor == 11) {
        script_load(s, 1, A, FRAME, layout->frame.is_entry);
        script_jump_if_zero(s, A, NEXT_FRAME);
        script_value(s, ITEM_ENTRY, CFRAME);
        script_try(s, 8, CFRAME, CFRAME, layout->cframe.previous);
    }
}

static void walk_frames(struct script *s, const struct python_layout *layout)
{
    script_label(s, AT_FRAME);
    if (layout->minor >= 12) {
        script_load(s, 1, A, FRAME, layout->frame.owner);
        script_jump_if(s, STEP_IF_BELOW, A, SCRIPT_ZERO, OWNED_BY_C, OWNED_BY_PYTHON);
        script_value(s, ITEM_ENTRY, FRAME);
        script_jump(s, NEXT_FRAME);
        script_label(s, OWNED_BY_PYTHON);
    }
    script_load(s, 8, CODE, FRAME, layout->frame.code);
    if (layout->minor >= 14) /* the reference has tags in its low bits */
        script_compute(s, STEP_AND, CODE, SCRIPT_ZERO, -8);
    copy_code(s, layout);
    script_load(s, layout->code.instructions ? 8 : 4, A, FRAME, layout->frame.position);
    if (layout->code.instructions)
        script_compute(s, STEP_SUBTRACT, A, CODE, layout->code.instructions);
    script_value(s, ITEM_FRAME, A);
    mark_entry(s, layout);
    script_label(s, NEXT_FRAME);
    script_load(s, 8, FRAME, FRAME, layout->frame.previous);
    script_jump_if(s, STEP_IF_UNEQUAL, FRAME, SCRIPT_ZERO, 0, AT_FRAME);
    script_jump(s, NEXT_INTERPRETER);
}

/* Names */

/* Python keeps each byte of a path that is not UTF-8 as a surrogate, from U+DC80. */
static void add_character(struct buffer *text, uint32_t character)
{
    if (character < 0x80 || character >> 7 == 0xdc80 >> 7) {
        buffer_add_char(text, (char)character);
        return;
    }
    int more = 1 + (character >= 0x800) + (character >= 0x10000);
    buffer_add_char(text, (char)(0xff80U >> more | character >> 6 * more));
    while (more-- > 0)
        buffer_add_char(text, (char)(0x80 | (character >> 6 * more & 0x3f)));
}

static void read_string(const struct python_layout *layout, const struct frame_part *part,
                        struct buffer *text)
{
    uint64_t state = frame_part_number(part, STRING_STATE, 1);
    size_t kind = (state & STATE_KIND) >> STATE_KIND_SHIFT;
    size_t start = (size_t)(state & STATE_ASCII ? layout->string.ascii : layout->string.compact);
    size_t length = MIN_OF(frame_part_number(part, OBJECT_LENGTH, 8), MAX_CHARACTERS);
    if (!(state & STATE_COMPACT) || kind > 4 || start + length * kind > part->size)
        return;
    if (state & STATE_ASCII) {
        buffer_add(text, part->bytes + start, length * kind);
        return;
    }
    for (size_t i = 0; i < length; i++)
        add_character(text, (uint32_t)frame_part_number(part, start + i * kind, kind));
}

/* Lines. Each of these gives that of the instruction `offset` bytes into the code, or 0. */

struct line_table {
    const uint8_t *at, *end;
    uint32_t line;
    bool is_whole;
};

static uint32_t signed_step(uint8_t byte)
{
    return byte < 0x80 ? byte : byte - 0x100U;
}

/* Pairs of steps, in offset and in line, to where each line starts. */
static uint32_t find_line_3_9(struct line_table table, int64_t offset)
{
    for (; table.end - table.at >= 2; table.at += 2) {
        if ((offset -= table.at[0]) < 0)
            return table.line;
        table.line += signed_step(table.at[1]);
    }
    return table.is_whole ? table.line : 0;
}

/* Pairs of a range's size and the step to its line. */
static uint32_t find_line_3_10(struct line_table table, int64_t offset)
{
    for (; table.end - table.at >= 2; table.at += 2) {
        bool has_line = (int8_t)table.at[1] != INT8_MIN;
        table.line += has_line ? signed_step(table.at[1]) : 0;
        if ((offset -= table.at[0]) < 0)
            return has_line ? table.line : 0;
    }
    return 0;
}

/* Six bits to a byte, lowest first, and the lowest of all is the sign. */
static uint32_t take_line_step(struct line_table *table)
{
    uint32_t number = 0;
    for (int shift = 0; shift < 32 && table->at < table->end; shift += 6) {
        number |= (*table->at & 63U) << shift;
        if (!(*table->at++ & 64))
            break;
    }
    return number & 1 ? -(number >> 1) : number >> 1;
}

/* Only an entry's first byte has its top bit set. It holds a form and a count of instructions. */
static uint32_t find_line_3_11(struct line_table table, int64_t offset)
{
    enum {
        ONE_LINE = 10,
        NO_COLUMNS = 13,
        NO_LOCATION = 15
    };
    while (table.at < table.end) {
        uint32_t first = *table.at++, form = first >> 3 & 15;
        if (first < 0x80)
            continue;
        if (form > ONE_LINE && form < NO_LOCATION)
            table.line += form < NO_COLUMNS ? form - ONE_LINE : take_line_step(&table);
        if ((offset -= (int64_t)INSTRUCTION_SIZE * ((first & 7) + 1)) < 0)
            return form == NO_LOCATION ? 0 : table.line;
    }
    return 0;
}

static uint32_t find_line(const struct python_layout *layout, const struct frame_part *parts,
                          int64_t position)
{
    const struct frame_part *lines = &parts[PART_LINES];
    uint32_t first = (uint32_t)parts[PART_FIRST_LINE].value;
    if (position < 0)
        return first;
    if (lines->size < BYTES_DATA)
        return 0;
    uint64_t length = frame_part_number(lines, OBJECT_LENGTH, 8), copied = lines->size - BYTES_DATA;
    const uint8_t *start = lines->bytes + BYTES_DATA;
    struct line_table table = {start, start + MIN_OF(length, copied), first, length <= copied};
    if (layout->minor == 9)
        return find_line_3_9(table, position);
    return layout->minor == 10 ? find_line_3_10(table, position * INSTRUCTION_SIZE)
                               : find_line_3_11(table, position);
}

static bool describe(const void *layout, const struct frame_part parts[ITEM_PARTS],
                     uint64_t position, struct frame_description *description)
{
    read_string(layout, &parts[PART_NAME], &description->name);
    read_string(layout, &parts[PART_PATH], &description->path);
    description->line = find_line(layout, parts, (int32_t)position);
    /* From 3.13 on, a frame of the interpreter's own checks what a constructor returns. */
    return parts[PART_FIRST_LINE].value != 0 ||
           strcmp(buffer_text(&description->path), "__init__") != 0;
}

/* Finding the interpreter */

enum symbol_name {
    LOOP,
    COLD_LOOP,
    RUNTIME,
    VERSION,
    SINCE_3_10,
    SINCE_3_9,
    OLD_LOOP,
    FREE_THREADED,
    SYMBOL_COUNT
};

static const char *const symbol_names[SYMBOL_COUNT] = {
    [LOOP] = "_PyEval_EvalFrameDefault",
    [COLD_LOOP] = "_PyEval_EvalFrameDefault.cold",
    [RUNTIME] = "_PyRuntime",
    [VERSION] = "Py_Version",
    [SINCE_3_10] = "PyIter_Send",
    [SINCE_3_9] = "PyCMethod_New",
    [OLD_LOOP] = "PyEval_EvalFrameEx",
    [FREE_THREADED] = "_Py_DecRefShared",
};

/* As PY_VERSION_HEX, or 0 before 3.9. Only 3.11 and later state it. */
static uint32_t read_version(const struct elf_file *file, const struct code_range *symbols)
{
    uint32_t version = 0;
    if (!symbols[VERSION].start)
        return symbols[SINCE_3_10].start ? 0x030a00f0 : symbols[SINCE_3_9].start ? 0x030900f0 : 0;
    interpreter_read_symbol(file, symbols[VERSION], &version, sizeof version);
    return version;
}

bool python_use_version(struct interpreter *python, uint32_t minor)
{
    const struct python_layout *layout = layouts;
    while ((uint32_t)layout->minor != minor)
        if (++layout == layouts + COUNT_OF(layouts))
            return false;
    python->layout = layout;
    python->describe = describe;
    find_thread(&python->script, layout);
    walk_frames(&python->script, layout);
    script_finish(&python->script, WHOLE, BROKEN);
    return true;
}

static void identify(struct interpreter *python, const struct elf_file *file,
                     const struct code_range *symbols)
{
    enum {
        CANDIDATE = 0xc
    }; /* layouts still change in alphas and betas */
    uint32_t version = read_version(file, symbols);
    uint32_t major = version >> 24, minor = version >> 16 & 0xff;
    const char *oddity = elf_file_is_32_bit(file)          ? "a 32-bit "
                         : symbols[FREE_THREADED].start    ? "a free-threaded "
                         : (version >> 4 & 15) < CANDIDATE ? "a prerelease of "
                                                           : "";
    if (version == 0)
        snprintf(python->version, sizeof python->version, "a Python older than 3.9");
    else
        snprintf(python->version, sizeof python->version, "%sPython %u.%u", oddity, major, minor);
    if (major == 3 && !oddity[0] && python->root &&
        elf_file_offset_of(file, python->loop.start, &python->loop_offset))
        python_use_version(python, minor);
}

static bool attach(const struct image *image, uint32_t pid, void **state)
{
    struct code_range symbols[SYMBOL_COUNT] = {0};
    struct elf_section section;
    (void)pid;
    if (image->binary &&
        (interpreter_is_named(image, "python") ||
         elf_file_find_section(binary_file(image->binary), ".PyRuntime", &section)))
        interpreter_find_symbols(image, symbol_names, symbols, SYMBOL_COUNT);
    if (!symbols[LOOP].size && !symbols[OLD_LOOP].size)
        return true;
    struct interpreter *python = *state = malloc(sizeof *python);
    if (!python)
        return false;
    *python = (struct interpreter){symbols[LOOP], symbols[COLD_LOOP],
                                   .root = symbols[RUNTIME].start, .known = "Python 3.9 to 3.14"};
    identify(python, binary_file(image->binary), symbols);
    return true;
}

const struct runtime python_runtime = {attach, free, .is_interpreter = true};
