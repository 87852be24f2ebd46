/* remap_file_pages(2). */
#include <fcntl.h>
#include <sys/mman.h>

#include "helpers.h"

#define PAGE 4096L
#define PAGES 3

/* Its pages start with 'a', 'b' and 'c'. Only the mapping keeps the file open. */
static char *map_lettered_file(int flags)
{
	int fd = CHECK_OK(open("file", O_RDWR | O_CREAT, 0600));

	for (int i = 0; i < PAGES; i++)
		CHECK_EQ(pwrite(fd, &"abc"[i], 1, i * PAGE), 1);

	char *memory = CHECK_OK(mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, flags, fd, 0));
	CHECK_OK(close(fd));
	return memory;
}

TEST(pages_can_be_put_in_another_order_and_back)
{
	char *memory = map_lettered_file(MAP_SHARED);

	CHECK_OK(remap_file_pages(memory, PAGE, 0, 2, 0));
	CHECK_EQ(memory[0], 'c');
	memory[0] = 'z';
	CHECK_EQ(memory[2 * PAGE], 'z');
	CHECK_OK(remap_file_pages(memory, PAGES * PAGE, 0, 0, 0));
	CHECK_EQ(memory[0], 'a');
}

TEST(only_a_range_within_one_shared_mapping_will_do)
{
	char *memory = map_lettered_file(MAP_SHARED);

	CHECK_FAILS(remap_file_pages(map_lettered_file(MAP_PRIVATE), PAGE, 0, 1, 0), EINVAL);
	CHECK_FAILS(remap_file_pages(memory, PAGE, PROT_READ, 1, 0), EINVAL);
	CHECK_FAILS(remap_file_pages(memory, PAGE - 1, 0, 1, 0), EINVAL);
	CHECK_OK(munmap(memory + PAGE, PAGE));
	CHECK_FAILS(remap_file_pages(memory, PAGES * PAGE, 0, 0, 0), EINVAL);
	CHECK_FAILS(remap_file_pages(memory + PAGE, PAGE, 0, 0, 0), EINVAL);
}
