#include "record/plan/fields.h"

#include "record/bpf/facts.h"
#include "record/bpf/frame.h"
#include "record/plan/code.h"
#include "record/plan/resolve.h"

/*
 * Terms share subterms, so emitting one as a tree could take exponential code. Each long subterm is
 * therefore computed once, into a field of its own, and read from there.
 */
enum {
    LONG_PART = 16,
    LONG_NAME = 64,
};

/* The `data` of the facts made here. */
struct computed {
    const struct probe_plan *probe_plan;
    uint32_t field;
    const struct term *value, *guard;
    struct fact inner;
};

void fields_fail_no_memory(struct fields *fields)
{
    if (!fields->failed)
        error_begin_no_memory(fields->error);
    fields->failed = true;
}

static void refuse(struct fields *fields, const char *reason)
{
    const struct probe *probe = fields->probe;
    if (fields->failed)
        return;
    fields->failed = true;
    if (fields->cause)
        resolve_refuse(fields->cause, fields->error, "%s:%s:%s:%s %s", probe->provider,
                       probe->module, probe->function, probe->name, reason);
    else
        error_begin(fields->error, 0, "cannot record what --with asks for: %s:%s:%s:%s %s",
                    probe->provider, probe->module, probe->function, probe->name, reason);
}

const char *fields_keep_text(struct fields *fields, struct buffer *text)
{
    const char *copy = text->failed ? NULL : arena_string(&fields->plan->arena, buffer_text(text));
    buffer_free(text);
    if (!copy)
        fields_fail_no_memory(fields);
    return copy ? copy : "";
}

struct fact *fields_add(struct fields *fields, uint32_t count)
{
    _Static_assert(CAPTURE_MAX_FIELDS == 128, "the message gives the number");
    if (fields->count + count > CAPTURE_MAX_FIELDS)
        refuse(fields, "would need more than 128 fields, with two for each piece of memory");
    if (fields->failed)
        return NULL;
    fields->count += count;
    return &fields->facts[fields->count - count];
}

static void add_computed(struct fields *fields, struct fact fact, struct computed computed)
{
    computed.probe_plan = fields->probe_plan;
    computed.field = fields->count;
    fact.data = arena_copy(&fields->plan->arena, &computed, sizeof computed);
    if (!fact.data)
        fields_fail_no_memory(fields);
    struct fact *room = fields_add(fields, 1);
    if (room)
        *room = fact;
}

static struct code code_for(struct emitter *e, const struct computed *computed)
{
    return (struct code){e, computed->probe_plan, .fields = computed->field, .has_record = true};
}

static void emit_integer(struct emitter *e, const struct fact *fact)
{
    const struct computed *computed = fact->data;
    struct code c = code_for(e, computed);
    code_value(&c, computed->value);
}

static uint32_t find_field(const struct fields *fields, const struct term *term)
{
    for (uint32_t i = 0; i < fields->staged_count; i++) {
        if (fields->staged[i].term == term)
            return fields->staged[i].field;
    }
    return code_field_of(fields->probe, term);
}

static uint32_t add_integer(struct fields *fields, const struct term *term, const char *name,
                            uint32_t flags)
{
    uint32_t field = fields->count;
    add_computed(fields, (struct fact){{.name = name, .flags = flags}, .emit = emit_integer},
                 (struct computed){.value = term});
    return fields->failed ? 0 : field;
}

static uint32_t add_staged(struct fields *fields, const struct term *term, uint32_t flags)
{
    struct buffer name = {0};
    if (term->cost <= LONG_NAME)
        term_print(term, &name);
    else
        buffer_printf(&name, "(step %u)", fields->count);
    /* A shadow or a word of kernel memory may hold a kernel address, so it is flagged as one. */
    if (!term_has_only(term, TERMS_STATELESS) && !(term->contains & TERM_BIT(TERM_COPY)))
        flags |= FIELD_IS_KERNEL_ADDRESS;
    uint32_t field = add_integer(fields, term, fields_keep_text(fields, &name), flags);
    if (!fields->failed)
        fields->staged[fields->staged_count++] = (struct staged){term, field};
    return field;
}

static uint32_t stage_if_needed(struct fields *fields, const struct term *term);

/* Gives fields to the children that need them. Returns how many operations the term then takes. */
static uint32_t stage_children(struct fields *fields, const struct term *term)
{
    if (!code_can_read(fields->probe, term))
        refuse(fields, "has a value that it depends on only after the event has left the kernel");
    uint32_t cost = 1;
    for (size_t i = 0; i < COUNT_OF(term->children) && term->children[i]; i++)
        cost += stage_if_needed(fields, term->children[i]);
    return cost;
}

static uint32_t stage_if_needed(struct fields *fields, const struct term *term)
{
    if (fields->failed || (term->children[0] && find_field(fields, term) != CAPTURE_NO_FIELD))
        return 1;
    uint32_t cost = stage_children(fields, term);
    if (term->kind != TERM_VARIABLE && cost <= LONG_PART)
        return cost;
    if (find_field(fields, term) == CAPTURE_NO_FIELD)
        add_staged(fields, term, 0);
    return 1;
}

