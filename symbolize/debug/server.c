#include "symbolize/debug/server.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define LIBRARY "libdebuginfod.so.1"

enum {
    MOST_FAILURES_IN_A_ROW = 3 /* each may be a timeout, which is 90 seconds unless it is set */
};

struct debuginfod_client;

struct debug_server {
    struct notes notes;
    struct debuginfod_client *client;
    unsigned failures_in_a_row;
    bool is_given_up;
    struct debuginfod_client *(*begin)(void);
    int (*find)(struct debuginfod_client *client, const unsigned char *id, int size, char **path);
    void (*end)(struct debuginfod_client *client);
};

/* The library is never unloaded: it brings in libcurl, which does not expect that. */
static bool load(struct debug_server *server, struct error *error)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);
    if (!library) {
        error_begin(error, 0, "cannot use a debuginfod server: %s", dlerror());
        return error_hint(error, "install elfutils' client library (libdebuginfod1 on Debian), "
                                 "or fetch the debug files and use --debug-dir");
    }
    server->begin = dlsym(library, "debuginfod_begin");
    server->find = dlsym(library, "debuginfod_find_debuginfo");
    server->end = dlsym(library, "debuginfod_end");
    return (server->begin && server->find && server->end) ||
           error_set(error, "cannot use a debuginfod server: " LIBRARY " lacks its functions");
}

static bool start(struct debug_server *server, const char *urls, struct error *error)
{
    if (!strstr(urls, "://"))
        return error_set(error, "'%s' is not a URL; a debuginfod server's starts with https://",
                         urls);
    if (!load(server, error))
        return false;
    server->client = setenv("DEBUGINFOD_URLS", urls, 1) == 0 ? server->begin() : NULL;
    return server->client || error_no_memory(error);
}

struct debug_server *debug_server_open(const char *urls, const struct notes *notes,
                                       struct error *error)
{
    struct debug_server *server = calloc(1, sizeof *server);
    if (!server) {
        error_begin_no_memory(error);
        return NULL;
    }
    server->notes = *notes;
    if (start(server, urls, error))
        return server;
    free(server);
    return NULL;
}

void debug_server_close(struct debug_server *server)
{
    if (server)
        server->end(server->client);
    free(server);
}

/* A server may take too long over one large file and still deliver the others. */
static void note_failure(struct debug_server *server, const struct build_id *id, int code)
{
    server->is_given_up = code == ECONNREFUSED || code == EHOSTUNREACH ||
                          ++server->failures_in_a_row == MOST_FAILURES_IN_A_ROW;
    const char *cause =
        code == ETIME ? "it took too long; DEBUGINFOD_TIMEOUT allows more seconds" : strerror(code);
    if (server->is_given_up)
        note(&server->notes,
             "cannot get debug files from the debuginfod server, which is not asked again: %s",
             cause);
    else
        note(&server->notes,
             "cannot get the debug file for build ID %s from the debuginfod server: %s",
             build_id_hex(id).text, cause);
}

struct elf_file *debug_server_find(struct debug_server *server, const struct build_id *id)
{
    if (server->is_given_up)
        return NULL;
    int fd = server->find(server->client, id->bytes, (int)id->size, NULL);
    if (fd < 0 && fd != -ENOENT)
        note_failure(server, id, -fd);
    else
        server->failures_in_a_row = 0;
    if (fd < 0)
        return NULL;
    struct error ignored;
    struct elf_file *file = elf_file_open(fd, &ignored);
    if (file && build_id_equal(elf_file_build_id(file), id))
        return file;
    note(&server->notes, "the debuginfod server's file for build ID %s is not of that build",
         build_id_hex(id).text);
    elf_file_close(file);
    return NULL;
}
