#include "analyze/names/table.h"

#include "base/escape.h"
#include "base/hash.h"

enum {
    FIRST_COLLECTED_WORD = NAMES_EMPTY_STACK + 1,
    ENTRY_OVERHEAD = 64, /* the entry, its slots and what malloc() adds */
    LEAST_DUE_WEIGHT = 4 << 20,
};

static void fill_slots(struct names *names)
{
    size_t mask = names->slot_count - 1;

    memset(names->slots, 0, names->slot_count * sizeof(*names->slots));
    for (uint32_t word = 1; word < names->entries.count; word++) {
        if (names->entries.items[word].kind == NAME_FREE)
            continue;
        size_t slot = names->entries.items[word].hash & mask;
        while (names->slots[slot])
            slot = (slot + 1) & mask;
        names->slots[slot] = word;
    }
}

static bool grow_slots(struct names *names)
{
    size_t count = MAX_OF(names->slot_count * 2, 256);
    uint32_t *slots = malloc(count * sizeof(*slots));

    if (!slots)
        return false;
    free(names->slots);
    names->slots = slots;
    names->slot_count = count;
    fill_slots(names);
    return true;
}

static uint32_t take_word(struct names *names)
{
    uint32_t word = names->first_free;

    if (word) {
        names->first_free = names->entries.items[word].hash;
        return word;
    }
    if (names->entries.count >= UINT32_MAX || !VECTOR_PUSH(&names->entries, (struct name){0}))
        return NAMES_FAILED;
    return (uint32_t)names->entries.count - 1;
}

static uint32_t insert(struct names *names, struct name name, const void *bytes, size_t slot)
{
    if (!account_add(&names->weight, (uint64_t)name.size + ENTRY_OVERHEAD))
        return NAMES_FAILED;

    char *copy = malloc((size_t)name.size + 1);
    uint32_t word = copy ? take_word(names) : NAMES_FAILED;

    if (!word) {
        free(copy);
        return NAMES_FAILED;
    }
    memcpy(copy, bytes, name.size);
    copy[name.size] = '\0';
    name.data = copy;
    names->entries.items[word] = name;
    names->slots[slot] = word;
    names->live_count++;
    return word;
}

uint32_t names_intern(struct names *names, enum name_kind kind, const void *bytes, size_t size)
{
    if (size >= UINT32_MAX || (names->live_count * 2 >= names->slot_count && !grow_slots(names)))
        return NAMES_FAILED;

    uint32_t hash = (uint32_t)hash_bytes(bytes, size, names->seed);
    size_t mask = names->slot_count - 1;
    size_t slot = hash & mask;

    for (; names->slots[slot]; slot = (slot + 1) & mask) {
        const struct name *name = &names->entries.items[names->slots[slot]];
        if (name->hash == hash && name->size == size && name->kind == kind &&
            memcmp(name->data, bytes, size) == 0)
            return names->slots[slot];
    }
    struct name name = {.size = (uint32_t)size, .hash = hash, .kind = (uint8_t)kind};
    return insert(names, name, bytes, slot);
}

struct names *names_open(struct error *error)
{
    struct names *names = calloc(1, sizeof(*names));
    const uint32_t whole = 0;

    if (names) {
        /* The address varies from run to run, so a capture cannot be built to collide. */
        names->seed = hash_integer((uintptr_t)names);
        names->due_weight = LEAST_DUE_WEIGHT;
        if (VECTOR_PUSH(&names->entries, (struct name){0}) &&
            names_intern(names, NAME_TEXT, "", 0) &&
            names_intern(names, NAME_STACK, &whole, sizeof(whole)))
            return names;
    }
    names_close(names);
    error_begin_no_memory(error);
    return NULL;
}

void names_close(struct names *names)
{
    if (!names)
        return;
    VECTOR_EACH(name, &names->entries)
        free(name->data);
    VECTOR_FREE(&names->entries);
    VECTOR_FREE(&names->translations.blobs);
    VECTOR_FREE(&names->translations.stacks);
    free(names->translations.memos);
    free(names->slots);
    account_close(&names->weight);
    free(names);
}

void names_use_budget(struct names *names, struct budget *budget)
{
    names->weight.budget = budget;
    if (budget)
        budget->used += names->weight.size;
}

struct budget *names_budget(const struct names *names)
{
    return names->weight.budget;
}

