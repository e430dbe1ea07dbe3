/* What the JVM's memory says about a method and about a place in its code cache. */
#include <elf.h>
#include <stdlib.h>

#include "base/escape.h"
#include "base/hash.h"
#include "record/stacks/runtimes/hotspot/jvm.h"

#define FOREVER UINT64_MAX /* as the time of a check, for what cannot change */

enum {
    MAX_NAME = 1024,
    MAX_STUB_NAME = 64,
    MAX_LINES_SIZE = 16 << 10,
    MAX_HEAPS = 8,
    MAX_HOPS = 4096,
    MAX_CALLS = 64,
    MAX_PROLOGUE = 128,
    BLOB_HEAD_SIZE = 384, /* a heap block's header and an nmethod's */
    METHOD_HEAD_SIZE = 64,
    FREE_SEGMENT = 0xff,
    HAS_LINES = 1,
    LONG_LINE_PAIR = 0xff,
    NO_BYTECODE = -2,
    WORD = 8,
};

/* Bytes that were copied from the JVM. */
struct copied {
    const uint8_t *at, *end;
};

static uint64_t number_in(const uint8_t *head, size_t head_size, uint64_t offset, size_t size)
{
    uint64_t number = 0;
    if (offset <= head_size - size)
        memcpy(&number, head + offset, size);
    return number;
}

static uint64_t field(const struct jvm *jvm, uint64_t object, enum jvm_fact fact, size_t size)
{
    return jvm_number(jvm, object + jvm->facts[fact], size);
}

/* HotSpot's UNSIGNED5: a byte below 192 is the last. Version 21 keeps clear of the zero byte. */
static uint32_t take_unsigned(const struct jvm *jvm, struct copied *stream)
{
    uint32_t sum = 0, excluded = jvm->version >= 21;
    for (uint32_t i = 0; i < 5 && stream->at < stream->end; i++) {
        uint32_t byte = *stream->at++;
        sum += (byte - excluded) << (6 * i);
        if (byte < 192)
            break;
    }
    return sum;
}

static uint32_t take_signed(const struct jvm *jvm, struct copied *stream)
{
    uint32_t folded = take_unsigned(jvm, stream);
    return (folded >> 1) ^ -(folded & 1);
}

static bool may_read(struct jvm *jvm)
{
    jvm->has_missed |= jvm->now == 0;
    return jvm->now != 0;
}

static void *kept(const struct map *map, uint64_t key)
{
    const struct map_entry *entry = map_find(map, key);
    return entry ? entry->pointer : NULL;
}

/* Takes over `answer`, which may be NULL. */
static void *keep(struct map *map, uint64_t key, void *answer)
{
    struct map_entry *entry = answer ? map_insert(map, key) : NULL;
    free(entry ? entry->pointer : answer);
    return entry ? entry->pointer = answer : NULL;
}

static void *allocate(struct jvm *jvm, size_t size)
{
    jvm->kept_size += size;
    return calloc(1, size);
}

static void free_answers(struct map *map)
{
    for (struct map_entry *entry = NULL; (entry = map_next(map, entry));)
        free(entry->pointer);
    map_free(map);
}

void jvm_forget(struct jvm *jvm)
{
    free_answers(&jvm->sites);
    free_answers(&jvm->methods);
    jvm->kept_size = 0;
}

/* Methods */

static bool add_symbol(const struct jvm *jvm, uint64_t symbol, struct buffer *text)
{
    size_t length = MIN_OF(field(jvm, symbol, JVM_SYMBOL_LENGTH, 2), (uint64_t)MAX_NAME + 1);
    char *room = buffer_reserve(text, length);
    if (!room || length == 0 ||
        !jvm->read(jvm->context, symbol + jvm->facts[JVM_SYMBOL_BODY], room, length) ||
        memchr(room, 0, length))
        return false;
    text->size += utf8_cut(room, length, MAX_NAME);
    return true;
}

