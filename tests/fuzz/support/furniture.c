#include "support/furniture.h"

#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/erofs.h"
#include "netstack/route.h"
#include "sockets/network.h"
#include "vfs/tree/setup.h"

/* Programs and files. */

#define PROGRAM_BASE 0x400000
#define ELF_HEADER(type, entry, segments)                                                          \
	{                                                                                          \
		.e_ident = {ELFMAG0,	ELFMAG1,     ELFMAG2,	ELFMAG3,                           \
			    ELFCLASS64, ELFDATA2LSB, EV_CURRENT},                                  \
		.e_type = (type), .e_machine = EM_X86_64, .e_version = EV_CURRENT,                 \
		.e_entry = (entry), .e_phoff = sizeof(Elf64_Ehdr),                                 \
		.e_phentsize = sizeof(Elf64_Phdr), .e_phnum = (segments)                           \
	}

struct input minimal_program(void)
{
	static const struct {
		Elf64_Ehdr header;
		Elf64_Phdr segment;
	} file = {ELF_HEADER(ET_DYN, 0, 1),
		  {.p_type = PT_LOAD, .p_flags = PF_R | PF_W, .p_memsz = MIB}};

	return (struct input){(const uint8_t *)&file, sizeof(file)};
}

/* It has code, data, zeroed data and a stack's header, as a linker's output has. */
static void make_usual_program(struct caller *root, const char *path, bool is_dynamic)
{
	const uint64_t base = is_dynamic ? 0 : PROGRAM_BASE;
	struct file {
		Elf64_Ehdr header;
		Elf64_Phdr segments[4];
		char loader[8];
	} file = {ELF_HEADER(is_dynamic ? ET_DYN : ET_EXEC, base + 64, 3 + is_dynamic),
		  {{PT_LOAD, PF_R | PF_X, 0, base, 0, sizeof(file), sizeof(file), PAGE_BYTES},
		   {PT_LOAD, PF_R | PF_W, 64, base + PAGE_BYTES + 64, 0, 50, 9000, PAGE_BYTES},
		   {PT_GNU_STACK, PF_R | PF_W},
		   {PT_INTERP, PF_R, offsetof(struct file, loader), .p_filesz = 8}},
		  "/loader"};

	ASSERT(setup_file(root, path, is_dynamic ? 06755 : 0755, &file, sizeof(file)) == 0);
}

void furniture_make_files(struct caller *root, struct input program)
{
	static const char *const directories[] = {WORK "/d", WORK "/d/e",  WORK "/m",	WORK "/u",
						  WORK "/w", "/dev/shm/u", "/dev/shm/w"};
	static const char *const files[] = {WORK "/f", WORK "/d/f", WORK "/d/e/f", WORK "/d/d/f"};
	struct input loader = minimal_program();

	ASSERT(setup_file(root, "/program", 0755, program.bytes, program.length) == 0);
	ASSERT(setup_file(root, "/loader", 0755, loader.bytes, loader.length) == 0);
	make_usual_program(root, "/static", false);
	make_usual_program(root, "/dynamic", true);
	for (size_t i = 0; i < ARRAY_SIZE(directories); i++)
		ASSERT(setup_directory(root, directories[i], 0777) == 0);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		ASSERT(setup_file(root, files[i], 0666, "lower", strlen("lower")) == 0);
	ASSERT(setup_symlink(root, "f", WORK "/l") == 0);
}

/* The image. Its first block has the inodes, and each further one the data of one of them. */

enum image_file {
	ROOT = 1,
	DIRECTORY,
	REGULAR,
	LINK,
	IMAGE_BLOCKS,
};

struct image_entry {
	const char *name;
	enum image_file file;
};

static const mode_t image_types[] = {
	[ROOT] = S_IFDIR, [DIRECTORY] = S_IFDIR, [REGULAR] = S_IFREG, [LINK] = S_IFLNK};
static _Alignas(uint64_t) uint8_t image[IMAGE_BLOCKS][EROFS_BLOCK_BYTES];

