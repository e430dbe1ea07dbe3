#include <inttypes.h>

#include "base/escape.h"
#include "edit/inspect.h"
#include "edit/inspect/inventory.h"

static void add_unlisted(struct buffer *out, const char *label, uint64_t count)
{
    if (count > INVENTORY_MOST_LISTED)
        buffer_printf(out, "%s: %" PRIu64 " more places\n", label, count - INVENTORY_MOST_LISTED);
}

static void add_line(struct buffer *out, const char *label, const char *text)
{
    buffer_printf(out, "%s: ", label);
    escape_line(out, text, strlen(text));
    buffer_add_char(out, '\n');
}

static void describe(const struct inventory *inventory, struct buffer *out)
{
    VECTOR_EACH(text, &inventory->gaps)
        add_line(out, "gap", *text);
    add_unlisted(out, "gap", inventory->gap_count);
    VECTOR_EACH(text, &inventory->damage)
        add_line(out, "damage", *text);
    add_unlisted(out, "damage", inventory->damage_count);
    VECTOR_EACH(loss, &inventory->losses) {
        buffer_add_string(out, "loss: ");
        inventory_describe_loss(inventory, loss, out);
        buffer_add_char(out, '\n');
    }
    add_unlisted(out, "loss", inventory->loss_count);

    if (inventory->damage_count > 0)
        buffer_printf(out, "damaged: %" PRIu64 " events can be read; dttool repair copies them\n",
                      inventory->event_count);
    else if (inventory->lost_events > 0)
        buffer_printf(out, "incomplete: %" PRIu64 " events were recorded, and %" PRIu64 " lost\n",
                      inventory->event_count, inventory->lost_events);
    else if (inventory->loss_count + inventory->gap_count > 0)
        buffer_printf(out, "incomplete: %" PRIu64 " events, and some may be missing\n",
                      inventory->event_count);
    else
        buffer_printf(out, "ok: %" PRIu64 " events, no damage and no loss\n",
                      inventory->event_count);
}

static void add_with_name(const char *name, const char *lines, struct buffer *out)
{
    for (size_t size; *lines; lines += size) {
        size = strcspn(lines, "\n");
        size += lines[size] != '\0';
        if (name) {
            escape_line(out, name, strlen(name));
            buffer_add_string(out, ": ");
        }
        buffer_add(out, lines, size);
    }
}

bool inspect_verify(struct capture_strings paths, const char *label, struct buffer *out,
                    bool *is_whole, struct error *error)
{
    struct inventory inventory;
    struct buffer lines = {0};
    bool ok = inventory_take(&inventory, paths, true, error);
    if (ok) {
        describe(&inventory, &lines);
        add_with_name(label, buffer_text(&lines), out);
        out->failed |= lines.failed;
    }
    *is_whole =
        ok && inventory.damage_count == 0 && inventory.loss_count + inventory.gap_count == 0;
    buffer_free(&lines);
    inventory_free(&inventory);
    return ok;
}
