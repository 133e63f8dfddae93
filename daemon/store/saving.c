#include "daemon/store/saving.h"

#include "daemon/base/util.h"
#include "daemon/store/cache/saved_index.h"

static bool is_worth_saving(const struct shard *shard, const struct facts *facts, bool is_leaving)
{
    uint64_t count = rec_index_count(facts->index);
    if (!facts->is_record_file || facts->doubtful || shard->is_new)
        return false;
    if (facts->content_id != shard->saved_content_id || (facts->indexed && !shard->is_saved_whole))
        return true;
    /* An older one still spares the scan of all but the latest part. */
    if (count < shard->saved_count + shard->saved_count / 4 + 1024)
        return is_leaving && count < MIB && !stamp_equal(facts->stamp, shard->saved_stamp);
    return true;
}

void saving_consider_blocking(struct shard *shard, struct facts *facts, bool is_leaving)
{
    pthread_mutex_lock(&shard->saving);
    if (is_worth_saving(shard, facts, is_leaving)) {
        saved_index_store_blocking(&shard->identity, facts);
        saving_note(shard, facts);
    }
    pthread_mutex_unlock(&shard->saving);
}

void saving_note(struct shard *shard, const struct facts *facts)
{
    shard->saved_content_id = facts->content_id;
    shard->saved_count = rec_index_count(facts->index);
    shard->saved_stamp = facts->stamp;
    shard->is_saved_whole = facts->indexed;
}
