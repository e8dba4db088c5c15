#include "object/dwarf_file.h"

#include "base/compress.h"
#include "object/elf.h"

enum {
    COMPRESSED_WITH_ZSTD = 2
};

static bool is_zstd(Elf_Scn *section, GElf_Chdr *compression)
{
    return gelf_getchdr(section, compression) && compression->ch_type == COMPRESSED_WITH_ZSTD;
}

static bool uses_zstd(Elf *elf)
{
    GElf_Chdr compression;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (is_zstd(section, &compression))
            return true;
    }
    return false;
}

/* elfutils learnt zstd in 0.189. Before that, it can be handed the plain sections. */
static struct error *unpack_zstd(struct dwarf_file *file)
{
    size_t header_bytes = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
    GElf_Chdr compression;
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!is_zstd(section, &compression) || !gelf_getshdr(section, &header))
            continue;

        Elf_Data *data = elf_getdata(section, NULL);
        void *plain = memory_resize(NULL, compression.ch_size, 1);
        array_push(&file->unpacked, plain);
        if (!compress_unpack_into((uint8_t *)data->d_buf + header_bytes,
                                  data->d_size - header_bytes, plain, compression.ch_size))
            return error_create(ERROR_CORRUPT, "a section that is compressed with zstd is damaged");
        data->d_buf = plain;
        data->d_size = compression.ch_size;
        data->d_type = ELF_T_BYTE;
        header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
        gelf_update_shdr(section, &header);
    }
    return NULL;
}

struct error *dwarf_file_open(struct dwarf_file *file, int fd)
{
    AUTO_ELF Elf *headers = elf_open(fd);
    bool zstd = uses_zstd(headers);

    /* Only what libelf has read into its own memory can be changed. */
    *file = (struct dwarf_file){.elf = elf_begin(fd, zstd ? ELF_C_READ : ELF_C_READ_MMAP, NULL)};
    if (zstd)
        TRY(unpack_zstd(file));
    file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    return file->dwarf
               ? NULL
               : error_create(ERROR_CORRUPT, "the debug info cannot be read: %s", dwarf_errmsg(-1));
}

void dwarf_file_close(struct dwarf_file *file)
{
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    array_each (plain, &file->unpacked)
        free(*plain);
    array_deinit(&file->unpacked);
}
