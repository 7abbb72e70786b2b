#include "recorder/output/support_group.h"

#include <endian.h>
#include <errno.h>
#include <grp.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "memtrace/containers.h"
#include "memtrace/scheduler.h"
#include "memtrace/session.h"

#define NO_ID UINT32_MAX

/* The kernel's form of a POSIX access list, as in linux/posix_acl_xattr.h, which old systems lack. */
enum { LIST_VERSION = 2, OWNER = 0x01, OWNING_GROUP = 0x04, NAMED_GROUP = 0x08, MASK = 0x10, OTHERS = 0x20 };

struct access_entry {
    uint16_t tag, rights;
    uint32_t id;
};

static struct access_entry access_entry(uint16_t tag, mode_t rights, uint32_t id)
{
    return (struct access_entry){htole16(tag), htole16((uint16_t)(rights & S_IRWXO)), htole32(id)};
}

static bool add_to_list(int fd, mode_t mode, gid_t group, mode_t rights)
{
    struct {
        uint32_t version;
        struct access_entry entries[5];
    } list = {htole32(LIST_VERSION),
              {access_entry(OWNER, mode >> 6, NO_ID), access_entry(OWNING_GROUP, mode >> 3, NO_ID),
               access_entry(NAMED_GROUP, rights, group), access_entry(MASK, mode >> 3 | rights, NO_ID),
               access_entry(OTHERS, mode, NO_ID)}};
    return fsetxattr(fd, "system.posix_acl_access", &list, sizeof list, 0) == 0;
}

char *share_with_group(int fd)
{
    const char *name = getenv(ENV_GROUP);
    struct stat file;
    if (!name || !*name || fstat(fd, &file) != 0)
        return NULL;
    uint64_t number = environment_number(ENV_GROUP, NO_ID);
    const struct group *entry = number < NO_ID ? NULL : getgrnam(name);
    if (number >= NO_ID && !entry)
        return format_text(ENV_GROUP "=%s is not a group on this node", name);
    gid_t group = entry ? entry->gr_gid : (gid_t)number;
    mode_t rights = S_ISDIR(file.st_mode) ? S_IROTH | S_IXOTH : S_IROTH;
    if (add_to_list(fd, file.st_mode, group, rights))
        return NULL;
    int error = errno;
    /* Without such lists, a set-group-id folder may have given the file to the group. */
    if ((file.st_gid == group || (!(file.st_mode & S_IWGRP) && fchown(fd, (uid_t)-1, group) == 0)) &&
        fchmod(fd, (file.st_mode & ALLPERMS) | rights << 3) == 0)
        return NULL;
    return format_text("the group %s cannot be allowed to read here (%s)", name, strerror(error));
}
