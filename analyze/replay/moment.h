#include "format/moment.h"
