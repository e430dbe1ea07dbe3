"""A QEMU guest on Debian's kernels, for what must not or cannot be done to the host."""
