/* hframe.h: reads version 1 .hframe files, as docs/hframe-spec.md describes them.
 * C99 or C++, MIT licence.
 *
 * It works on the file's bytes, mapped or read, and allocates nothing. Every offset is checked.
 * Functions that return int give 1, or 0 if the thing is not there or is damaged.
 *
 *     hf_file file; hf_channel imu; hf_bytes sample; int64_t time_ns; double x;
 *     const char *error = hf_open(&file, bytes, size);
 *     if (!error && hf_find(&file, "imu", &imu) && !strcmp(imu.dtype, "f8"))
 *         for (uint64_t n = 0; n < imu.count; n++)
 *             if (hf_time(&imu, n, &time_ns) && hf_sample(&imu, n, &sample) && sample.size)
 *                 hf_copy(&file, &x, sample.data, sizeof x, 1);
 *
 * Samples and times come as stored: not sorted, not decoded, and without clock corrections.
 * JSON (document, edits, attributes) is handed over as text.
 */
#ifndef HFRAME_H
#define HFRAME_H

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define HF_VARIES UINT64_MAX

enum { HF_REGULAR, HF_RAGGED, HF_ENCODED, HF_TEXT, HF_JSON, HF_FILE };
enum {
    HF_VALUES, HF_OFFSETS, HF_SHAPES, HF_ABSENT, HF_TIMESTAMPS, HF_RAW_TIMESTAMPS,
    HF_RECEIVE_TIMES, HF_VALID, HF_SOURCE_INDEX, HF_TIME_ERRORS, HF_PARTS
};

typedef struct {
    const uint8_t *data;
    uint64_t size;
} hf_bytes;

typedef struct {
    const uint8_t *data;
    uint64_t end;
    int swapped;  /* The file has the other byte order: read its numbers with hf_copy. */
    int doubtful; /* One header slot is unusable, so the latest save may be missing. */
    uint32_t channel_count, entry_size;
    hf_bytes index, document, edits;
} hf_file;

typedef struct {
    const hf_file *file;
    const char *name, *kind, *dtype, *attributes, *axis_labels[9];
    uint32_t form, axes;
    int ordered;
    uint64_t count, shape[8];
    double rate;
    int64_t first_ns;
    uint64_t row_size;            /* Of the values, in bytes. */
    uint64_t part_size[HF_PARTS]; /* In bytes; 0 if the part is absent or empty. */
    hf_bytes table;
} hf_channel;

/* Copy `count` numbers of `width` bytes each into this machine's byte order. */
static inline void hf_copy(const hf_file *f, void *to, const void *from, size_t width, size_t count)
{
    size_t n, k;
    if (!f->swapped) {
        memcpy(to, from, width * count);
        return;
    }
    for (n = 0; n < width * count; n += width)
        for (k = 0; k < width; k++)
            ((uint8_t *)to)[n + k] = ((const uint8_t *)from)[n + width - 1 - k];
}

static inline uint32_t hf__u32(const hf_file *f, const uint8_t *at)
{
    uint32_t value;
    hf_copy(f, &value, at, 4, 1);
    return value;
}

static inline uint64_t hf__u64(const hf_file *f, const uint8_t *at)
{
    uint64_t value;
    hf_copy(f, &value, at, 8, 1);
    return value;
}

static inline uint32_t hf__crc(const uint8_t *data, uint64_t size)
{
    uint32_t crc = 0xFFFFFFFFu;
    int bit;
    while (size--)
        for (crc ^= *data++, bit = 0; bit < 8; bit++)
            crc = (crc >> 1) ^ (crc & 1 ? 0xEDB88320u : 0);
    return ~crc;
}

static inline int hf__region(const hf_file *f, const uint8_t *at, int check, hf_bytes *out)
{
    uint64_t offset = hf__u64(f, at), size = hf__u64(f, at + 8);
    if (size && (offset < 1536 || offset > f->end || size > f->end - offset))
        return 0;
    out->data = f->data + (size ? offset : 0);
    out->size = size;
    return !check || hf__crc(out->data, size) == hf__u32(f, at + 16);
}

