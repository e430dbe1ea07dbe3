#include "base/escape.h"
#include "base/probe_names.h"
#include "edit/redact/redactor.h"
#include "format/token.h"
#include "format/wire/bytes.h"

/* Every machine has these, and stacks are hard to read without them. */
static const char *const common_modules[] = {
    "a.out",
    "[vdso]",
    "libc.so.6",
    "libm.so.6",
    "libpthread.so.0",
    "libstdc++.so.6",
    "libgcc_s.so.1",
    "ld-linux-x86-64.so.2",
    "ld-linux-aarch64.so.1",
    "ld-linux.so.2",
};

static void add_to_table(struct redaction_table *table, const char *token, const char *piece,
                         size_t size)
{
    size_t known = table->tokens.entries.count;
    uint32_t number = interner_add(&table->tokens, token, TOKEN_SIZE);
    table->text->failed |= number == INTERNER_NONE;
    if (number != known)
        return;
    buffer_printf(table->text, "%.*s\t", TOKEN_SIZE, token);
    escape_line(table->text, piece, size);
    buffer_add_char(table->text, '\n');
}

static void add_token(const struct redactor *redactor, struct buffer *out, const char *piece,
                      size_t size)
{
    struct capture_strings kept = {redactor->kept.items, redactor->kept.count};
    if (token_piece_is_kept(kept, piece, size)) {
        buffer_add(out, piece, size);
        return;
    }
    uint64_t hash = siphash(redactor->key, piece, size);
    buffer_add_string(out, TOKEN_PREFIX);
    for (size_t i = strlen(TOKEN_PREFIX); i < TOKEN_SIZE; i++, hash /= 32)
        buffer_add_char(out, TOKEN_DIGITS[hash % 32]);
    if (redactor->table && !out->failed)
        add_to_table(redactor->table, out->data + out->size - TOKEN_SIZE, piece, size);
}

void redactor_add_tokens(const struct redactor *redactor, struct buffer *out, const char *text,
                         size_t size)
{
    for (const char *slash; (slash = memchr(text, '/', size)); text = slash + 1) {
        add_token(redactor, out, text, (size_t)(slash - text));
        buffer_add_char(out, '/');
        size -= (size_t)(slash - text) + 1;
    }
    add_token(redactor, out, text, size);
}

const char *redactor_keep_result(struct redactor *redactor, struct buffer *text)
{
    const char *copy = text->failed ? NULL : arena_copy(&redactor->arena, text->data, text->size);
    redactor->out_of_memory |= !copy;
    text->size = 0;
    return copy ? copy : "";
}

const char *redact_text(struct redactor *redactor, const char *text)
{
    if (!text)
        return NULL;
    redactor_add_tokens(redactor, &redactor->text, text, strlen(text));
    return redactor_keep_result(redactor, &redactor->text);
}

const char *redact_module(struct redactor *redactor, const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    for (size_t i = 0; i < COUNT_OF(common_modules); i++) {
        if (strcmp(name, common_modules[i]) == 0) {
            redactor_add_tokens(redactor, &redactor->text, path, (size_t)(name - path));
            buffer_add_string(&redactor->text, name);
            return redactor_keep_result(redactor, &redactor->text);
        }
    }
    return redact_text(redactor, path);
}

const char *redact_module_pattern(struct redactor *redactor, const char *pattern, bool is_private)
{
    const char *hidden = NULL;
    size_t count = 0;
    if (!pattern[strspn(pattern, "*?")] || strcmp(pattern, "a.out") == 0)
        return pattern;
    VECTOR_EACH(module, &redactor->modules.entries) {
        if (!probe_module_matches(pattern, "pid0", module->bytes))
            continue;
        const char *name = redact_module(redactor, module->bytes);
        hidden = strcmp(name, module->bytes) != 0 ? name : hidden;
        count++;
    }
    if (hidden && count == 1)
        return hidden;
    return hidden || (count == 0 && is_private) ? redact_module(redactor, pattern) : pattern;
}

uint64_t redact_number(const struct redactor *redactor, uint64_t number)
{
    char bytes[9] = {'/'}; /* no piece of text has one */
    store_u64(bytes + 1, number);
    return number ? siphash(redactor->key, bytes, sizeof bytes) : 0;
}

uint64_t redact_kernel_address(const struct redactor *redactor, uint64_t address)
{
    return UINT64_C(0xff) << 56 | redact_number(redactor, address) >> 9;
}

bool redactor_tidy(struct redactor *redactor)
{
    arena_free(&redactor->arena);
    return !redactor->out_of_memory;
}

void redactor_free(struct redactor *redactor)
{
    VECTOR_FREE(&redactor->kept);
    interner_free(&redactor->modules);
    interner_free(&redactor->probe_literals);
    arena_free(&redactor->arena);
    buffer_free(&redactor->text);
}