uint64_t names_add_text(struct names *names, const void *bytes, size_t size)
{
    return size == 0 ? NAMES_EMPTY_TEXT : names_intern(names, NAME_TEXT, bytes, size);
}

static enum name_kind kind_of(const struct names *names, uint64_t word)
{
    return word < names->entries.count ? names->entries.items[word].kind : NAME_FREE;
}

struct names_text names_text(const struct names *names, uint64_t word)
{
    const struct name *name =
        &names->entries.items[kind_of(names, word) == NAME_TEXT ? word : NAMES_EMPTY_TEXT];

    return (struct names_text){name->data, name->size};
}

struct names_stack names_stack(const struct names *names, uint64_t word)
{
    const struct name *name =
        &names->entries.items[kind_of(names, word) == NAME_STACK ? word : NAMES_EMPTY_STACK];
    const uint32_t *words = name->data;

    return (struct names_stack){words + 1, name->size / (uint32_t)sizeof(*words) - 1, words[0]};
}

const struct names_frame *names_frame(const struct names *names, uint64_t word)
{
    return names->entries.items[word].data;
}

/* A profile has millions of frames, and printf() would take a quarter of its time. */
static void add_hex(struct buffer *out, const char *prefix, uint64_t value)
{
    char digits[16];
    size_t at = sizeof(digits);

    do
        digits[--at] = "0123456789abcdef"[value & 15];
    while (value >>= 4);
    buffer_add_string(out, prefix);
    buffer_add(out, digits + at, sizeof(digits) - at);
}

void names_write_frame(const struct names *names, const struct names_frame *frame,
                       enum names_detail detail, struct buffer *out)
{
    struct names_text module = names_text(names, frame->module);
    struct names_text function = names_text(names, frame->function);

    if (module.size > 0) {
        buffer_add(out, module.bytes, module.size);
        if (detail == NAMES_MODULE)
            return;
        buffer_add_char(out, '`');
    }
    buffer_add(out, function.bytes, function.size);
    if (function.size == 0)
        add_hex(out, "0x", frame->offset);
    else if (detail == NAMES_OFFSET && frame->kind != NAMES_INTERPRETED &&
             (frame->offset != 0 || frame->source != NAMES_EMPTY_TEXT))
        add_hex(out, "+0x", frame->offset);
    if (detail == NAMES_OFFSET && frame->source != NAMES_EMPTY_TEXT)
        buffer_printf(out, " %s", names_text(names, frame->source).bytes);
}

uint64_t names_frame_line(struct names *names, uint64_t word)
{
    struct buffer text = {0}, line = {0};
    uint64_t known = names->entries.items[word].line;

    if (known)
        return known;
    names_write_frame(names, names_frame(names, word), NAMES_OFFSET, &text);
    escape_line(&line, text.data, text.size);
    known = text.failed || line.failed ? NAMES_FAILED : names_add_text(names, line.data, line.size);
    buffer_free(&text);
    buffer_free(&line);
    return names->entries.items[word].line = (uint32_t)known;
}

static uint32_t copy_frame(struct names *to, const struct names *from, uint64_t word)
{
    struct names_frame frame = *names_frame(from, word);
    struct names_text module = names_text(from, frame.module);
    struct names_text function = names_text(from, frame.function);
    struct names_text source = names_text(from, frame.source);

    frame.module = names_add_text(to, module.bytes, module.size);
    frame.function = names_add_text(to, function.bytes, function.size);
    frame.source = names_add_text(to, source.bytes, source.size);
    if (!frame.module || !frame.function || !frame.source)
        return NAMES_FAILED;
    return names_intern(to, NAME_FRAME, &frame, sizeof(frame));
}

static uint32_t copy_stack(const struct names_copier *copier, uint64_t word)
{
    struct names_stack stack = names_stack(copier->from, word);
    uint32_t words[1 + CAPTURE_MAX_FRAMES];

    words[0] = stack.is_broken;
    for (uint32_t i = 0; i < stack.depth; i++) {
        uint32_t unknown = 0, *copy = copier->frames ? &copier->frames[stack.frames[i]] : &unknown;
        if (!*copy && !(*copy = copy_frame(copier->to, copier->from, stack.frames[i])))
            return NAMES_FAILED;
        words[1 + i] = *copy;
    }
    return names_intern(copier->to, NAME_STACK, words, (1 + stack.depth) * sizeof(*words));
}

