#include "import/import.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/units.h"
#include "import/perf/perf.h"

/* The first that recognizes a file reads it. */
static const struct importer *const importers[] = {
    &perf_importer,
};

struct import {
    const struct import_settings *settings;
    struct import_stream stream;
    const struct importer *importer;
    void *input; /* the importer's own */
};

static bool check_readable(const char *path, struct error *error)
{
    return !path || access(path, R_OK) == 0 || error_system(error, errno, "cannot read %s", path);
}

bool import_check_settings(const struct import_settings *settings, struct error *error)
{
    return check_readable(settings->root, error) && check_readable(settings->kallsyms, error);
}

static bool open_stream(struct import_stream *stream, const char *path, struct error *error)
{
    struct stat status;
    stream->file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    if (!stream->file || fstat(fileno(stream->file), &status) != 0)
        return error_system(error, errno, "cannot open it");
    bool is_file = S_ISREG(status.st_mode);
    stream->size = is_file ? (uint64_t)status.st_size : 0;
    stream->modified = (uint64_t)(is_file ? status.st_mtime : time(NULL)) * NS_PER_SECOND;
    stream->is_directory = S_ISDIR(status.st_mode);
    if (!stream->is_directory)
        stream->start_size = fread(stream->start, 1, sizeof stream->start, stream->file);
    return true;
}

static const struct importer *find_importer(const struct import_stream *stream, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(importers); i++)
        if (importers[i]->recognizes(stream))
            return importers[i];
    struct buffer nouns = {0};
    for (size_t i = 0; i < COUNT_OF(importers); i++)
        buffer_printf(&nouns, "%s%s", i > 0 ? " or " : "", importers[i]->noun);
    error_begin(error, 0, "it is not %s", buffer_text(&nouns));
    buffer_free(&nouns);
    return NULL;
}

struct import *import_open(const char *path, const struct import_settings *settings,
                           struct error *error)
{
    struct import *import = calloc(1, sizeof *import);
    if (!import) {
        error_begin_no_memory(error);
        return NULL;
    }
    import->settings = settings;
    if (open_stream(&import->stream, path, error) &&
        (import->importer = find_importer(&import->stream, error)) &&
        (import->input = import->importer->open(&import->stream, error)))
        return import;
    import_close(import);
    return NULL;
}

bool import_convert(struct import *import, struct capture_sink sink, struct error *error)
{
    return import->importer->convert(import->input, import->settings, sink, error);
}

void import_close(struct import *import)
{
    if (!import)
        return;
    if (import->importer && import->input)
        import->importer->close(import->input);
    if (import->stream.file && import->stream.file != stdin)
        fclose(import->stream.file);
    free(import);
}
