/* args: -C */
#include <stdint.h>
#define LATER 1

BEGIN { trace(LATER + erno); }
