#include "symbolize/debug/perf_maps.h"

#include "base/file.h"
#include "base/glob.h"

enum {
    MAX_FILE_SIZE = 1 << 30,
    SOME_TIME = 1,
};

bool given_maps_add(struct given_maps *maps, const char *path, struct error *error)
{
    struct buffer text = {0};
    struct given_map given = {.path = path};
    bool ok = file_read(path, MAX_FILE_SIZE, &text, error);
    buffer_add_char(&text, '\n');
    if (ok)
        jit_map_add_lines(&given.map, text.data, text.size, JIT_ANY_TIME);
    buffer_free(&text);
    if (ok && !given.map.code.mappings)
        ok = error_set(error, "%s is not a perf map: no line of it reads START SIZE NAME", path);
    if (ok && (VECTOR_PUSH(&maps->list, given) || error_no_memory(error)))
        return true;
    jit_map_free(&given.map);
    return false;
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const struct symbol *given_maps_find(struct given_maps *maps, const char *path, uint64_t address,
                                     struct symbol *found)
{
    maps->was_asked = true;
    bool is_found = false;
    VECTOR_EACH(given, &maps->list) {
        const char *name = base_name(given->path);
        if (glob_matches("perf-[0-9]*.map", name) && strcmp(name, base_name(path)) != 0)
            continue;
        given->was_applied = true;
        is_found = is_found || jit_map_find(&given->map, address, SOME_TIME, found);
    }
    return is_found && found->name_length > 0 ? found : NULL;
}

void given_maps_free(struct given_maps *maps, const struct notes *notes)
{
    VECTOR_EACH(given, &maps->list) {
        if (maps->was_asked && !given->was_applied)
            note(notes,
                 "%s was not used: no frame without a name is of that pid; if the process had "
                 "another in its container, give the file the name that the frames show",
                 given->path);
        jit_map_free(&given->map);
    }
    VECTOR_FREE(&maps->list);
}
