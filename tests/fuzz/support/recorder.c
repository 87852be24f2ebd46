/*
 * Linked into a copy of the program, with --wrap, to write down a behaviour test as a script: the
 * seeds of the fuzzer of calls. The file that SCRIPT_RECORD names gets a 64-bit length, and then
 * the script.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "sentry/mm/copy.h"
#include "sentry/task.h"
#include "support/script.h"
#include "support/wrap.h"

#define SCRIPT_BYTES (6 * KIB)
#define MAX_RECORD 1024
#define MAX_STEP_HEADER 80

static struct {
	uint64_t length;
	uint8_t bytes[SCRIPT_BYTES + MAX_STEP_HEADER + MAX_RECORD];
} * script;

static bool test_has_begun, reading_string;
static uint8_t *record_count; /* of the last step; NULL if that was left out */
/* The last step, if it is an mmap that leaves the address to the kernel. */
static struct {
	const struct registers *regs;
	uint8_t *address;
} mapping;

__attribute__((constructor)) static void open_script(void)
{
	const char *path = getenv("SCRIPT_RECORD");
	int fd = path ? open(path, O_RDWR | O_CREAT, 0644) : -1;

	if (fd < 0 || ftruncate(fd, sizeof(*script)) < 0)
		abort();
	script = mmap(NULL, sizeof(*script), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	script->length = 0;
	close(fd);
}

static uint8_t *put(const void *bytes, size_t size)
{
	uint8_t *place = memcpy(script->bytes + script->length, bytes, size);

	script->length += size;
	return place;
}

static uint8_t *put_byte(uint8_t byte)
{
	return put(&byte, sizeof(byte));
}

static void put_number(uint64_t number)
{
	uint8_t tag = number >> 32 ? TAG_64_BITS : number >> 16 ? TAG_32_BITS : TAG_16_BITS;

	put_byte(number < FIRST_TAG ? number : tag);
	if (number >= FIRST_TAG)
		put(&number, 2U << (tag - TAG_16_BITS));
}

static void put_step(const struct task *task, long number)
{
	uint64_t arguments[SYSCALL_ARGUMENTS];
	size_t next = 0;

	registers_call_arguments(&task->regs, arguments);
	put_byte(task_id(task));
	put_number(number);
	if (number == SYS_mmap && arguments[0] == 0) {
		put_byte(TAG_64_BITS);
		mapping.regs = &task->regs;
		mapping.address = put(&arguments[next++], sizeof(arguments[0]));
	}
	while (next < script_argument_count(number))
		put_number(arguments[next++]);
	record_count = put_byte(0);
}

static void put_record(const uint8_t *bytes, size_t length)
{
	if (!record_count || *record_count == SCRIPT_MAX_RECORDS || script->length > SCRIPT_BYTES)
		return;
	length = MIN(length, MAX_RECORD);
	if (reading_string)
		length = strnlen((const char *)bytes, length);
	while (length > 0 && bytes[length - 1] == 0)
		length--;
	put_number(length);
	put(bytes, length);
	++*record_count;
}

WRAP(void, thread_run, struct thread *thread, struct registers *regs, struct stop *stop)
{
	/* As a hint, the address that it got makes the later calls on that memory mean the same. */
	if (mapping.regs == regs && registers_result(regs) > 0)
		memcpy(mapping.address, &regs->rax, sizeof(regs->rax));
	if (mapping.regs == regs)
		mapping.regs = NULL;

	__real_thread_run(thread, regs, stop);
	if (stop->reason != STOP_CALL)
		return;
	/* Of the test's runner, only the forks matter: they give the test its process id. */
	record_count = NULL;
	if ((test_has_begun || stop->number == SYS_clone) && script->length < SCRIPT_BYTES)
		put_step(CONTAINER_OF(regs, struct task, regs), stop->number);
	test_has_begun |= stop->number == SYS_chdir;
}

WRAP(size_t, thread_read_sent, struct thread *thread, void *to, guest_addr from, size_t size)
{
	return 0;
}

WRAP(size_t, thread_read, struct thread *thread, void *to, guest_addr from, size_t size)
{
	size_t got = __real_thread_read(thread, to, from, size);

	if (got > 0)
		put_record(to, got);
	return got;
}

WRAP(size_t, mm_read, struct mm *mm, void *to, guest_addr from, size_t size)
{
	size_t got = __real_mm_read(mm, to, from, size);

	if (got > 0)
		put_record(to, got);
	return got;
}

WRAP(ssize_t, copy_string_from_guest, struct task *task, char *to, guest_addr from, size_t capacity)
{
	reading_string = true;
	ssize_t length = __real_copy_string_from_guest(task, to, from, capacity);
	reading_string = false;
	return length;
}