static uint64_t constant(const struct jvm *jvm, uint64_t pool, uint64_t index)
{
    return index ? jvm_number(jvm, pool + jvm->facts[JVM_POOL_SIZE] + index * WORD, WORD) : 0;
}

/* The fields of a ConstMethod. They do not change while its class is loaded. */
struct method_head {
    uint64_t address, pool, name, code_size, words, has_lines;
};

static struct method_head read_method_head(const struct jvm *jvm, uint64_t method)
{
    uint8_t head[METHOD_HEAD_SIZE];
    const uint64_t *facts = jvm->facts;
    uint64_t address = field(jvm, method, JVM_METHOD_CONST, WORD);
    if (!jvm->read(jvm->context, address, head, sizeof head))
        return (struct method_head){0};
    return (struct method_head){address,
                                number_in(head, sizeof head, facts[JVM_CONST_POOL], WORD),
                                number_in(head, sizeof head, facts[JVM_CONST_NAME], 2),
                                number_in(head, sizeof head, facts[JVM_CONST_CODE_SIZE], 2),
                                number_in(head, sizeof head, facts[JVM_CONST_WORDS], 4),
                                number_in(head, sizeof head, facts[JVM_CONST_FLAGS], 1) &
                                    HAS_LINES};
}

/* "java.util.HashMap.get" and "java/util/HashMap.java", each with its NUL. */
static bool add_names(const struct jvm *jvm, const struct method_head *head, uint64_t holder,
                      struct buffer *text)
{
    char package[MAX_NAME];
    size_t package_length = 0;
    if (!add_symbol(jvm, holder, text))
        return false;
    /* A hidden class, such as a lambda's, has its address in its name. Runs should compare equal.
     */
    const char *suffix = strstr(buffer_text(text), "+0x");
    if (suffix)
        text->size = (size_t)(suffix - text->data);
    memcpy(package, text->data, text->size);
    for (size_t i = 0; i < text->size; i++)
        if (text->data[i] == '/') {
            text->data[i] = '.';
            package_length = i + 1;
        }
    buffer_add_char(text, '.');
    if (!add_symbol(jvm, constant(jvm, head->pool, head->name), text))
        return false;
    buffer_add_char(text, '\0');
    buffer_add(text, package, package_length);
    if (!add_symbol(jvm, constant(jvm, head->pool, field(jvm, head->pool, JVM_POOL_FILE, 2)), text))
        buffer_add_string(text, "[generated]");
    buffer_add_char(text, '\0');
    return !text->failed;
}

/* The table of lines follows the bytecodes, which follow the ConstMethod. */
static struct java_method *read_method(struct jvm *jvm, const struct method_head *head,
                                       uint64_t holder)
{
    struct buffer text = {0};
    uint64_t lines = jvm->facts[JVM_CONST_SIZE] + head->code_size, size = head->words * WORD;
    bool is_named = lines <= size && add_names(jvm, head, holder, &text);
    size_t lines_size =
        is_named && head->has_lines ? MIN_OF(size - lines, (uint64_t)MAX_LINES_SIZE) : 0;
    struct java_method *method = allocate(jvm, sizeof *method + text.size + lines_size);
    if (method && is_named) {
        method->name = memcpy(method->bytes, text.data, text.size);
        method->path = method->name + strlen(method->name) + 1;
        method->code = head->address + jvm->facts[JVM_CONST_SIZE];
        method->code_size = head->code_size;
        method->lines = (const uint8_t *)method->bytes + text.size;
        if (jvm->read(jvm->context, head->address + lines, method->bytes + text.size, lines_size))
            method->lines_size = lines_size;
    }
    buffer_free(&text);
    return method;
}

static bool is_same(const struct java_method *a, const struct java_method *b)
{
    return a->name && b->name && strcmp(a->name, b->name) == 0;
}

