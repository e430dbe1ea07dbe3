#include "symbolize/local.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "symbolize/binary.h"
#include "symbolize/kallsyms.h"
#include "symbolize/root.h"
#include "symbolize/unwind/unwind.h"

enum {
    MAX_KALLSYMS_SIZE = 256 << 20
};

struct local_names {
    struct binary *binary; /* NULL for the kernel */
    struct kallsyms kernel;
    uint64_t slide; /* from a recorded address to one of `kernel` */
};

static struct binary *open_build(int root, const char *path, const struct build_id *wanted)
{
    struct error ignored;
    int fd = root_open_file(root, path);
    struct elf_file *file = fd >= 0 ? elf_file_open(fd, &ignored) : NULL;
    if (file && wanted->size > 0 && !build_id_equal(wanted, elf_file_build_id(file))) {
        elf_file_close(file);
        return NULL;
    }
    return binary_open(file);
}

/* perf record keeps a copy of each file that it sampled, and perf archive moves those. */
static struct binary *open_cached(const char *path, const struct build_id *id)
{
    const char *home = getenv("HOME");
    struct build_id_text hex = build_id_hex(id);
    char cached[4096];
    if (!home || id->size < 2)
        return NULL;
    snprintf(cached, sizeof cached, "%s/.debug/.build-id/%.2s/%s/%s", home, hex.text, hex.text + 2,
             strcmp(path, "[vdso]") == 0 ? "vdso" : "elf");
    return open_build(OWN_ROOT, cached, id);
}

static void describe_code(const struct elf_file *elf, struct capture_file *file)
{
    size_t count;
    const struct elf_segment *segments = elf_file_segments(elf, &count);
    for (size_t i = 0; i < count && file->code_count < CAPTURE_MAX_CODE; i++)
        if (segments[i].executable)
            file->code[file->code_count++] = (struct capture_code){
                segments[i].offset, segments[i].file_size, segments[i].address};
}

static struct binary *find_binary(int root, const struct capture_file *file)
{
    struct build_id id = build_id_from(file->build_id, file->build_id_size);
    struct binary *binary = file->path[0] == '/' ? open_build(root, file->path, &id) : NULL;
    if (!binary)
        binary = open_cached(file->path, &id);
    if (binary)
        binary_attach_debug_file(binary, root, file->path);
    return binary;
}

struct local_names *local_names_of_file(const char *root_path, struct capture_file *file)
{
    int root = root_path ? root_open_directory(OWN_ROOT, root_path) : OWN_ROOT;
    struct local_names *names = calloc(1, sizeof *names);
    if (names && root != -1)
        names->binary = find_binary(root, file);
    if (root >= 0)
        close(root);
    if (!names || !names->binary) {
        free(names);
        return NULL;
    }
    describe_code(binary_file(names->binary), file);
    return names;
}

/* 0 if it is absent or hidden. */
static uint64_t address_of(const char *text, const char *name)
{
    char ending[128];
    snprintf(ending, sizeof ending, " %s\n", name);
    const char *line = strstr(text, ending);
    while (line && line > text && line[-1] != '\n')
        line--;
    return line ? strtoull(line, NULL, 16) : 0;
}

struct local_names *local_names_of_kernel(const char *path, const char *anchor, uint64_t address)
{
    struct error ignored;
    struct buffer text = {0};
    struct local_names *names = calloc(1, sizeof *names);
    bool ok =
        names && file_read(path ? path : "/proc/kallsyms", MAX_KALLSYMS_SIZE, &text, &ignored);
    uint64_t here = ok ? address_of(buffer_text(&text), anchor) : 0;
    if (here != 0 && address != 0 &&
        kallsyms_parse(&names->kernel, text.data, text.size, &ignored)) {
        names->slide = here - address;
    } else {
        local_names_close(names);
        names = NULL;
    }
    buffer_free(&text);
    return names;
}

bool local_names_find(struct local_names *names, const char *module, uint64_t place,
                      struct local_function *function)
{
    uint64_t address = place + names->slide;
    const struct symbol *symbol = NULL;
    /* Each boot puts modules somewhere else, whatever it does with the kernel itself. */
    if (!names->binary && (names->slide == 0 || strcmp(module, KALLSYMS_KERNEL) == 0))
        symbol = symbol_table_find(&names->kernel.functions, address);
    else if (names->binary && elf_file_address_of(binary_file(names->binary), place, &address))
        symbol = binary_function_at(names->binary, address);
    if (!symbol || address - symbol->start > place)
        return false;
    function->start = place - (address - symbol->start);
    function->size = symbol->size;
    symbol_add_name(symbol, &function->name);
    return true;
}

static const struct processor *find_processor(const char *architecture, bool is_32_bit)
{
    if (architecture && strcmp(architecture, "x86_64") == 0)
        return processor_for_elf(is_32_bit ? EM_386 : EM_X86_64);
    if (architecture && strcmp(architecture, "aarch64") == 0 && !is_32_bit)
        return processor_for_elf(EM_AARCH64);
    return NULL;
}

bool local_can_unwind(const char *architecture)
{
    return find_processor(architecture, false) != NULL;
}

static bool locate(void *context, uint64_t address, struct code_place *place)
{
    const struct local_sample *sample = context;
    struct local_names *names = NULL;
    bool is_code = sample->locate(sample->context, address, &names, &place->offset);
    place->binary = names ? names->binary : NULL;
    return is_code;
}

enum capture_stack_end local_unwind(const struct local_sample *sample,
                                    uint64_t addresses[CAPTURE_MAX_FRAMES], uint32_t *depth)
{
    const struct processor *processor = find_processor(sample->architecture, sample->is_32_bit);
    uint64_t saved[PROCESSOR_SAVED_WORDS] = {0};
    *depth = 0;
    if (!processor)
        return STACK_BROKEN;
    for (size_t i = 0; i < processor->register_count; i++)
        saved[processor->saved_word[i]] = sample->registers[processor->perf_number[i]];
    struct unwind_sample copy = {
        .saved_registers = saved,
        .stack = {saved[processor->saved_word[processor->stack_pointer]], sample->stack,
                  sample->stack_size},
        .processor = processor,
    };
    struct unwound_frame frames[CAPTURE_MAX_FRAMES];
    enum capture_stack_end end =
        unwind(&copy, &(struct code_map){locate, .context = (void *)sample}, frames,
               CAPTURE_MAX_FRAMES, depth);
    for (uint32_t i = 0; i < *depth; i++)
        addresses[i] = frames[i].address;
    return end;
}

void local_names_close(struct local_names *names)
{
    if (!names)
        return;
    if (names->binary)
        binary_close(names->binary);
    kallsyms_free(&names->kernel);
    free(names);
}
