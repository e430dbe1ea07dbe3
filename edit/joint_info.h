/* The description of a capture that is merged from several recordings. */
#ifndef EDIT_JOINT_INFO_H
#define EDIT_JOINT_INFO_H

#include "base/arena.h"
#include "edit/source.h"

/* The sources come by rising start. The result points into them and into the arena. */
bool joint_info(const struct source *sources, size_t count, struct arena *arena,
                struct capture_info *info, struct error *error);

#endif
