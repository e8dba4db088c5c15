#include "object/debug_refs.h"

#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#include "base/cursor.h"

static bool has_section(Elf *elf, const char *name)
{
    GElf_Shdr header;

    return elf_find_section(elf, name, &header) && header.sh_size > 0;
}

static struct cursor small_section(Elf *elf, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_find_section(elf, name, &header);
    Elf_Data *data = section && header.sh_size < PATH_MAX ? elf_getdata(section, NULL) : NULL;

    return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

static void read_link(struct cursor in, struct debug_refs *refs)
{
    const char *name = cursor_string(&in);

    cursor_take(&in, 3 - strlen(name) % 4);
    refs->link_crc = cursor_read(&in, uint32_t);
    if (!in.failed && !strchr(name, '/'))
        snprintf(refs->link, sizeof refs->link, "%s", name);
}

static void read_shared_link(struct cursor in, struct debug_refs *refs)
{
    const char *path = cursor_string(&in);

    if (in.left < 2 || in.left > ELF_MAX_BUILD_ID_BYTES)
        return;
    snprintf(refs->shared_path, sizeof refs->shared_path, "%s", path);
    elf_format_build_id(in.at, in.left, refs->shared_build_id);
}

/* DWARF 5's own form of that link. The shared file has the same section, and no build id: the
 * checksum serves as one. */
static void read_supplement(struct cursor in, struct debug_refs *refs)
{
    cursor_take(&in, sizeof(uint16_t)); /* the version */

    bool is_the_shared_file = cursor_read(&in, uint8_t);
    const char *path = cursor_string(&in);
    struct cursor checksum = cursor_split(&in, cursor_uleb(&in));
    if (checksum.left < 2 || checksum.left > ELF_MAX_BUILD_ID_BYTES)
        return;
    snprintf(refs->shared_path, sizeof refs->shared_path, "%s", path);
    elf_format_build_id(checksum.at, checksum.left,
                        is_the_shared_file ? refs->build_id : refs->shared_build_id);
}

void debug_refs_read(Elf *elf, struct debug_refs *refs)
{
    struct elf_layout layout;

    elf_read_layout(elf, &layout);
    array_deinit(&layout.segments);
    *refs = (struct debug_refs){
        .has_symtab = has_section(elf, ".symtab"),
        .has_dynsym = has_section(elf, ".dynsym"),
        .has_mini_debug_info = has_section(elf, ".gnu_debugdata"),
        .has_dwarf = has_section(elf, ".debug_info") || has_section(elf, ".zdebug_info"),
        .has_eh_frame = layout.eh_frame_hdr || has_section(elf, ".eh_frame"),
        .has_debug_frame = has_section(elf, ".debug_frame"),
    };
    elf_read_build_id(elf, refs->build_id);
    read_link(small_section(elf, ".gnu_debuglink"), refs);
    read_shared_link(small_section(elf, ".gnu_debugaltlink"), refs);
    read_supplement(small_section(elf, ".debug_sup"), refs);
}

bool debug_refs_crc(int fd, uint32_t *crc)
{
    enum {
        CHUNK_BYTES = 1 << 16
    };
    const off_t max_bytes = (off_t)4 << 30;
    AUTO_FREE uint8_t *chunk = memory_alloc(CHUNK_BYTES, 1);
    ssize_t got = -1;

    *crc = 0;
    for (off_t at = 0; at < max_bytes && (got = pread(fd, chunk, CHUNK_BYTES, at)) > 0; at += got)
        *crc = (uint32_t)crc32(*crc, chunk, (unsigned)got);
    return got == 0;
}