/* Returns NULL, or what is wrong. The bytes must outlive `f`, and `f` its channels. */
static inline const char *hf_open(hf_file *f, const void *bytes, uint64_t size)
{
    const uint8_t *slot = NULL;
    int n, usable = 0;
    memset(f, 0, sizeof *f);
    f->data = (const uint8_t *)bytes;
    if (size < 1536 || memcmp(bytes, "\x89HFRAME\n", 8))
        return "not a .hframe file";
    f->swapped = hf__u32(f, f->data + 8) != 0x01020304u;
    if (hf__u32(f, f->data + 8) != 0x01020304u)
        return "damaged byte-order mark";
    if (hf__u32(f, f->data + 12) > 1)
        return "a newer version of the format";
    for (n = 1; n <= 2; n++) {
        const uint8_t *at = f->data + 512 * n;
        if (hf__crc(at, 100) != hf__u32(f, at + 100) || hf__u64(f, at + 8) > size)
            continue;
        usable++;
        if (!slot || hf__u64(f, at) > hf__u64(f, slot))
            slot = at;
    }
    if (!slot)
        return "damaged header, or cut short";
    f->doubtful = usable < 2;
    f->end = hf__u64(f, slot + 8);
    f->entry_size = hf__u32(f, slot + 20);
    if (!hf__region(f, slot + 24, 1, &f->index) || !hf__region(f, slot + 48, 1, &f->document)
        || !hf__region(f, slot + 72, 1, &f->edits) || f->entry_size < 176
        || hf__u32(f, slot + 16) > f->index.size / f->entry_size)
        return "damaged index, document or edits";
    f->channel_count = hf__u32(f, slot + 16);
    return NULL;
}

static inline const char *hf__string(const hf_file *f, const uint8_t *at)
{
    uint64_t start = (uint64_t)f->channel_count * f->entry_size + hf__u32(f, at);
    if (start >= f->index.size || !memchr(f->index.data + start, 0, f->index.size - start))
        return NULL;
    return (const char *)f->index.data + start;
}

/* The bytes of one element, from "f4" or from [["x","f4"],["label","U7"]]; 0 if unknown. */
static inline uint64_t hf__element_size(const char *type)
{
    uint64_t size = 0;
    int strings = 0;
    if (*type != '[')
        return *type ? strtoull(type + 1, NULL, 10) * (*type == 'U' ? 4 : 1) : 0;
    while ((type = strchr(type, '"'))) {
        if (strings++ % 2 && type[1] != '[')
            size += hf__element_size(type + 1);
        for (type++; *type != '"'; type++)
            if (!*type || (*type == '\\' && !*++type))
                return 0;
        type++;
    }
    return size;
}

/* Add up the parts' sizes, checking the block tables and, if `deep`, the blocks. */
static inline int hf__walk(const hf_channel *c, int deep, uint64_t *sizes)
{
    hf_bytes table = c->table, other;
    uint64_t at, total = 0;
    for (; table.size; table = other) {
        if (table.size % 24)
            return 0;
        for (at = 24; at < table.size; at += 24) {
            uint32_t part = hf__u32(c->file, table.data + at + 20);
            if (!hf__region(c->file, table.data + at, deep, &other)
                || (total += other.size) > c->file->end)
                return 0;
            if (sizes && part < HF_PARTS)
                sizes[part] += other.size;
        }
        if (!hf__region(c->file, table.data, 1, &other)
            || (other.size && other.data + other.size > table.data))
            return 0;
    }
    return 1;
}

/* Channel number `n`, from 0 to below `f->channel_count`. */
static inline int hf_channel_at(const hf_file *f, uint32_t n, hf_channel *c)
{
    const uint8_t *entry;
    uint32_t axis;
    int flat = 0;
    memset(c, 0, sizeof *c);
    if (n >= f->channel_count)
        return 0;
    entry = f->index.data + (uint64_t)n * f->entry_size;
    c->file = f;
    c->name = hf__string(f, entry);
    c->kind = hf__string(f, entry + 4);
    c->dtype = hf__string(f, entry + 8);
    c->attributes = hf__string(f, entry + 12);
    c->form = hf__u32(f, entry + 16);
    c->ordered = hf__u32(f, entry + 20) & 1;
    c->axes = hf__u32(f, entry + 24);
    c->count = hf__u64(f, entry + 64);
    hf_copy(f, c->shape, entry + 72, 8, 8);
    hf_copy(f, &c->rate, entry + 136, 8, 1);
    hf_copy(f, &c->first_ns, entry + 144, 8, 1);
    if (!c->name || !c->kind || !c->dtype || !c->attributes || c->form > HF_FILE || c->axes > 8)
        return 0;
    for (axis = 0; axis <= c->axes; axis++) {
        if (!(c->axis_labels[axis] = hf__string(f, entry + 28 + 4 * axis)))
            return 0;
        flat |= c->form == HF_RAGGED && axis && axis < c->axes && c->shape[axis] == HF_VARIES;
    }
    c->row_size = c->form > HF_RAGGED ? 1 : hf__element_size(c->dtype);
    for (axis = c->form; c->form <= HF_RAGGED && !flat && axis < c->axes; axis++) {
        if (c->shape[axis] && c->row_size > UINT64_MAX / c->shape[axis])
            return 0;
        c->row_size *= c->shape[axis];
    }
    return hf__region(f, entry + 152, 1, &c->table) && hf__walk(c, 0, c->part_size);
}

