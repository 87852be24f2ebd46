#include "vfs/tmpfs/content.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/heap.h"
#include "base/host_io.h"
#include "base/log.h"
#include "base/random.h"
#include "base/saving/layout.h"
#include "vfs/tmpfs/chunks.h"
#include "vfs/tmpfs/spill.h"
#include "vfs/vfs.h"

/* While a sandbox has fewer memfds than this, a closed file keeps its own for the next mapping. */
#define IDLE_MEMFD_LIMIT 256
/* A larger file is not worth copying back to save a descriptor. */
#define SMALL_FILE_BYTES (256 * KIB)
/* A file moves to the disk at this size, while it is still quick to copy. */
#define LARGE_FILE_BYTES (32 * MIB)
/* Room is set aside only while this much is free, so that no other writer misses it. */
#define PLENTIFUL_BYTES (16 * MIB)

void content_init(struct content *content, struct inode *inode, struct tmpfs_budget *budget)
{
	*content = (struct content){.inode = inode, .budget = budget};
}

static void refund_all(struct content *content)
{
	tmpfs_budget_refund(content->budget, content->pages * PAGE_BYTES + content->reserved_bytes,
			    0);
	content_set_pages(content, 0);
	content->reserved_bytes = 0;
}

/* The heap has been charged or refunded the difference. */
static void set_heap_bytes(struct content *content, uint64_t bytes)
{
	if (content->budget->spill)
		content->budget->spill->in_memory += bytes - content->heap_bytes;
	content->heap_bytes = bytes;
}

static void drop_host_file(struct content *content)
{
	/*
	 * Truncate the memfd, so that a stub which ignored an order to unmap it cannot keep its
	 * memory alive.
	 */
	if (ftruncate(content->host_file->number, 0) < 0)
		log_message("cannot empty a dead file: %s", errno_text(errno));
	host_fd_put(TAKE(content->host_file));
	heap_uncharge(content->heap_bytes);
	set_heap_bytes(content, 0);
	if (content->is_on_disk)
		spill_file_closed(content->budget->spill);
	content->is_on_disk = false;
	content->inode->fs->vfs->memfd_count--;
}

void content_destroy(struct content *content)
{
	if (content->host_file)
		drop_host_file(content);
	chunks_discard(content);
	refund_all(content);
}

/* What more would be charged if the file had this size and no holes. */
static uint64_t bytes_lacking(const struct content *content, uint64_t size)
{
	uint64_t charged = content->pages * PAGE_BYTES + content->reserved_bytes;

	return MAX(ALIGN_UP(size, PAGE_BYTES), charged) - charged;
}

void content_recount(struct content *content)
{
	struct stat status;

	if (!content->host_file || syscall(SYS_fstat, content->host_file->number, &status) < 0)
		return;
	refund_all(content);
	content_set_pages(content, status.st_blocks / BLOCKS_PER_PAGE);

	uint64_t bytes = content->pages * PAGE_BYTES;
	/* A store through a mapping cannot be refused, and no limit on memory would stop it. */
	if (content->is_on_disk && content->may_be_stored_to)
		content->reserved_bytes = bytes_lacking(content, status.st_size);
	tmpfs_budget_force(content->budget, bytes + content->reserved_bytes, 0);
	if (content->is_on_disk)
		return;
	if (bytes <= content->heap_bytes)
		heap_uncharge(content->heap_bytes - bytes);
	else if (heap_charge(bytes - content->heap_bytes) < 0)
		return;
	set_heap_bytes(content, bytes);
}

/* The most that filling a range can add to a host file. */
static uint64_t possible_growth(const struct content *content, uint64_t start, uint64_t end)
{
	uint64_t range = ALIGN_UP(end, PAGE_BYTES) - ALIGN_DOWN(start, PAGE_BYTES);
	uint64_t whole = ALIGN_UP(MAX(end, (uint64_t)content->inode->size), PAGE_BYTES);
	uint64_t held = content->pages * PAGE_BYTES;

	if (content->is_on_disk && content->may_be_stored_to && held <= whole)
		return bytes_lacking(content, whole);
	/*
	 * Pages that FALLOC_FL_KEEP_SIZE holds past the end are counted too, so the count may not
	 * show which earlier pages are held.
	 */
	return held > whole ? range : MIN(range, whole - held);
}

static int check_budget(struct content *content, uint64_t bytes)
{
	TRY(tmpfs_budget_charge(content->budget, bytes, 0));
	tmpfs_budget_refund(content->budget, bytes, 0);
	return 0;
}

