#include "recorder/linux/mounts.h"

#include <stdlib.h>
#include <sys/sysmacros.h>

/* Blanks and backslashes in a path are written as three octal digits. */
static const char *unescape(char *path)
{
    char *out = path;
    for (const char *at = path; *at; out++) {
        if (at[0] == '\\' && strspn(at + 1, "01234567") >= 3) {
            *out = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
            at += 4;
        } else {
            *out = *at++;
        }
    }
    *out = '\0';
    return path;
}

bool mount_parse(char *line, struct mount *mount)
{
    char *rest = strstr(line, " - ");
    if (!rest)
        return false;
    *rest = '\0';
    rest += 3;
    char *before[5], *after[3];
    for (size_t i = 0; i < LENGTH_OF(before); i++)
        before[i] = strsep(&line, " ");
    for (size_t i = 0; i < LENGTH_OF(after); i++)
        after[i] = strsep(&rest, " ");
    if (!before[4] || !after[2])
        return false;
    char *minor;
    unsigned major = (unsigned)strtoul(before[2], &minor, 10);
    dev_t device = makedev(major, *minor ? (unsigned)strtoul(minor + 1, NULL, 10) : 0);
    *mount = (struct mount){device, unescape(before[3]), unescape(before[4]), after[0], after[2]};
    return true;
}

const char *path_below(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0') ? path + length : NULL;
}