/* The JDK's archive of classes is mapped once, and its memory is never used for others. */
static bool is_archived(const struct jvm *jvm, uint64_t method)
{
    return method >= jvm_number(jvm, jvm->facts[JVM_ARCHIVE_START], WORD) &&
           method < jvm_number(jvm, jvm->facts[JVM_ARCHIVE_END], WORD);
}

static struct java_method *check_method(struct jvm *jvm, uint64_t address, struct java_method *old)
{
    struct method_head head = read_method_head(jvm, address);
    uint64_t holder =
        field(jvm, field(jvm, head.pool, JVM_POOL_HOLDER, WORD), JVM_CLASS_NAME, WORD);
    uint64_t identity = hash_bytes(&head, sizeof head, holder);
    struct java_method *method = old;
    if (!old || old->identity != identity || old->checked_at < jvm->unloaded_at) {
        method = read_method(jvm, &head, holder);
        if (method && !is_archived(jvm, address))
            method->since = old && is_same(old, method) ? old->since : jvm_last_unloading(jvm);
        method = keep(&jvm->methods, address, method);
    }
    if (method) {
        method->identity = identity;
        method->checked_at = method->name && is_archived(jvm, address) ? FOREVER : jvm->now;
    }
    return method;
}

const struct java_method *jvm_method(struct jvm *jvm, uint64_t address)
{
    struct java_method *method = kept(&jvm->methods, address);
    if (!method || method->checked_at < jvm->time)
        method = may_read(jvm) ? check_method(jvm, address, method) : NULL;
    return method && method->name && method->since <= jvm->time ? method : NULL;
}

/* Each pair is a step in bytecodes and one in lines. They need not be in order. */
uint32_t jvm_line(const struct jvm *jvm, const struct java_method *method, uint64_t bytecode)
{
    struct copied stream = {method->lines, method->lines + method->lines_size};
    uint32_t start = 0, line = 0, best_start = 0, best_line = 0;
    while (stream.at < stream.end && *stream.at != 0) {
        uint32_t pair = *stream.at++;
        start += pair == LONG_LINE_PAIR ? take_signed(jvm, &stream) : pair >> 3;
        line += pair == LONG_LINE_PAIR ? take_signed(jvm, &stream) : pair & 7;
        if (start == bytecode)
            return line;
        if (start < bytecode && start >= best_start) {
            best_start = start;
            best_line = line;
        }
    }
    return best_line;
}

/* Blobs */

struct blob {
    const struct jvm *jvm;
    uint64_t address;
    uint8_t head[BLOB_HEAD_SIZE]; /* from its heap block's start */
};

static uint64_t blob_field(const struct blob *blob, enum jvm_fact fact, size_t size)
{
    const uint64_t *facts = blob->jvm->facts;
    return number_in(blob->head, sizeof blob->head, facts[JVM_BLOCK_SIZE] + facts[fact], size);
}

/* Gives what tells this blob from any other at its address, or 0 if there is none. */
static uint64_t read_blob(const struct jvm *jvm, jvm_reader *read, uint64_t address,
                          struct blob *blob)
{
    blob->jvm = jvm;
    blob->address = address;
    if (!read(jvm->context, address - jvm->facts[JVM_BLOCK_SIZE], blob->head, sizeof blob->head) ||
        !number_in(blob->head, sizeof blob->head, jvm->facts[JVM_BLOCK_USED], 1))
        return 0;
    /* Only an nmethod has an id, and only an nmethod has an entry point there, within its code. */
    uint64_t start = blob_field(blob, JVM_BLOB_CODE_BEGIN, WORD);
    uint64_t end = blob_field(blob, JVM_BLOB_CODE_END, WORD);
    bool has_id = blob_field(blob, JVM_NMETHOD_ENTRY, WORD) - start < end - start;
    uint64_t marks[] = {start, end, blob_field(blob, JVM_BLOB_NAME, WORD),
                        has_id ? blob_field(blob, JVM_NMETHOD_ID, 4) : 0};
    return hash_bytes(marks, sizeof marks, 0) | 1;
}

