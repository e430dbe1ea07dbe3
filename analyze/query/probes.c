/* What can be told of probes and programs without running anything. */
#include "analyze/query/query.h"
#include "analyze/replay/honesty.h"

void analyze_list_builtin(const struct d_program *program, analyze_probe_visitor *visit,
                          void *context)
{
    for (size_t i = 0; i < COUNT_OF(catalog_builtin_probes); i++)
        if (!program || catalog_program_matches(program, &catalog_builtin_probes[i]))
            visit(context, &catalog_builtin_probes[i]);
}

bool analyze_list(const struct analyze_capture *capture, const struct analyze_query *query,
                  analyze_probe_visitor *visit, void *context, struct error *error)
{
    const struct d_program *program = query ? query->program : NULL;
    if (query && !honesty_check_descriptions(
                     &(struct honesty){.program = program, .catalog = &query->catalog}, error))
        return false;
    analyze_list_builtin(program, visit, context);
    const struct capture_reader *reader = analyze_reader(capture);
    for (uint32_t i = 0; reader && i < capture_reader_probe_count(reader); i++) {
        const struct capture_probe *probe = capture_reader_probe(reader, i);
        if (program ? catalog_program_matches(program, probe) : !analyze_is_hidden(probe))
            visit(context, probe);
    }
    return true;
}

bool analyze_is_hidden(const struct capture_probe *probe)
{
    return engine_is_sample_probe(probe);
}

const struct d_node *analyze_find_action(const struct d_program *program, enum d_action action)
{
    return replay_find_action(program, action);
}

void analyze_describe_matches(const struct d_text *source, size_t count, struct buffer *text)
{
    honesty_describe_matches(source, count, text);
}
