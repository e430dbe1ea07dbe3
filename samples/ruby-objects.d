/* Ruby objects created, by class and by the line that made them. */

#pragma D option quiet

ruby*:::object-create { @objects[copyinstr(arg0), basename(copyinstr(arg1)), arg2] = count(); }

END
{
    printf("%-36s %-28s %6s %10s\n", "CLASS", "FILE", "LINE", "OBJECTS");
    printa("%-36s %-28s %6d %@10d\n", @objects);
}