/* They lie after the superblock, with room for an attribute each. */
static uint16_t number_of(enum image_file file)
{
	return 36 + 3 * file;
}

static void store_inode(enum image_file file, size_t size)
{
	static const char attribute[] = "\1\1\3\0aone"; /* user.a */
	uint8_t *place = image[0] + (size_t)number_of(file) * EROFS_SLOT_BYTES;

	*(struct erofs_inode *)place =
		(struct erofs_inode){EROFS_LONG_PLAIN_INODE,   3,
				     image_types[file] | 0777, .size = size,
				     .block_or_device = file,  .links = file == LINK ? 1 : 2};
	memcpy(place + sizeof(struct erofs_inode) + EROFS_XATTR_HEADER_BYTES, attribute,
	       sizeof(attribute) - 1);
}

static void store_text(enum image_file file, const char *text)
{
	store_inode(file, (uint8_t *)stpcpy((char *)image[file], text) - image[file]);
}

static void store_directory(enum image_file file, const struct image_entry *entries, size_t count)
{
	struct erofs_dirent *table = (void *)image[file];
	size_t size = count * sizeof(*table);

	for (size_t i = 0; i < count; i++) {
		table[i] = (struct erofs_dirent){number_of(entries[i].file), size,
						 erofs_type_of(image_types[entries[i].file])};
		size = (uint8_t *)stpcpy((char *)image[file] + size, entries[i].name) - image[file];
	}
	store_inode(file, size);
}

int furniture_open_image(void)
{
	static const struct image_entry top[] = {
		{".", ROOT}, {"..", ROOT}, {"d", DIRECTORY}, {"f", REGULAR}, {"l", LINK}};
	static const struct image_entry inner[] = {{".", DIRECTORY}, {"..", ROOT}, {"f", REGULAR}};
	int fd = memfd_create("image", 0);

	*(struct erofs_superblock *)(image[0] + EROFS_SUPERBLOCK_OFFSET) =
		(struct erofs_superblock){EROFS_MAGIC, .block_bits = EROFS_BLOCK_BITS,
					  .root = number_of(ROOT), .block_count = IMAGE_BLOCKS};
	store_directory(ROOT, top, ARRAY_SIZE(top));
	store_directory(DIRECTORY, inner, ARRAY_SIZE(inner));
	store_text(REGULAR, "the image's");
	store_text(LINK, "f");
	ASSERT(write(fd, image, sizeof(image)) == sizeof(image));
	return fd;
}

/* The link. */

static size_t drop_frames(struct interface *interface, struct packet *const *frames, size_t count)
{
	return count;
}

void furniture_attach_link(struct kernel *kernel)
{
	static struct interface link;
	struct netstack *stack = network_of(kernel)->stack;
	struct ip_address own_v6 = ip_from_v6(&(struct in6_addr){{{0xfd, [15] = 1}}});
	struct ip_address router_v6 = ip_from_v6(&(struct in6_addr){{{0xfd, [15] = 2}}});

	link = (struct interface){
		.name = "eth0",
		.mac = {{2, 0, 0, 0, 0, 1}},
		.mtu = 1500,
		.addresses = {{IPV4(10, 0, 0, 1), IPV4_PREFIX_BITS + 24}, {own_v6, 64}},
		.address_count = 2,
		.transmit = drop_frames,
	};
	interface_attach(stack, &link);

	const struct route routes[] = {
		{.destination = {IPV4(10, 0, 0, 0), IPV4_PREFIX_BITS + 24}, .interface = &link},
		{.destination = {ip_prefix_base(link.addresses[1]), 64}, .interface = &link},
		{.destination = {IPV4_ANY, IPV4_PREFIX_BITS},
		 .gateway = IPV4(10, 0, 0, 2),
		 .interface = &link},
		{.destination = {IPV6_ANY}, .gateway = router_v6, .metric = 9, .interface = &link},
	};
	for (size_t i = 0; i < ARRAY_SIZE(routes); i++)
		ASSERT(route_add(stack, &routes[i]) == 0);
}
