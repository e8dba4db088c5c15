#include "object/elf.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "arch/arch.h"
#include "base/compress.h"
#include "base/table.h"

enum {
    MAX_SEGMENTS = 256,
    MAX_NOTE_BYTES = 1 << 16,

    /* Node has 12 MiB of names, so they are searched a piece at a time. The pieces overlap. */
    PIECE_BYTES = 1 << 14,
    MAX_WANTED_NAME_BYTES = 256,
    MAX_NAME_PLACES = 1 << 16,
};

/* Of a larger file, the hash covers this much of the start and of the end, where the symbols are.
 */
#define HASHED_END_BYTES ((off_t)(32 * MIB))

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

Elf *elf_open(int fd)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, start_libelf);

    AUTO_ELF Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    return elf_kind(elf) == ELF_K_ELF ? TAKE(elf) : NULL;
}

void elf_close_at(Elf **elf)
{
    elf_end(*elf);
}

static struct elf_segment place_of(Elf *elf, const char *section)
{
    GElf_Shdr header;

    if (!elf_find_section(elf, section, &header))
        return (struct elf_segment){0};
    return (struct elf_segment){.address = header.sh_addr,
                                .offset = header.sh_offset,
                                .size_bytes = header.sh_size,
                                .executable = true};
}

void elf_read_layout(Elf *elf, struct elf_layout *layout)
{
    GElf_Ehdr file;
    GElf_Phdr header;

    *layout = (struct elf_layout){0};
    if (!gelf_getehdr(elf, &file))
        return;
    layout->entry = file.e_entry;
    layout->init = place_of(elf, ".init");
    layout->fini = place_of(elf, ".fini");
    layout->native = file.e_machine == ARCH_ELF_MACHINE && file.e_ident[EI_CLASS] == ELFCLASS64;

    for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(elf, i, &header); i++) {
        if (header.p_type == PT_GNU_EH_FRAME)
            layout->eh_frame_hdr = header.p_vaddr;
        if (header.p_type == PT_LOAD) {
            array_push(&layout->segments,
                       (struct elf_segment){header.p_vaddr, header.p_offset, header.p_filesz,
                                            header.p_flags & PF_X});
        }
    }
}

void elf_format_build_id(const uint8_t *bytes, size_t size_bytes, char hex[ELF_IDENTITY_SIZE])
{
    for (size_t i = 0; i < size_bytes; i++)
        sprintf(hex + 2 * i, "%02x", bytes[i]);
}

static bool find_build_id(Elf_Data *debug_info, char hex[ELF_IDENTITY_SIZE])
{
    GElf_Nhdr note;
    size_t name, value;

    for (size_t at = 0; debug_info && (at = gelf_getnote(debug_info, at, &note, &name, &value));) {
        const uint8_t *bytes = debug_info->d_buf;

        if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof ELF_NOTE_GNU ||
            memcmp(bytes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) != 0 || note.n_descsz < 2 ||
            note.n_descsz > ELF_MAX_BUILD_ID_BYTES)
            continue;
        elf_format_build_id(bytes + value, note.n_descsz, hex);
        return true;
    }
    return false;
}

bool elf_read_build_id(Elf *elf, char hex[ELF_IDENTITY_SIZE])
{
    GElf_Shdr section_header;
    GElf_Phdr header;

    /* Sections first: a debug file's program headers describe the file it was split from. */
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &section_header) && section_header.sh_type == SHT_NOTE &&
            section_header.sh_size <= MAX_NOTE_BYTES &&
            find_build_id(elf_getdata(section, NULL), hex))
            return true;
    }
    for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(elf, i, &header); i++) {
        if (header.p_type == PT_NOTE && header.p_filesz <= MAX_NOTE_BYTES &&
            find_build_id(elf_getdata_rawchunk(elf, (int64_t)header.p_offset, header.p_filesz,
                                               header.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR),
                          hex))
            return true;
    }
    return false;
}

void elf_read_identity(Elf *elf, int fd, char identity[ELF_IDENTITY_SIZE])
{
    enum {
        CHUNK_BYTES = 1 << 16
    };
    struct stat status = {0};

    if (elf_read_build_id(elf, identity))
        return;
    fstat(fd, &status);

    AUTO_FREE void *chunk = memory_alloc(CHUNK_BYTES, 1);
    uint64_t hash = (uint64_t)status.st_size;
    for (off_t at = 0; at < status.st_size; at += CHUNK_BYTES) {
        if (at == HASHED_END_BYTES && status.st_size > 2 * HASHED_END_BYTES)
            at = status.st_size - HASHED_END_BYTES;

        ssize_t got = pread(fd, chunk, CHUNK_BYTES, at);
        if (got <= 0)
            break;
        hash = XXH3_64bits_withSeed(chunk, (size_t)got, hash);
    }
    snprintf(identity, ELF_IDENTITY_SIZE, "hash-%016" PRIx64, hash);
}

Elf_Scn *elf_find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t names;

    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
            strcmp(elf_strptr(elf, names, header->sh_name) ?: "", name) == 0)
            return section;
    }
    return NULL;
}