static inline int hf_find(const hf_file *f, const char *name, hf_channel *c)
{
    uint32_t n;
    for (n = 0; n < f->channel_count; n++)
        if (hf_channel_at(f, n, c) && !strcmp(c->name, name))
            return 1;
    return 0;
}

/* Whether every block of a channel has its checksum. This reads them all. */
static inline int hf_verify(const hf_channel *c)
{
    return hf__walk(c, 1, NULL);
}

/* Point at `count` rows of `width` bytes, from row `first` of a part. They must lie in one block,
 * as one row and one sample's values always do. It takes a step for each later block. */
static inline int hf_rows(const hf_channel *c, uint32_t part, uint64_t width, uint64_t first,
                          uint64_t count, hf_bytes *out)
{
    hf_bytes table = c->table, block;
    uint64_t at, start = part < HF_PARTS ? c->part_size[part] : 0;
    out->data = c->file->data;
    out->size = 0;
    if (!width || !count)
        return 1;
    if (first > start / width || count > start / width - first)
        return 0;
    while (table.size) {
        for (at = table.size - 24; at; at -= 24) {
            if (hf__u32(c->file, table.data + at + 20) != part
                || !hf__region(c->file, table.data + at, 0, &block))
                continue;
            start -= block.size;
            if (first * width < start)
                continue;
            if ((first + count) * width - start > block.size)
                return 0;
            out->data = block.data + (first * width - start);
            out->size = count * width;
            return 1;
        }
        if (!hf__region(c->file, table.data, 0, &table))
            break;
    }
    return 0;
}

/* Number `n` of an int64 part, such as HF_RECEIVE_TIMES. */
static inline int hf_int64(const hf_channel *c, uint32_t part, uint64_t n, int64_t *out)
{
    hf_bytes row;
    if (!hf_rows(c, part, 8, n, 1, &row))
        return 0;
    hf_copy(c->file, out, row.data, 8, 1);
    return 1;
}

/* The time of sample `n`, in nanoseconds. */
static inline int hf_time(const hf_channel *c, uint64_t n, int64_t *out)
{
    double exact;
    uint64_t whole;
    if (c->part_size[HF_TIMESTAMPS])
        return hf_int64(c, HF_TIMESTAMPS, n, out);
    if (n >= c->count || !(c->rate > 0) || !((exact = (double)n * 1e9 / c->rate) < 9e18))
        return 0;
    whole = (uint64_t)exact;
    exact -= (double)whole;
    whole += exact > 0.5 || (exact == 0.5 && whole % 2);
    *out = (int64_t)((uint64_t)c->first_ns + whole);
    return 1;
}

/* The bytes of sample `n`, in the file's byte order. Gives 0 for an absent one. */
static inline int hf_sample(const hf_channel *c, uint64_t n, hf_bytes *out)
{
    int64_t start, stop;
    if (n >= c->count)
        return 0;
    if (c->part_size[HF_ABSENT] && (!hf_rows(c, HF_ABSENT, 1, n, 1, out) || *out->data))
        return 0;
    if (c->form == HF_REGULAR)
        return hf_rows(c, HF_VALUES, c->row_size, n, 1, out);
    return hf_int64(c, HF_OFFSETS, n, &start) && hf_int64(c, HF_OFFSETS, n + 1, &stop)
           && start >= 0 && stop >= start
           && hf_rows(c, HF_VALUES, c->row_size, (uint64_t)start, (uint64_t)(stop - start), out);
}

/* The `c->axes` sizes of sample `n`. Only a ragged channel's differ from `c->shape`. */
static inline int hf_shape(const hf_channel *c, uint64_t n, uint64_t shape[8])
{
    hf_bytes row;
    int64_t start, stop;
    memcpy(shape, c->shape, sizeof c->shape);
    if (c->form != HF_RAGGED)
        return n < c->count;
    if (c->part_size[HF_SHAPES]) {
        if (!hf_rows(c, HF_SHAPES, 8 * c->axes, n, 1, &row))
            return 0;
        hf_copy(c->file, shape, row.data, 8, c->axes);
        return 1;
    }
    if (!hf_int64(c, HF_OFFSETS, n, &start) || !hf_int64(c, HF_OFFSETS, n + 1, &stop))
        return 0;
    shape[0] = (uint64_t)stop - (uint64_t)start;
    return 1;
}

#endif
