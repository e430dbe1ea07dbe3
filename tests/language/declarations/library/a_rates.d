#pragma D depends_on library b_units.d
inline long kib_per_second[long bytes, long ns] = bytes * SECOND / ns / KIB;
