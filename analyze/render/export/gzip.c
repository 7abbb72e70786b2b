#include "render/export/gzip.h"

static uint32_t crc32_of(const uint8_t *bytes, size_t size)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? UINT32_C(0xedb88320) : 0);
    }
    return ~crc;
}

static void put_little_endian(FILE *out, uint64_t value, size_t size)
{
    for (; size; size--, value >>= 8)
        fputc((int)(value & 0xff), out);
}

void gzip_write(FILE *out, const uint8_t *bytes, size_t size)
{
    enum { DEFLATE = 8, UNIX = 3 };
    static const uint8_t header[] = {0x1f, 0x8b, DEFLATE, 0, 0, 0, 0, 0, 0, UNIX};
    fwrite(header, sizeof header, 1, out);
    size_t done = 0;
    do {
        size_t length = min_u64(size - done, UINT16_MAX);
        bool is_last = done + length == size;
        fputc(is_last, out);
        put_little_endian(out, length, 2);
        put_little_endian(out, ~length, 2);
        fwrite(bytes + done, 1, length, out);
        done += length;
    } while (done < size);
    put_little_endian(out, crc32_of(bytes, size), 4);
    put_little_endian(out, size, 4);
}
