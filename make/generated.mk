# Headers made at build time, in build/generated/. Those in GENERATED exist before any compilation.

GENERATED :=