uint64_t names_copy(struct names *to, const struct names *from, uint64_t word)
{
    if (kind_of(from, word) == NAME_STACK)
        return copy_stack(&(struct names_copier){to, from, NULL}, word);

    struct names_text text = names_text(from, word);
    return names_add_text(to, text.bytes, text.size);
}

/* Without the memory to remember frames, it only takes longer. */
uint64_t names_copy_next(struct names_copier *copier, uint64_t word)
{
    if (kind_of(copier->from, word) != NAME_STACK)
        return names_copy(copier->to, copier->from, word);
    if (!copier->frames)
        copier->frames = calloc(copier->from->entries.count, sizeof(*copier->frames));
    return copy_stack(copier, word);
}

static int compare_texts(const struct names *names, uint64_t left, uint64_t right)
{
    struct names_text a = names_text(names, left), b = names_text(names, right);
    int order = memcmp(a.bytes, b.bytes, MIN_OF(a.size, b.size));

    return order ? order : COMPARE(a.size, b.size);
}

static int compare_frames(const struct names *names, uint64_t left, uint64_t right)
{
    const struct names_frame *a = names_frame(names, left), *b = names_frame(names, right);

    if (a->module != b->module)
        return compare_texts(names, a->module, b->module);
    if (a->function != b->function)
        return compare_texts(names, a->function, b->function);
    if (a->offset == b->offset && a->source != b->source)
        return compare_texts(names, a->source, b->source);
    return a->offset != b->offset ? COMPARE(a->offset, b->offset) : COMPARE(a->kind, b->kind);
}

static int compare_stacks(const struct names *names, uint64_t left, uint64_t right)
{
    struct names_stack a = names_stack(names, left), b = names_stack(names, right);

    for (uint32_t i = 0; i < MIN_OF(a.depth, b.depth); i++) {
        if (a.frames[i] != b.frames[i])
            return compare_frames(names, a.frames[i], b.frames[i]);
    }
    return a.depth != b.depth ? COMPARE(a.depth, b.depth) : COMPARE(a.is_broken, b.is_broken);
}

int names_compare(const struct names *names, uint64_t left, uint64_t right)
{
    if (left == right)
        return 0;
    if (kind_of(names, left) == NAME_STACK || kind_of(names, right) == NAME_STACK)
        return compare_stacks(names, left, right);
    return compare_texts(names, left, right);
}

bool names_collection_is_due(const struct names *names)
{
    return names->weight.size >= names->due_weight;
}

static void mark_frame(struct names *names, uint64_t word)
{
    const struct names_frame *frame = names_frame(names, word);

    names->entries.items[word].is_marked = true;
    names->entries.items[frame->module].is_marked = true;
    names->entries.items[frame->function].is_marked = true;
    names->entries.items[frame->source].is_marked = true;
}

void names_mark(struct names *names, uint64_t word)
{
    enum name_kind kind = kind_of(names, word);

    if (kind == NAME_FREE || names->entries.items[word].is_marked)
        return;
    names->entries.items[word].is_marked = true;
    if (kind == NAME_FRAME)
        mark_frame(names, word);
    if (kind == NAME_STACK) {
        struct names_stack stack = names_stack(names, word);
        for (uint32_t i = 0; i < stack.depth; i++)
            mark_frame(names, stack.frames[i]);
    }
}

void names_sweep(struct names *names)
{
    for (uint32_t word = FIRST_COLLECTED_WORD; word < names->entries.count; word++) {
        struct name *name = &names->entries.items[word];
        if (name->kind != NAME_FREE && !name->is_marked) {
            free(name->data);
            names->live_count--;
            account_remove(&names->weight, (uint64_t)name->size + ENTRY_OVERHEAD);
            *name = (struct name){.hash = names->first_free};
            names->first_free = word;
        }
        name->is_marked = false;
        name->line = 0;
    }
    fill_slots(names);
    names_forget_segment(names);
    names->generation++;
    /* Work between collections is at least that of a collection, even in a table full of holes. */
    names->due_weight = MAX_OF(2 * names->weight.size, names->weight.size + LEAST_DUE_WEIGHT) +
                        names->entries.count * sizeof(struct name);
}

uint64_t names_generation(const struct names *names)
{
    return names->generation;
}