/* A heap has a byte for each segment, which says how far to go back towards its block's first. */
static uint64_t find_in_heap(const struct jvm *jvm, uint64_t heap, uint64_t address)
{
    uint64_t memory = heap + jvm->facts[JVM_HEAP_MEMORY];
    uint64_t low = field(jvm, memory, JVM_SPACE_LOW, WORD);
    if (address < low || address >= field(jvm, memory, JVM_SPACE_HIGH, WORD))
        return 0;
    uint64_t map = field(jvm, heap + jvm->facts[JVM_HEAP_SEGMENT_MAP], JVM_SPACE_LOW, WORD);
    uint64_t shift = field(jvm, heap, JVM_HEAP_SEGMENT_SHIFT, 4) % 64;
    uint64_t segment = (address - low) >> shift;
    for (int i = 0; i < MAX_HOPS; i++) {
        uint64_t hop = jvm_number(jvm, map + segment, 1);
        if (hop == 0)
            return low + (segment << shift) + jvm->facts[JVM_BLOCK_SIZE];
        if (hop == FREE_SEGMENT || hop > segment)
            break;
        segment -= hop;
    }
    return 0;
}

static uint64_t find_blob(const struct jvm *jvm, uint64_t address)
{
    uint64_t heaps = jvm_number(jvm, jvm->facts[JVM_HEAPS], WORD), blob = 0;
    uint64_t count = MIN_OF(field(jvm, heaps, JVM_ARRAY_LENGTH, 4), (uint64_t)MAX_HEAPS);
    uint64_t items = field(jvm, heaps, JVM_ARRAY_DATA, WORD);
    for (uint64_t i = 0; i < count && !blob; i++)
        blob = find_in_heap(jvm, jvm_number(jvm, items + i * WORD, WORD), address);
    return blob;
}

/* Sites */

struct site_draft {
    struct java_site *site; /* with room for MAX_CALLS */
    struct buffer text;
};

/* A method, and where it stands. */
struct scope {
    uint64_t method;
    int64_t bytecode;
};

struct scopes {
    uint32_t count;
    struct scope items[MAX_CALLS]; /* innermost first */
};

/* Offsets of the innermost scopes at two places that have them recorded, or 0. */
struct neighbours {
    uint32_t before, after;
};

/* `after` is of the first such place from `address` on. */
static struct neighbours find_neighbours(const struct blob *blob, uint64_t address,
                                         struct java_site *site)
{
    const struct jvm *jvm = blob->jvm;
    uint64_t first = blob_field(blob, JVM_NMETHOD_PCS, 4),
             size = MAX_OF(jvm->facts[JVM_PC_SIZE], 1U);
    uint64_t count = (uint32_t)(blob_field(blob, JVM_NMETHOD_PCS_END, 4) - first) / size;
    uint64_t table = blob->address + first, low = 0;
    int64_t offset = (int64_t)(address - site->start);
    for (uint64_t high = count; low < high;) {
        uint64_t middle = (low + high) / 2;
        if ((int32_t)field(jvm, table + middle * size, JVM_PC_OFFSET, 4) < offset)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == count)
        return (struct neighbours){0};
    uint64_t place = table + low * size;
    site->has_own_scope |= (int32_t)field(jvm, place, JVM_PC_OFFSET, 4) == offset;
    return (struct neighbours){low > 0 ? (uint32_t)field(jvm, place - size, JVM_PC_SCOPE, 4) : 0,
                               (uint32_t)field(jvm, place, JVM_PC_SCOPE, 4)};
}

/* The index -1 stands for the method's entry. */
static uint32_t line_at(const struct jvm *jvm, const struct java_method *method, int64_t bytecode)
{
    return bytecode == NO_BYTECODE ? 0 : jvm_line(jvm, method, (uint64_t)MAX_OF(bytecode, 0));
}

