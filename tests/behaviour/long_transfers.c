/* Reads and writes of several MiB, beside another thread that uses the same file. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "signal_helpers.h"

#define BLOCK_BYTES (3 << 20)
#define BLOCKS_EACH 3
#define SHORT_TAIL 1000

static int fd;
static atomic_int writers, blocks_read;

static void write_blocks(void)
{
	char *block = memset(malloc(BLOCK_BYTES), 'a' + writers++, BLOCK_BYTES);

	for (int i = 0; i < BLOCKS_EACH; i++)
		CHECK_EQ(write(fd, block, BLOCK_BYTES), BLOCK_BYTES);
	free(block);
}

static void read_blocks(void)
{
	char *block = malloc(BLOCK_BYTES);

	while (CHECK_OK(read(fd, block, BLOCK_BYTES)) > 0) {
		CHECK(block[0] >= 'a');
		CHECK_EQ(memcmp(block, block + 1, BLOCK_BYTES - 1), 0);
		blocks_read++;
	}
	free(block);
}

static void run_twice_at_once(void (*body)(void))
{
	struct test_thread thread;

	start_thread(&thread, body);
	body();
	join_thread(&thread);
}

TEST(threads_that_share_a_position_move_whole_blocks)
{
	fd = CHECK_OK(open("file", O_RDWR | O_CREAT, 0600));
	run_twice_at_once(write_blocks);
	CHECK_EQ(lseek(fd, 0, SEEK_CUR), 2L * BLOCKS_EACH * BLOCK_BYTES);
	CHECK_EQ(lseek(fd, 0, SEEK_SET), 0);
	run_twice_at_once(read_blocks);
	CHECK_EQ(blocks_read, 2 * BLOCKS_EACH);
	CHECK_EQ(lseek(fd, 0, SEEK_CUR), 2L * BLOCKS_EACH * BLOCK_BYTES);
}

TEST(a_long_vector_is_moved_in_order_up_to_the_end_of_the_file)
{
	static char written[BLOCK_BYTES], found[2 * BLOCK_BYTES];
	const struct iovec from[] = {{written, SHORT_TAIL},
				     {written + SHORT_TAIL, BLOCK_BYTES - 2 * SHORT_TAIL}};
	const struct iovec to[] = {{found, 7}, {found + 7, sizeof(found) - 7}};

	for (size_t i = 0; i < sizeof(written); i++)
		written[i] = (char)(i % 251);
	fd = CHECK_OK(open("file", O_RDWR | O_CREAT, 0600));
	CHECK_EQ(pwritev(fd, from, 2, 0), BLOCK_BYTES - SHORT_TAIL);
	CHECK_EQ(readv(fd, to, 2), BLOCK_BYTES - SHORT_TAIL);
	CHECK_EQ(memcmp(written, found, BLOCK_BYTES - SHORT_TAIL), 0);
	CHECK_EQ(lseek(fd, 0, SEEK_CUR), BLOCK_BYTES - SHORT_TAIL);
}
