#include "edit/inspect/info.h"

#include <time.h>

#include "base/units.h"
#include "edit/inspect.h"

void info_add_date(struct buffer *out, const struct capture_info *info, uint64_t time)
{
    uint64_t wall = time + (uint64_t)info->wall_offset;
    time_t seconds = (time_t)(wall / NS_PER_SECOND) + info->utc_offset;
    long long minutes = llabs(info->utc_offset) / 60;
    struct tm parts = {0};
    char text[64] = "";
    gmtime_r(&seconds, &parts);
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &parts);
    buffer_printf(out, "%s.%03u%c%02lld:%02lld", text, (unsigned)(wall / NS_PER_MS % 1000),
                  info->utc_offset < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

bool inspect_info(struct capture_strings paths, struct inspect_style style, struct buffer *out,
                  struct error *error)
{
    struct inventory inventory;
    bool ok = inventory_take(&inventory, paths, false, error);
    if (ok && style.json)
        info_as_json(&inventory, out);
    else if (ok)
        info_as_text(&inventory, style.lists_all, out);
    inventory_free(&inventory);
    return ok;
}
