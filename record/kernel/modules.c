#include "record/kernel/modules.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define BTF_DIRECTORY "/sys/kernel/btf"

static bool add_module(struct kernel_modules *modules, const char *name, struct btf *btf)
{
    struct kernel_module module = {arena_string(&modules->arena, name), btf, 1, btf__type_cnt(btf),
                                   .first_number = 0};
    if (modules->list.count > 0) {
        const struct kernel_module *last = &modules->list.items[modules->list.count - 1];
        module.first_type = modules->list.items[0].end_type;
        module.first_number = last->first_number + last->end_type - last->first_type;
    }
    return module.name && VECTOR_PUSH(&modules->list, module);
}

static bool add_module_file(struct kernel_modules *modules, const char *name)
{
    if (name[0] == '.' || strcmp(name, "vmlinux") == 0)
        return true;
    char path[sizeof BTF_DIRECTORY + NAME_MAX + 1];
    snprintf(path, sizeof path, BTF_DIRECTORY "/%s", name);
    struct btf *btf = btf__parse_raw_split(path, modules->list.items[0].btf);
    if (!btf || add_module(modules, name, btf))
        return true;
    btf__free(btf);
    return false;
}

struct kernel_modules *kernel_modules_open(struct kernel_types *kernel, struct error *error)
{
    struct kernel_modules *modules = calloc(1, sizeof *modules);
    bool ok = modules && add_module(modules, "vmlinux", kernel_types_btf(kernel));
    struct dirent **entries = NULL;
    int count = ok ? scandir(BTF_DIRECTORY, &entries, NULL, alphasort) : 0;
    for (int i = 0; i < count; i++) {
        ok = ok && add_module_file(modules, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    if (ok)
        return modules;
    kernel_modules_close(modules);
    error_begin_no_memory(error);
    return NULL;
}

void kernel_modules_close(struct kernel_modules *modules)
{
    if (!modules)
        return;
    VECTOR_EACH(module, &modules->list) {
        if (module != modules->list.items)
            btf__free(module->btf);
        if (module->btf_fd > 0)
            close(module->btf_fd);
        map_free(&module->type_names);
    }
    VECTOR_FREE(&modules->list);
    arena_free(&modules->arena);
    free(modules);
}

static bool is_btf_of(int fd, const char *module)
{
    char name[64] = "";
    struct bpf_btf_info info = {.name = (uintptr_t)name, .name_len = sizeof name};
    uint32_t size = sizeof info;
    return bpf_obj_get_info_by_fd(fd, &info, &size) == 0 && info.kernel_btf &&
           strcmp(name, module) == 0;
}

int kernel_module_btf_fd(struct kernel_module *module)
{
    if (module->first_type == 1 || module->btf_fd > 0)
        return module->btf_fd;
    for (uint32_t id = 0; bpf_btf_get_next_id(id, &id) == 0;) {
        int fd = bpf_btf_get_fd_by_id(id);
        if (fd > 0 && is_btf_of(fd, module->name))
            return module->btf_fd = fd;
        if (fd > 0)
            close(fd);
    }
    return -1;
}

static const struct btf_type *skip(const struct btf *btf, uint32_t *id)
{
    const struct btf_type *type = btf__type_by_id(btf, *id);
    while (btf_is_mod(type) || btf_is_typedef(type))
        type = btf__type_by_id(btf, *id = type->type);
    return type;
}

static const char *integer_name(const struct btf_type *type, bool is_signed)
{
    static const char *const names[][2] = {{"unsigned char", "char"},
                                           {"unsigned short", "short"},
                                           {"unsigned int", "int"},
                                           {"unsigned long", "long"}};
    return names[(type->size > 1) + (type->size > 2) + (type->size > 4)][is_signed];
}

static bool is_signed(const struct btf_type *type)
{
    return btf_is_int(type) ? (btf_int_encoding(type) & BTF_INT_SIGNED) != 0
                            : btf_is_any_enum(type) && btf_kflag(type);
}

static const char *pointer_name(struct kernel_modules *modules, const struct btf *btf, uint32_t id)
{
    const struct btf_type *target = skip(btf, &id);
    const char *name = btf__name_by_offset(btf, target->name_off);
    if (btf_is_ptr(target)) {
        const char *inner = pointer_name(modules, btf, target->type);
        return inner ? arena_printf(&modules->arena, "%s*", inner) : NULL;
    }
    /* The kernel's char is unsigned, and is still meant as text. */
    if (btf_is_int(target) || btf_is_any_enum(target))
        return arena_printf(&modules->arena, "%s *",
                            integer_name(target, is_signed(target) || strcmp(name, "char") == 0));
    if (btf_is_composite(target) && name[0] && id < modules->list.items[0].end_type)
        return arena_printf(&modules->arena, "%s %s *", btf_is_union(target) ? "union" : "struct",
                            name);
    return "void *";
}

struct value_type kernel_module_type(struct kernel_modules *modules, struct kernel_module *module,
                                     uint32_t id)
{
    const struct btf_type *type = skip(module->btf, &id);
    if (btf_is_int(type) || btf_is_any_enum(type))
        return (struct value_type){integer_name(type, is_signed(type)), type->size, is_signed(type),
                                   false};
    if (!btf_is_ptr(type))
        return (struct value_type){"unsigned long", id ? type->size : 0, false, false};
    struct map_entry *entry = map_insert(&module->type_names, id);
    if (entry && !entry->pointer)
        entry->pointer = (void *)pointer_name(modules, module->btf, type->type);
    return (struct value_type){entry ? entry->pointer : NULL, sizeof(void *), false, true};
}
