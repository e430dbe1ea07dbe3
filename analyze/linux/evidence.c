#include "analyze/linux/evidence.h"

#include "format/probes.h"

static const struct evidence_fields *fields_of(struct event_evidence *evidence)
{
    const struct capture_probe *probe = evidence->probe;
    static const struct evidence_fields none = {.descriptors = {CAPTURE_NO_FIELD},
                                                .error = CAPTURE_NO_FIELD};
    while (!evidence->has_no_memory && evidence->fields.count <= probe->index)
        evidence->has_no_memory = !VECTOR_PUSH(&evidence->fields, (struct evidence_fields){0});
    if (evidence->has_no_memory)
        return &none;
    struct evidence_fields *fields = &evidence->fields.items[probe->index];
    if (fields->is_known)
        return fields;
    for (uint32_t i = 0; i < EVIDENCE_MOST_FILES; i++) {
        fields->descriptors[i] =
            capture_find_field(probe, capture_file_field_name(i, NULL).text, FIELD_INTEGER);
        fields->paths[i] =
            capture_find_field(probe, capture_file_field_name(i, "fi_pathname").text, FIELD_STRING);
    }
    if (strcmp(probe->provider, "census") == 0) {
        fields->descriptors[0] = capture_find_field(probe, "args[0]->cs_fd", FIELD_INTEGER);
        fields->paths[0] = capture_find_field(probe, "args[1]->fi_pathname", FIELD_STRING);
    }
    fields->error = capture_find_field(probe, FIELD_NAME_ERRNO, FIELD_INTEGER);
    fields->is_known = true;
    return fields;
}

static const char *text_in(const struct event_evidence *evidence, uint32_t field)
{
    uint64_t id = field == CAPTURE_NO_FIELD ? 0 : evidence->values[field];
    return id >= FACT_FIRST_ID ? evidence->segment->blobs[id].bytes : NULL;
}

static const char *find_file(void *context, int64_t descriptor)
{
    struct event_evidence *evidence = context;
    const struct evidence_fields *fields = fields_of(evidence);
    for (size_t i = 0; i < EVIDENCE_MOST_FILES && fields->descriptors[i] != CAPTURE_NO_FIELD; i++) {
        const char *path = text_in(evidence, fields->paths[i]);
        if ((int32_t)evidence->values[fields->descriptors[i]] == descriptor && path &&
            strcmp(path, "<none>") != 0)
            return path;
    }
    return NULL;
}

static const struct capture_blob *find_memory(void *context, uint64_t address)
{
    struct event_evidence *evidence = context;
    for (uint32_t i = 0; i < evidence->probe->field_count; i++) {
        const struct capture_field *field = &evidence->probe->fields[i];
        if (field->kind != FIELD_USER_MEMORY || evidence->values[i] < FACT_FIRST_ID)
            continue;
        const struct capture_blob *blob = &evidence->segment->blobs[evidence->values[i]];
        uint64_t offset = address - evidence->values[field->address_field];
        if (offset == 0 || (offset < blob->size && !(field->flags & FIELD_IS_TEXT))) {
            evidence->memory = (struct capture_blob){
                blob->bytes + offset, blob->size - (uint32_t)offset, blob->truncated};
            return &evidence->memory;
        }
    }
    return NULL;
}

struct linux_evidence evidence_of_event(struct event_evidence *evidence,
                                        const struct capture_probe *probe, const uint64_t *values,
                                        const struct capture_segment *segment, const char *cwd)
{
    evidence->probe = probe;
    evidence->values = values;
    evidence->segment = segment;
    return (struct linux_evidence){find_memory, find_file, evidence, cwd};
}

uint64_t evidence_error(struct event_evidence *evidence)
{
    uint32_t field = fields_of(evidence)->error;
    return field == CAPTURE_NO_FIELD ? 0 : evidence->values[field];
}

void evidence_arguments(const struct capture_probe *probe, const uint64_t *values,
                        uint64_t arguments[LINUX_MAX_ARGUMENTS])
{
    for (uint32_t i = 0; i < LINUX_MAX_ARGUMENTS; i++) {
        uint32_t field = i < probe->argument_count ? probe->arguments[i].field : CAPTURE_NO_FIELD;
        arguments[i] = field == CAPTURE_NO_FIELD ? 0 : values[field];
    }
}
