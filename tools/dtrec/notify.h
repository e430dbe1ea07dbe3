/* What dtrec tells the service manager, when it runs as a unit of Type=notify. */
#ifndef TOOLS_DTREC_NOTIFY_H
#define TOOLS_DTREC_NOTIFY_H

/* Says that events are being recorded. Outside such a unit it does nothing. */
void notify_ready(void);

#endif
