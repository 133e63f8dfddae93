#include "daemon/store/write/recovery.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/base/pool.h"
#include "daemon/store/examine.h"
#include "daemon/store/names.h"
#include "daemon/store/write/claim.h"
#include "daemon/store/write/journals.h"

/* A file that is not under its name any more may come back: its disk may not be mounted yet. */
#define ORPHAN_SECONDS (30 * 86400)

/* There is at most one for each file and crash, so all are kept. */
static struct {
    pthread_mutex_t lock; /* guards the rest */
    struct recovery *all;
    size_t count;
} recoveries = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void report(const char *name, const rec_recovery *done)
{
    struct recovery recovery = {.name = must_strdup(name),
                                .saved_as = must_format("%s/%s", journals_path(), done->saved_as),
                                .file_offset = done->cut_at,
                                .size = done->cut_size};
    log_notice("recovered %s: cut %" PRIu64 " bytes of an unfinished append at byte %" PRIu64
               ", and saved them as %s",
               name, recovery.size, recovery.file_offset, recovery.saved_as);
    pthread_mutex_lock(&recoveries.lock);
    recoveries.all = must_have(reallocarray(recoveries.all, recoveries.count + 1, sizeof recovery));
    recoveries.all[recoveries.count++] = recovery;
    pthread_mutex_unlock(&recoveries.lock);
}

rec_status recovery_settle_blocking(struct shard *shard, const char *name, int fd, rec_error *err)
{
    MAY_BLOCK();
    if (!rec_journal_needs_recovery(shard->journal))
        return REC_OK;
    struct stat about;
    struct timespec uptime;
    if (fstat(fd, &about) != 0 || clock_gettime(CLOCK_BOOTTIME, &uptime) != 0)
        return rec_fail_errno(err, errno, REC_NO_OFFSET, "cannot examine the file");
    rec_recovery recovery = {.booted_at = time(NULL) - uptime.tv_sec,
                             .file_changed_at = about.st_ctime};
    rec_file *file = NULL;
    rec_status status = rec_file_from_fd(fd, &file, err);
    if (status == REC_OK)
        status = rec_journal_recover(shard->journal, file, &recovery, err);
    rec_file_close(file, NULL);
    if (*recovery.saved_as)
        report(name, &recovery);
    if (status == REC_OK && shard->is_writing)
        examine_end_write_blocking(shard, NULL);
    return status;
}

static rec_status tend_file(struct shard *shard, const char *name, rec_error *err)
{
    pthread_mutex_lock(&shard->committing);
    rec_status status = claim_take_blocking(shard, name, err);
    if (status == REC_OK) {
        int fd = -1;
        if (rec_journal_needs_recovery(shard->journal))
            status = claim_open_blocking(shard, name, &fd, err);
        if (fd >= 0) {
            status = recovery_settle_blocking(shard, name, fd, err);
            close(fd);
        }
        claim_drop_blocking(shard);
    }
    pthread_mutex_unlock(&shard->committing);
    return status;
}

/* Returns whether the journal's file is still under the name that the journal has for it. */
static bool tend(const char *journal_name, const char *name)
{
    struct shard *shard;
    rec_error error;
    if (!*name || name_check(name, NULL) != REC_OK ||
        shard_open_blocking(name, FOR_WRITING, &shard, NULL) != REC_OK)
        return false;
    bool is_there = !strcmp(journal_name_of(shard).text, journal_name);
    if (is_there && tend_file(shard, name, &error) != REC_OK)
        log_notice("cannot recover %s yet: %s; its next append will try again", name, error.detail);
    shard_close_blocking(shard);
    shard_unref_blocking(shard);
    return is_there;
}

static void visit_journal(const char *journal_name, int64_t age_s)
{
    rec_journal *journal;
    rec_error error;
    if (journal_open_blocking(journal_name, &journal, &error) != REC_OK) {
        log_line("%s", error.detail);
        return;
    }
    bool needs_recovery = rec_journal_needs_recovery(journal);
    const char *name = rec_journal_label(journal);
    if ((needs_recovery || age_s > REC_PRODUCER_SECONDS) && !tend(journal_name, name)) {
        if (age_s > ORPHAN_SECONDS)
            journal_delete_blocking(journal_name);
        else if (needs_recovery)
            log_line("%s was being appended to, and is gone; if it was renamed, its next append "
                     "will recover it",
                     name);
    }
    rec_journal_free(journal);
}

void recovery_sweep_blocking(void)
{
    journals_visit_blocking(visit_journal);
}

size_t recoveries_copy(struct recovery into[MAX_RECOVERIES])
{
    pthread_mutex_lock(&recoveries.lock);
    size_t count = min_u64(recoveries.count, MAX_RECOVERIES);
    for (size_t i = 0; i < count; i++)
        into[i] = recoveries.all[recoveries.count - count + i];
    pthread_mutex_unlock(&recoveries.lock);
    return count;
}

void recoveries_fini(void)
{
    for (size_t i = 0; i < recoveries.count; i++) {
        free(recoveries.all[i].name);
        free(recoveries.all[i].saved_as);
    }
    free(recoveries.all);
}
