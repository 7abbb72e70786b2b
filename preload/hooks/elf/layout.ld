/* The library edits its own exports at every start. Among its variables, that takes no system call. */
SECTIONS { .dynsym : { *(.dynsym) } } INSERT AFTER .data;
