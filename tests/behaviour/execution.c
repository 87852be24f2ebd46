/* What the CPU lets a program do: which pages it may execute, and where exactly it faults. */
#include <fenv.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <ucontext.h>

#include "memory_helpers.h"

#define GIGABYTE (1L << 30)
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define TRAP_FLAG 0x100
#define FETCH_ERROR 0x10
#define RET_OFFSET 5

static __thread sigjmp_buf escape;
static __thread siginfo_t seen;
static __thread greg_t seen_error;

static void record_and_escape(int signal, siginfo_t *info, void *context)
{
	seen = *info;
	seen_error = ((ucontext_t *)context)->uc_mcontext.gregs[REG_ERR];
	siglongjmp(escape, 1);
}

static void catch_with(int signal, void (*handler)(int, siginfo_t *, void *))
{
	CHECK_OK(sigaction(signal,
			   &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO},
			   NULL));
}

#define CHECK_FAULTS(statement, signal, code, address)                                             \
	do {                                                                                       \
		catch_with(signal, record_and_escape);                                             \
		if (!sigsetjmp(escape, 1)) {                                                       \
			statement;                                                                 \
			FAIL("%s did not fault", #statement);                                      \
		}                                                                                  \
		CHECK_EQ(seen.si_code, code);                                                      \
		CHECK_EQ(seen.si_addr, address);                                                   \
	} while (0)

static void write_function(char *place, int result)
{
	place[0] = '\xb8'; /* mov $result, %eax; ret */
	memcpy(place + 1, &result, sizeof(result));
	place[RET_OFFSET] = '\xc3';
}

static int call(char *place)
{
	return ((int (*)(void))place)();
}

static char *map_function(int result)
{
	char *page = map_pages(1, READ_WRITE);

	write_function(page, result);
	CHECK_OK(mprotect(page, PAGE, PROT_READ | PROT_EXEC));
	return page;
}

TEST(a_page_is_executable_only_while_its_protection_says_so)
{
	char *pages = map_pages(2, READ_WRITE);

	write_function(pages, 1);
	write_function(pages + PAGE, 2);
	CHECK_FAULTS(call(pages), SIGSEGV, SEGV_ACCERR, pages);
	CHECK(seen_error & FETCH_ERROR);

	CHECK_OK(mprotect(pages, PAGE, PROT_EXEC));
	CHECK_EQ(call(pages), 1);
	CHECK_FAULTS(call(pages + PAGE), SIGSEGV, SEGV_ACCERR, pages + PAGE);
	CHECK_EXITS(IN_CHILD({ CHECK_EQ(call(pages), 1); }), 0);

	CHECK_OK(mprotect(pages, PAGE, PROT_READ));
	CHECK_FAULTS(call(pages), SIGSEGV, SEGV_ACCERR, pages);
}

TEST(a_new_mapping_does_not_inherit_the_right_to_execute)
{
	char *page = map_function(3);
	char *data = map_pages(1, READ_WRITE);

	CHECK_EQ(call(page), 3);
	CHECK_OK(mmap(page, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0));
	write_function(page, 4);
	CHECK_FAULTS(call(page), SIGSEGV, SEGV_ACCERR, page);

	page = map_function(5);
	CHECK_EQ(call(page), 5);
	write_function(data, 6);
	CHECK_OK(mremap(data, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, page));
	CHECK_FAULTS(call(page), SIGSEGV, SEGV_ACCERR, page);
	CHECK_FAULTS(call(data), SIGSEGV, SEGV_MAPERR, data);
}

static atomic_bool has_called;

static void *call_until_fault(void *function)
{
	CHECK_FAULTS(for (;; has_called = true) call(function), SIGSEGV, SEGV_ACCERR, function);
	return NULL;
}

/* It calls the `ret` alone: a longer function could fault at any of its instructions. */
TEST(a_running_thread_loses_the_right_to_execute_too)
{
	char *page = map_function(1);
	pthread_t thread;

	CHECK_EQ(pthread_create(&thread, NULL, call_until_fault, page + RET_OFFSET), 0);
	while (!has_called)
		sched_yield();
	CHECK_OK(mprotect(page, PAGE, PROT_READ));
	CHECK_EQ(pthread_join(thread, NULL), 0);
}

TEST(pages_in_hundreds_of_different_gigabytes_stay_apart)
{
	const int count = 530;
	char *start =
		CHECK_OK(mmap(NULL, count * GIGABYTE, PROT_NONE, ANONYMOUS | MAP_NORESERVE, -1, 0));

	for (int i = 0; i < count; i++) {
		char *page = start + i * GIGABYTE;

		CHECK_OK(mprotect(page, PAGE, READ_WRITE | (i % 50 ? 0 : PROT_EXEC)));
		write_function(page, i);
	}
	for (int i = 0; i < count; i += 50) {
		CHECK_EQ(call(start + i * GIGABYTE), i);
		CHECK_EQ(memcmp(start + (i + 1) * GIGABYTE + 1, &(int){i + 1}, sizeof(int)), 0);
	}
}

static void copy_bytes(void *to, const void *from, size_t size)
{
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

TEST(a_fault_names_the_first_byte_that_was_refused)
{
	char *pages = map_pages(4, READ_WRITE);
	char *closed = pages + 3 * PAGE;

	memset(pages, 'x', PAGE);
	CHECK_OK(mprotect(closed, PAGE, PROT_READ));
	CHECK_FAULTS(copy_bytes(closed - 100, pages, 200), SIGSEGV, SEGV_ACCERR, closed);
	CHECK_EQ(closed[-100], 'x');
	CHECK_FAULTS(__asm__ volatile("movq $0, -4(%0)"
				      :
				      : "r"(closed)
				      : "memory"),
		     SIGSEGV, SEGV_ACCERR, closed);
	CHECK_OK(munmap(closed, PAGE));
	CHECK_FAULTS(copy_bytes(pages, closed - 100, 200), SIGSEGV, SEGV_MAPERR, closed);
}

TEST(addresses_beyond_the_programs_fault)
{
	char *volatile last_page = (char *)0x7ffffffff000;
	char *volatile kernel = (char *)0xffff800000001000;
	char *volatile not_canonical = (char *)0x8000000000000000;

	CHECK_FAULTS(*last_page = 1, SIGSEGV, SEGV_MAPERR, last_page);
	CHECK_FAULTS(*kernel = 1, SIGSEGV, SEGV_MAPERR, kernel);
	CHECK_FAULTS(call(kernel), SIGSEGV, SEGV_MAPERR, kernel);
	CHECK_FAULTS(*not_canonical = 1, SIGSEGV, SI_KERNEL, NULL);
}

TEST(privileged_instructions_fault)
{
	CHECK_FAULTS(__asm__ volatile("inb $0x80" ::: "rax"), SIGSEGV, SI_KERNEL, NULL);
	CHECK_FAULTS(__asm__ volatile("cli"), SIGSEGV, SI_KERNEL, NULL);
	CHECK_FAULTS(__asm__ volatile("mov %%cr3, %%rax" ::: "rax"), SIGSEGV, SI_KERNEL, NULL);
	CHECK_FAULTS(__asm__ volatile("int $14"), SIGSEGV, SI_KERNEL, NULL);
}

TEST(an_unmasked_floating_point_exception_says_which_it_is)
{
	volatile long double one = 1, zero = 0;

	CHECK_FAULTS(({
			     feenableexcept(FE_DIVBYZERO);
			     one /= zero;
			     __asm__ volatile("fwait");
		     }),
		     SIGFPE, FPE_FLTDIV, seen.si_addr);
}

static volatile int steps;

static void count_step(int signal, siginfo_t *info, void *context)
{
	CHECK_EQ(info->si_code, TRAP_TRACE);
	if (++steps == 3)
		((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
}

TEST(the_trap_flag_stops_after_each_instruction)
{
	catch_with(SIGTRAP, count_step);
	__asm__ volatile("sub $128, %%rsp; pushfq; orq %0, (%%rsp); popfq;"
			 "nop; nop; nop; nop; add $128, %%rsp"
			 :
			 : "i"(TRAP_FLAG)
			 : "memory", "cc");
	CHECK_EQ(steps, 3);
}
