/*
 * Writes a capture, a round at a time:
 *
 *     define what the round's events use; append them to their CPUs' streams; end the round
 *
 * A round holds exactly the events after the previous watermark, up to and including its own, so
 * rounds never overlap in time. A new segment starts only between rounds and voids all ids: keep
 * none across a change of capture_writer_segment().
 *
 * Different streams may be filled and sealed by different threads at once, and the define calls
 * may run beside them from any thread. All other calls need the writer to themselves.
 *
 * Running out of memory is sticky: defines then return 0, appends do nothing, and the end of the
 * round reports it and writes none of that round, so the output stays readable. So is a breach of
 * the rules below. After either, only finishing and closing work.
 */
#ifndef FORMAT_WRITER_H
#define FORMAT_WRITER_H

#include "base/buffer.h"
#include "base/error.h"
#include "format/model.h"

/*
 * An event weighs 16 bytes plus 8 for each field. A round should end when its events and new
 * definitions near the first limit. Readers refuse one past the second, and so does the writer.
 */
enum {
    CAPTURE_ROUND_WEIGHT = 8 << 20,
    CAPTURE_ROUND_MAX_WEIGHT = 24 << 20,
};

/* Where the bytes go. One call of write() carries whole chunks. */
struct capture_sink {
    bool (*write)(void *context, const void *bytes, size_t size, struct error *error);
    void *context;
};

/* Sinks that write to `*fd`, and append to a buffer. */
struct capture_sink capture_sink_for_fd(int *fd);
struct capture_sink capture_sink_for_buffer(struct buffer *buffer);

struct capture_writer;
struct capture_stream;

/* Copies `info`. Nothing is written before the first round ends. */
struct capture_writer *capture_writer_open(const struct capture_info *info,
                                           struct capture_sink sink, struct error *error);

/* Before the first round: the output is a later part of the recording, which starts at `time`. */
void capture_writer_start_at(struct capture_writer *writer, uint64_t time);

/* Copies the probe. Probes are numbered from 0 in the order added, and outlive segments. */
bool capture_writer_add_probe(struct capture_writer *writer, const struct capture_probe *probe,
                              struct error *error);

uint64_t capture_writer_segment(const struct capture_writer *writer);

/* Equal definitions get one id. */
uint32_t capture_define_thread(struct capture_writer *writer, const struct capture_thread *thread);
uint32_t capture_define_blob(struct capture_writer *writer, const struct capture_blob *blob);
uint32_t capture_define_file(struct capture_writer *writer, const struct capture_file *file);
uint32_t capture_define_function(struct capture_writer *writer,
                                 const struct capture_function *function);
uint32_t capture_define_stack(struct capture_writer *writer, const struct capture_stack *stack);
void capture_define_symbol(struct capture_writer *writer, const struct capture_symbol *symbol);
void capture_define_mapping(struct capture_writer *writer, const struct capture_mapping *mapping);

/* As capture_define_blob() for each, and faster. Each id is stored where its request points. */
struct capture_blob_request {
    struct capture_blob blob;
    uint64_t *id;
};
void capture_define_blobs(struct capture_writer *writer,
                          const struct capture_blob_request *requests, size_t count);

/* What the round's new definitions weigh so far. */
size_t capture_writer_definition_weight(struct capture_writer *writer);

void capture_writer_add_loss(struct capture_writer *writer, const struct capture_loss *loss);

/* The stream of a CPU below the info's cpu_count. It lasts as long as the writer. */
struct capture_stream *capture_writer_stream(struct capture_writer *writer, uint32_t cpu);

/*
 * Times must not decrease within a stream. `values` has one entry for each field of the probe.
 * For many events, format/intake.h is faster.
 */
void capture_stream_append(struct capture_stream *stream, uint32_t probe, uint64_t time,
                           uint32_t thread, const uint64_t *values);

/* After the stream's last event of the round: compresses them now, not when the round ends. */
void capture_stream_seal(struct capture_stream *stream);

/* Writes the round. Starts a new segment afterwards if this one has grown to its size. */
bool capture_writer_end_round(struct capture_writer *writer, uint64_t watermark,
                              int64_t wall_offset, struct error *error);

/* Between rounds: makes the next round start a segment. */
void capture_writer_end_segment(struct capture_writer *writer);

/*
 * Between rounds: writes the end chunk with the index. `reason` says why recording stopped.
 * Further rounds make the next file of a rotated set, so point the sink at that file first.
 */
bool capture_writer_finish(struct capture_writer *writer, const char *reason, struct error *error);

/*
 * Between rounds: ends a copy of the output, and changes nothing in the writer. The copy is what
 * the sink was given from the start of any segment until now, such as a flight recorder's window.
 */
bool capture_writer_finish_copy(const struct capture_writer *writer, struct capture_sink copy,
                                const char *reason, struct error *error);

/*
 * The same in two steps, so that another thread can add the events that the window carries: a whole
 * capture of at most CAPTURE_MAX_CARRIED bytes, or none. Writing frees the ending.
 */
enum {
    CAPTURE_MAX_CARRIED = 3 << 20
};
struct capture_ending;
struct capture_ending *capture_writer_prepare_ending(const struct capture_writer *writer,
                                                     const char *reason, struct error *error);
bool capture_ending_write(struct capture_ending *ending, const void *carried, size_t carried_size,
                          struct capture_sink copy, struct error *error);

/* Makes capture_writer_finish() add such events. The bytes must last until then. */
void capture_writer_carry(struct capture_writer *writer, const struct buffer *carried);

void capture_writer_close(struct capture_writer *writer);

#endif
