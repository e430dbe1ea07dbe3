#pragma D option quiet

BEGIN { @["a"] = sum(2); @["b"] = sum(1); }
BEGIN { printa("%s ", @); setopt("aggsortkey"); printa("%s ", @); }
BEGIN { setopt("aggsortkey", "false"); setopt("strsize", "1"); printa("%s ", @); printf("\n"); }
BEGIN { exit(0); }
