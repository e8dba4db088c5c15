/* Gives pieces the position of each of their instructions. */
#include "symbol/cutter.h"
#include "symbol/positions.h"

struct place {
    uint64_t address; /* as the debug info has it */
    uint64_t file_address;
    struct piece *piece;
};

struct survey {
    ARRAY(struct place) places;
};

static int compare_places(const void *left, const void *right)
{
    return COMPARE(((const struct place *)left)->address, ((const struct place *)right)->address);
}

/* Pieces can overlap, so one address may be several places. */
static void note_found(void *context, uint64_t address, const struct source_position *positions,
                       size_t count)
{
    struct survey *survey = context;

    for (size_t rank = array_rank(&survey->places, address, address);
         rank > 0 && survey->places.at[rank - 1].address == address; rank--) {
        const struct place *place = &survey->places.at[rank - 1];

        positions_note(&place->piece->notes, place->file_address, positions, count, true);
    }
}

static bool have_same_positions(const struct notes *notes, struct noted_address a,
                                struct noted_address b)
{
    return a.position_count == b.position_count &&
           (a.position_count == 0 ||
            memcmp(&notes->positions.at[a.first_position], &notes->positions.at[b.first_position],
                   a.position_count * sizeof(struct noted_position)) == 0);
}

static void keep_only_changes(struct notes *notes)
{
    struct noted_address last = {0};
    size_t kept = 0;

    notes_sort(notes);
    array_each (noted, &notes->addresses) {
        if (!have_same_positions(notes, last, *noted))
            notes->addresses.at[kept++] = last = *noted;
    }
    notes->addresses.count = kept;
}

void cutter_add_lines(const struct line_sources *sources, cutting_list *cuttings)
{
    AUTO_ARRAY address_list addresses = {0};
    struct survey survey = {0};

    array_each (cutting, cuttings) {
        uint64_t base =
            cutting->section ? dwarf_file_section_address(sources->dwarf, cutting->section) : 0;
        struct piece *piece = &cutting->piece;
        struct machine_code code = piece_code(piece);

        piece->notes.addresses.count = piece->notes.checksums.count = 0;
        for (struct instruction at; disassembly_skim(&code, &at);) {
            array_push(&piece->notes.addresses, (struct noted_address){at.address});
            array_push(&survey.places, (struct place){base + at.address, at.address, piece});
            array_push(&addresses, base + at.address);
        }
    }
    array_sort(&survey.places, compare_places);
    address_list_tidy(&addresses);
    line_sources_look_up(sources, addresses.at, addresses.count,
                         (struct dwarf_visitor){note_found, &survey});
    array_each (cutting, cuttings)
        keep_only_changes(&cutting->piece.notes);
    array_deinit(&survey.places);
}
