#include "tools/cli/samples.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Beside the program first, so that any PREFIX works, and a tree that was moved. */
static const char *const places[] = {"../share/dtrec/", "", "/usr/local/share/dtrec/",
                                     "/usr/share/dtrec/"};

bool cli_find_installed(const char *name, char path[PATH_MAX])
{
    char program[PATH_MAX] = "";
    char *slash =
        readlink("/proc/self/exe", program, sizeof program - 1) > 0 ? strrchr(program, '/') : NULL;
    if (slash)
        slash[1] = '\0';
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        bool is_absolute = places[i][0] == '/';
        snprintf(path, PATH_MAX, "%s%s%s", is_absolute ? "" : program, places[i], name);
        if ((is_absolute || slash) && access(path, R_OK) == 0)
            return true;
    }
    return false;
}

static bool is_script_name(const char *name)
{
    const char *extension = strrchr(name, '.');
    return extension && strcmp(extension, ".d") == 0;
}

const char *cli_find_script(const char *name, struct arena *arena)
{
    char directory[PATH_MAX];
    if (strchr(name, '/') || access(name, F_OK) == 0 || !cli_find_installed("samples", directory))
        return name;
    const char *path =
        arena_printf(arena, "%s/%s%s", directory, name, is_script_name(name) ? "" : ".d");
    return path && access(path, F_OK) == 0 ? path : name;
}

void cli_each_sample(void (*visit)(void *context, const char *name), void *context)
{
    char path[PATH_MAX];
    DIR *directory = cli_find_installed("samples", path) ? opendir(path) : NULL;
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (is_script_name(entry->d_name)) {
            snprintf(path, sizeof path, "%.*s", (int)strlen(entry->d_name) - 2, entry->d_name);
            visit(context, path);
        }
    }
    closedir(directory);
}