struct name_place {
    uint32_t key; /* in the table of strings */
    uint32_t index;
};

/* A linker lets one name be the end of another, so a name may start anywhere. */
static void find_names(struct source file, const GElf_Shdr *strings, const char *const *names,
                       size_t count, struct table *places)
{
    AUTO_FREE char *piece = memory_alloc(PIECE_BYTES, 1);
    uint64_t size_bytes = MIN(strings->sh_size, ELF_MAX_SECTION_BYTES);

    for (uint64_t at = 0; at < size_bytes; at += PIECE_BYTES - MAX_WANTED_NAME_BYTES) {
        ssize_t got = file.read(file.context, strings->sh_offset + at, piece,
                                MIN(PIECE_BYTES, size_bytes - at));
        const char *end = piece + MAX(got, 0);

        for (uint32_t i = 0; i < count; i++) {
            for (const char *found = piece;
                 places->count < MAX_NAME_PLACES &&
                 (found = memmem(found, (size_t)(end - found), names[i], strlen(names[i]) + 1));
                 found++)
                table_append(places,
                             &(struct name_place){(uint32_t)at + (uint32_t)(found - piece), i});
        }
    }
}

struct symbol_search {
    struct table *places;
    uint64_t *addresses;
};

static void match_symbol(void *context, const void *entry)
{
    const struct symbol_search *search = context;
    const Elf64_Sym *symbol = entry;
    const struct name_place *place = table_find(search->places, &symbol->st_name);

    if (place && symbol->st_shndx)
        search->addresses[place->index] = symbol->st_value;
}

void elf_find_symbols(Elf *elf, struct source file, const char *const *names, size_t count,
                      uint64_t *addresses)
{
    static const char *const tables[] = {".dynsym", ".symtab"};
    GElf_Shdr symbols, strings;

    memset(addresses, 0, count * sizeof *addresses);
    for (size_t table = 0; table < COUNT_OF(tables) && !addresses[0]; table++) {
        AUTO_TABLE struct table places = TABLE_BY_KEY(struct name_place);

        if (gelf_getclass(elf) != ELFCLASS64 || !elf_find_section(elf, tables[table], &symbols) ||
            !gelf_getshdr(elf_getscn(elf, symbols.sh_link), &strings))
            continue;
        find_names(file, &strings, names, count, &places);
        if (places.count)
            source_each_entry(file, symbols.sh_offset, MIN(symbols.sh_size, ELF_MAX_SECTION_BYTES),
                              sizeof(Elf64_Sym), match_symbol,
                              &(struct symbol_search){&places, addresses});
    }
}

void elf_read_data(Elf *elf, struct source file, uint64_t address, void *bytes, size_t size_bytes)
{
    struct elf_layout layout;

    elf_read_layout(elf, &layout);

    const struct elf_segment *segment = elf_segment_at(&layout, address);
    memset(bytes, 0, size_bytes);
    if (segment && layout.native)
        file.read(file.context, segment->offset + address - segment->address, bytes, size_bytes);
    array_deinit(&layout.segments);
}

bool elf_is_zstd(Elf_Scn *section)
{
    enum {
        COMPRESSED_WITH_ZSTD = 2
    };
    GElf_Chdr compression;

    return gelf_getchdr(section, &compression) && compression.ch_type == COMPRESSED_WITH_ZSTD;
}

void *elf_unpack_section(Elf *elf, Elf_Scn *section, size_t max_bytes, size_t *size_bytes)
{
    size_t header_bytes = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
    bool zstd = elf_is_zstd(section);
    GElf_Chdr compression;

    if (!gelf_getchdr(section, &compression) || compression.ch_size > max_bytes ||
        (!zstd && elf_compress(section, 0, 0) < 0))
        return NULL;

    const Elf_Data *data = elf_getdata(section, NULL);
    if (!data || !data->d_buf)
        return NULL;
    *size_bytes = zstd ? compression.ch_size : data->d_size;
    if (!zstd)
        return memory_copy(data->d_buf, data->d_size);

    AUTO_FREE void *plain = memory_resize(NULL, *size_bytes, 1);
    const uint8_t *packed = (const uint8_t *)data->d_buf + header_bytes;
    return compress_unpack_into(packed, data->d_size - header_bytes, plain, *size_bytes)
               ? TAKE(plain)
               : NULL;
}

const struct elf_segment *elf_segment_at(const struct elf_layout *layout, uint64_t address)
{
    array_each (segment, &layout->segments) {
        if (address - segment->address < segment->size_bytes)
            return segment;
    }
    return NULL;
}

bool elf_code_address(const struct elf_layout *layout, uint64_t offset, uint64_t *address)
{
    const struct elf_segment *found = NULL;

    /* Segments can overlap in the file, and data can be made executable later. */
    array_each (segment, &layout->segments) {
        if (offset - segment->offset < segment->size_bytes && (!found || segment->executable))
            found = segment;
    }
    if (found)
        *address = offset - found->offset + found->address;
    return found != NULL;
}