static int check_heap(uint64_t bytes)
{
	if (heap_charge(bytes) < 0)
		return -ENOSPC;
	heap_uncharge(bytes);
	return 0;
}

static int check_room(struct content *content, uint64_t bytes)
{
	TRY(check_budget(content, bytes));
	return content->is_on_disk ? 0 : check_heap(bytes);
}

/* Moving to a host file. */

static int export_memfd(const struct content *content, int to)
{
	int from = content->host_file->number;
	AUTO(heap) char *buffer = heap_alloc_uninitialized(SMALL_FILE_BYTES);

	if (!buffer)
		return -ENOMEM;
	for (off_t at = 0; (at = lseek(from, at, SEEK_DATA)) >= 0;) {
		for (off_t end = TRY(host_result(lseek(from, at, SEEK_HOLE))); at < end;) {
			ssize_t length = pread(from, buffer,
					       MIN(SMALL_FILE_BYTES, (uint64_t)(end - at)), at);

			if (length <= 0 || pwrite(to, buffer, length, at) != length)
				return -ENOSPC;
			at += length;
		}
	}
	return errno == ENXIO ? 0 : -errno;
}

/* Takes over `number`, which is negative if no file could be had. Failing, it changes nothing. */
static int move_to_host_file(struct content *content, int number, bool is_on_disk)
{
	AUTO(host_fd) struct host_fd *file = number < 0 ? NULL : host_fd_adopt(number);

	if (!file || ftruncate(number, content->inode->size) < 0)
		return -ENOMEM;
	TRY(content->host_file ? export_memfd(content, number) : chunks_export(content, number));
	if (content->host_file)
		drop_host_file(content);
	chunks_discard(content);
	content->host_file = TAKE(file);
	content->is_on_disk = is_on_disk;
	content->inode->fs->vfs->memfd_count++;
	content_recount(content);
	return 0;
}

static void try_moving_to_disk(struct content *content)
{
	struct spill *spill = content->budget->spill;

	if (!spill || content->is_on_disk || content->may_be_mapped || content->stays_off_disk)
		return;

	int number = spill_take_file(spill);
	if (number >= 0 && move_to_host_file(content, number, true) < 0) {
		spill_file_closed(spill);
		content->stays_off_disk = true;
	}
}

/* Call it before a file gains up to `growth` bytes. Chunks can spill where they are. */
static void choose_place(struct content *content, uint64_t growth)
{
	if (content->pages * PAGE_BYTES + growth >= LARGE_FILE_BYTES ||
	    (content->host_file && spill_is_due(content->budget->spill)))
		try_moving_to_disk(content);
}

/* Reading and changing. */

ssize_t content_read(struct content *content, struct io *io)
{
	off_t size = content->inode->size;

	if (io->offset >= size)
		return 0;
	if (content->host_file)
		return io_read_host_file(io, content->host_file->number);
	return chunks_read(content, io, MIN(io->remaining, (size_t)(size - io->offset)));
}

static ssize_t write_host_file(struct content *content, struct io *io)
{
	uint64_t growth = possible_growth(content, io->offset, io->offset + io->remaining);

	TRY(check_room(content, growth));
	ssize_t written = io_write_host_file(io, content->host_file->number);
	/* On the disk, blocks of the filesystem's own are counted too, and may hide a hole. */
	if (growth > 0 || content->is_on_disk)
		content_recount(content);
	return written;
}

ssize_t content_write(struct content *content, struct io *io)
{
	struct inode *inode = content->inode;
	off_t end;

	if (io->remaining == 0)
		return 0;
	if (io->append)
		io->offset = inode->size;
	if (ADD_OVERFLOWS(io->offset, io->remaining, &end))
		return -EFBIG;
	content->stamp = 0;
	choose_place(content, io->remaining);
	ssize_t written = content->host_file ? write_host_file(content, io)
					     : chunks_write(content, io, io->remaining);

	if (written > 0)
		inode->size = MAX(inode->size, io->offset);
	return written;
}

/* The host's disk may be full, and filling a hole could take any amount of memory. */
static bool will_stay_in_chunks(const struct content *content, uint64_t growth)
{
	const struct spill *spill = content->budget->spill;
	uint64_t held = content->pages * PAGE_BYTES;

	if (spill && (spill->shared_file >= 0 || spill->in_memory + growth >= spill->allowance))
		return false;
	return !content->host_file && held >= (uint64_t)content->inode->size &&
	       held + growth < LARGE_FILE_BYTES;
}

