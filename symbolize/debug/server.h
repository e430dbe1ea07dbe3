/* A debuginfod server. libdebuginfod is loaded only now, so nothing else depends on it. */
#ifndef SYMBOLIZE_DEBUG_SERVER_H
#define SYMBOLIZE_DEBUG_SERVER_H

#include "base/notes.h"
#include "symbolize/elf/file.h"

struct debug_server;

/*
 * Sets DEBUGINFOD_URLS, the only way to tell the library where to ask, so call it before other
 * threads start. `urls` is a list with spaces between.
 */
struct debug_server *debug_server_open(const char *urls, const struct notes *notes,
                                       struct error *error);
void debug_server_close(struct debug_server *server);

/*
 * NULL if the server does not have it. A failure is noted. A server that cannot be reached, or that
 * fails several times in a row, is not asked again.
 */
struct elf_file *debug_server_find(struct debug_server *server, const struct build_id *id);

#endif