void fields_stage_parts(struct fields *fields, const struct term *term)
{
    stage_if_needed(fields, term);
}

uint32_t fields_stage(struct fields *fields, const struct term *term, uint32_t flags)
{
    while (term->kind == TERM_COPY)
        term = term->children[0];
    stage_if_needed(fields, term);
    uint32_t field = find_field(fields, term);
    if (field == CAPTURE_NO_FIELD)
        return add_staged(fields, term, flags);
    if (field >= fields->probe->fact_count)
        fields->facts[field].field.flags |= flags;
    return field;
}

uint32_t fields_add_value(struct fields *fields, const struct term *term, const char *name)
{
    stage_if_needed(fields, term);
    return add_integer(fields, term, name, 0);
}

static void emit_guarded(struct emitter *e, const struct fact *fact)
{
    const struct computed *computed = fact->data;
    struct code c = code_for(e, computed);
    struct label skipped = emit_new_label(e), done = emit_new_label(e);
    code_jump_if(&c, computed->guard, false, skipped);
    computed->inner.emit(e, &computed->inner);
    emit_jump(e, done);
    emit_label(e, skipped);
    emit_constant(e, R0, PAYLOAD_NOT_TAKEN);
    emit_label(e, done);
}

void fields_add_guarded(struct fields *fields, struct fact fact, const struct term *guard)
{
    if (term_is(guard, 1)) {
        struct fact *room = fields_add(fields, 1);
        if (room)
            *room = fact;
        return;
    }
    struct computed computed = {.guard = guard, .inner = fact};
    fact.emit = emit_guarded;
    add_computed(fields, fact, computed);
}

/* Copies user text of at most R0 bytes. Text that fills them all is marked as truncated. */
static void emit_bounded_text(struct emitter *e, const struct capture_field *field)
{
    struct label fits = emit_new_label(e), fault = emit_new_label(e), done = emit_new_label(e);
    emit_jump_if_constant(e, BPF_JLE, R0, (int32_t)field->limit, fits);
    emit_constant(e, R0, field->limit);
    emit_label(e, fits);
    emit_address(e, R2, R0, 1);
    emit_store(e, 8, FP, FRAME_READ, R2);
    emit_move(e, R1, REG_PAYLOAD);
    emit_load(e, 8, R3, REG_RECORD, RECORD_FIELD(field->address_field));
    emit_call(e, BPF_FUNC_probe_read_user_str);
    emit_jump_if_constant(e, BPF_JSLE, R0, 0, fault);
    emit_load(e, 8, R1, FP, FRAME_READ);
    emit_jump_if(e, BPF_JLT, R0, R1, done);
    emit_alu_constant(e, BPF_ADD, R0, PAYLOAD_TRUNCATED - 1);
    emit_jump(e, done);
    emit_label(e, fault);
    emit_constant(e, R0, PAYLOAD_UNREADABLE);
    emit_label(e, done);
}

/*
 * A negative size, such as the result of a failed read(), copies nothing, since the analyzer faults
 * on it anyway.
 */
static void emit_memory(struct emitter *e, const struct fact *fact)
{
    const struct computed *computed = fact->data;
    const struct capture_field *field = &fact->field;
    bool from_user = field->kind == FIELD_USER_MEMORY;
    struct code c = code_for(e, computed);
    struct label skipped = emit_new_label(e), done = emit_new_label(e);
    code_jump_if(&c, computed->guard, false, skipped);
    if ((field->flags & FIELD_IS_TEXT) && computed->value->kind != TERM_CONSTANT) {
        code_value(&c, computed->value);
        emit_bounded_text(e, field);
    } else if (field->flags & FIELD_IS_TEXT) {
        emit_load(e, 8, R3, REG_RECORD, RECORD_FIELD(field->address_field));
        emit_copy_text(e, from_user, field->limit);
    } else {
        code_value(&c, computed->value);
        emit_jump_if_constant(e, BPF_JSLT, R0, 0, skipped);
        emit_move(e, R2, R0);
        emit_load(e, 8, R3, REG_RECORD, RECORD_FIELD(field->address_field));
        emit_copy_bytes(e, from_user, field->limit);
    }
    emit_jump(e, done);
    emit_label(e, skipped);
    emit_constant(e, R0, PAYLOAD_NOT_TAKEN);
    emit_label(e, done);
}

void fields_add_memory(struct fields *fields, struct capture_field field, const struct term *size,
                       const struct term *guard)
{
    if (field.kind == FIELD_USER_MEMORY && fields->probe->is_elsewhere)
        refuse(fields, "runs in another thread, where this one's memory is out of reach");
    stage_if_needed(fields, size);
    uint32_t room = field.limit + (field.flags & FIELD_IS_TEXT ? 2 : 0);
    add_computed(fields, (struct fact){field, emit_memory, .room = room},
                 (struct computed){.value = size, .guard = guard});
}
