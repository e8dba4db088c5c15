#include "profile/service_key.h"

#include <string.h>
#include <xxhash.h>

#include "base/hash.h"
#include "base/memory.h"
#include "protocol/cgroup_path.h"
#include "protocol/container_names.h"

static uint64_t hash_name(const struct dictionary *dictionary, uint32_t name, uint64_t seed)
{
    return hash_text(dictionary_string(dictionary, name), seed);
}

uint64_t service_key(const struct dictionary *dictionary, uint32_t labels)
{
    const uint32_t *label = dictionary_labels(dictionary, labels)->of;
    uint64_t key = hash_name(dictionary, label[LABEL_COMM], label[LABEL_UID]);

    key = hash_name(dictionary, label[LABEL_WORKLOAD], key);
    if (*dictionary_string(dictionary, label[LABEL_POD]))
        return hash_name(dictionary, label[LABEL_CONTAINER],
                         hash_name(dictionary, label[LABEL_NAMESPACE], key));

    const char *cgroup = dictionary_string(dictionary, label[LABEL_CGROUP]),
               *image = dictionary_string(dictionary, label[LABEL_IMAGE]);
    AUTO_FREE char *container = cgroup_path_container(cgroup);
    size_t length = container && cgroup_path_is_id(container)
                        ? (size_t)(strstr(cgroup, container) - cgroup)
                        : strlen(cgroup);

    key = XXH3_64bits_withSeed(image, container_repository_length(image), key);
    return XXH3_64bits_withSeed(cgroup, length, key);
}
