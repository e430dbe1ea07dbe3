/*
 * Turns what clauses record into output:
 *
 *     printer_begin_clause(); one call for each action; printer_end_clause()
 *
 * Output is buffered, and a clause's share can be held back. Running out of memory and
 * a failed write are sticky, and reported when the clause ends.
 */
#ifndef ANALYZE_PRINT_PRINTER_H
#define ANALYZE_PRINT_PRINTER_H

#include "analyze/aggregate/aggregate.h"
#include "analyze/print/sink.h"

/* A typed value that an action records. */
struct print_value {
    const struct d_type *type;
    uint64_t word;     /* a scalar, or a handle's word from `names` */
    const char *bytes; /* a string (no NUL is needed), array or struct */
    size_t size;
    bool is_literal; /* the program spells it out, so it may steer a terminal */
};

/* The event that a clause runs for. It must last until the clause ends. */
struct print_event {
    const struct capture_probe *probe; /* its id and four names are read */
    uint32_t cpu;
    uint64_t time;
    int64_t wall_offset;
    const struct capture_segment *segment; /* NULL for events that no capture holds */
    const struct capture_thread *thread;   /* NULL likewise */
    const uint64_t *values;                /* by field, for a style that `reads_fields` */
    bool is_held;                          /* the clause will end with printer_hold_clause() */
    /* Where several recordings run together: the event's own, and what sets its threads apart. */
    const struct capture_info *origin;
    uint64_t salt;
};

struct printer_setup {
    struct print_sink sink;
    const struct print_style *style; /* style.h; NULL for DTrace's text */
    struct names *names;
    const struct d_options *options; /* not copied, so that setopt() takes effect */
    const struct capture_info *info; /* for its time zone; NULL for this machine's */
};

struct printer;

struct printer *printer_open(const struct printer_setup *setup, struct error *error);
/* Drops whatever was not flushed. */
void printer_close(struct printer *printer);

/* Only for a clause that records data; one that does not needs neither call. */
void printer_begin_clause(struct printer *printer, const struct print_event *event);
bool printer_end_clause(struct printer *printer, struct error *error);

/* For speculate(): ends the clause, and appends its output to `held`. */
bool printer_hold_clause(struct printer *printer, struct buffer *held, struct error *error);
/* For commit(), inside a clause or between two: shows what was held, before the open clause. */
void printer_commit(struct printer *printer, const struct buffer *held);

/* printf(). `values` are the action's operands. */
void printer_printf(struct printer *printer, const struct d_format *format,
                    const struct print_value *values, size_t count);

/* The text of system() or freopen(): as printf(), but appended to `out`. */
void printer_expand(struct printer *printer, const struct d_format *format,
                    const struct print_value *values, size_t count, struct buffer *out);

/* trace(), and stack(), sym() and their kin as statements. */
void printer_trace(struct printer *printer, const struct print_value *value);

void printer_tracemem(struct printer *printer, const void *bytes, size_t size);

/* print(). For print(pointer), `value` is what it points to and `address` is not NULL. */
void printer_print(struct printer *printer, const struct print_value *value,
                   const uint64_t *address);

/* printa(). `format` may be NULL. */
void printer_printa(struct printer *printer, const struct d_format *format,
                    struct aggregation *const *aggregations, size_t count);

/* Writes out all that was printed: before a message on stderr, system(), or a wait for input. */
bool printer_flush(struct printer *printer, struct error *error);

/* Flushes, then sends later output elsewhere, for freopen(). */
bool printer_redirect(struct printer *printer, struct print_sink sink, struct error *error);

/*
 * A printer for another thread, with the parent's options and no heading. What it writes to `sink`
 * is what the parent would have written, if the style is DTrace's text and flowindent is off.
 */
struct printer *printer_fork(const struct printer *parent, struct names *names,
                             struct print_sink sink, struct error *error);

/* Between clauses: writes the output of a fork, after all that was printed so far. */
bool printer_relay(struct printer *printer, const void *bytes, size_t size, struct error *error);

/* After END: shows the aggregations that no printa() has shown, and flushes. */
bool printer_finish(struct printer *printer, const struct aggregates *aggregates,
                    struct error *error);

#endif