/* It may stand anywhere from an `earlier` bytecode on, and has a line if that is on the same. */
static bool add_call(struct jvm *jvm, struct scope scope, int64_t earlier, struct site_draft *draft)
{
    const struct java_method *method = jvm_method(jvm, scope.method);
    if (!method)
        return false;
    struct java_call *call = &draft->site->calls[draft->site->call_count++];
    call->line = line_at(jvm, method, scope.bytecode);
    if (earlier != scope.bytecode && line_at(jvm, method, earlier) != call->line)
        call->line = 0;
    call->name = (uint32_t)draft->text.size;
    buffer_add(&draft->text, method->name, strlen(method->name) + 1);
    call->path = (uint32_t)draft->text.size;
    buffer_add(&draft->text, method->path, strlen(method->path) + 1);
    return true;
}

/*
 * A scope starts with its caller's scope, its method's number, and its bytecode index plus one.
 * Where there is none, all that is known is the method that was compiled.
 */
static bool read_scopes(const struct blob *blob, uint32_t scope, struct scopes *scopes)
{
    const struct jvm *jvm = blob->jvm;
    uint64_t outer = blob_field(blob, JVM_NMETHOD_METHOD, WORD);
    uint64_t methods = blob->address + blob_field(blob, JVM_NMETHOD_METADATA, 4) - WORD;
    scopes->items[0] = (struct scope){outer, NO_BYTECODE};
    scopes->count = scope == 0;
    while (scope != 0) {
        uint8_t bytes[15];
        struct copied stream = {bytes, bytes + sizeof bytes};
        if (scopes->count == MAX_CALLS ||
            !jvm->read(jvm->context, blob_field(blob, JVM_NMETHOD_SCOPES, WORD) + scope, bytes,
                       sizeof bytes))
            return false;
        struct scope *next = &scopes->items[scopes->count++];
        scope = take_unsigned(jvm, &stream);
        next->method =
            jvm_number(jvm, methods + (uint64_t)take_unsigned(jvm, &stream) * WORD, WORD);
        next->bytecode = (int64_t)take_unsigned(jvm, &stream) - 1;
    }
    return scopes->items[scopes->count - 1].method == outer;
}

/*
 * Code between two recorded places may be of either's inlined calls, or of one that lies between
 * them. So it gets only the calls that were under way at both.
 */
static bool add_calls(struct jvm *jvm, const struct blob *blob, struct neighbours neighbours,
                      struct site_draft *draft)
{
    struct scopes before, after;
    const struct java_method *named = jvm_method(jvm, blob_field(blob, JVM_NMETHOD_METHOD, WORD));
    if (!named || !read_scopes(blob, neighbours.before, &before) ||
        !read_scopes(blob, neighbours.after, &after))
        return false;
    buffer_add(&draft->text, named->name, strlen(named->name) + 1);
    const struct scope *one = &before.items[before.count - 1];
    const struct scope *other = &after.items[after.count - 1];
    while (one > before.items && other > after.items && one->bytecode == other->bytecode &&
           one[-1].method == other[-1].method)
        one--, other--;
    bool ok = add_call(jvm, *other, one->bytecode, draft);
    while (ok && ++other < after.items + after.count)
        ok = add_call(jvm, *other, other->bytecode, draft);
    return ok;
}

/* What HotSpot's compilers put in a prologue. An operand is what the frame grows by. */
static const struct prologue_instruction {
    const char *opcode;
    uint8_t length, operand_size;
    bool saves_rbp;
} prologue_instructions[] = {
    {"\x89\x84\x24", 7, 0, false}, /* mov %eax, -N(%rsp), which probes the stack */
    {"\x55", 1, 0, true},          /* push %rbp */
    {"\x48\x8b\xec", 3, 0, false}, /* mov %rsp, %rbp */
    {"\x48\x89\xe5", 3, 0, false}, /* the same */
    {"\x48\x83\xec", 4, 1, false}, /* sub $N, %rsp */
    {"\x48\x81\xec", 7, 4, false}, /* the same */
};

