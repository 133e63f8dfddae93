#include "daemon/permissions.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/base/pool.h"

static char *user_name(uid_t id)
{
    const struct passwd *user = getpwuid(id);
    return user ? must_strdup(user->pw_name) : must_format("%u", id);
}

static char *group_name(gid_t id)
{
    const struct group *group = getgrgid(id);
    return group ? must_strdup(group->gr_name) : must_format("%u", id);
}

/* Cuts `path` back to the last part that can be examined: the one that bars the way. */
static void find_barrier(char *path, struct stat *about)
{
    while (stat(path, about) != 0 && strcmp(path, "/") != 0 && strcmp(path, ".") != 0) {
        char *slash = strrchr(path, '/');
        if (slash)
            slash[slash == path] = '\0';
        else
            memcpy(path, ".", 2);
    }
}

static char *advice_on_owners(const char *path)
{
    char *barrier = must_strdup(path);
    struct stat about = {0};
    find_barrier(barrier, &about);
    char *owner = user_name(about.st_uid);
    char *group = group_name(about.st_gid);
    char *advice = must_format(
        "%s belongs to %s:%s, with mode %03o. Grant access with chmod or setfacl, or run recordd "
        "as a user or in a group that has it: under systemd, set User= or SupplementaryGroups= "
        "with systemctl edit recordd",
        barrier, owner, group, about.st_mode & 07777);
    free(group);
    free(owner);
    free(barrier);
    return advice;
}

static char *advice_on(const char *path, int error)
{
    if (error == EACCES || error == EPERM)
        return advice_on_owners(path);
    if (error == EROFS)
        return must_format("mount it writable, or leave out --writable. Under systemd, set "
                           "ReadWritePaths=%s with systemctl edit recordd",
                           path);
    if (!strncmp(path, "/tmp/", 5) || !strncmp(path, "/var/tmp/", 9))
        return must_format("check the name. Under systemd, the service has a /tmp and a /var/tmp "
                           "of its own, unless you set PrivateTmp=no");
    return must_format("check the name, and that its disk is mounted. Under systemd, "
                       "RequiresMountsFor= waits for that");
}

static int error_of(const char *path, int mode)
{
    return faccessat(AT_FDCWD, path, mode, AT_EACCESS) == 0 ? 0 : errno;
}

bool permissions_allow_blocking(const char *path, bool for_writing)
{
    MAY_BLOCK();
    struct stat about;
    bool is_folder = stat(path, &about) == 0 && S_ISDIR(about.st_mode);
    int read_error = error_of(path, is_folder ? R_OK | X_OK : R_OK);
    int error = read_error || !for_writing ? read_error : error_of(path, W_OK);
    if (!error)
        return true;
    char *user = user_name(geteuid());
    char *advice = advice_on(path, error);
    log_error("user %s cannot %s %s: %s; %s", user, read_error ? "read" : "write", path,
              strerror(error), advice);
    free(advice);
    free(user);
    return false;
}
