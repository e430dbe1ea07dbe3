/* One program over the captures of many hosts: --partial, --merge, --recordings, or none of them.
 */
#ifndef TOOLS_DTANALYZE_FLEET_H
#define TOOLS_DTANALYZE_FLEET_H

#include "tools/dtanalyze/settings.h"

bool fleet_check_settings(const struct settings *settings, struct error *error);

/* Does the whole job, unless the captures are one recording and no partial is involved. */
bool fleet_takes_over(const struct settings *settings, int *status);

#endif