struct tmpfs_budget *content_reserve_room(struct content *content, uint64_t bytes)
{
	struct tmpfs_budget *budget = content->budget;
	struct statfs space;

	if (!will_stay_in_chunks(content, bytes))
		return NULL;
	tmpfs_budget_report(budget, &space);
	if (space.f_bfree < PLENTIFUL_BYTES / PAGE_BYTES ||
	    heap_in_use() + PLENTIFUL_BYTES > heap_limit() || heap_charge(bytes) < 0)
		return NULL;
	tmpfs_budget_force(budget, bytes, 0);
	ref_get(&budget->ref);
	return budget;
}

void content_release_room(struct tmpfs_budget *budget, uint64_t bytes)
{
	heap_uncharge(bytes);
	tmpfs_budget_refund(budget, bytes, 0);
	tmpfs_budget_put(budget);
}

int content_resize(struct content *content, off_t size)
{
	content->stamp = 0;
	if (content->is_on_disk && content->may_be_stored_to)
		TRY(check_budget(content, bytes_lacking(content, size)));
	if (content->host_file) {
		TRY((int)host_result(ftruncate(content->host_file->number, size)));
		content_recount(content);
	} else if (size <= content->inode->size) {
		TRY(chunks_punch(content, size, UINT64_MAX));
	}
	content->inode->size = size;
	return 0;
}

static int allocate_in_host_file(struct content *content, int mode, off_t offset, off_t length)
{
	if (!(mode & FALLOC_FL_PUNCH_HOLE)) {
		content_recount(content);
		TRY(check_room(content, possible_growth(content, offset, offset + length)));
	}
	int result = (int)host_result(fallocate(content->host_file->number, mode, offset, length));

	content_recount(content);
	return result;
}

int content_allocate(struct content *content, int mode, off_t offset, off_t length)
{
	if (mode & ~(FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE))
		return -EOPNOTSUPP;
	content->stamp = 0;
	if (!(mode & FALLOC_FL_PUNCH_HOLE))
		choose_place(content, length);
	if (content->host_file)
		TRY(allocate_in_host_file(content, mode, offset, length));
	else if (mode & FALLOC_FL_PUNCH_HOLE)
		TRY(chunks_punch(content, offset, offset + length));
	else
		TRY(chunks_reserve(content, offset, offset + length));
	if (!(mode & FALLOC_FL_KEEP_SIZE))
		content->inode->size = MAX(content->inode->size, offset + length);
	return 0;
}

static off_t find_data_or_hole(const struct content *content, off_t offset, int whence)
{
	off_t size = content->inode->size;

	if (offset < 0 || offset >= size)
		return -ENXIO;
	if (content->host_file)
		return host_result(lseek(content->host_file->number, offset, whence));
	uint64_t found = chunks_find(content, offset, whence == SEEK_DATA);
	if (found < (uint64_t)size)
		return (off_t)found;
	return whence == SEEK_HOLE ? size : -ENXIO;
}

off_t content_seek(struct content *content, struct file *file, off_t offset, int whence)
{
	if (whence == SEEK_DATA || whence == SEEK_HOLE) {
		offset = TRY(find_data_or_hole(content, offset, whence));
		whence = SEEK_SET;
	}
	return file_seek_within(file, offset, whence, content->inode->size);
}

/* Mapping. */

/* A mapped file cannot move, so one that is open for writing goes where it can grow. */
static bool is_better_mapped_on_disk(const struct content *content, bool writes_through)
{
	const struct inode *inode = content->inode;
	struct statfs space;

	if (!content->budget->spill)
		return false;
	/* On the disk its holes would be charged, and a vast sparse file would not fit. */
	tmpfs_budget_report(content->budget, &space);
	if (writes_through && bytes_lacking(content, inode->size) / PAGE_BYTES > space.f_bfree / 2)
		return false;
	return inode->writers > 0 || (uint64_t)inode->size >= LARGE_FILE_BYTES ||
	       spill_is_due(content->budget->spill);
}

int content_map(struct content *content, bool writes_through, struct host_fd **backing)
{
	if (is_better_mapped_on_disk(content, writes_through))
		try_moving_to_disk(content);
	if (!content->host_file) {
		/* Its chunks may be on the disk, and more than memory holds. */
		if (content->budget->spill && check_heap(content->pages * PAGE_BYTES) < 0)
			return -ENOMEM;
		TRY(move_to_host_file(content, memfd_create("tmpfs", MFD_CLOEXEC), false));
	}
	if (writes_through && !content->may_be_stored_to) {
		if (content->is_on_disk)
			TRY(check_budget(content, bytes_lacking(content, content->inode->size)));
		content->may_be_stored_to = true;
		content->stamp = 0;
		content_recount(content);
	}
	content->may_be_mapped = true;
	*backing = host_fd_get(content->host_file);
	return 0;
}

