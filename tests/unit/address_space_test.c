/* A process's mappings against a model that keeps every address apart. */
#include "process/address_space.h"
#include "process/files.h"
#include "unit.h"

enum {
    ADDRESSES = 200,
    MAPPINGS = 40
};

struct model {
    struct {
        struct mapped_file *file;
        uint64_t offset;
    } at[ADDRESSES];
};

static void assert_same(const struct address_space *space, const struct model *model)
{
    for (uint64_t address = 0; address < ADDRESSES; address++) {
        const struct mapping *found = address_space_find(space, address);
        assert_ptr_equal(found ? found->file : NULL, model->at[address].file);
        if (found)
            assert_int_equal(found->offset + address - found->start, model->at[address].offset);
    }
}

static void map_at_random(struct address_space *space, struct model *model,
                          struct mapped_file *file, uint64_t *seed)
{
    struct mapping mapping = {.start = random_below(seed, ADDRESSES), .file = files_share(file)};
    uint64_t length = 1 + random_below(seed, 50);
    mapping.end = MIN(mapping.start + length, ADDRESSES);
    mapping.offset = random_below(seed, 1000);
    address_space_insert(space, mapping);
    for (uint64_t address = mapping.start; address < mapping.end; address++) {
        model->at[address].file = file;
        model->at[address].offset = mapping.offset + address - mapping.start;
    }
}

static void the_latest_mapping_wins_and_a_copy_stands_alone(void **state)
{
    for (uint64_t round = 0; round < 100; round++) {
        struct mapped_file files[MAPPINGS] = {0};
        struct address_space space = {0}, copy = {0};
        struct model model = {0}, model_of_copy = {0};
        uint64_t seed = round;

        each_case (file, files)
            file->path = (char *)"";
        for (size_t i = 0; i < MAPPINGS; i++) {
            map_at_random(&space, &model, &files[i], &seed);
            assert_same(&space, &model);
            if (i % 4 == 0)
                map_at_random(&copy, &model_of_copy, &files[i], &seed);
            assert_same(&copy, &model_of_copy);
            if (random_below(&seed, 8) == 0) {
                address_space_deinit(&copy);
                address_space_fork(&copy, &space);
                model_of_copy = model;
            }
        }
        address_space_deinit(&space);
        assert_same(&copy, &model_of_copy);
        address_space_deinit(&copy);
        each_case (file, files)
            assert_int_equal(file->references, 0);
    }
}

GROUP(address_space, TEST(the_latest_mapping_wins_and_a_copy_stands_alone))
