#include <errno.h>
#include <sys/random.h>

#include "base/file.h"
#include "edit/copy.h"

enum {
    SHORTEST_KEY = 16,
    LONGEST_KEY = 4096,
};

static bool choose_key(const char *path, struct siphash_key *key, struct error *error)
{
    if (!path)
        return getrandom(key, sizeof *key, 0) == sizeof *key ||
               error_system(error, errno, "cannot get random bytes");
    struct buffer secret = {0};
    bool ok = file_read(path, LONGEST_KEY, &secret, error);
    if (ok && secret.size < SHORTEST_KEY) {
        error_begin(error, 0, "%s has fewer than %d bytes, so it could be guessed", path,
                    SHORTEST_KEY);
        ok = error_hint(error, "make a key with: head -c 32 /dev/urandom > FILE");
    }
    key->low = siphash((struct siphash_key){0, 1}, secret.data, secret.size);
    key->high = siphash((struct siphash_key){0, 2}, secret.data, secret.size);
    buffer_free(&secret);
    return ok;
}

static bool write_redacted(struct edit_job *job, const struct edit_redaction *redaction,
                           struct source *source, struct redactor *redactor, struct error *error)
{
    if (source->info->edits.redacted)
        return error_set(error, "%s is redacted already", source->name);
    if (!choose_key(redaction->key_file, &redactor->key, error))
        return false;
    VECTOR_EACH(name, &redaction->kept)
        if (!VECTOR_PUSH(&redactor->kept, *name))
            return error_no_memory(error);
    redactor_study(redactor, source->reader);
    struct copy_plan plan = copy_plan_of(source);
    plan.redactor = redactor;
    redact_info(redactor, &plan.info);
    return (!redactor->out_of_memory || error_no_memory(error)) && copy_write(&plan, job, error);
}

bool edit_redact(struct edit_job *job, const struct edit_redaction *redaction, struct error *error)
{
    struct source source;
    struct redaction_table table = {.text = redaction->table};
    struct redactor redactor = {.table = table.text ? &table : NULL};
    bool ok = source_open(&source, job->inputs, job->notes, error) &&
              write_redacted(job, redaction, &source, &redactor, error) &&
              (!table.text || !table.text->failed || error_no_memory(error));
    interner_free(&table.tokens);
    redactor_free(&redactor);
    source_close(&source);
    return ok;
}
