/* Prints what hframe.h reads in each file, as tab-separated lines. */
#include <inttypes.h>
#include <stdio.h>

#include "hframe.h"

static void dump(const hf_channel *c)
{
    uint64_t n, k, shape[8];
    printf("channel\t%s\t%s\t%" PRIu64 "\t%d\n", c->name, c->kind, c->count, hf_verify(c));
    for (n = 0; n < c->count && n < 1000; n++) {
        int64_t time_ns = -1, received_ns = -1;
        hf_bytes sample;
        hf_time(c, n, &time_ns);
        hf_int64(c, HF_RECEIVE_TIMES, n, &received_ns);
        printf("%" PRId64 "\t%" PRId64 "\t", time_ns, received_ns);
        if (hf_sample(c, n, &sample) && hf_shape(c, n, shape)) {
            for (k = 0; k < c->axes; k++)
                printf("%" PRIu64 ",", shape[k]);
            for (k = 0; k < sample.size; k++)
                printf("%02x", sample.data[k]);
            puts("");
        } else {
            puts("absent");
        }
    }
}

int main(int count, char **paths)
{
    while (--count) {
        FILE *in = fopen(*++paths, "rb");
        const char *error;
        hf_file file;
        hf_channel channel, named;
        uint32_t n;
        size_t size;
        void *bytes;
        if (!in || fseek(in, 0, SEEK_END))
            return 1;
        size = (size_t)ftell(in);
        rewind(in);
        bytes = malloc(size);
        error = hf_open(&file, bytes, fread(bytes, 1, size, in));
        if (error)
            printf("error\t%s\n", error);
        else
            printf("document\t%.*s\n", (int)file.document.size, (const char *)file.document.data);
        for (n = 0; n < file.channel_count; n++)
            if (hf_channel_at(&file, n, &channel) && hf_find(&file, channel.name, &named))
                dump(&named);
        free(bytes);
        fclose(in);
    }
    return 0;
}