static void measure_prologue(const struct blob *blob, uint64_t address, struct java_site *site)
{
    uint8_t code[MAX_PROLOGUE + WORD];
    uint64_t entry = blob_field(blob, JVM_NMETHOD_ENTRY, WORD);
    site->frame_size = WORD;
    site->has_saved_rbp = false;
    if (address <= entry || !blob->jvm->read(blob->jvm->context, entry, code, sizeof code))
        return;
    for (size_t at = 0, i = 0; at < MIN_OF(address - entry, (uint64_t)MAX_PROLOGUE) &&
                               i < COUNT_OF(prologue_instructions);) {
        const struct prologue_instruction *known = &prologue_instructions[i++];
        if (memcmp(code + at, known->opcode, strlen(known->opcode)) != 0)
            continue;
        at += known->length;
        site->frame_size +=
            (uint32_t)number_in(code, sizeof code, at - known->operand_size, known->operand_size) +
            known->saves_rbp * WORD;
        site->has_saved_rbp |= known->saves_rbp;
        i = 0;
    }
}

/* An epilogue is: add $N, %rsp; pop %rbp; cmp N(%r15), %rsp; ja safepoint; ret. */
static void measure_frame(const struct blob *blob, uint64_t address, const uint8_t *code,
                          struct java_site *site)
{
    static const uint8_t poll[] = {0x49, 0x3b, 0xa7}, branch[] = {0x0f, 0x87};
    if (address - site->start < blob_field(blob, JVM_BLOB_FRAME_COMPLETE, 4)) {
        measure_prologue(blob, address, site);
    } else if (code[0] == 0x5d) {
        site->frame_size = 2 * WORD;
    } else if (code[0] == 0xc3 || memcmp(code, poll, sizeof poll) == 0 ||
               (memcmp(code, branch, sizeof branch) == 0 &&
                memcmp(code - PROCESSOR_CALL_SIZE, poll, sizeof poll) == 0) ||
               address >= blob->address + blob_field(blob, JVM_NMETHOD_STUBS, 4)) {
        site->frame_size = WORD;
        site->has_saved_rbp = false;
    }
}

/* `code` has the bytes around an instruction that was interrupted, or is NULL after a call. */
static bool describe_compiled(struct jvm *jvm, const struct blob *blob, uint64_t address,
                              const uint8_t *code, struct site_draft *draft)
{
    struct java_site *site = draft->site;
    uint32_t full_size = site->frame_size;
    site->original_pc = (uint32_t)blob_field(blob, JVM_NMETHOD_ORIGINAL_PC, 4);
    site->is_deoptimized = address == blob_field(blob, JVM_NMETHOD_DEOPT_HANDLER, WORD) ||
                           address == blob_field(blob, JVM_NMETHOD_DEOPT_MH_HANDLER, WORD);
    if (code)
        measure_frame(blob, address, code, site);
    struct neighbours neighbours = {0};
    if (site->frame_size == full_size && site->has_saved_rbp)
        neighbours = find_neighbours(blob, address + (code != NULL), site);
    /* With all scopes recorded, each is of the code that leads up to its place. */
    if (jvm->has_all_scopes || (!code && site->has_own_scope))
        neighbours.before = neighbours.after;
    return add_calls(jvm, blob, neighbours, draft);
}

