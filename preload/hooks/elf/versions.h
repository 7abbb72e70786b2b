/* The hooks that carry one of glibc's symbol versions. Any other hook has none, and so takes a call of any version.
 *
 * That is right only where all versions are the same function. Where they differ, each has its own hook. A function
 * that an old glibc lacks is exported with a version that is not the default: then only a program that was linked to
 * glibc's own reaches the hook, and one that asks whether the function exists gets the answer that it gets untraced.
 *
 * versions.map lists the same versions for the linker.
 */
#pragma once

#define VERSION_OF_EXECVEAT "GLIBC_2.34"
#define VERSION_OF_FORK_WITHOUT_HANDLERS "GLIBC_2.34"

#ifdef __x86_64__
#define VERSION_OF_SPAWN "GLIBC_2.15"
#define VERSION_OF_OLD_SPAWN "GLIBC_2.2.5" /* gives a file that is no program to the shell, where the new one fails */
#else
#define VERSION_OF_SPAWN "GLIBC_2.17"
#endif

/* Exports the function `versioned_HOOK` as `symbol`: "name@VERSION", or "name@@VERSION" for the default. */
#define EXPORT_AS(hook, symbol) __asm__(".symver versioned_" #hook ", " symbol)
