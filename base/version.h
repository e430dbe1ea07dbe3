#ifndef BASE_VERSION_H
#define BASE_VERSION_H

#define TOOLKIT_VERSION "0.1.0"

#endif