static enum site_kind describe_site(struct jvm *jvm, const struct blob *blob, uint64_t address,
                                    bool is_return_address, struct site_draft *draft)
{
    struct java_site *site = draft->site;
    char name[MAX_STUB_NAME];
    uint8_t code[PROCESSOR_CALL_SIZE + 3];
    int64_t distance;
    site->start = blob_field(blob, JVM_BLOB_CODE_BEGIN, WORD);
    site->end = blob_field(blob, JVM_BLOB_CODE_END, WORD);
    site->frame_size =
        (uint32_t)MAX_OF((int32_t)blob_field(blob, JVM_BLOB_FRAME_WORDS, 4), 0) * WORD;
    site->has_saved_rbp = true;
    jvm_string(jvm, blob_field(blob, JVM_BLOB_NAME, WORD), name, sizeof name);
    if (address - is_return_address < site->start || address - is_return_address >= site->end ||
        !*name || !jvm->read(jvm->context, address - PROCESSOR_CALL_SIZE, code, sizeof code))
        return SITE_UNKNOWN;
    enum call_kind call = processor_for_elf(EM_X86_64)->call_ending(code, &distance);
    site->follows_call = call != CALL_NONE;
    site->callee = call == CALL_DIRECT ? address + (uint64_t)distance : 0;
    if (strcmp(name, "nmethod") != 0 && strcmp(name, "native nmethod") != 0) {
        buffer_add(&draft->text, name, strlen(name) + 1);
        return strcmp(name, "Interpreter") == 0 ? SITE_INTERPRETER : SITE_STUB;
    }
    site->has_own_scope = strcmp(name, "native nmethod") == 0; /* which needs none */
    return describe_compiled(jvm, blob, address,
                             is_return_address ? NULL : code + PROCESSOR_CALL_SIZE, draft)
               ? SITE_COMPILED
               : SITE_UNKNOWN;
}

static struct java_site *read_site(struct jvm *jvm, uint64_t address, bool is_return_address)
{
    union {
        struct java_site site;
        uint8_t room[sizeof(struct java_site) + MAX_CALLS * sizeof(struct java_call)];
    } first = {.site.blob = find_blob(jvm, address - is_return_address)};
    struct site_draft draft = {&first.site, .text = {0}};
    struct blob blob;
    uint64_t identity = first.site.blob ? read_blob(jvm, jvm->read, first.site.blob, &blob) : 0;
    if (identity)
        first.site.kind = describe_site(jvm, &blob, address, is_return_address, &draft);
    /* The JVM runs on meanwhile, and may have freed the blob. */
    if (first.site.kind == SITE_UNKNOWN || draft.text.failed ||
        read_blob(jvm, jvm->read_afresh, first.site.blob, &blob) != identity)
        first.site = (struct java_site){.kind = SITE_UNKNOWN};
    else
        first.site.identity = identity;
    size_t size = sizeof first.site + first.site.call_count * sizeof(struct java_call);
    struct java_site *site = allocate(jvm, size + draft.text.size + 1);
    if (site) {
        memcpy(site, first.room, size);
        site->text = memcpy((char *)site + size, buffer_text(&draft.text), draft.text.size);
    }
    buffer_free(&draft.text);
    return site;
}

/* If other code was seen at the address, there is no telling which of the two an event ran. */
static struct java_site *check_site(struct jvm *jvm, uint64_t key, struct java_site *old)
{
    struct blob blob;
    struct java_site *site = old;
    bool was_known = old && old->kind != SITE_UNKNOWN;
    if (!was_known || read_blob(jvm, jvm->read, old->blob, &blob) != old->identity) {
        site = keep(&jvm->sites, key, read_site(jvm, key >> 1, key & 1));
        if (site && was_known)
            site->since = jvm->now;
    }
    if (site)
        site->checked_at = site->kind == SITE_INTERPRETER ? FOREVER : jvm->now;
    return site;
}

const struct java_site *jvm_site(struct jvm *jvm, uint64_t address, bool is_return_address)
{
    uint64_t key = address << 1 | is_return_address;
    if (key >> 1 != address)
        return NULL;
    struct java_site *site = kept(&jvm->sites, key);
    if (!site || site->checked_at < jvm->time)
        site = may_read(jvm) ? check_site(jvm, key, site) : NULL;
    return site && site->kind != SITE_UNKNOWN && site->since <= jvm->time ? site : NULL;
}