uint64_t content_stamp(struct content *content)
{
	if (content->may_be_stored_to)
		return random_u64() | 1;
	if (!content->stamp)
		content->stamp = random_u64() | 1;
	return content->stamp;
}

static int import_host_file(struct content *content, int fd)
{
	size_t size = content->inode->size;
	AUTO(heap) char *data = heap_alloc_uninitialized(size);
	struct io io = io_for_buffer(NULL, data, size);

	if (!data || pread(fd, data, size, 0) != (ssize_t)size)
		return -ENOMEM;
	return chunks_write(content, &io, size) == (ssize_t)size ? 0 : -ENOSPC;
}

/* If it fails, the content stays where it is. */
static void move_to_chunks(struct content *content)
{
	struct content moved;

	content_init(&moved, content->inode, content->budget);
	if (import_host_file(&moved, content->host_file->number) < 0)
		content_destroy(&moved);
	else {
		content_destroy(content);
		*content = moved;
	}
	content_set_pages(content, content->pages);
}

void content_file_closed(struct content *content)
{
	const struct inode *inode = content->inode;

	/* A mapping keeps its file open, so with none open there is no mapping. */
	if (inode->open_files == 0)
		content->may_be_mapped = content->may_be_stored_to = false;
	content_recount(content);
	if (content->host_file && inode->open_files == 0 && inode->links > 0 &&
	    (uint64_t)inode->size <= SMALL_FILE_BYTES &&
	    inode->fs->vfs->memfd_count > IDLE_MEMFD_LIMIT)
		move_to_chunks(content);
}

/* Snapshots. */

struct content_note {
	bool had_host_file, was_on_disk;
};

static void note_place(const void *object, void *note)
{
	const struct content *content = object;

	*(struct content_note *)note =
		(struct content_note){content->host_file, content->is_on_disk};
}

static void save_bytes(const void *object, struct writer *writer)
{
	const struct content *content = object;

	if (content->host_file)
		save_host_file(writer, content->host_file->number);
	else
		chunks_save(content, writer);
}

static int restore_host_file(struct content *content, bool was_on_disk, struct saved_pieces pieces)
{
	struct spill *spill = content->budget->spill;
	int on_disk = was_on_disk && spill ? spill_take_file(spill) : -1;
	int number = on_disk >= 0 ? on_disk : memfd_create("tmpfs", MFD_CLOEXEC);

	content->host_file = number < 0 ? NULL : host_fd_adopt(number);
	content->is_on_disk = on_disk >= 0;
	if (!content->host_file || ftruncate(number, content->inode->size) < 0)
		return -ENOMEM;
	for (struct piece_of_file piece; saved_pieces_take(&pieces, &piece);) {
		if (!content->is_on_disk)
			TRY(check_heap(piece.length));
		TRY(host_result(lseek(number, (off_t)piece.offset, SEEK_SET)));
		TRY(host_write_all(number, piece.bytes, piece.length));
		content_recount(content);
	}
	content_recount(content);
	return 0;
}

static int restore_bytes(const struct saving_event *event)
{
	struct content *content = event->object;
	const struct content_note *note = event->note;
	struct saved_pieces pieces = event->pieces;

	if (note && note->had_host_file)
		return restore_host_file(content, note->was_on_disk, pieces);
	for (struct piece_of_file piece; saved_pieces_take(&pieces, &piece);) {
		struct io io = io_for_buffer(NULL, (void *)piece.bytes, piece.length);

		io.offset = (off_t)piece.offset;
		while (io.remaining > 0)
			TRY(chunks_write(content, &io, io.remaining));
	}
	return 0;
}

LAYOUT(content_note, struct content_note, PLAIN(had_host_file, was_on_disk));
LAYOUT(content, struct content, PLAIN(stamp), POINTER(inode, inode, .weak = true),
       POINTER(budget, tmpfs_budget), TREE(chunks, file_chunk, node),
       PLAIN(pages, reserved_bytes, may_be_mapped, may_be_stored_to),
       REBUILT(host_file, is_on_disk, stays_off_disk, heap_bytes), NOTE(content_note, note_place),
       PIECES(save_bytes), HOOK(FILES, restore_bytes));
