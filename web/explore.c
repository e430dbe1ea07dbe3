#include "web/explore.h"

#include <errno.h>
#include <stdio.h>

#include "base/escape.h"
#include "base/file.h"
#include "format/recordings.h"

enum {
    LARGEST_VIEWER = 16 * MIB,
    PIECE_SIZE = 3 * MIB, /* a browser limits the length of a string, so a file comes in pieces */
};

/* A cut restates the definitions that it uses, so it can outweigh the bytes that it came from. */
#define MOST_BYTES_OF_CUT (EXPLORE_MOST_BYTES / 4 * 3)

/* The first time from which the rest of the capture fits. No events are read. */
static bool find_cut(struct capture_strings paths, uint64_t *time, struct error *error)
{
    struct capture_reader *reader = capture_reader_open(paths.items, paths.count, NULL, error);
    if (!reader)
        return false;
    uint32_t count = capture_reader_probe_count(reader);
    struct capture_need *needs = calloc(count + 1, sizeof *needs);
    const struct capture_selection nothing = {needs, count};
    const struct capture_round *round;
    bool ok = needs || error_no_memory(error);
    capture_reader_select(reader, &nothing);
    while (ok &&
           capture_reader_offset(reader) + MOST_BYTES_OF_CUT <
               capture_reader_status(reader)->size &&
           (ok = capture_reader_next(reader, &round, error)) && round) {
        *time = round->watermark;
        capture_round_release(round);
    }
    capture_reader_close(reader);
    free(needs);
    return ok;
}

bool explore_check_size(const struct analyze_capture *capture, struct capture_strings paths,
                        struct error *error)
{
    const struct capture_status *status = capture_reader_status(analyze_reader(capture));
    uint64_t time = status->start_time;
    if (status->size <= EXPLORE_MOST_BYTES)
        return true;
    if (!find_cut(paths, &time, error))
        return false;
    struct buffer names = {0};
    for (size_t i = 0; i < paths.count; i++) {
        buffer_add_char(&names, ' ');
        escape_shell_line(&names, paths.items[i]);
    }
    error_begin(error, 0, "the capture is %s, and a browser takes %s at most",
                units_size_text(status->size).text, units_size_text(EXPLORE_MOST_BYTES).text);
    error_add_detail(error, "its last %s would fit: dttool cut --from %s%s -o part.dtr",
                     units_duration_text(status->end_time - MIN_OF(time, status->end_time)).text,
                     moment_offset_text(time, status->start_time).text, buffer_text(&names));
    buffer_free(&names);
    return false;
}

static void add_base64(struct buffer *out, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        uint8_t in[3] = {0};
        size_t count = MIN_OF(size - at, sizeof in);
        memcpy(in, bytes + at, count);
        uint32_t bits = (uint32_t)(in[0] << 16 | in[1] << 8 | in[2]);
        char group[] = {digits[bits >> 18], digits[bits >> 12 & 63], digits[bits >> 6 & 63],
                        digits[bits & 63]};
        memset(group + count + 1, '=', sizeof in - count);
        buffer_add(out, group, sizeof group);
    }
}

static bool send_text(struct buffer *text, const struct print_sink *sink, struct error *error)
{
    size_t size = text->size;
    text->size = 0;
    return text->failed ? error_no_memory(error)
                        : sink->write(sink->context, text->data, size, error);
}

/* The page joins the pieces that have one number. It gets no directory's name. */
static bool write_file(const char *path, size_t number, struct buffer *text,
                       const struct print_sink *sink, struct error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return error_system(error, errno, "cannot open %s", path);
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    uint8_t *piece = malloc(PIECE_SIZE);
    bool ok = piece || error_no_memory(error);
    for (size_t size; ok && (size = fread(piece, 1, PIECE_SIZE, file)) > 0;) {
        buffer_printf(text, "<span hidden data-role=\"capture\" data-number=\"%zu\" data-name=\"",
                      number);
        escape_markup(text, name, strlen(name));
        buffer_add_string(text, "\"><!--");
        add_base64(text, piece, size);
        buffer_add_string(text, "--></span>\n");
        ok = send_text(text, sink, error);
    }
    ok = ok && (!ferror(file) || error_system(error, errno, "cannot read %s", path));
    free(piece);
    fclose(file);
    return ok;
}

/* The viewer leaves its <body> open, so that the capture can simply follow. */
bool explore_write(const char *viewer_path, struct capture_strings paths,
                   const struct print_sink *sink, struct error *error)
{
    struct capture_set set;
    struct buffer text = {0};
    bool ok = capture_set_open(&set, paths.items, paths.count, error) &&
              file_read(viewer_path, LARGEST_VIEWER, &text, error) && send_text(&text, sink, error);
    for (size_t i = 0; ok && i < set.files.count; i++)
        ok = write_file(set.files.items[i].path, i, &text, sink, error);
    buffer_free(&text);
    capture_set_close(&set);
    return ok;
}
